//! A board's own time.

use core::ops::{Add, Sub};

/// A reading of a free-running microsecond counter.
///
/// It wraps every 71 minutes, so only instants under 35 minutes apart can be compared. No wait in
/// this crate is longer than 11.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instant(pub u32);

impl Instant {
    /// Microseconds since `earlier`; negative if that is still to come.
    pub const fn since(self, earlier: Self) -> i32 {
        self.0.wrapping_sub(earlier.0) as i32
    }

    /// Whether `deadline` has come.
    pub const fn has_reached(self, deadline: Self) -> bool {
        self.since(deadline) >= 0
    }

    /// The earlier of two instants.
    pub const fn earliest(self, other: Self) -> Self {
        if self.has_reached(other) { other } else { self }
    }
}

/// How far a task that takes several polls has come.
pub(crate) enum Step<T> {
    /// It goes on at this instant, or when a packet arrives.
    Wait(Instant),
    Done(T),
}

impl Add<u32> for Instant {
    type Output = Self;

    fn add(self, us: u32) -> Self {
        Self(self.0.wrapping_add(us))
    }
}

impl Sub<u32> for Instant {
    type Output = Self;

    fn sub(self, us: u32) -> Self {
        Self(self.0.wrapping_sub(us))
    }
}
