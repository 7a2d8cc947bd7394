//! `plils forward`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};

use crate::ingest::broker::Broker;
use crate::ingest::inputs::{SerialPort, forwarding};
use crate::service::StopSignal;

/// Relay a distant receiver to `plils run` through an MQTT broker
#[derive(clap::Args)]
#[command(after_help = "Examples:
  plils forward --port /dev/ttyACM0 --mqtt mqtt://broker.local --name dock
  PLILS_MQTT_PASSWORD=… plils forward --port /dev/ttyACM0 --mqtt mqtts://dock@broker.local --name dock

The reader's site.toml needs the same URL under [mqtt], and:
  [[inputs]]
  forwarded = \"dock\"")]
pub struct Args {
    /// The receiver's serial port
    #[arg(long, value_name = "PATH")]
    port: String,
    /// The port's speed [default: 115200]
    #[arg(long, value_parser = clap::value_parser!(u32).range(300..))]
    baud: Option<u32>,
    /// The broker: mqtt[s]://[USER@]HOST[:PORT][/PREFIX]
    // Text, because clap would repeat a refused value, password and all.
    #[arg(long, value_name = "URL")]
    mqtt: String,
    /// What the site calls this receiver; each needs its own [default: the port's file name]
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    name: Option<String>,
    /// PEM certificates to trust instead of the system's
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<()> {
    let url = args
        .mqtt
        .parse()
        .map_err(|cause| anyhow!("--mqtt: {cause}"))?;
    let broker = Broker::new(url, args.ca_file)?;
    let of_port = || Some(Path::new(&args.port).file_name()?.to_str()?.to_owned());
    let name = args
        .name
        .or_else(of_port)
        .context("give the receiver a --name")?;
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let outcome = runtime.block_on(async {
        let mut stop = StopSignal::listen()?;
        // The broker tells the reader of the end, by the last will.
        tokio::select! {
            never = forwarding::send(SerialPort::new(&args.port, args.baud), &name, &broker) => match never {},
            () = stop.received() => Ok(()),
        }
    });
    runtime.shutdown_background();
    outcome
}
