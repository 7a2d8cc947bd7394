//! Finds what is wrong with a site's list of anchors: names swapped, a wrong place, a wrong unit.
//!
//! [`plausibility`] judges the list alone. [`diagnosis`] judges it against measurements, by trying
//! each likely mistake and keeping those that make the measurements fit. A survey gives it such
//! measurements at known places, and a running locator gathers them from the tags ([`monitoring`]).

mod diagnosis;
mod monitoring;
mod plausibility;
mod suspicion;

pub(crate) use self::diagnosis::{Measurements, diagnose};
pub(crate) use self::monitoring::{Backoff, Misses, Recovery, keep_latest};
pub(crate) use self::suspicion::Fault;
pub use self::suspicion::Suspicion;
