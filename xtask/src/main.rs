//! The project's chores, run as `cargo xtask`.

mod firmware;
mod network;
mod plils_tables;
mod uwb_tables;

use anyhow::Result;
use clap::{Parser, Subcommand};

#[derive(Parser)]
#[command(name = "cargo xtask")]
enum Task {
    /// Build the Pico images into target/firmware, and print their sizes
    Firmware,
    /// Measure the nRF24 network in the full simulation
    Network(network::Args),
    /// Reproduce a paper's tables in the simulator
    #[command(subcommand)]
    Tables(Paper),
}

#[derive(Subcommand)]
enum Paper {
    /// Tables 2 and 3 of the Plils paper
    Plils(plils_tables::Args),
    /// Tables III to VIII of the UWB paper
    Uwb(uwb_tables::Args),
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Firmware => firmware::run(),
        Task::Network(args) => network::run(&args),
        Task::Tables(Paper::Plils(args)) => plils_tables::run(&args),
        Task::Tables(Paper::Uwb(args)) => uwb_tables::run(&args),
    }
}
