//! Tests of the built `plils`, run as a user runs it.

mod boards;
mod offline;
mod planning;
mod real_power_levels;
#[cfg(unix)]
mod service;
mod simulation;
mod real_ranges;
mod simulated_ranges;
mod support;
#[cfg(unix)]
mod survey;
mod zones;
