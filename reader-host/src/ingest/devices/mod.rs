//! From what ports and brokers bring to observations. Decoders do no I/O and read no clock.

mod by_port;
mod dating;
pub mod nrf24;
pub mod scanners;
pub mod uwb;

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use plils_engine::{AnchorId, Layout, Observation, Tag};
use plils_protocol::Key;
use plils_protocol::radio_config::RadioConfig;
use plils_protocol::settings::RoleKind;
use plils_site::boards::Register;
use plils_site::{Device, Site, anchors};
use schemars::JsonSchema;
use serde::Serialize;

pub use self::by_port::ByPort;
pub use self::dating::Delay;
use self::nrf24::NetworkView;
use self::scanners::{NearbyDevice, Scanners};
use self::uwb::{Kit, KitDecoder};

/// What a decoder knows of the site.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Setup {
    /// The anchors that observations refer to.
    pub layout: Layout,
    /// The anchor that each reference node serves.
    pub anchors_by_node_id: HashMap<u16, AnchorId>,
    /// The nRF24 network's settings.
    pub radio: RadioConfig,
    /// Its key. A site has none until a board is set up, and hears only the simulator till then.
    pub key: Option<Key>,
    /// The tags that the site names. Scanners follow no others.
    pub tags: Vec<Tag>,
}

impl Setup {
    /// For observations that refer to `layout`, a model's, whose anchors the site names too.
    pub fn new(site: &Site, layout: &Layout, key: Option<Key>) -> Self {
        let ids = layout.ids();
        let nodes = anchors::node_ids(&site.anchors)
            .into_iter()
            .zip(&site.anchors);
        Self {
            layout: layout.clone(),
            anchors_by_node_id: nodes
                .filter_map(|(node_id, row)| Some((node_id, *ids.get(&row.name)?)))
                .collect(),
            radio: site.config.radio.clone(),
            key,
            tags: site.config.tags.iter().map(|tag| tag.id.clone()).collect(),
        }
    }

    /// Whether both have the same anchors and radios, whatever tags they name.
    fn has_hardware_of(&self, other: &Self) -> bool {
        let tags = other.tags.clone();
        Self {
            tags,
            ..self.clone()
        } == *other
    }

    /// A decoder for any number of ports with `device`, which has seen nothing yet.
    pub fn decoder(&self, device: Device) -> Result<Box<dyn Decoder>> {
        Ok(match Family::of(device) {
            Family::Nrf24 => Box::new(nrf24::Nrf24::new(self)),
            Family::Uwb(kit) => Box::new(KitDecoder::new(kit, &self.layout)?),
            Family::Scanners(_) => Box::new(Scanners::new(self)),
        })
    }
}

/// Devices that are decoded, planned and simulated alike. Whatever differs by device matches on it,
/// so that a new one does not compile until it is handled.
#[derive(Clone, Copy, Debug)]
pub enum Family {
    /// Plils receivers.
    Nrf24,
    /// UWB kits, which print lines of text.
    Uwb(Kit),
    /// Bluetooth scanners, which publish signal strengths to a broker.
    Scanners(Scanner),
}

/// The firmware of a Bluetooth scanner.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scanner {
    /// ESPresense, version 3 or 4.
    Espresense,
    /// OpenMQTTGateway, or Theengs Gateway.
    OpenMqttGateway,
}

impl Scanner {
    /// What `site.toml` calls it.
    pub fn device(self) -> Device {
        match self {
            Self::Espresense => Device::Espresense,
            Self::OpenMqttGateway => Device::Openmqttgateway,
        }
    }
}

impl Family {
    /// The one that `device` belongs to.
    pub fn of(device: Device) -> Self {
        match device {
            Device::Nrf24 => Self::Nrf24,
            Device::Dwm1001 => Self::Uwb(Kit::Dwm1001),
            Device::Dwm3001 => Self::Uwb(Kit::Dwm3001),
            Device::Trek1000 => Self::Uwb(Kit::Trek1000),
            Device::ArduinoDw1000 => Self::Uwb(Kit::Arduino),
            Device::Mauwb => Self::Uwb(Kit::Mauwb),
            Device::Espresense => Self::Scanners(Scanner::Espresense),
            Device::Openmqttgateway => Self::Scanners(Scanner::OpenMqttGateway),
        }
    }
}

/// A port's place among the inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PortId(pub usize);

/// A message from a broker. It does not show what it holds, which may be a phone's identity key.
#[derive(Clone, PartialEq)]
pub struct Publication {
    /// What follows the base that was subscribed to.
    pub topic: String,
    /// Its content.
    pub payload: Vec<u8>,
    /// Whether the broker had it from before the subscription.
    pub is_retained: bool,
}

impl std::fmt::Debug for Publication {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Publication(..)")
    }
}

/// Something that a decoder found or wants.
#[derive(Clone, Debug, PartialEq)]
pub enum Decoded {
    /// A tag's measurements. Each comes once, however many ports carried it.
    Observation {
        /// Its time is when it was measured, on the scale of `now_s`, and rises strictly for each
        /// tag. That of a measurement which takes a while is its middle.
        observation: Observation,
        /// When the tag had finished measuring.
        sent_s: f64,
        /// The port that completed it.
        port: PortId,
        /// The tag's battery, if it says.
        battery_v: Option<f64>,
        /// How many of the tag's observations went missing just before this one.
        missed: u32,
        /// The time from one of the tag's observations to the next, if that is known.
        period_s: Option<f64>,
    },
    /// What an anchor has measured of the others, under its [own tag](Tag::of_anchor) and with no time.
    Links(Observation),
    /// Bytes to write to a port.
    Reply(PortId, Vec<u8>),
    /// The name or node id of an anchor that was heard but is not in the site.
    UnknownAnchor(String),
    /// A sentence about a port for the user, such as that it speaks another kit's protocol.
    Notice(PortId, String),
}

/// What the user wants of the boards behind a decoder's ports.
#[derive(Clone, Debug, PartialEq)]
pub enum Instruction {
    /// They are to have the settings in this register.
    Keep(Arc<Register>),
    /// The one with this role and id is to flicker its LED.
    Blink(RoleKind, u16),
}

/// What one port has carried.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Counters {
    /// Messages or lines that were understood.
    pub accepted: u64,
    /// Messages, frames or lines that were broken or incomplete.
    pub damaged: u64,
    /// Banners, prompts and other networks' frames.
    pub ignored: u64,
    /// Copies of what had already arrived.
    pub repeated: u64,
    /// What the device says that it dropped because the reader was not reading.
    pub dropped: u64,
}

/// Turns the bytes of any number of ports into observations, in bounded memory.
///
/// `now_s` never falls. Whatever a call finds, it appends to `found`.
pub trait Decoder: Send {
    /// `port` has been opened, or opened again, and may start in the middle of a message.
    fn opened(&mut self, port: PortId, name: &str, now_s: f64, found: &mut Vec<Decoded>);

    /// Takes the next bytes of an opened port, in chunks of any size.
    fn receive(
        &mut self,
        port: PortId,
        bytes: &[u8],
        delay: Delay,
        now_s: f64,
        found: &mut Vec<Decoded>,
    );

    /// Takes the next message of an opened port that is a subscription.
    fn receive_publication(
        &mut self,
        _port: PortId,
        _publication: &Publication,
        _now_s: f64,
        _found: &mut Vec<Decoded>,
    ) {
    }

    /// Goes on with another setup and keeps what it has learnt, if it can.
    fn adopt(&mut self, _setup: &Setup) -> bool {
        false
    }

    /// Lets time pass. Called at least ten times a second.
    fn tick(&mut self, now_s: f64, found: &mut Vec<Decoded>);

    /// What `port` has carried so far.
    fn counters(&self, port: PortId) -> Counters;

    /// The time from one message at `port` to the next, if only its tags make it speak.
    fn message_period_s(&self, _port: PortId) -> Option<f64> {
        None
    }

    /// Whether the state of the device at `port` is known, however long it brings nothing.
    fn is_vouched_for(&self, _port: PortId) -> bool {
        false
    }

    /// The devices that are heard and not followed, if it hears any such.
    fn nearby(&self) -> Option<Vec<NearbyDevice>> {
        None
    }

    /// What is wrong at present with the network as a whole, whichever port tells of it.
    fn troubles(&self) -> Vec<String> {
        Vec::new()
    }

    /// The references and receivers as they report themselves, if the device has any.
    fn network(&self) -> Option<NetworkView> {
        None
    }

    /// Takes an instruction, which later calls carry out by replies.
    fn instruct(&mut self, _instruction: &Instruction) {}

    /// Why the device at `port` can hear no tag at present, although it is understood.
    fn outage(&self, _port: PortId) -> Option<&str> {
        None
    }
}
