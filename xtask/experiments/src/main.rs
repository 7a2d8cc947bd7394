//! Measurements in the simulator, which `cargo xtask` builds and runs on demand.

mod network;
mod plils_tables;
mod relaying;
mod report;
mod uwb_tables;

use anyhow::Result;
use clap::{Parser, Subcommand};

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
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
        Task::Network(args) => network::run(&args),
        Task::Tables(Paper::Plils(args)) => plils_tables::run(&args),
        Task::Tables(Paper::Uwb(args)) => uwb_tables::run(&args),
    }
}
