//! The reader's two clocks: UTC for what it tells others, and a monotonic one for what it waits on.

use std::fmt;
use std::str::FromStr;
use std::time::{Duration, Instant};

use jiff::civil::Date;
use jiff::tz::Offset;
use jiff::{Span, SpanRelativeTo, Timestamp, Unit};
use serde::{Deserialize, Serialize, Serializer};

/// A time to the millisecond, written as in `2026-03-01T14:05:09.250Z`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Utc {
    /// Milliseconds since 1970.
    pub unix_ms: i64,
}

impl Utc {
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
        Moment {
            uptime: self.started.elapsed(),
            utc: Utc::now(),
        }
    }
}

#[cfg(test)]
impl Moment {
    /// Virtual time, which starts at 2027-01-15T08:00:00Z.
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
