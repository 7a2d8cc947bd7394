//! Days and shifts, by the clocks of some time zone.

use std::ops::Range;
use std::str::FromStr;

use anyhow::{Context, Result};
use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;

use crate::ingest::time::Utc;

/// The hours from one time of day to another, which is on the next day unless it is later. The
/// default is the whole day.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Shift {
    start: Time,
    end: Time,
}

impl Shift {
    /// The one that starts on `day`. It is longer or shorter if the clocks change during it.
    pub fn on(self, day: Date, zone: &TimeZone) -> Result<Range<Utc>> {
        let last_day = if self.end > self.start {
            day
        } else {
            day.tomorrow()?
        };
        let at = |day: Date, time| zone.to_timestamp(day.to_datetime(time)).map(Utc::from);
        Ok(at(day, self.start)?..at(last_day, self.end)?)
    }
}

impl FromStr for Shift {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let time = |text: &str| {
            let (hour, minute) = text.trim().split_once(':').unwrap_or((text.trim(), "0"));
            match (hour.parse().ok()?, minute.parse().ok()?) {
                (24, 0) => Some(Time::midnight()),
                (hour, minute) => Time::new(hour, minute, 0, 0).ok(),
            }
        };
        let shift = |(start, end)| {
            Some(Self {
                start: time(start)?,
                end: time(end)?,
            })
        };
        text.split_once(['-', '–'])
            .and_then(shift)
            .ok_or("write it like 06:00-14:00")
    }
}

/// The time zone with this name in the IANA database.
pub fn time_zone(name: &str) -> Result<TimeZone> {
    let unknown =
        || format!("there is no time zone `{name:.60}`; write it like Europe/Berlin or UTC");
    TimeZone::get(name).ok().with_context(unknown)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shift_follows_the_clocks_over_midnight_and_into_summer_time() {
        let berlin = time_zone("Europe/Berlin").unwrap();
        for (shift, day, from, hours) in [
            ("6-14:30", "2026-03-01", "2026-03-01T05:00:00Z", 8.5),
            ("22:00-06:00", "2026-03-28", "2026-03-28T21:00:00Z", 7.0),
            ("00:00–24:00", "2026-10-25", "2026-10-24T22:00:00Z", 25.0),
        ] {
            let period = shift
                .parse::<Shift>()
                .unwrap()
                .on(day.parse().unwrap(), &berlin)
                .unwrap();
            assert_eq!(period.start, from.parse().unwrap());
            assert_eq!(period.end.unix_s() - period.start.unix_s(), hours * 3600.0);
        }
        assert!(
            ["", "6", "6-25", "6:60-7", "-6-7"]
                .iter()
                .all(|it| it.parse::<Shift>().is_err())
        );
    }
}
