//! The devices that can be plugged in, and the decoder for each.

use std::fmt;

use anyhow::Result;
use plils_engine::Kind;
use serde::{Deserialize, Serialize};

use super::{Decoder, Setup, nrf24, uwb};

/// What is plugged into the ports.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Device {
    /// A Plils receiver.
    #[default]
    Nrf24,
    /// A Qorvo DWM1001 tag.
    Dwm1001,
    /// A Qorvo DWM3001CDK tag.
    Dwm3001,
    /// A TREK1000 or EVK1000 board.
    Trek1000,
    /// A tag running the arduino-dw1000 library.
    ArduinoDw1000,
    /// A Makerfabs MaUWB module.
    Mauwb,
}

impl Device {
    /// The kind of readings that it gives.
    pub fn kind(self) -> Kind {
        match self {
            Self::Nrf24 => Kind::Counts,
            Self::Dwm1001 | Self::Dwm3001 | Self::Trek1000 | Self::ArduinoDw1000 | Self::Mauwb => {
                Kind::Ranges
            }
        }
    }

    /// A decoder for any number of ports with this device.
    pub fn decoder(self, setup: &Setup) -> Result<Box<dyn Decoder>> {
        match uwb::Kit::of(self) {
            Some(kit) => Ok(Box::new(uwb::KitDecoder::new(kit, &setup.layout)?)),
            None => Ok(Box::new(nrf24::Nrf24::new(setup))),
        }
    }
}

impl fmt::Display for Device {
    /// The name that `--device` takes.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let value = clap::ValueEnum::to_possible_value(self).ok_or(fmt::Error)?;
        f.pad(value.get_name())
    }
}
