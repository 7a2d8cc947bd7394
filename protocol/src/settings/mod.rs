//! A board's identity, and the record that keeps it in flash.

mod record;

use core::fmt;

use serde::{Deserialize, Serialize};

pub use self::record::{KeylessRecord, RECORD_BYTES, Record};
use crate::schedule::{Plan, PlanError, Schedule};
use crate::{ReferenceId, TagId};

/// The longest time between a target's frames.
pub const MAX_REPORT_PERIOD_MS: u32 = 600_000;

/// What a board's firmware image does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum RoleKind {
    /// Sends beacons from an anchor.
    Reference,
    /// Counts beacons on a tag.
    Target,
    /// Passes frames to the reader.
    Receiver,
}

impl RoleKind {
    /// The roles, in the order of their numbers on the air.
    pub const ALL: [Self; 3] = [Self::Reference, Self::Target, Self::Receiver];
}

impl fmt::Display for RoleKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Reference => "reference",
            Self::Target => "target",
            Self::Receiver => "receiver",
        })
    }
}

/// How a target trades accuracy for battery life.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Pace {
    /// The most sweeps to count for a frame, at least 1. More than a cycle is rounded down to whole
    /// cycles, and to what the window holds.
    pub sweeps: u8,
    /// Windows from one frame to the next, at least 1.
    pub report_every: u8,
}

impl Pace {
    /// Listening all the time.
    pub const FULL: Self = Self {
        sweeps: u8::MAX,
        report_every: 1,
    };

    /// The time from one frame to the next under `plan`.
    pub fn period_ms(&self, plan: &Plan) -> u32 {
        u32::from(self.report_every) * u32::from(plan.window_ms)
    }

    /// The most windows from one frame to the next if each takes `window_ms`.
    pub fn most_windows(window_ms: u16) -> u8 {
        (MAX_REPORT_PERIOD_MS / u32::from(window_ms.max(1))).min(u8::MAX.into()) as u8
    }

    /// Whether a target can keep this pace under `plan`.
    pub fn suits(&self, plan: &Plan) -> bool {
        self.sweeps > 0 && (1..=MAX_REPORT_PERIOD_MS).contains(&self.period_ms(plan))
    }

    /// The sweeps that a target at this pace counts under `schedule`.
    pub fn counted_sweeps(&self, schedule: &Schedule) -> u8 {
        let sweeps = self.sweeps.min(schedule.counted_sweeps());
        let channels = schedule.plan().channels.len() as u8;
        if sweeps < channels {
            sweeps
        } else {
            sweeps - sweeps % channels
        }
    }
}

/// The settings that differ from board to board.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Identity {
    /// A reference node.
    Reference {
        /// Its id.
        id: ReferenceId,
        /// Its slot in a round.
        slot: u8,
    },
    /// A target node.
    Target {
        /// Its id.
        id: TagId,
        /// How much it listens.
        pace: Pace,
    },
    /// A receiver.
    Receiver {
        /// Tells it from the site's other receivers.
        id: u16,
    },
}

impl Identity {
    /// The firmware image that this identity is for.
    pub fn role(&self) -> RoleKind {
        match self {
            Self::Reference { .. } => RoleKind::Reference,
            Self::Target { .. } => RoleKind::Target,
            Self::Receiver { .. } => RoleKind::Receiver,
        }
    }

    /// The id, whatever the role.
    pub fn number(&self) -> u16 {
        match *self {
            Self::Reference { id, .. } => id.get(),
            Self::Target { id: TagId(id), .. } | Self::Receiver { id } => id,
        }
    }
}

/// Everything that a board is told when it is set up, except for the key.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Settings {
    /// Drawn at random when the board is first set up, to tell apart two boards with one id.
    pub serial: u32,
    /// Its role, id and slot.
    pub identity: Identity,
    /// What it shares with the rest of its network.
    pub plan: Plan,
    /// That of the plan. A board takes up any later one that it hears of.
    pub revision: u32,
}

/// A change to a board's [`Settings`] that can be made over the air.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Amendment {
    /// Another slot for a reference.
    Slot(u8),
    /// Another pace for a target.
    Pace(Pace),
    /// A later plan.
    Plan {
        /// Its revision.
        revision: u32,
        /// The plan.
        plan: Plan,
    },
}

/// Why [`Settings`] cannot work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum SettingsError {
    /// The shared settings are at fault.
    #[error(transparent)]
    Plan(#[from] PlanError),
    /// The slot does not exist.
    #[error("there is no slot {slot}: the schedule has {slots}, counted from 0")]
    Slot {
        /// The slot asked for.
        slot: u8,
        /// How many there are.
        slots: u8,
    },
    /// The target would never count or hardly ever report.
    #[error("a target counts at least one sweep, and reports at least every ten minutes")]
    Pace,
}

impl Settings {
    /// Checks the settings and gives their schedule.
    #[inline(always)]
    pub fn schedule(&self) -> Result<Schedule, SettingsError> {
        let schedule = Schedule::new(self.plan.clone())?;
        let slots = self.plan.slots;
        match self.identity {
            Identity::Reference { slot, .. } if slot >= slots => {
                Err(SettingsError::Slot { slot, slots })
            }
            Identity::Target { pace, .. } if !pace.suits(&self.plan) => Err(SettingsError::Pace),
            _ => Ok(schedule),
        }
    }

    /// Makes a change that has come over the air. A slot or a pace that a new plan has no room for
    /// gives way to the nearest that works, so that the board stays within the reader's reach.
    pub fn amend(&mut self, amendment: &Amendment) {
        match (amendment, &mut self.identity) {
            (Amendment::Slot(new), Identity::Reference { slot, .. }) => *slot = *new,
            (Amendment::Pace(new), Identity::Target { pace, .. }) => *pace = *new,
            (Amendment::Plan { revision, plan }, identity) => {
                match identity {
                    Identity::Reference { slot, .. } => *slot %= plan.slots.max(1),
                    Identity::Target { pace, .. } => {
                        pace.report_every =
                            pace.report_every.min(Pace::most_windows(plan.window_ms));
                    }
                    Identity::Receiver { .. } => {}
                }
                (self.revision, self.plan) = (*revision, plan.clone());
            }
            _ => {}
        }
    }

    /// The part of the serial number that packets carry.
    pub fn board_mark(&self) -> u8 {
        self.serial as u8
    }
}
