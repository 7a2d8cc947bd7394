//! The devices that can be plugged in.

use plils_engine::Kind;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumMessage, EnumString, IntoStaticStr, VariantArray};

/// What is plugged into an input.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    Display,
    EnumMessage,
    EnumString,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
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
    /// ESP32 scanners running ESPresense, on the site's broker.
    Espresense,
    /// Scanners running OpenMQTTGateway or Theengs Gateway, on the site's broker.
    Openmqttgateway,
}

impl Device {
    /// The kind of readings that it gives.
    pub fn kind(self) -> Kind {
        match self {
            Self::Nrf24 => Kind::Counts,
            Self::Dwm1001 | Self::Dwm3001 | Self::Trek1000 | Self::ArduinoDw1000 | Self::Mauwb => {
                Kind::Ranges
            }
            Self::Espresense | Self::Openmqttgateway => Kind::Strengths,
        }
    }

    /// Whether it is heard on the site's broker, and not at a port.
    pub fn is_scanner(self) -> bool {
        matches!(self, Self::Espresense | Self::Openmqttgateway)
    }

    /// Whether its anchors are reference nodes, which have node ids and keep the site's schedule.
    pub fn keeps_schedule(self) -> bool {
        match self.kind() {
            Kind::Counts | Kind::Mrpl => true,
            Kind::Strengths | Kind::Ranges => false,
        }
    }
}
