//! The command line. Results go to standard output, progress and logs to standard error.

mod accuracy_table;
mod backup;
mod check;
mod command_line;
mod compare;
mod demo;
mod evaluate;
mod forward;
mod history;
mod init;
mod kit_log;
mod locate;
mod node;
mod options;
mod place;
mod plan;
mod progress;
mod run;
mod running_reader;
mod sim;
mod survey;
mod train;

use anyhow::Result;
use clap::{Parser, Subcommand};

/// Indoor positioning from one-dollar radios and UWB kits.
#[derive(Parser)]
#[command(name = "plils", version)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Demo(demo::Args),
    Node(node::Args),
    Init(init::Args),
    Plan(plan::Args),
    Place(place::Args),
    Survey(survey::Args),
    Train(train::Args),
    Locate(locate::Args),
    Evaluate(evaluate::Args),
    Compare(compare::Args),
    Check(check::Args),
    Run(run::Args),
    History(history::Args),
    Backup(backup::Args),
    Forward(forward::Args),
    Sim(sim::Args),
}

impl Cli {
    /// Carries out the command.
    pub fn run(self) -> Result<()> {
        tracing_subscriber::fmt()
            .with_writer(std::io::stderr)
            .with_target(false)
            .log_internal_errors(false)
            .init();
        match self.command {
            Command::Demo(args) => demo::run(args),
            Command::Node(args) => node::run(args),
            Command::Sim(args) => sim::run(args),
            Command::Init(args) => init::run(args),
            Command::Plan(args) => plan::run(args),
            Command::Place(args) => place::run(args),
            Command::Survey(args) => survey::run(args),
            Command::Train(args) => train::run(args),
            Command::Locate(args) => locate::run(args),
            Command::Evaluate(args) => evaluate::run(args),
            Command::Compare(args) => compare::run(args),
            Command::Check(args) => check::run(args),
            Command::Run(args) => run::run(args),
            Command::History(args) => history::run(args),
            Command::Backup(args) => backup::run(args),
            Command::Forward(args) => forward::run(args),
        }
    }
}
