//! The project's chores, run as `cargo xtask`.
//!
//! This package depends on no other in the workspace, so that it builds quickly. The tasks that need
//! the reader and the simulator are in `xtask/experiments`, which is built only when one is run.

mod dist;
mod firmware;
mod workspace;

use std::{env, process};

use anyhow::Result;
use clap::Parser;

#[derive(Parser)]
#[command(name = "cargo xtask")]
enum Task {
    /// Build the Pico and nRF52840 images into target/firmware, and print their sizes
    Firmware,
    /// Build archives for Linux into target/dist, each with a static binary and the images
    Dist(dist::Args),
    /// Measure the nRF24 network in the full simulation
    Network(Forwarded),
    /// Reproduce a paper's tables in the simulator
    Tables(Forwarded),
}

#[derive(clap::Args)]
#[command(disable_help_flag = true)]
struct Forwarded {
    #[arg(allow_hyphen_values = true)]
    arguments: Vec<String>,
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Firmware => firmware::run(),
        Task::Dist(args) => dist::run(&args),
        Task::Network(_) | Task::Tables(_) => {
            let status = workspace::cargo("run --quiet --bin experiments --")
                .args(env::args_os().skip(1))
                .status()?;
            process::exit(status.code().unwrap_or(1))
        }
    }
}
