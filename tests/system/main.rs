//! Tests of the built `plils`, run as a user runs it.

mod boards;
mod images;
mod kits;
mod layers;
mod links;
mod mixed_radios;
mod nrf52_boards;
mod offline;
mod placing;
mod planning;
mod real_power_levels;
mod real_ranges;
mod real_strengths;
mod repairs;
mod rooms;
#[cfg(unix)]
mod service;
mod simulated_floors;
mod simulated_ranges;
mod simulated_sites;
mod simulated_strengths;
mod simulation;
mod stored_boards;
mod stored_data;
mod support;
#[cfg(unix)]
mod survey;
mod travel;
mod trust;
mod zones;
