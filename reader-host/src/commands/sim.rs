//! `plils sim`

use std::path::{Path, PathBuf};

use anyhow::Result;
use plils_site::{Device, key};

use super::options::{device, number_within};
use super::progress;
use crate::workflows::simulation::{Bench, Simulation};

const SPEEDS: std::ops::RangeInclusive<f64> = 0.01..=1000.0;

/// Simulate a site: write its survey, or stand in for its hardware
#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("output").required(true).multiple(true),
    after_help = "Examples:
  plils sim paper-room --out room
  plils sim paper-room --pty room.tty      then: plils run room --port room.tty
  plils sim uwb-room --device dwm1001 --out lab --pty tag

With --pty, a line `move TAG X Y` on standard input carries a tag to that place.
In a building with floors, the line is `move TAG X Y FLOOR`."
)]
pub struct Args {
    /// A TOML file, or one of paper-room, paper-lab, flat, lived-in, house, hall, racks,
    /// warehouse, uwb-room, uwb-bench and uwb-hall
    scenario: String,
    /// The same seed gives the same room, with --out and with --pty
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Write a site folder with anchors.csv, site.toml, survey.csv and test.csv
    #[arg(long, value_name = "SITE", group = "output")]
    out: Option<PathBuf>,
    /// Serve a receiver's bytes on a pseudo-terminal, and make this link to it
    #[arg(long, value_name = "LINK", group = "output")]
    pty: Option<PathBuf>,
    /// Simulated seconds in each real second
    #[arg(long, value_name = "X", default_value_t = 1.0, value_parser = number_within(SPEEDS), requires = "pty")]
    speed: f64,
    /// Give the boards this network.key, for a site from which real boards have been set up
    #[arg(long, value_name = "FILE", requires = "pty")]
    key: Option<PathBuf>,
    /// The hardware to simulate [default: mauwb if the scenario has a [uwb] section, else nrf24]
    #[arg(long, value_parser = device())]
    device: Option<Device>,
}

pub fn run(args: Args) -> Result<()> {
    let simulation = Simulation::load(&args.scenario, args.device, args.seed)?;
    if let Some(folder) = &args.out {
        let site = simulation.folder()?;
        let anchors = site.anchors.len();
        let bar = progress::bar(format!("simulating {}", site.name), site.samples);
        site.write(folder, move || bar.inc(1))?;
        let folder = folder.display();
        eprintln!("Wrote {folder}: {anchors} anchors, a simulated survey and a test set");
    }
    if let Some(link) = &args.pty {
        let name = link.file_name().unwrap_or_default().to_string_lossy();
        let key = args.key.as_deref().map(key::read_file).transpose()?;
        serve(&mut *simulation.bench(&name, key)?, link, args.speed)?;
    }
    Ok(())
}

#[cfg(unix)]
fn serve(bench: &mut dyn Bench, link: &Path, speed: f64) -> Result<()> {
    use std::sync::mpsc;
    use std::thread;

    use nix::sys::signal::{SigSet, Signal};

    use crate::workflows::simulation::pty::Pty;
    use crate::workflows::simulation::{Pacer, carry_out};

    // Waited for rather than fatal, so that the link is removed. Later threads inherit the mask.
    let endings = SigSet::from_iter([Signal::SIGINT, Signal::SIGTERM]);
    endings.thread_block()?;
    let ending = thread::spawn(move || endings.wait());
    let mut pty = Pty::create(link)?;
    let (sender, lines) = mpsc::sync_channel(64);
    thread::spawn(move || {
        // Reading a terminal would stop a background job. With this blocked, the read just fails.
        _ = SigSet::from_iter([Signal::SIGTTIN]).thread_block();
        let mut lines = std::io::stdin().lines().map_while(Result::ok);
        lines.try_for_each(|line| sender.send(line))
    });
    eprintln!(
        "Serving {} on {}; Ctrl-C stops it",
        bench.scenario().name,
        link.display()
    );

    let mut pacer = Pacer::new(speed);
    while !ending.is_finished() {
        for line in lines.try_iter().filter(|line| !line.trim().is_empty()) {
            match carry_out(bench, &line) {
                Ok(done) => eprintln!("{done}"),
                Err(error) => eprintln!("error: {error}"),
            }
        }
        let request = pty.receive();
        if !request.is_empty() {
            bench.write(&request);
        }
        pty.send(bench.advance(pacer.step_s()));
    }
    Ok(())
}

#[cfg(not(unix))]
fn serve(_: &mut dyn Bench, _: &Path, _: f64) -> Result<()> {
    anyhow::bail!("--pty needs Linux or macOS; `plils demo` runs anywhere")
}
