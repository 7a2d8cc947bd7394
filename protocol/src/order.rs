//! What the reader asks of single boards.
//!
//! A receiver posts an order for a short while, and every reference that hears a posting repeats it
//! in its beacons until it expires. It so reaches every board, with no route from the reader to any.
//! The reader posts an order again until the board's own reports show that it has been carried out.

use crate::settings::{Pace, RoleKind};
use crate::tick::Tick;
use crate::{ReferenceId, TagId};

/// The size of an order.
pub const ORDER_BYTES: usize = 8;
/// How many references one [`Order::Slots`] covers.
pub const SLOTS_PER_ORDER: usize = 5;
/// How many orders a station holds at once.
pub const MAX_POSTINGS: usize = 8;
/// The least time for which an order goes round. It crosses a large floor in half of that.
pub const POSTING_TICKS: u32 = POSTING_STEPS as u32 * STEP_TICKS;

/// A posting's expiry is counted in steps of this many ticks.
const STEP_TICKS: u32 = 1024;
const POSTING_STEPS: u16 = 16;
const NO_SLOT: u8 = u8::MAX;

const NONE: u8 = 0;
const SLOTS: u8 = 1;
const PACE: u8 = 2;
const BLINK: u8 = 3;

/// Something for some boards to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// References take these slots.
    Slots {
        /// The reference that the first slot is for. The others are for the ids that follow.
        first: ReferenceId,
        /// `None` leaves a reference as it is.
        slots: [Option<u8>; SLOTS_PER_ORDER],
    },
    /// Targets go on at this pace.
    Pace {
        /// The lowest id.
        first: TagId,
        /// The highest id.
        last: TagId,
        /// Their pace.
        pace: Pace,
    },
    /// A board flickers its LED.
    Blink {
        /// Its role.
        role: RoleKind,
        /// Its id.
        id: u16,
    },
}

impl Order {
    pub(crate) fn to_bytes(self) -> [u8; ORDER_BYTES] {
        let (kind, id, rest) = match self {
            Self::Slots { first, slots } => {
                (SLOTS, first.get(), slots.map(|it| it.unwrap_or(NO_SLOT)))
            }
            Self::Pace { first, last, pace } => {
                let [low, high] = last.0.to_le_bytes();
                let rest = [low, high, pace.sweeps, pace.report_every, 0];
                (PACE, first.0, rest)
            }
            Self::Blink { role, id } => (BLINK, id, [role as u8, 0, 0, 0, 0]),
        };
        let ([low, high], [a, b, c, d, e]) = (id.to_le_bytes(), rest);
        [kind, low, high, a, b, c, d, e]
    }

    fn from_bytes([kind, low, high, rest @ ..]: [u8; ORDER_BYTES]) -> Option<Self> {
        let id = u16::from_le_bytes([low, high]);
        Some(match (kind, rest) {
            (SLOTS, slots) => Self::Slots {
                first: ReferenceId::new(id)?,
                slots: slots.map(|slot| (slot != NO_SLOT).then_some(slot)),
            },
            (PACE, [low, high, sweeps, report_every, _]) => Self::Pace {
                first: TagId(id),
                last: TagId(u16::from_le_bytes([low, high])),
                pace: Pace {
                    sweeps,
                    report_every,
                },
            },
            (BLINK, [role, ..]) => Self::Blink {
                role: *RoleKind::ALL.get(usize::from(role))?,
                id,
            },
            _ => return None,
        })
    }
}

/// An order on its way round. Stations pass on even those that they do not understand, so that a
/// later version can add kinds, such as one that begins a firmware update.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Posting {
    expiry_step: u16,
    order: [u8; ORDER_BYTES],
}

impl Posting {
    /// `order`, as given at `tick`.
    pub fn new(order: Order, tick: Tick) -> Self {
        Self::of_bytes(order.to_bytes(), tick)
    }

    pub(crate) fn of_bytes(order: [u8; ORDER_BYTES], tick: Tick) -> Self {
        let expiry_step = step(tick).wrapping_add(POSTING_STEPS);
        Self { expiry_step, order }
    }

    /// The order, unless it is of a later version.
    pub fn order(&self) -> Option<Order> {
        Order::from_bytes(self.order)
    }

    /// A measure of how long it has left at `tick`, unless it has expired.
    pub fn remaining(&self, tick: Tick) -> Option<u16> {
        // One more than it starts with, for a station whose clock is a moment behind.
        Some(self.expiry_step.wrapping_sub(step(tick))).filter(|&it| it <= POSTING_STEPS + 1)
    }

    pub(crate) fn to_bytes(self) -> [u8; 2 + ORDER_BYTES] {
        let mut bytes = [0; 2 + ORDER_BYTES];
        bytes[..2].copy_from_slice(&self.expiry_step.to_le_bytes());
        bytes[2..].copy_from_slice(&self.order);
        bytes
    }

    pub(crate) fn from_bytes([low, high, order @ ..]: [u8; 2 + ORDER_BYTES]) -> Option<Self> {
        let expiry_step = u16::from_le_bytes([low, high]);
        (order[0] != NONE).then_some(Self { expiry_step, order })
    }
}

fn step(tick: Tick) -> u16 {
    (tick.0 / STEP_TICKS) as u16
}
