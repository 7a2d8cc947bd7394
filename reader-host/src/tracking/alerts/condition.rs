//! What the table of tags shows of one alert's condition.

use std::time::Duration;

use plils_site::config::{AlertRule, Config, When, Zone};

use crate::tracking::{Presence, TagState, Tags, Timeouts};

/// A battery's voltage rises by less than this when it warms up or has rested.
const RECOVERY_V: f64 = 0.1;

/// Whether a condition holds. Without the third answer, a receiver that fails or a reader that
/// restarts would clear alerts and raise others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    /// It does, and has for at least this long.
    Holds(Duration),
    Ended,
    Unknown,
}

#[derive(Debug)]
pub(super) enum Condition {
    InZone(Zone),
    OutOfZone(Zone),
    /// The tag has been silent for the time of `away`.
    Missing(Timeouts),
    BatteryLow {
        below_v: f64,
    },
}

impl Condition {
    /// That of one of a site's rules, which has been checked to have the keys that it needs.
    pub fn of(rule: &AlertRule, config: &Config) -> Option<Self> {
        let is_named = |zone: &&Zone| Some(&zone.name) == rule.zone.as_ref();
        let zone = || config.zones.iter().find(is_named).cloned();
        Some(match rule.when {
            When::InZone => Self::InZone(zone()?),
            When::OutOfZone => Self::OutOfZone(zone()?),
            When::BatteryLow => Self::BatteryLow {
                below_v: rule.below_v?,
            },
            When::Missing => {
                let mut timeouts = Timeouts::of(&config.presence);
                if let Some(for_s) = rule.for_s.filter(|&it| it > 0.0) {
                    timeouts.away = timeouts.away.min(Duration::from_secs_f64(for_s));
                }
                Self::Missing(timeouts)
            }
        })
    }

    pub fn judge(&self, tag: &TagState, tags: &Tags, is_raised: bool) -> Verdict {
        const HOLDS: Verdict = Verdict::Holds(Duration::ZERO);
        let is_in = |zone: &Zone| tags.zones_of(tag).any(|it| it.name == zone.name);
        match self {
            Self::InZone(zone) if !is_in(zone) => Verdict::Ended,
            // A stale tag keeps its zones, although it may have left the building.
            Self::InZone(_) if tag.presence == Presence::Live => HOLDS,
            Self::InZone(_) => Verdict::Unknown,
            Self::OutOfZone(zone) if is_in(zone) => Verdict::Ended,
            Self::OutOfZone(zone) => match (tag.presence, tag.located.map(|it| it.fix)) {
                (Presence::Away, Some(_)) => HOLDS,
                // A fix can be in the zone before the tag has entered it.
                (Presence::Live, Some(fix))
                    if tag.no_fix.is_some()
                        || !zone.is_on(fix.floor)
                        || !zone.area.contains(fix.position) =>
                {
                    HOLDS
                }
                _ => Verdict::Unknown,
            },
            Self::Missing(timeouts) => match tag.silence() {
                Some(silence) if silence >= timeouts.for_period(tag.period).away => {
                    Verdict::Holds(silence)
                }
                Some(_) if tag.reports > 0 => Verdict::Ended,
                _ => Verdict::Unknown,
            },
            Self::BatteryLow { below_v } => match tag.battery_v {
                Some(volts) if volts < *below_v => HOLDS,
                Some(volts) if !is_raised || volts >= below_v + RECOVERY_V => Verdict::Ended,
                _ => Verdict::Unknown,
            },
        }
    }
}
