//! The tags that a plan is for, in groups that report at one rate.

use anyhow::{Context, Result, bail, ensure};
use plils_protocol::schedule::Schedule;
use plils_protocol::settings::{MAX_REPORT_PERIOD_MS, Pace};

use crate::workflows::boards::rollout::PaceRequest;

/// `ms` comes before `s`, which it ends with.
const UNITS_MS: [(&str, f64); 3] = [("ms", 1.0), ("s", 1e3), ("min", 60e3)];

/// Tags that report equally often.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TagGroup {
    /// How many there are.
    pub count: u32,
    /// The time from one report to the next, if it is not one window.
    pub period_ms: Option<u32>,
}

impl TagGroup {
    /// `count` tags that report in every window.
    pub const fn every_window(count: u32) -> Self {
        let period_ms = None;
        Self { count, period_ms }
    }

    /// Reads a count such as `30`, or groups such as `28@1s,150@1min`.
    pub fn parse_list(text: &str) -> Result<Vec<Self>> {
        let groups: Vec<_> = text.split(',').map(Self::parse).collect::<Result<_>>()?;
        // Otherwise `1,200@60s` would quietly be 201 tags.
        ensure!(
            groups.len() == 1 || groups.iter().all(|group| group.period_ms.is_some()),
            "a comma separates groups, and each needs its period, as in 28@1s,1200@60s"
        );
        Ok(groups)
    }

    fn parse(text: &str) -> Result<Self> {
        let (count, period) = match text.split_once('@') {
            Some((count, period)) => (count.trim(), Some(period.trim())),
            None => (text.trim(), None),
        };
        Ok(Self {
            count: count.parse().ok().with_context(|| {
                format!("`{count}` is not a number of tags; write 30, or 28@1s,150@60s")
            })?,
            period_ms: period.map(parse_period_ms).transpose()?,
        })
    }

    /// The pace that these tags would be set up with, if they count so many `sweeps`.
    pub(super) fn pace(self, schedule: &Schedule, sweeps: u8) -> Result<Pace> {
        let plan = schedule.plan();
        let window_ms = u32::from(plan.window_ms);
        let period_ms = self.period_ms.unwrap_or(window_ms);
        let pace = Pace {
            sweeps,
            report_every: (period_ms / window_ms).try_into().unwrap_or(0),
        };
        let most = Pace::most_windows(plan.window_ms);
        ensure!(
            pace.suits(plan) && pace.period_ms(plan) == period_ms,
            "tags cannot report every {} s here: a period is 1 to {most} whole windows of {} s, \
             so at most {} s; h0_ms in [radio] sets the window",
            seconds(period_ms),
            seconds(window_ms),
            seconds(u32::from(most) * window_ms)
        );
        Ok(pace)
    }
}

/// The sweeps that a tag counts for a frame if it listens for `listen_ms`, or else all that it can.
pub fn sweeps_within(schedule: &Schedule, listen_ms: Option<u32>) -> Result<u8> {
    let request = PaceRequest {
        listen_ms,
        report_every: None,
    };
    let pace = request.applied_to(Pace::FULL, schedule.plan())?;
    Ok(pace.counted_sweeps(schedule))
}

pub fn seconds(milliseconds: u32) -> f64 {
    f64::from(milliseconds) / 1e3
}

fn parse_period_ms(text: &str) -> Result<u32> {
    let in_unit = |&(unit, unit_ms): &(&str, f64)| {
        Some(text.strip_suffix(unit)?.trim().parse::<f64>().ok()? * unit_ms)
    };
    let Some(period_ms) = UNITS_MS.iter().find_map(in_unit) else {
        bail!("`{text}` is not a period; give a number and a unit, as in 500ms, 1s or 2min");
    };
    ensure!(
        (1.0..=MAX_REPORT_PERIOD_MS.into()).contains(&period_ms),
        "a period is from one window to {} s, not {text}",
        seconds(MAX_REPORT_PERIOD_MS)
    );
    Ok(period_ms.round() as u32)
}

#[cfg(test)]
mod tests {
    use plils_protocol::radio_config::RadioConfig;

    use super::*;

    #[test]
    fn counts_and_groups_are_read_and_anything_else_is_explained() {
        let parse = |text| TagGroup::parse_list(text);
        assert_eq!(parse("30").unwrap(), [TagGroup::every_window(30)]);
        let groups = parse("2@500ms, 28@1.1s,150@2min").unwrap();
        let read: Vec<_> = groups.iter().map(|it| (it.count, it.period_ms)).collect();
        assert_eq!(
            read,
            [(2, Some(500)), (28, Some(1100)), (150, Some(120_000))]
        );
        for (text, words) in [
            ("", "not a number of tags"),
            ("-1@1s", "not a number of tags"),
            ("1@1s,", "not a number of tags"),
            ("1,200@60s", "each needs its period"),
            ("5@60", "not a period"),
            ("5@1Hz", "not a period"),
            ("5@0s", "to 600 s"),
            ("5@NaNs", "to 600 s"),
            ("5@11min", "to 600 s"),
        ] {
            let error = parse(text).unwrap_err().to_string();
            assert!(error.contains(words), "{text}: {error}");
        }
    }

    #[test]
    fn a_period_is_whole_windows_that_a_pace_can_count() {
        let schedule = RadioConfig::default().schedule(10).unwrap();
        let windows = |period_ms| {
            let (count, period_ms) = (1, Some(period_ms));
            let pace = TagGroup { count, period_ms }.pace(&schedule, 8);
            pace.ok().map(|pace| pace.report_every)
        };
        assert_eq!([1000, 255_000].map(windows), [Some(1), Some(255)]);
        assert_eq!([0, 500, 1500, 256_000].map(windows), [None; 4]);
    }
}
