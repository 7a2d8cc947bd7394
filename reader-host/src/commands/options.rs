//! The options that several commands share.

use std::net::{Ipv4Addr, SocketAddr};
use std::ops::RangeInclusive;
use std::path::PathBuf;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use plils_engine::Filtering;
use plils_site::Device;
use strum::{EnumMessage, VariantArray};

use crate::ingest::inputs::Selection;
use crate::service::Outputs;

/// Reads `--device`, and lists the devices in the help.
pub fn device() -> impl TypedValueParser<Value = Device> {
    let value = |device: &Device| {
        let help = device.get_documentation().unwrap_or_default();
        PossibleValue::new(<&str>::from(device)).help(help.trim_end_matches('.'))
    };
    PossibleValuesParser::new(Device::VARIANTS.iter().map(value)).try_map(|name| name.parse())
}

/// Reads a number that must lie within `range`.
pub fn number_within(range: RangeInclusive<f64>) -> impl TypedValueParser<Value = f64> {
    move |text: &str| {
        let number = text.parse::<f64>().ok().filter(|it| range.contains(it));
        let (low, high) = (range.start(), range.end());
        number.ok_or(format!("expected a number from {low} to {high}"))
    }
}

#[derive(clap::Args)]
pub struct InputArgs {
    /// A receiver's serial port; may be repeated [default: the inputs in site.toml]
    #[arg(long = "port", value_name = "PATH")]
    ports: Vec<String>,
    /// What is plugged into the ports [default: as in site.toml, or else nrf24]
    #[arg(long, value_parser = device())]
    device: Option<Device>,
    /// The ports' speed [default: 115200]
    #[arg(long, value_parser = clap::value_parser!(u32).range(300..))]
    baud: Option<u32>,
}

impl From<InputArgs> for Selection {
    fn from(args: InputArgs) -> Self {
        Self {
            ports: args.ports,
            memory: Vec::new(),
            device: args.device,
            baud: args.baud,
        }
    }
}

#[derive(clap::Args)]
pub struct OutputArgs {
    /// Serve the page and the API here; any address but loopback needs a token [default: 127.0.0.1:7545]
    #[arg(long, value_name = "ADDR", value_parser = address)]
    listen: Option<SocketAddr>,
    /// Add every observation to this CSV file, which `plils locate` replays
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    /// Print each fix as a line of JSON
    #[arg(long)]
    json: bool,
}

impl From<OutputArgs> for Outputs {
    fn from(args: OutputArgs) -> Self {
        Self {
            listen: args.listen,
            record: args.record,
            json: args.json,
        }
    }
}

/// Reads `ADDRESS:PORT`, `localhost:PORT`, or a port of the loopback address.
fn address(text: &str) -> Result<SocketAddr, &'static str> {
    match text
        .strip_prefix("localhost:")
        .unwrap_or(text)
        .parse::<u16>()
    {
        Ok(port) => Ok((Ipv4Addr::LOCALHOST, port).into()),
        Err(_) => text.parse().map_err(|_| "write it as in 127.0.0.1:7545"),
    }
}

#[derive(Clone, Copy, clap::Args)]
pub struct FilterArgs {
    /// Judge each observation alone, instead of following each tag over time
    #[arg(long)]
    no_filter: bool,
}

impl FilterArgs {
    pub fn filtering(self) -> Filtering {
        if self.no_filter {
            Filtering::Off
        } else {
            Filtering::On
        }
    }
}
