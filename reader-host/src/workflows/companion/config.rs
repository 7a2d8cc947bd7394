//! The parts of an ESPresense Companion's `config.yaml` that describe a home. Lengths are metres.

use std::path::Path;

use anyhow::{Result, anyhow};
use plils_site::config::{Secret, without_identity_keys};
use serde::{Deserialize, Deserializer};
use serde_saphyr::Spanned;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Config {
    pub mqtt: Option<Mqtt>,
    pub map: Option<Map>,
    pub timeout: Option<f64>,
    pub away_timeout: Option<f64>,
    #[serde(deserialize_with = "list")]
    pub floors: Vec<Spanned<Floor>>,
    #[serde(deserialize_with = "list")]
    pub nodes: Vec<Spanned<Node>>,
    #[serde(deserialize_with = "list")]
    pub devices: Vec<Device>,
    #[serde(deserialize_with = "list")]
    pub exclude_devices: Vec<Device>,
}

/// The add-on for Home Assistant leaves all of this empty, and is told its broker.
#[derive(Deserialize)]
pub struct Mqtt {
    pub host: Option<String>,
    pub port: Option<String>,
    pub ssl: Option<bool>,
    pub username: Option<String>,
    pub password: Option<Secret>,
    pub discovery_topic: Option<String>,
}

#[derive(Deserialize)]
pub struct Map {
    pub flip_x: Option<bool>,
    pub flip_y: Option<bool>,
}

#[derive(Deserialize)]
pub struct Floor {
    pub id: Option<String>,
    pub name: Option<String>,
    /// Two opposite corners, each with its height above a level that all floors share.
    pub bounds: Option<[[f64; 3]; 2]>,
    #[serde(default, deserialize_with = "list")]
    pub rooms: Vec<Spanned<Room>>,
}

#[derive(Deserialize)]
pub struct Room {
    pub id: Option<String>,
    pub name: Option<String>,
    #[serde(default, deserialize_with = "list")]
    pub points: Vec<Vec<f64>>,
}

#[derive(Deserialize)]
pub struct Node {
    pub id: Option<String>,
    pub name: Option<String>,
    #[serde(default, deserialize_with = "list")]
    pub point: Vec<f64>,
    /// The floors on which it is used, which need not be only the one that it stands on.
    #[serde(default, deserialize_with = "list")]
    pub floors: Vec<String>,
    pub enabled: Option<bool>,
    pub stationary: Option<bool>,
}

/// Either may be a pattern with `*`.
#[derive(Deserialize)]
pub struct Device {
    pub id: Option<String>,
    pub name: Option<String>,
}

/// A key with nothing under it, as when all its items are commented out, is an empty list.
fn list<'de, D: Deserializer<'de>, T: Deserialize<'de>>(from: D) -> Result<Vec<T>, D::Error> {
    Ok(Option::deserialize(from)?.unwrap_or_default())
}

impl Config {
    /// Errors name `path` and the line, and quote nothing, since the file holds secrets.
    pub fn parse(path: &Path, text: &str) -> Result<Self> {
        let options = serde_saphyr::options! { with_snippet: false };
        serde_saphyr::from_str_with_options(text, options).map_err(|error| {
            let line = error.location().map_or(1, |at| at.line());
            let cause = error.to_string();
            let cause = cause.rsplit_once(" at line ").map_or(&*cause, |it| it.0);
            let (path, cause) = (path.display(), without_identity_keys(cause));
            anyhow!("{path}, line {line}: {cause}")
        })
    }
}

/// Text that is not blank.
pub fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().map(str::trim).filter(|it| !it.is_empty())
}

/// The id of a floor or a node, which failing its own is its name in lower snake case.
pub fn id_of(id: &Option<String>, name: &Option<String>) -> Option<String> {
    given(id).map(str::to_owned).or_else(|| {
        let words = given(name)?.split(|letter: char| !letter.is_alphanumeric());
        let words = Vec::from_iter(words.filter(|word| !word.is_empty()));
        (!words.is_empty()).then(|| words.join("_").to_lowercase())
    })
}
