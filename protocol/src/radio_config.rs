//! The `[radio]` table of a scenario or a site, and the schedule that follows from it.

use alloc::vec;
use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use crate::frame;
use crate::schedule::{
    DEFAULT_UPLINK_CHANNELS, MAX_CHANNELS, MIN_SLOTS, Plan, PlanError, Schedule, UPLINK_CHANNELS,
    spread_channels,
};

/// More references than this share slots, so that four channels still fit into a window of a second.
const MAX_DEFAULT_SLOTS: usize = 60;

/// The channels that beacons hop over.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(
    untagged,
    expecting = "a number of channels, or a list of channels from 2 to 80"
)]
pub enum Channels {
    /// This many, spread over the band; 1 is one fixed channel.
    Count(u8),
    /// Exactly these, in MHz above 2400.
    List(Vec<u8>),
}

/// Radio settings as people write them: whatever is left out is chosen to suit the site.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RadioConfig {
    /// Tells this installation from its neighbours.
    pub network: u16,
    /// The window h0.
    pub h0_ms: u16,
    /// Slots in a round. By default one for each reference, up to 60 or what h0 has room for.
    pub slots: Option<u8>,
    /// The beacons' channels. By default as many, up to 8, as fit into h0.
    pub channels: Option<Channels>,
    /// The channels that carry frames.
    pub uplink_channels: [u8; UPLINK_CHANNELS],
    /// The most packets in a frame. By default enough for every reference, up to 26 of them.
    pub frame_packets: Option<u8>,
}

impl Default for RadioConfig {
    fn default() -> Self {
        Self {
            network: 1,
            h0_ms: 1000,
            slots: None,
            channels: None,
            uplink_channels: DEFAULT_UPLINK_CHANNELS,
            frame_packets: None,
        }
    }
}

impl RadioConfig {
    /// The settings that give `plan` however many references there are.
    pub fn exactly(plan: &Plan) -> Self {
        Self {
            network: plan.network,
            h0_ms: plan.window_ms,
            slots: Some(plan.slots),
            channels: Some(Channels::List(plan.channels.to_vec())),
            uplink_channels: plan.uplink_channels,
            frame_packets: Some(plan.frame_parts),
        }
    }

    /// The schedule for a site with `references` reference nodes.
    pub fn schedule(&self, references: usize) -> Result<Schedule, PlanError> {
        let channel_lists = match &self.channels {
            None => (1..=MAX_CHANNELS).rev().map(spread_channels).collect(),
            Some(Channels::Count(count)) if (1..=MAX_CHANNELS).contains(&usize::from(*count)) => {
                vec![spread_channels(usize::from(*count))]
            }
            Some(Channels::Count(_)) => return Err(PlanError::ChannelCount),
            Some(Channels::List(list)) => {
                vec![
                    list.as_slice()
                        .try_into()
                        .map_err(|_| PlanError::ChannelCount)?,
                ]
            }
        };
        let max_slots = references.clamp(MIN_SLOTS.into(), MAX_DEFAULT_SLOTS) as u8;
        let slot_counts = self
            .slots
            .map_or(MIN_SLOTS..=max_slots, |slots| slots..=slots);
        // References beyond the 26 strongest tell next to nothing, and would lengthen every hop.
        let frame_parts = self
            .frame_packets
            .unwrap_or(frame::parts_for(references).min(7) as u8);

        let mut outcome = Err(PlanError::ChannelCount);
        for slots in slot_counts.rev() {
            for channels in &channel_lists {
                outcome = Schedule::new(Plan {
                    network: self.network,
                    slots,
                    channels: channels.clone(),
                    uplink_channels: self.uplink_channels,
                    window_ms: self.h0_ms,
                    frame_parts,
                });
                if !matches!(outcome, Err(PlanError::WindowTooShort(_))) {
                    return outcome;
                }
            }
        }
        outcome
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Slots, channels and counted sweeps.
    fn shape(config: &str, references: usize) -> Result<(u8, usize, u8), PlanError> {
        let schedule = toml::from_str::<RadioConfig>(config)
            .unwrap()
            .schedule(references)?;
        Ok((
            schedule.plan().slots,
            schedule.plan().channels.len(),
            schedule.counted_sweeps(),
        ))
    }

    #[test]
    fn defaults_fit_whole_cycles_into_the_window() {
        assert_eq!(shape("", 10), Ok((10, 8, 24)));
        assert_eq!(shape("", 400), Ok((60, 4, 4)));
        assert_eq!(shape("slots = 48", 60), Ok((48, 5, 5)));
        assert_eq!(shape("h0_ms = 160", 10), Ok((10, 3, 3)));
        assert_eq!(shape("channels = [40]", 10), Ok((10, 1, 24)));
    }

    #[test]
    fn explicit_settings_are_refused_rather_than_changed() {
        assert_eq!(
            shape("slots = 60\nchannels = 8", 60),
            Err(PlanError::WindowTooShort(1940))
        );
        assert_eq!(shape("channels = [9]", 10), Err(PlanError::TooClose(9, 8)));
        assert_eq!(shape("channels = 9", 10), Err(PlanError::ChannelCount));
    }
}
