//! An nRF24 network as its boards report it, for the API and the map.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The answer of `/api/v1/network`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Network")]
pub struct NetworkView {
    /// One for each anchor, and for each other reference that reports, by id.
    pub references: Vec<ReferenceView>,
    /// Those whose inputs speak.
    pub receivers: Vec<ReceiverView>,
    /// The ids of the tags whose last frame showed another pace than they are to have.
    pub tags_to_change: Vec<u16>,
}

/// Whether a reference reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReferenceState {
    /// It has reported lately.
    Reporting,
    /// It has not, but no receiver has been in step for long enough to tell.
    Awaited,
    /// Its reports are overdue.
    Missing,
}

/// A reference node. All that is optional comes from its last report, and is null before the first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Reference")]
pub struct ReferenceView {
    /// Its node id.
    pub id: u16,
    /// The anchor that it serves, if the site lists one.
    pub anchor: Option<String>,
    /// Whether it reports.
    pub state: ReferenceState,
    /// How long ago it last did.
    pub age_s: Option<f64>,
    /// Its firmware's version.
    pub firmware: Option<String>,
    /// Its time slot.
    pub slot: Option<u8>,
    /// The id of the reference that is first on its best route, unless a receiver is.
    pub next_reference: Option<u16>,
    /// The id of the receiver that is first on that route, unless a reference is.
    pub next_receiver: Option<u16>,
    /// How many tries a message is expected to need on that route.
    pub route_tries: Option<f64>,
    /// The messages that it handed on between its last two reports.
    pub relayed: Option<u16>,
    /// Its tries in that time that failed.
    pub retries: Option<u16>,
    /// The messages that it had to drop in that time.
    pub dropped: Option<u16>,
    /// The beacons that it could not start on time.
    pub late_beacons: Option<u16>,
    /// The packets that it listened for from each neighbour at each level, or 0 before it has links.
    pub sent: u8,
    /// The neighbours that it heard.
    pub links: Vec<LinkView>,
}

/// What one reference heard of another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Link")]
pub struct LinkView {
    /// The neighbour's node id.
    pub id: u16,
    /// The packets heard at each level, weakest first.
    pub heard: [u8; 4],
}

/// A receiver.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Receiver")]
pub struct ReceiverView {
    /// The input that it is on.
    pub input: String,
    /// Its id, once it is set up.
    pub id: Option<u16>,
    /// Its firmware's version.
    pub firmware: String,
    /// Whether it keeps the references' time.
    pub in_step: bool,
    /// The revision of its radio plan.
    pub revision: Option<u32>,
    /// Whether that plan is the one in site.toml.
    pub has_site_plan: bool,
    /// The share of their frames that it lets tags send, which is 1 unless it is overloaded.
    pub admitted: f64,
}

/// A firmware's major, minor and patch version as people write them.
pub fn version(parts: [u8; 3]) -> String {
    parts.map(|part| part.to_string()).join(".")
}
