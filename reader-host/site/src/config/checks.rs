//! What the types of [`Config`] cannot say: ranges, unique names, and keys that need each other.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;

use toml::de::DeTable;

use super::broker_url::check_prefix;
use super::{
    Config, Input, KEEP_DAYS, MAX_NAMED_TAGS, MOST_HISTORY_MB, Plan, VERSION, When, base_topic,
    holds_login,
};
use crate::floors::FloorRoster;
use plils_engine::MAX_FLOORS;

/// These limits are far above any real site, and bound the work that each fix causes.
const MAX_ZONES: usize = 2000;
const MAX_INPUTS: usize = 256;
const MAX_ALERTS: usize = 1000;
const MAX_WEBHOOKS: usize = 16;
/// A year.
const LONGEST_WAIT_S: f64 = 31_536_000.0;
/// The longest name of a zone or a tag.
pub const MAX_NAME_CHARS: usize = 100;

/// Whether a zone or a tag may be called `text`.
pub fn is_name(text: &str) -> bool {
    let fits = !text.trim().is_empty() && text.chars().count() <= MAX_NAME_CHARS;
    fits && !text.contains(char::is_control)
}

/// A key's place: its table, which one of those if there are several, and its name.
#[derive(Clone, Copy)]
struct Key(&'static str, Option<usize>, &'static str);

/// A value that is wrong.
pub struct Fault {
    at: Key,
    pub cause: String,
}

impl Fault {
    /// The key as in `zones[2].name`.
    pub fn key(&self) -> String {
        let Key(table, index, name) = self.at;
        let index = index.map(|index| format!("[{index}]")).unwrap_or_default();
        let dot = if name.is_empty() { "" } else { "." };
        format!("{table}{index}{dot}{name}")
    }

    /// Where the value is written, or else the table that lacks it.
    pub fn offset(&self, document: &DeTable) -> usize {
        let Key(table, index, name) = self.at;
        let table = document.get(table).and_then(|table| match index {
            Some(index) => table.get_ref().get(index),
            None => Some(table),
        });
        let value = table.and_then(|table| table.get_ref().get(name)).or(table);
        value.map_or(0, |value| value.span().start)
    }
}

impl Key {
    fn require(self, holds: bool, cause: impl ToString) -> Result<(), Fault> {
        if holds {
            return Ok(());
        }
        Err(Fault {
            at: self,
            cause: cause.to_string(),
        })
    }

    fn accept<T>(self, outcome: Result<T, impl ToString>) -> Result<(), Fault> {
        outcome
            .map(drop)
            .or_else(|cause| self.require(false, cause))
    }

    fn within(self, value: f64, range: RangeInclusive<f64>) -> Result<(), Fault> {
        let (least, most) = (range.start(), range.end());
        self.require(
            range.contains(&value),
            format_args!("it must be from {least} to {most}"),
        )
    }

    fn name(self, name: &str) -> Result<(), Fault> {
        self.require(
            is_name(name),
            format_args!("it must be one line of 1 to {MAX_NAME_CHARS} characters"),
        )
    }

    /// For a value that logs and health show.
    fn no_login(self, value: &str) -> Result<(), Fault> {
        let cause = "it seems to hold a password; a broker's URL belongs in `url` under [mqtt]";
        self.require(!holds_login(value), cause)
    }

    fn unique<'a>(self, name: &'a str, seen: &mut HashSet<&'a str>) -> Result<(), Fault> {
        self.require(seen.insert(name), format_args!("`{name}` is given twice"))
    }
}

/// Goes first, since a newer format will also have keys that this release does not know.
pub fn version(document: &DeTable) -> Result<(), Fault> {
    let written = document
        .get("version")
        .and_then(|value| value.get_ref().as_integer());
    let found =
        written.and_then(|number| u64::from_str_radix(number.as_str(), number.radix()).ok());
    let found = found.unwrap_or_default();
    Key("version", None, "").require(
        found <= VERSION.into(),
        format_args!("format {found} is newer than this Plils reads ({VERSION}); upgrade Plils"),
    )
}

pub fn all(config: &Config) -> Result<(), Fault> {
    for (table, count, most) in [
        ("floors", config.floors.len(), MAX_FLOORS),
        ("zones", config.zones.len(), MAX_ZONES),
        ("tags", config.tags.len(), MAX_NAMED_TAGS),
        ("inputs", config.inputs.len(), MAX_INPUTS),
        ("alerts", config.alerts.len(), MAX_ALERTS),
        ("webhooks", config.webhooks.len(), MAX_WEBHOOKS),
    ] {
        Key(table, Some(most), "").require(count <= most, format_args!("the limit is {most}"))?;
    }
    let mut names = HashSet::new();
    for (index, zone) in config.zones.iter().enumerate() {
        let key = Key("zones", Some(index), "name");
        key.name(&zone.name)?;
        key.unique(&zone.name, &mut names)?;
    }
    tags(config)?;
    alerts(config)?;
    let mut urls = HashSet::new();
    for (index, webhook) in config.webhooks.iter().enumerate() {
        Key("webhooks", Some(index), "url")
            .require(urls.insert(webhook.url.reveal()), "it is given twice")?;
    }
    if let Some(plan) = &config.plan {
        self::plan(plan, |name| Key("plan", None, name))?;
    }
    floors(config)?;
    let (presence, history) = (&config.presence, &config.history);
    Key("presence", None, "stale_after_s").within(presence.stale_after_s, 0.5..=86_400.0)?;
    Key("presence", None, "away_after_s").within(presence.away_after_s, 0.5..=2_592_000.0)?;
    Key("presence", None, "away_after_s").require(
        presence.away_after_s >= presence.stale_after_s,
        format_args!(
            "it must be at least `stale_after_s`, which is {}",
            presence.stale_after_s
        ),
    )?;
    Key("history", None, "keep_days").within(history.keep_days, KEEP_DAYS)?;
    Key("history", None, "max_mb").within(history.max_mb.into(), 1.0..=MOST_HISTORY_MB.into())?;
    if let Some(mqtt) = &config.mqtt {
        Key("mqtt", None, "discovery_prefix").accept(check_prefix(&mqtt.discovery_prefix))?;
        Key("mqtt", None, "discovery_prefix").no_login(&mqtt.discovery_prefix)?;
        if let Some(file) = &mqtt.ca_file {
            Key("mqtt", None, "ca_file").no_login(&file.to_string_lossy())?;
        }
        Key("mqtt", None, "ca_file").require(
            mqtt.ca_file.is_none() || mqtt.url.tls,
            "it needs a `url` that starts with mqtts://",
        )?;
    }
    inputs(config)
}

fn tags(config: &Config) -> Result<(), Fault> {
    let (mut ids, mut spellings) = (HashSet::new(), HashMap::new());
    for (index, tag) in config.tags.iter().enumerate() {
        let key = |name| Key("tags", Some(index), name);
        key("id").name(&tag.id)?;
        key("id").unique(&tag.id, &mut ids)?;
        key("name").name(&tag.name)?;
        if let Some(group) = &tag.group {
            key("group").name(group)?;
            // A slip would take the tag out of its group's alerts, and nobody would notice.
            let first = *spellings
                .entry(group.trim().to_lowercase())
                .or_insert(group);
            key("group").require(
                first == group,
                format_args!("another tag spells it `{first}`"),
            )?;
        }
    }
    Ok(())
}

fn alerts(config: &Config) -> Result<(), Fault> {
    let mut names = HashSet::new();
    for (index, rule) in config.alerts.iter().enumerate() {
        let (key, when) = (|name| Key("alerts", Some(index), name), rule.when);
        key("name").name(&rule.name)?;
        key("name").unique(&rule.name, &mut names)?;
        for (name, is_given, is_needed) in [
            (
                "zone",
                rule.zone.is_some(),
                matches!(when, When::InZone | When::OutOfZone),
            ),
            ("below_v", rule.below_v.is_some(), when == When::BatteryLow),
        ] {
            key(name).require(
                is_given || !is_needed,
                format_args!("`{when}` needs this key"),
            )?;
            key(name).require(
                is_needed || !is_given,
                format_args!("`{when}` does not take this key"),
            )?;
        }
        if let Some(zone) = &rule.zone {
            key("zone").accept(config.check_zone(zone))?;
        }
        if let Some(tag) = &rule.tag {
            key("tag").name(tag)?;
            key("tag").accept(config.tag_id(tag, || false))?;
            key("tag").require(rule.group.is_none(), "give `tag` or `group`, not both")?;
        }
        rule.group.iter().try_for_each(|it| key("group").name(it))?;
        key("for_s").within(rule.for_s.unwrap_or(0.0), 0.0..=LONGEST_WAIT_S)?;
        key("below_v").within(rule.below_v.unwrap_or(1.0), 0.1..=100.0)?;
    }
    Ok(())
}

fn plan(plan: &Plan, key: impl Fn(&'static str) -> Key) -> Result<(), Fault> {
    let plain = !plan.image.contains(['/', '\\', ':']) && !plan.image.starts_with('.');
    key("image").name(&plan.image)?;
    key("image").require(plain, "it must name a file in the site folder")?;
    key("width_m").within(plan.width_m, 0.01..=1e5)?;
    (plan.lower_left.iter()).try_for_each(|&it| key("lower_left").within(it, -1e8..=1e8))
}

fn floors(config: &Config) -> Result<(), Fault> {
    let (mut names, mut below_m) = (HashSet::new(), f64::NEG_INFINITY);
    for (index, floor) in config.floors.iter().enumerate() {
        let key = |name| Key("floors", Some(index), name);
        key("name").name(&floor.name)?;
        key("name").require(
            names.insert(floor.name),
            format_args!("`{}` is given twice", floor.name),
        )?;
        if let Some(own) = &floor.plan {
            plan(own, |_| key("plan"))?;
        }
        if let Some(elevation_m) = floor.elevation_m {
            key("elevation_m").within(elevation_m, -1e4..=1e4)?;
            key("elevation_m")
                .require(elevation_m >= below_m, "list the floors from the lowest up")?;
            below_m = elevation_m;
        }
    }
    let mut roster = FloorRoster::of_config(config);
    for (index, zone) in config.zones.iter().enumerate() {
        let fault = zone
            .floor
            .given()
            .and_then(|floor| roster.resolve(floor).err());
        Key("zones", Some(index), "floor").require(
            fault.is_none(),
            format_args!("it is `{}`, {}", zone.floor, fault.unwrap_or_default()),
        )?;
    }
    Ok(())
}

fn scanners(config: &Config, index: usize) -> Result<(), Fault> {
    let (key, input) = (
        |name| Key("inputs", Some(index), name),
        &config.inputs[index],
    );
    for (name, is_given) in [
        ("port", input.port.is_some()),
        ("baud", input.baud.is_some()),
        ("forwarded", input.forwarded.is_some()),
    ] {
        key(name).require(
            !is_given,
            "scanners are heard on the broker of [mqtt]; remove this key",
        )?;
    }
    key("device").require(
        config.mqtt.is_some(),
        "scanners need an [mqtt] table with their broker",
    )?;
    if let Some(topic) = &input.topic {
        key("topic").no_login(topic)?;
        key("topic").require(
            check_prefix(base_topic(topic)).is_ok(),
            "it must be what the scanners' topics start with, such as `espresense` or `home`",
        )?;
    }
    let is_same = |other: &Input| {
        other.device.or(config.device) == input.device.or(config.device)
            && other.topic == input.topic
    };
    key("").require(
        !config.inputs[..index].iter().any(is_same),
        "it is given twice",
    )
}

fn inputs(config: &Config) -> Result<(), Fault> {
    let device_of = |input: &Input| input.device.or(config.device).unwrap_or_default();
    let mut names = HashSet::new();
    for (index, input) in config.inputs.iter().enumerate() {
        let key = |name| Key("inputs", Some(index), name);
        let is_on_broker = device_of(input).is_scanner();
        key("topic").require(
            is_on_broker || input.topic.is_none(),
            "it needs `device = \"espresense\"` or `\"openmqttgateway\"`",
        )?;
        match (&input.port, &input.forwarded) {
            _ if is_on_broker => scanners(config, index)?,
            (Some(port), None) => {
                key("port").require(!port.is_empty(), "it is empty")?;
                key("port").no_login(port)?;
                key("port").unique(port, &mut names)?;
                key("baud").within(input.baud.unwrap_or(300).into(), 300.0..=12e6)?;
            }
            (None, Some(name)) => {
                key("forwarded").name(name)?;
                key("forwarded").no_login(name)?;
                key("forwarded").unique(name, &mut names)?;
                key("forwarded").require(config.mqtt.is_some(), "it needs an [mqtt] table")?;
                key("baud").require(input.baud.is_none(), "give it to `plils forward` instead")?;
            }
            _ => key("").require(
                false,
                "an input has either `port` or `forwarded`, or else a `device` that is a scanner",
            )?,
        }
        let (first, device) = (device_of(&config.inputs[0]), device_of(input));
        key("device").require(
            device.kind() == first.kind(),
            format_args!(
                "`{device}` gives {}, and the first input's `{first}` gives {}. A site has one \
                 model, so make a site for each",
                device.kind(),
                first.kind()
            ),
        )?;
    }
    Ok(())
}
