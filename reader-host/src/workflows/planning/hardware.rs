//! The requirements, checked against what the chosen hardware can do.

use anyhow::{Result, ensure};
use plils_protocol::schedule::Schedule;
use plils_site::Site;

use super::information::Sensing;
use super::{PlannedTags, Requirements, TagGroup, tags};
use crate::ingest::devices::uwb::Kit;
use crate::ingest::devices::{Family, Scanner};

/// What the hardware makes of the requirements, before any anchor is placed.
pub enum Hardware {
    Nrf24 {
        schedule: Schedule,
        /// What a tag counts for each frame.
        sweeps: u8,
        tag_groups: Vec<PlannedTags>,
    },
    Uwb(Kit),
    Scanners(Scanner),
}

impl Hardware {
    pub fn new(site: &Site, wanted: &Requirements, anchors: usize) -> Result<Self> {
        match Family::of(wanted.device) {
            Family::Nrf24 => {
                let schedule = site.schedule_for(anchors)?;
                let sweeps = tags::sweeps_within(&schedule, wanted.listen_ms)?;
                let planned = |group: &TagGroup| {
                    let pace = group.pace(&schedule, sweeps)?;
                    Ok(PlannedTags::new(&schedule, group.count, pace))
                };
                Ok(Self::Nrf24 {
                    tag_groups: wanted.tags.iter().map(planned).collect::<Result<_>>()?,
                    schedule,
                    sweeps,
                })
            }
            Family::Uwb(kit) => check_own_pace(wanted).map(|()| Self::Uwb(kit)),
            Family::Scanners(scanner) => check_own_pace(wanted).map(|()| Self::Scanners(scanner)),
        }
    }

    pub fn sensing(&self, spacing_m: f64) -> Sensing {
        match self {
            Self::Nrf24 {
                schedule, sweeps, ..
            } => {
                // Each sweep is on one channel, so a short count hears only some of them.
                let channels = schedule.plan().channels.len().min((*sweeps).into());
                Sensing::power_levels(channels, spacing_m)
            }
            Self::Uwb(_) => Sensing::Range,
            Self::Scanners(scanner) => Sensing::strengths(*scanner, spacing_m),
        }
    }

    pub fn slots(&self) -> u8 {
        match self {
            Self::Nrf24 { schedule, .. } => schedule.plan().slots,
            Self::Uwb(_) | Self::Scanners(_) => 1,
        }
    }
}

fn check_own_pace(wanted: &Requirements) -> Result<()> {
    let has_periods = wanted.tags.iter().any(|it| it.period_ms.is_some());
    ensure!(
        !has_periods && wanted.listen_ms.is_none(),
        "`{}` sets its tags' pace itself; give --tags a plain number, and no --listen-ms",
        wanted.device
    );
    Ok(())
}
