//! Tests of the built `plils`, run as a user runs it.

mod boards;
mod offline;
mod real_power_levels;
mod simulation;
mod support;
