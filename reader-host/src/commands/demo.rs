//! `plils demo`

use std::io::{self, Write};
use std::thread;

use anyhow::{Result, anyhow};
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;

use super::options::OutputArgs;
use super::progress;
use crate::ingest::devices::Delay;
use crate::ingest::inputs::{Line, Signal};
use crate::service::{Daemon, Deployment, FixReport, Outputs, Overrides, Reader, Update};
use crate::workflows::simulation::{Bench, Demo, Pacer};

/// Watch tags being located in a simulated room; needs no hardware and no files
#[derive(clap::Args)]
#[command(after_help = "Examples:
  plils demo                       then open the address that it prints
  plils demo --seconds 10 --json")]
pub struct Args {
    /// Stop after this many seconds [default: at Ctrl-C]
    #[arg(long, value_name = "N")]
    seconds: Option<u32>,
    #[command(flatten)]
    outputs: OutputArgs,
}

pub fn run(args: Args) -> Result<()> {
    let demo = Demo::new()?;
    let folder = tempfile::Builder::new().prefix("plils-demo-").tempdir()?;
    let bar = progress::share_bar("training on a simulated survey".to_owned());
    demo.survey_and_train(folder.path(), &bar)?;
    drop(bar);

    let (mut overrides, outputs) = (Overrides::default(), Outputs::from(args.outputs));
    overrides.inputs.memory.push("simulator".to_owned());
    let mut daemon = Daemon::start(Deployment::load(folder.path(), overrides)?, &outputs)?;
    let (reader, line) = (daemon.reader.clone(), daemon.lines.remove(0));
    let printer = (!outputs.json).then(|| {
        let (reader, updates) = (reader.clone(), reader.feed.updates());
        thread::spawn(move || {
            print_fixes(&reader, updates).inspect_err(|_| reader.shutdown.request())
        })
    });
    let seconds = args.seconds.map_or(f64::INFINITY, f64::from);
    let simulator = thread::spawn(move || {
        let outcome = simulate(&demo, &reader, &line, seconds);
        reader.shutdown.request();
        outcome
    });
    daemon.wait()?;
    for thread in printer.into_iter().chain([simulator]) {
        thread
            .join()
            .map_err(|_| anyhow!("the demo stopped on an internal error"))??;
    }
    Ok(())
}

/// Runs the boards' firmware in real time, and hands the receiver's bytes to the reader.
fn simulate(demo: &Demo, reader: &Reader, line: &Line, seconds: f64) -> Result<()> {
    let mut bench = demo.bench()?;
    let (mut pacer, mut elapsed_s) = (Pacer::new(1.0), 0.0);
    while elapsed_s < seconds && !reader.shutdown.is_requested() {
        let step_s = pacer.step_s();
        elapsed_s += step_s;
        let bytes = bench.advance(step_s);
        if !bytes.is_empty() {
            for (tag, at) in bench.truths() {
                reader.tags.set_truth(tag, at);
            }
            line.report(Signal::Bytes(bytes, Delay::default()));
        }
    }
    Ok(())
}

fn print_fixes(reader: &Reader, mut updates: Receiver<Update>) -> Result<()> {
    let mut out = io::stdout();
    let (mut total_m, mut fixes) = (0.0, 0_u32);
    writeln!(
        out,
        "tag       located at      truly at        error   mean so far"
    )?;
    loop {
        let fix = match updates.blocking_recv() {
            Ok(Update::Fix(fix)) => fix,
            Ok(Update::End) | Err(RecvError::Closed) => return Ok(()),
            Ok(_) | Err(RecvError::Lagged(_)) => continue,
        };
        let name = reader
            .deployment
            .get()
            .site
            .config
            .tag_name(&fix.tag)
            .unwrap_or(&fix.tag)
            .to_owned();
        let Some([x_m, y_m, true_x_m, true_y_m]) = coordinates_m(&fix) else {
            writeln!(out, "{name:8}  no fix: {}", fix.status)?;
            continue;
        };
        let error_m = (x_m - true_x_m).hypot(y_m - true_y_m);
        (total_m, fixes) = (total_m + error_m, fixes + 1);
        let mean_m = total_m / f64::from(fixes);
        writeln!(
            out,
            "{name:8}  ({x_m:5.2}, {y_m:5.2})  ({true_x_m:5.2}, {true_y_m:5.2})  {error_m:.2} m  {mean_m:.2} m"
        )?;
    }
}

fn coordinates_m(fix: &FixReport) -> Option<[f64; 4]> {
    Some([fix.place.x_m?, fix.place.y_m?, fix.true_x_m?, fix.true_y_m?])
}
