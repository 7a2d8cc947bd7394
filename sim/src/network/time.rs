//! Virtual time, in nanoseconds since the simulation began.

pub(super) type Nanos = u64;
pub(super) const MICROSECOND: Nanos = 1000;
pub(super) const MILLISECOND: Nanos = 1000 * MICROSECOND;
pub(super) const SECOND: Nanos = 1000 * MILLISECOND;
