//! What ESPresense and OpenMQTTGateway publish. No identity key gets past this file.

use plils_site::config::{is_name, without_identity_keys};
use plils_site::observations::HEARD_DBM;
use serde_json::Value;

use crate::ingest::devices::Scanner;

/// Ten times the longest report. Decoding more would only hold up positioning.
const MOST_PAYLOAD_BYTES: usize = 16_384;
/// The UUID of the iBeacon that each ESPresense node is, when it has no alias yet.
const NODE_UUID: &str = "e5ca1ade-f007-ba11-0000-000000000000";
/// The hexadecimal digits of a UUID or an identity key.
const DIGITS_OF_128_BITS: usize = 32;

impl Scanner {
    /// What the firmware's topics start with by default.
    pub fn usual_topic(self) -> &'static str {
        match self {
            Self::Espresense => "espresense",
            Self::OpenMqttGateway => "home",
        }
    }

    /// The filters below that, for each scanner's last will and for its reports. They leave out
    /// ESPresense's settings, which hold identity keys.
    pub fn filters(self) -> [&'static str; 2] {
        match self {
            Self::Espresense => ["rooms/+/status", "devices/+/+"],
            Self::OpenMqttGateway => ["+/LWT", "+/BTtoMQTT/+"],
        }
    }

    /// How often a scanner reports a device, with the firmware's default settings.
    pub(super) fn usual_period_s(self) -> f64 {
        match self {
            Self::Espresense => 5.0,
            Self::OpenMqttGateway => 65.5,
        }
    }
}

/// One message of one scanner.
#[derive(Debug, PartialEq)]
pub(super) struct Message {
    pub scanner: String,
    pub content: Content,
}

#[derive(Debug, PartialEq)]
pub(super) enum Content {
    Online,
    Offline,
    /// It has heard another scanner, whose name and strength in dBm it may tell.
    Neighbour(Option<(String, f64)>),
    Report(Report),
}

/// A device that a scanner has heard.
#[derive(Debug, PartialEq)]
pub(super) struct Report {
    pub firmware: Scanner,
    /// All that it could be listed under in site.toml, the most lasting first.
    pub ids: Vec<String>,
    pub name: Option<String>,
    pub rssi_dbm: f64,
    pub battery_v: Option<f64>,
}

impl Message {
    /// Reads the message on `topic`, which has lost its base.
    pub fn parse(topic: &str, payload: &[u8]) -> Option<Self> {
        let status = || match &*payload.trim_ascii().to_ascii_lowercase() {
            b"online" => Some(Content::Online),
            b"offline" | b"" => Some(Content::Offline),
            _ => None,
        };
        let fields = || {
            let payload = Some(payload).filter(|it| it.len() <= MOST_PAYLOAD_BYTES)?;
            serde_json::from_slice::<Value>(payload).ok()
        };
        let (scanner, content) = match *Vec::from_iter(topic.splitn(4, '/')) {
            ["rooms", scanner, "status"] | [scanner, "LWT"] => (scanner, status()?),
            ["devices", device, scanner] => (scanner, of_espresense(device, &fields()?)?),
            [scanner, "BTtoMQTT", device] => (scanner, of_gateway(device, &fields()?)?),
            _ => return None,
        };
        let scanner = shown(scanner)?;
        Some(Self { scanner, content })
    }
}

/// Version 4 has taken `rxAdj` off `rssi` already. That evens out the boards' receivers, so it stays
/// off.
fn of_espresense(device: &str, fields: &Value) -> Option<Content> {
    let ids = [Some(device), fields["id"].as_str(), fields["mac"].as_str()];
    let is_node = |id: &str| id.starts_with("node:") || id.to_lowercase().contains(NODE_UUID);
    if ids.into_iter().flatten().any(is_node) {
        let name = ids
            .into_iter()
            .flatten()
            .find_map(|id| shown(id.strip_prefix("node:")?));
        return Some(Content::Neighbour(name.zip(strength_dbm(fields))));
    }
    let battery_v = fields["mV"].as_f64().map(|mv| mv / 1000.0);
    report(Scanner::Espresense, &ids, fields, battery_v)
}

fn of_gateway(device: &str, fields: &Value) -> Option<Content> {
    let (address, beacon) = (fields["id"].as_str(), beacon_id(fields));
    let beacon = beacon.as_deref();
    if beacon.is_some_and(|id| id.contains(NODE_UUID)) {
        return Some(Content::Neighbour(None));
    }
    // A random address lasts only if its top two bits are set. A phone's changes within minutes.
    let is_fleeting = fields["mac_type"] == 1
        && address.is_some_and(|it| !it.starts_with(['C', 'D', 'E', 'F', 'c', 'd', 'e', 'f']));
    let mut ids = [address, beacon, Some(device)];
    if is_fleeting || device.len() >= DIGITS_OF_128_BITS {
        ids.swap(0, 1);
    }
    report(
        Scanner::OpenMqttGateway,
        &ids,
        fields,
        fields["volt"].as_f64(),
    )
}

/// An iBeacon's id as ESPresense writes it, so that one tag serves both kinds of scanner.
fn beacon_id(fields: &Value) -> Option<String> {
    let mut uuid = fields["uuid"].as_str()?.replace('-', "").to_lowercase();
    if uuid.len() != DIGITS_OF_128_BITS || !uuid.is_ascii() {
        return None;
    }
    for at in [20, 16, 12, 8] {
        uuid.insert(at, '-');
    }
    let (major, minor) = (fields["major"].as_u64()?, fields["minor"].as_u64()?);
    Some(format!("iBeacon:{uuid}-{major}-{minor}"))
}

fn report(
    firmware: Scanner,
    ids: &[Option<&str>],
    fields: &Value,
    battery_v: Option<f64>,
) -> Option<Content> {
    let ids = Vec::from_iter(ids.iter().flatten().filter_map(|id| shown(id)));
    let rssi_dbm = strength_dbm(fields)?;
    // A name may be the bare key, which only its length gives away.
    let is_plain = |name: &String| {
        let mut runs = name.split(|letter: char| !letter.is_ascii_hexdigit());
        runs.all(|run| run.len() < DIGITS_OF_128_BITS)
    };
    (!ids.is_empty()).then(|| {
        Content::Report(Report {
            firmware,
            ids,
            name: fields["name"].as_str().and_then(shown).filter(is_plain),
            rssi_dbm,
            battery_v: battery_v.filter(|it| (0.1..100.0).contains(it)),
        })
    })
}

/// `rxAdj` can take it below what a recording would read back as heard.
fn strength_dbm(fields: &Value) -> Option<f64> {
    let rssi_dbm = fields["rssi"].as_f64().filter(|&it| it < 0.0)?;
    Some(rssi_dbm.clamp(*HEARD_DBM.start(), *HEARD_DBM.end()))
}

/// Text from the air as it may be shown, if it can be a name.
fn shown(text: &str) -> Option<String> {
    Some(without_identity_keys(text.trim()).into_owned()).filter(|text| is_name(text))
}
