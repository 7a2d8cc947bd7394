//! `plils sim`

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::mpsc;
use std::thread;

use anyhow::{Result, anyhow, ensure};
#[cfg(unix)]
use nix::sys::signal::{SigSet, Signal};
use plils_site::config::BrokerUrl;
use plils_site::{Device, key};

use super::options::{device, number_within};
use super::progress;
use crate::ingest::broker::Broker;
use crate::service::StopSignal;
use crate::workflows::simulation::{Bench, ScannerSite, Simulation, Tags, Uplink, carry_out};

const SPEEDS: std::ops::RangeInclusive<f64> = 0.01..=1000.0;

/// Simulate a site: write its survey, or stand in for its hardware
#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("output").required(true).multiple(true),
    group = clap::ArgGroup::new("live"),
    after_help = "Examples:
  plils sim paper-room --out room
  plils sim paper-room --pty room.tty      then: plils run room --port room.tty
  plils sim uwb-room --device dwm1001 --out lab --pty tag
  plils sim house --device espresense --out home --mqtt mqtt://localhost      then: plils run home

With --pty or --mqtt, a line `move TAG X Y` on standard input carries a tag to that place.
In a building with floors, the line is `move TAG X Y FLOOR`."
)]
pub struct Args {
    /// A TOML file, or one of paper-room, paper-lab, flat, lived-in, house, hall, racks,
    /// warehouse, uwb-room, uwb-bench, uwb-hall and wifi-flat
    scenario: String,
    /// The same seed gives the same room, with --out, --pty and --mqtt
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Write a site folder with anchors.csv, site.toml, survey.csv and test.csv
    #[arg(long, value_name = "SITE", group = "output")]
    out: Option<PathBuf>,
    /// Serve a receiver's bytes on a pseudo-terminal, and make this link to it
    #[arg(long, value_name = "LINK", groups = ["output", "live"])]
    pty: Option<PathBuf>,
    /// Publish as the scanners would, to this broker: mqtt[s]://[USER@]HOST[:PORT]
    // Text, because clap would repeat a refused value, password and all.
    #[arg(long, value_name = "URL", groups = ["output", "live"])]
    mqtt: Option<String>,
    /// PEM certificates to trust instead of the system's
    #[arg(long, value_name = "FILE", requires = "mqtt")]
    ca_file: Option<PathBuf>,
    /// Simulated seconds in each real second
    #[arg(long, value_name = "X", default_value_t = 1.0, value_parser = number_within(SPEEDS), requires = "live")]
    speed: f64,
    /// Give the boards this network.key, for a site from which real boards have been set up
    #[arg(long, value_name = "FILE", requires = "pty")]
    key: Option<PathBuf>,
    /// The hardware to simulate [default: mauwb if the scenario has a [uwb] section, else nrf24]
    #[arg(long, value_parser = device())]
    device: Option<Device>,
}

pub fn run(args: Args) -> Result<()> {
    let url = args.mqtt.as_deref().map(BrokerUrl::from_str).transpose();
    let url = url.map_err(|cause| anyhow!("--mqtt: {cause}"))?;
    let simulation = Simulation::load(&args.scenario, args.device, args.seed)?;
    if matches!(simulation, Simulation::Scanners(_)) {
        ensure!(
            args.pty.is_none(),
            "scanners publish to a broker, so give --mqtt in place of --pty"
        );
    } else {
        ensure!(
            url.is_none(),
            "--mqtt needs --device espresense or --device openmqttgateway"
        );
    }
    if let Some(folder) = &args.out {
        let mut site = simulation.folder()?;
        if let Some(url) = &url {
            site.listen_on(url);
        }
        let anchors = site.anchors.len();
        let bar = progress::bar(format!("simulating {}", site.name), site.samples);
        site.write(folder, move || bar.inc(1))?;
        let folder = folder.display();
        eprintln!("Wrote {folder}: {anchors} anchors, a simulated survey and a test set");
    }
    match (simulation, url, &args.pty) {
        (Simulation::Scanners(site), Some(url), _) => {
            publish(site, Broker::new(url, args.ca_file)?, args.speed)
        }
        (simulation, _, Some(link)) => {
            let name = link.file_name().unwrap_or_default().to_string_lossy();
            let key = args.key.as_deref().map(key::read_file).transpose()?;
            serve(&mut *simulation.bench(&name, key)?, link, args.speed)
        }
        _ => Ok(()),
    }
}

/// The lines of standard input, as they come.
struct Orders(mpsc::Receiver<String>);

impl Orders {
    fn listen() -> Self {
        let (sender, lines) = mpsc::sync_channel(64);
        thread::spawn(move || {
            // Reading a terminal would stop a background job. With this blocked, the read just fails.
            #[cfg(unix)]
            let _ = SigSet::from_iter([Signal::SIGTTIN]).thread_block();
            let mut lines = std::io::stdin().lines().map_while(Result::ok);
            lines.try_for_each(|line| sender.send(line))
        });
        Self(lines)
    }

    fn carry_out(&self, tags: &mut dyn Tags) {
        for line in self.0.try_iter().filter(|line| !line.trim().is_empty()) {
            match carry_out(tags, &line) {
                Ok(done) => eprintln!("{done}"),
                Err(error) => eprintln!("error: {error}"),
            }
        }
    }
}

fn publish(site: ScannerSite, broker: Broker, speed: f64) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let outcome = runtime.block_on(async {
        let mut uplink = Uplink::connect(broker.clone()).await?;
        let (mut stop, orders) = (StopSignal::listen()?, Orders::listen());
        let mut scanners = site.scanners();
        let name = &scanners.scenario().name;
        eprintln!("Serving {name} on {broker}; Ctrl-C stops it");
        tokio::select! {
            never = uplink.publish(&mut scanners, speed, |it| orders.carry_out(it)) => never,
            () = stop.received() => {}
        }
        uplink.close(&scanners).await;
        Ok(())
    });
    runtime.shutdown_background();
    outcome
}

#[cfg(unix)]
fn serve(bench: &mut dyn Bench, link: &Path, speed: f64) -> Result<()> {
    use crate::workflows::simulation::Pacer;
    use crate::workflows::simulation::pty::Pty;

    // Waited for rather than fatal, so that the link is removed. Later threads inherit the mask.
    let endings = SigSet::from_iter([Signal::SIGINT, Signal::SIGTERM]);
    endings.thread_block()?;
    let ending = thread::spawn(move || endings.wait());
    let mut pty = Pty::create(link)?;
    let orders = Orders::listen();
    eprintln!(
        "Serving {} on {}; Ctrl-C stops it",
        bench.scenario().name,
        link.display()
    );

    let mut pacer = Pacer::new(speed);
    while !ending.is_finished() {
        orders.carry_out(bench);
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
