//! How far a station is from a receiver.

use crate::Station;

/// The tries that a message is expected to need on its way to a receiver, in sixteenths.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cost(pub u16);

impl Cost {
    /// A hop that never fails.
    pub const HOP: Self = Self(16);
    /// No route. Costs that rise in a circle end here, so it is low, yet twice what 1,023 references
    /// in a square need to reach a corner.
    pub const NONE: Self = Self(2047);

    /// Whether there is a route.
    pub fn is_routed(self) -> bool {
        self < Self::NONE
    }

    /// The cost of one stretch after another.
    pub fn plus(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0)).min(Self::NONE)
    }

    /// The expected number of tries.
    pub fn tries(self) -> f64 {
        f64::from(self.0) / f64::from(Self::HOP.0)
    }
}

/// A reference's best way to a receiver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Route {
    /// What it costs.
    pub cost: Cost,
    /// Its first hop.
    pub next: Option<Station>,
}

impl Route {
    /// No route.
    pub const NONE: Self = Self {
        cost: Cost::NONE,
        next: None,
    };
    /// The width on the air.
    pub(crate) const BITS: u32 = 24;

    pub(crate) fn to_bits(self) -> u32 {
        let next = self.next.map_or(0, Station::get);
        u32::from(self.cost.min(Cost::NONE).0) << Station::BITS | u32::from(next)
    }

    pub(crate) fn from_bits(bits: u32) -> Self {
        let next = Station::from_bits(bits as u16);
        Self {
            cost: Cost((bits >> Station::BITS) as u16 & Cost::NONE.0),
            next: (next.get() != 0).then_some(next),
        }
    }
}
