//! What the status LED shows.

use plils_protocol::link::{Activity, RadioFault};

use crate::Instant;

/// About four seconds. As a power of two, it divides the wrap of an [`Instant`].
const PERIOD_US: u32 = 1 << 22;

/// Flashes at the start of every period.
#[derive(Clone, Copy)]
pub(crate) struct Pattern {
    flashes: u32,
    on_us: u32,
    every_us: u32,
}

impl Pattern {
    pub(crate) const FLICKER: Self = Self::endless(32, PERIOD_US / 64);
    /// Short enough to cost a battery next to nothing.
    const BLIP_US: u32 = 10_000;

    const fn endless(flashes: u32, on_us: u32) -> Self {
        Self {
            flashes,
            on_us,
            every_us: PERIOD_US / flashes,
        }
    }

    pub(crate) fn of(activity: Activity) -> Self {
        let flashes = match activity {
            Activity::InStep => return Self::endless(1, Self::BLIP_US),
            Activity::Starting | Activity::Searching => return Self::endless(4, Self::BLIP_US),
            Activity::NotSetUp => return Self::endless(2, PERIOD_US / 4),
            Activity::Failed(RadioFault::Missing) => 2,
            Activity::Failed(RadioFault::Garbled) => 3,
            Activity::Failed(RadioFault::NeverSends) => 4,
            Activity::Failed(RadioFault::Interrupt) => 5,
            Activity::Failed(RadioFault::EndlessData | RadioFault::LostSettings) => 6,
            Activity::Failed(RadioFault::Beken) => 7,
        };
        Self {
            flashes,
            on_us: 200_000,
            every_us: 450_000,
        }
    }

    /// Whether the LED is lit at `now`, and when that next changes.
    pub(crate) fn at(self, now: Instant) -> (bool, Instant) {
        let in_period = now.0 % PERIOD_US;
        let (flash, in_flash) = (in_period / self.every_us, in_period % self.every_us);
        if flash < self.flashes && in_flash < self.on_us {
            (true, now + (self.on_us - in_flash))
        } else if flash + 1 < self.flashes {
            (false, now + (self.every_us - in_flash))
        } else {
            (false, now + (PERIOD_US - in_period))
        }
    }
}
