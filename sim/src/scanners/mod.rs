//! Bluetooth tags, and scanners that publish what they hear of them.
//!
//! A tag advertises on Bluetooth's three channels, of which a scanner listens to one at a time. The
//! strength is the margin of the room's channel plus a level in dBm, the tag's own gain and noise.
//! A scanner's firmware smooths those strengths, and reports them in its own time.
//!
//! ```
//! use plils_sim::Scenario;
//! use plils_sim::scanners::{Firmware, ScannerRoom, Scanners};
//!
//! let room = ScannerRoom::new(&Scenario::built_in("house")?, Firmware::Espresense, 1)?;
//! let keys = format!("espresense/devices/{}/kitchen-1", room.tag_id(0));
//! let messages = Scanners::new(room).advance(20.0);
//! assert!(messages.iter().any(|message| message.topic == keys));
//! # Ok::<(), plils_sim::ScenarioError>(())
//! ```
//!
//! The firmwares are modelled on their source and documents. No real scanner has been compared.

mod advertiser;
mod datasets;
mod espresense;
mod gateway;
mod identity;
mod live;
mod room;
#[cfg(test)]
mod tests;

pub use self::datasets::{Recording, Scan};
pub use self::live::Scanners;
pub use self::room::ScannerRoom;
use crate::Point;
use crate::scenario::ScannerConfig;

/// What the scanners run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Firmware {
    /// ESPresense, in the scenario's version.
    Espresense,
    /// OpenMQTTGateway.
    OpenMqttGateway,
}

impl Firmware {
    /// The usual time from one of a scanner's reports of a tag to the next.
    pub fn report_period_s(self, config: &ScannerConfig) -> f64 {
        match self {
            Self::Espresense => espresense::REPORT_S,
            Self::OpenMqttGateway => config.scan_s + config.pause_s,
        }
    }
}

/// What a scanner publishes.
#[derive(Clone, Debug, PartialEq)]
pub struct Message {
    /// When it did.
    pub time_s: f64,
    /// The MQTT topic.
    pub topic: String,
    /// JSON, or a word.
    pub payload: String,
    /// Whether the broker is to keep it.
    pub is_retained: bool,
    /// What lies behind it, if it reports one of the site's tags.
    pub truth: Option<Truth>,
}

/// The facts behind a report of a tag.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Truth {
    /// The tag's index in the scenario. In a [`Recording`] it is 0.
    pub tag: usize,
    /// The scanner's index among the room's anchors.
    pub anchor: usize,
    /// Where the tag was when the report was sent.
    pub at: Point,
    /// The strength that the report gives.
    pub rssi_dbm: f64,
}

/// One firmware's memory of one device.
trait Track {
    /// Takes an advertisement.
    fn hear(&mut self, time_s: f64, rssi_dbm: f64);

    /// When the next report is sent, unless more is heard before.
    fn due_s(&self) -> Option<f64>;

    /// The report that is due at `time_s`, unless the firmware's filters drop it.
    fn report(&mut self, time_s: f64, device: &identity::Identity) -> Option<Report>;
}

/// What a scanner says of one device.
struct Report {
    rssi_dbm: f64,
    json: String,
}
