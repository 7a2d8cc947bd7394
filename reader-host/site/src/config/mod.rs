//! `site.toml`: the optional settings of a site.

mod access;
mod alert;
mod broker_url;
mod checks;
mod identity_key;
mod names;
mod secret;
#[cfg(test)]
mod tests;
mod webhook;

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use plils_engine::{FloorName, Polygon, Room, Tag};
use plils_protocol::radio_config::RadioConfig;
use serde::{Deserialize, Deserializer, Serialize};
use toml::de::DeTable;

pub use self::access::TOKEN_VARIABLE;
pub use self::alert::{AlertRule, When};
pub use self::broker_url::BrokerUrl;
pub use self::checks::{MAX_NAME_CHARS, is_name};
pub use self::identity_key::without_identity_keys;
pub use self::secret::{Secret, holds_login};
pub use self::webhook::{SigningKey, Webhook, WebhookUrl};
use crate::Device;
use crate::disk::line_at;

/// The newest format of `site.toml` that this release reads, and the one meant if none is given.
pub const VERSION: u32 = 1;
/// What `history.keep_days` may be.
pub const KEEP_DAYS: RangeInclusive<f64> = 0.001..=36_500.0;
/// The greatest `history.max_mb`.
pub const MOST_HISTORY_MB: u32 = 1_000_000;
/// The most tags that can be given a name.
pub const MAX_NAMED_TAGS: usize = 5000;
pub(crate) const MAX_FILE_MB: u64 = 4;

/// The content of `site.toml`. A misspelt key is an error.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// The file's format.
    pub version: Option<u32>,
    /// What people call the site.
    pub name: Option<String>,
    /// The border of each floor that has none of its own. A fix beyond it has the status `outside`.
    pub outline: Option<Polygon>,
    /// The image under the map of each floor that has none of its own.
    pub plan: Option<Plan>,
    /// The floors, lowest first. Without any, they are those that the anchors and the survey name.
    pub floors: Vec<FloorConfig>,
    /// What is plugged into the inputs that do not say.
    pub device: Option<Device>,
    /// The nRF24 network's settings.
    pub radio: RadioConfig,
    /// Where observations come from, unless the command names ports.
    pub inputs: Vec<Input>,
    /// The areas that give entry and exit events.
    pub zones: Vec<Zone>,
    /// The tags' names and groups.
    pub tags: Vec<ListedTag>,
    /// What raises an alert.
    pub alerts: Vec<AlertRule>,
    /// Where events and alerts are posted.
    pub webhooks: Vec<Webhook>,
    /// When a silent tag is stale, and away.
    pub presence: Presence,
    /// What is kept, and for how long.
    pub history: History,
    /// The page and the API.
    pub http: Http,
    /// The broker to publish to, and from which forwarded inputs come.
    pub mqtt: Option<Mqtt>,
    /// The keys that the file sets, as in `zones` and `history.keep_days`.
    #[serde(skip)]
    pub keys: BTreeSet<String>,
}

/// One `[[floors]]` table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[serde(expecting = "a table: the line [[floors]], with keys such as `name` below it")]
pub struct FloorConfig {
    /// Unique in its site.
    #[serde(deserialize_with = "floor_name")]
    pub name: FloorName,
    /// Its border.
    pub outline: Option<Polygon>,
    /// The image under its map.
    pub plan: Option<Plan>,
    /// Its height above any level that all floors share.
    pub elevation_m: Option<f64>,
}

/// The `[plan]` table. The image's height follows from its width.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[serde(expecting = "a table: the line [plan], with keys such as `image` below it")]
pub struct Plan {
    /// The name of a file in the site folder.
    pub image: String,
    /// Where the image's lower left corner is.
    #[serde(default)]
    pub lower_left: [f64; 2],
    /// How much of the floor it spans.
    pub width_m: f64,
}

/// One `[[inputs]]` table, which has either `port` or `forwarded`, unless it is for scanners.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[serde(expecting = "a table: the line [[inputs]], with keys such as `port` below it")]
pub struct Input {
    /// A serial port of this machine.
    pub port: Option<String>,
    /// The port's speed.
    pub baud: Option<u32>,
    /// The name that a `plils forward` goes by.
    pub forwarded: Option<String>,
    /// What is plugged in, if that is not the site's `device`.
    pub device: Option<Device>,
    /// What the scanners' topics start with, if that is not their firmware's default.
    pub topic: Option<String>,
}

/// What scanners' topics start with, given an input's `topic`. People also write the filter that they
/// would subscribe to, such as `espresense/devices/#` or `home/+/BTtoMQTT/+`.
pub fn base_topic(topic: &str) -> &str {
    let mut base = topic;
    for end in ["/#", "/", "/+", "/+", "/devices", "/+/BTtoMQTT"] {
        base = base.strip_suffix(end).unwrap_or(base);
    }
    base
}

/// One `[[zones]]` table, which names an area. Zones may overlap.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Zone {
    /// Unique in its site.
    pub name: Arc<str>,
    /// Its border.
    #[serde(rename = "corners")]
    pub area: Polygon,
    /// The floor that it is on. Without one it reaches through all, as a stairwell does.
    #[serde(
        default,
        deserialize_with = "floor_name",
        skip_serializing_if = "str::is_empty"
    )]
    pub floor: FloorName,
}

impl Zone {
    /// Whether it is on `floor`. On a site with one floor, every zone is.
    pub fn is_on(&self, floor: FloorName) -> bool {
        self.floor.meets(floor)
    }
}

/// One `[[tags]]` table.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(from = "WrittenTag")]
pub struct ListedTag {
    /// The id that fixes carry. A phone's identity key has given way to its hash.
    pub id: Tag,
    /// What people call it, which is its id unless the table says.
    pub name: String,
    /// What kind of thing it is on.
    pub group: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[serde(expecting = "a table: the line [[tags]], with keys such as `id` below it")]
struct WrittenTag {
    #[serde(deserialize_with = "keyless")]
    id: Tag,
    #[serde(default, deserialize_with = "optional_name")]
    name: Option<String>,
    #[serde(default, deserialize_with = "optional_name")]
    group: Option<String>,
}

impl From<WrittenTag> for ListedTag {
    fn from(WrittenTag { id, name, group }: WrittenTag) -> Self {
        let name = name.unwrap_or_else(|| id.to_string());
        Self { id, name, group }
    }
}

/// The `[presence]` table.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[serde(expecting = "a table: the line [presence], with keys such as `away_after_s` below it")]
pub struct Presence {
    /// The silence after which a tag is stale, and an input is out.
    pub stale_after_s: f64,
    /// The silence after which a tag is away.
    pub away_after_s: f64,
}

impl Default for Presence {
    fn default() -> Self {
        Self {
            stale_after_s: 10.0,
            away_after_s: 60.0,
        }
    }
}

impl Presence {
    /// `stale_after_s` as a duration.
    pub fn stale_after(&self) -> Duration {
        Duration::from_secs_f64(self.stale_after_s)
    }
}

/// The `[history]` table.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[serde(expecting = "a table: the line [history], with keys such as `keep_days` below it")]
pub struct History {
    /// Whether fixes and events are stored.
    pub enabled: bool,
    /// For how long.
    pub keep_days: f64,
    /// The file's greatest size.
    pub max_mb: u32,
}

impl Default for History {
    fn default() -> Self {
        Self {
            enabled: true,
            keep_days: 30.0,
            max_mb: 2000,
        }
    }
}

/// The `[http]` table.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[serde(expecting = "a table: the line [http], with keys such as `token` below it")]
pub struct Http {
    /// The address to listen on. Any but loopback needs a token.
    pub listen: Option<SocketAddr>,
    /// What every request must then carry.
    pub token: Option<Secret>,
    /// What a request that only reads may carry instead.
    pub view_token: Option<Secret>,
}

/// The `[mqtt]` table.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
#[serde(expecting = "a table: the line [mqtt], with keys such as `url` below it")]
pub struct Mqtt {
    /// The broker, and the prefix of the site's topics.
    pub url: BrokerUrl,
    /// The login, unless the URL has it.
    pub username: Option<String>,
    /// Its password, unless the URL or the environment has it.
    pub password: Option<Secret>,
    /// PEM certificates to trust instead of the system's, relative to the site folder.
    pub ca_file: Option<PathBuf>,
    /// Whether every fix is published, and not only events and states.
    #[serde(default = "yes")]
    pub fixes: bool,
    /// Whether tags are announced to Home Assistant.
    #[serde(default)]
    pub home_assistant: bool,
    /// Home Assistant's discovery prefix.
    #[serde(default = "usual_discovery_prefix")]
    pub discovery_prefix: String,
}

fn yes() -> bool {
    true
}

fn usual_discovery_prefix() -> String {
    "homeassistant".to_owned()
}

fn text_or_number<'de, D: Deserializer<'de>, T: From<String>>(
    deserializer: D,
) -> Result<T, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "it must be text or a whole number")]
    enum Name {
        Text(String),
        Number(i64),
    }

    Ok(match Name::deserialize(deserializer)? {
        Name::Text(text) => text.into(),
        Name::Number(number) => number.to_string().into(),
    })
}

fn keyless<'de, D: Deserializer<'de>, T: From<String>>(deserializer: D) -> Result<T, D::Error> {
    let text: String = text_or_number(deserializer)?;
    Ok(without_identity_keys(&text).into_owned().into())
}

fn optional_name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    keyless(deserializer).map(Some)
}

fn floor_name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<FloorName, D::Error> {
    text_or_number::<_, String>(deserializer)?
        .parse()
        .map_err(serde::de::Error::custom)
}

impl Config {
    /// The device that stands for the site, if it names any. All inputs give its kind of readings.
    pub fn main_device(&self) -> Option<Device> {
        let of_input = self.inputs.iter().find_map(|input| input.device);
        let suits_inputs = |device: &Device| of_input.is_none_or(|it| it.kind() == device.kind());
        self.device.filter(suits_inputs).or(of_input)
    }

    /// The `[[floors]]` table of a layout's floor. A site's only floor has no name in a layout.
    pub fn floor(&self, name: FloorName) -> Option<&FloorConfig> {
        match &self.floors[..] {
            [only] => Some(only),
            floors => floors.iter().find(|floor| floor.name == name),
        }
    }

    /// The zones, as the engine knows them.
    pub fn rooms(&self) -> Vec<Room> {
        let room = |zone: &Zone| Room {
            name: zone.name.clone(),
            area: zone.area.clone(),
            floor: zone.floor,
        };
        self.zones.iter().map(room).collect()
    }

    /// A floor's own outline, or else the site's.
    pub fn outline_of(&self, floor: FloorName) -> Option<&Polygon> {
        let own = self.floor(floor).and_then(|it| it.outline.as_ref());
        own.or(self.outline.as_ref())
    }

    /// A floor's own plan image, or else the site's.
    pub fn plan_of(&self, floor: FloorName) -> Option<&Plan> {
        let own = self.floor(floor).and_then(|it| it.plan.as_ref());
        own.or(self.plan.as_ref())
    }

    /// Every plan image that the file names.
    pub fn plans(&self) -> impl Iterator<Item = &Plan> {
        let of_floors = self.floors.iter().filter_map(|floor| floor.plan.as_ref());
        self.plan.iter().chain(of_floors)
    }

    /// Whether the file gives `key` a value, be it the default.
    pub fn sets(&self, key: &str) -> bool {
        self.keys.contains(key)
    }

    /// Whether the file is missing, or says nothing about the site.
    pub fn is_empty(&self) -> bool {
        self.keys.iter().all(|key| key == "version")
    }

    /// Reads `text`, and names `path` in errors. These quote neither a line nor a misplaced value,
    /// which may be a secret.
    pub fn parse(path: &Path, text: &str) -> Result<Self> {
        ensure!(
            text.len() as u64 <= MAX_FILE_MB * 1_000_000,
            "{} would be larger than the limit of {MAX_FILE_MB} MB",
            path.display()
        );
        let complain = |offset: usize, key: &str, cause: &str| {
            let (file, line) = (path.display(), line_at(text, offset.min(text.len())));
            let cause = without_identity_keys(cause);
            match &*without_identity_keys(key) {
                key if key.is_empty() || key == "." || holds_login(key) => {
                    anyhow!("{file}, line {line}: {cause}")
                }
                key => anyhow!("{file}, line {line}, `{key}`: {cause}"),
            }
        };
        let misread = |error: &toml::de::Error, key: &str| {
            let span = error.span().unwrap_or_default();
            match (error.message(), text.get(span.clone())) {
                ("duplicate key", Some(key)) => {
                    complain(span.start, key, "this key is given twice")
                }
                (cause, _) => complain(span.start, key, &secret::unquoted(cause)),
            }
        };
        let document = DeTable::parse(text).map_err(|error| {
            let offset = error.span().unwrap_or_default().start.min(text.len());
            let line = text
                .lines()
                .nth(line_at(text, offset) - 1)
                .unwrap_or_default();
            if line.contains(['\u{a0}', '“', '”', '„', '‘', '’']) {
                return complain(
                    offset,
                    "",
                    "retype this line: it has curly quotes or a non-breaking space",
                );
            }
            misread(&error, "")
        })?;
        let refuse = |fault: checks::Fault| {
            complain(fault.offset(document.get_ref()), &fault.key(), &fault.cause)
        };
        checks::version(document.get_ref()).map_err(refuse)?;
        let deserializer = toml::de::Deserializer::from(document.clone());
        let mut config: Self = serde_path_to_error::deserialize(deserializer)
            .map_err(|error| misread(error.inner(), &error.path().to_string()))?;
        checks::all(&config).map_err(refuse)?;
        config.keys = keys(document.get_ref());
        Ok(config)
    }
}

fn keys(document: &DeTable) -> BTreeSet<String> {
    let mut keys = BTreeSet::new();
    for (name, value) in document {
        match value.get_ref().as_table() {
            Some(table) => keys.extend(table.keys().map(|key| format!("{name}.{key}"))),
            None => _ = keys.insert(name.to_string()),
        }
    }
    keys
}
