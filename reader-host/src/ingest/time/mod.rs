//! The reader's two clocks: UTC for what it tells others, and a monotonic one for what it waits on.

mod remote;

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;
use std::time::{Duration, Instant};

use jiff::civil::Date;
use jiff::tz::Offset;
use jiff::{Span, SpanRelativeTo, Timestamp, Unit};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize, Serializer};

pub use self::remote::RemoteClock;

/// A time to the millisecond, written as in `2026-03-01T14:05:09.250Z`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Utc {
    /// Milliseconds since 1970.
    pub unix_ms: i64,
}

impl Utc {
    /// The start of 2020. A clock that shows an earlier time has not been set.
    pub const EARLIEST_SET: Self = Self {
        unix_ms: 1_577_836_800_000,
    };

    /// The system clock's time, which can jump either way.
    pub fn now() -> Self {
        Timestamp::now().into()
    }

    /// The time `duration` earlier.
    #[must_use]
    pub fn minus(self, duration: Duration) -> Self {
        let ms = i64::try_from(duration.as_millis()).unwrap_or(i64::MAX);
        Self {
            unix_ms: self.unix_ms.saturating_sub(ms),
        }
    }

    /// The time `ms` later.
    #[must_use]
    pub fn plus_ms(self, ms: i64) -> Self {
        Self {
            unix_ms: self.unix_ms.saturating_add(ms),
        }
    }

    /// Seconds since 1970.
    pub fn unix_s(self) -> f64 {
        self.unix_ms as f64 / 1000.0
    }
}

impl From<Timestamp> for Utc {
    fn from(time: Timestamp) -> Self {
        Self {
            unix_ms: time.as_millisecond(),
        }
    }
}

impl fmt::Display for Utc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time = Timestamp::from_millisecond(self.unix_ms).unwrap_or(Timestamp::MAX);
        write!(f, "{time:.3}")
    }
}

impl Serialize for Utc {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl JsonSchema for Utc {
    fn schema_name() -> Cow<'static, str> {
        "Time".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        match generator.contract().is_serialize() {
            true => json_schema!({ "type": "string", "format": "date-time" }),
            false => json_schema!({
                "type": "string",
                "examples": ["2026-03-01T14:05:00Z", "2026-03-01", "8h"],
            }),
        }
    }
}

/// Text that names no time.
#[derive(Debug, thiserror::Error)]
#[error(
    "`{0}` is not a time; write it like 2026-03-01T14:05:00Z (with Z or an offset), \
     2026-03-01 (midnight UTC) or 8h (that long ago)"
)]
pub struct BadTime(String);

impl FromStr for Utc {
    type Err = BadTime;

    fn from_str(text: &str) -> Result<Self, BadTime> {
        let midnight = || {
            let date = Date::strptime("%Y-%m-%d", text).ok()?;
            Some(Offset::UTC.to_timestamp(date.into()).ok()?.into())
        };
        let ago = || {
            let span = text.parse::<Span>().ok()?.abs();
            let seconds = span.total((Unit::Second, SpanRelativeTo::days_are_24_hours()));
            Some(Self::now().minus(Duration::try_from_secs_f64(seconds.ok()?).ok()?))
        };
        let exact = text.parse::<Timestamp>().ok().map(Self::from);
        exact
            .or_else(midnight)
            .or_else(ago)
            .ok_or_else(|| BadTime(text.to_owned()))
    }
}

impl TryFrom<String> for Utc {
    type Error = BadTime;
    fn try_from(text: String) -> Result<Self, BadTime> {
        text.parse()
    }
}

/// One instant on both clocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Moment {
    /// Time since the reader started. It never jumps, so every timeout uses it.
    pub uptime: Duration,
    /// The time to report.
    pub utc: Utc,
}

/// The system clock was set, or the machine woke from sleep.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ClockStep {
    /// What the clock would have shown without it.
    pub from: Utc,
    /// What it showed.
    pub to: Utc,
}

impl ClockStep {
    /// A longer step forward may be time that really passed, while the machine slept.
    const LONGEST_CORRECTION_MS: i64 = 15 * 60 * 1000;

    /// By how much the dates from before it were wrong, if it is plain that they were.
    pub fn correction_ms(self) -> Option<i64> {
        let by_ms = self.to.unix_ms - self.from.unix_ms;
        (by_ms < Self::LONGEST_CORRECTION_MS || self.from < Utc::EARLIEST_SET).then_some(by_ms)
    }
}

/// Gives uptimes their dates, and notices when the system clock steps.
#[derive(Clone, Copy, Debug)]
pub struct Calendar {
    /// The date of uptime zero.
    epoch: Utc,
    /// The latest that `epoch` has been.
    latest_epoch: Utc,
}

impl Calendar {
    /// The two clocks may drift apart by this much before that counts as a step.
    const LEAST_STEP_MS: u64 = 250;

    /// One that agrees with `now`.
    pub fn new(now: Moment) -> Self {
        let epoch = now.utc.minus(now.uptime);
        Self {
            epoch,
            latest_epoch: epoch,
        }
    }

    /// Agrees with `now` from here on, and gives the step that this takes.
    pub fn follow(&mut self, now: Moment) -> Option<ClockStep> {
        let from = self.epoch.plus_ms(now.uptime.as_millis() as i64);
        (from.unix_ms.abs_diff(now.utc.unix_ms) >= Self::LEAST_STEP_MS).then(|| {
            self.epoch = now.utc.minus(now.uptime);
            self.latest_epoch = self.latest_epoch.max(self.epoch);
            ClockStep { from, to: now.utc }
        })
    }

    /// The moment at `uptime_s`, which may be before the start.
    pub fn moment(&self, uptime_s: f64) -> Moment {
        let uptime_ms = (uptime_s * 1000.0).round() as i64;
        Moment {
            uptime: Duration::from_millis(uptime_ms.max(0).unsigned_abs()),
            utc: self.epoch.plus_ms(uptime_ms),
        }
    }

    /// The same in Unix seconds, on a scale that follows no step back. A filter needs its times
    /// to rise, and a recording must replay through the filter as it ran.
    pub fn rising_s(&self, uptime_s: f64) -> f64 {
        let uptime_ms = (uptime_s * 1000.0).round() as i64;
        self.latest_epoch.plus_ms(uptime_ms).unix_s()
    }
}

/// The source of [`Moment`]s.
#[derive(Clone, Copy, Debug)]
pub struct Clock {
    started: Instant,
}

impl Clock {
    /// A clock whose uptime starts now.
    pub fn start() -> Self {
        Self {
            started: Instant::now(),
        }
    }

    /// The present.
    pub fn now(self) -> Moment {
        // A pause between the two readings would look like a step of the system clock.
        const LONGEST_READING: Duration = Duration::from_millis(20);
        loop {
            let (uptime, utc) = (self.started.elapsed(), Utc::now());
            if self.started.elapsed() < uptime + LONGEST_READING {
                return Moment { uptime, utc };
            }
        }
    }
}

impl Moment {
    /// The moment that was so much earlier.
    pub fn minus(self, duration: Duration) -> Self {
        Self {
            uptime: self.uptime.saturating_sub(duration),
            utc: self.utc.minus(duration),
        }
    }

    /// Virtual time, which starts at 2027-01-15T08:00:00Z.
    #[cfg(test)]
    pub(crate) fn at(uptime_s: f64) -> Self {
        Self {
            uptime: Duration::from_secs_f64(uptime_s),
            utc: Utc {
                unix_ms: 1_800_000_000_000 + (uptime_s * 1000.0).round() as i64,
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dates_follow_the_clock_both_ways_and_a_filters_times_only_forward() {
        let mut calendar = Calendar::new(Moment::at(0.0));
        let mut set_clock = |uptime_s: f64, shown_s: f64| {
            let utc = Moment::at(shown_s).utc;
            let step = calendar.follow(Moment {
                utc,
                ..Moment::at(uptime_s)
            });
            assert_eq!(calendar.moment(uptime_s).utc, utc);
            (
                step.map(|step| step.to.unix_ms - step.from.unix_ms),
                calendar.rising_s(uptime_s) - Moment::at(0.0).utc.unix_s(),
            )
        };
        assert_eq!(set_clock(10.0, 10.0), (None, 10.0));
        assert_eq!(set_clock(11.0, 3611.0), (Some(3_600_000), 3611.0));
        assert_eq!(set_clock(12.0, 12.0), (Some(-3_600_000), 3612.0));
    }

    #[test]
    fn times_are_read_as_people_write_them() {
        let read = |text: &str| text.parse::<Utc>().map(|time| time.to_string()).ok();
        let midnight = Some("2026-03-01T00:00:00.000Z".to_owned());
        assert_eq!(read("2026-03-01"), midnight);
        assert_eq!(read("2026-03-01T02:00:00+02:00"), midnight);
        assert_eq!(read("2026-03-01 14:05"), None, "its time zone is unknown");
        let two_days_ago = "2d".parse::<Utc>().unwrap();
        assert_eq!((Utc::now().unix_ms - two_days_ago.unix_ms) / 3_600_000, 48);
    }
}
