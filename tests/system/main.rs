//! Tests of the built `plils`, run as a user runs it.

mod offline;
mod real_power_levels;
mod support;
