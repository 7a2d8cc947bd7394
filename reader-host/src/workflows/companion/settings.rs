//! The text of an imported site's `site.toml`.

use std::collections::HashSet;

use plils_engine::Polygon;
use plils_site::config::{FloorConfig, Presence, Secret, Zone, without_identity_keys};
use plils_site::wording::quoted_list;
use toml_edit::{Array, ArrayOfTables, DocumentMut, Item, Table, Value};

use super::config::{Config, Device, Mqtt, given};

const HEADING: &str = "\
# A Plils site, imported from an ESPresense Companion. Lengths are metres, x runs right and y up.
# The scanners are in anchors.csv. The map edits this file, and `plils check` finds mistakes in it.
";
const NO_BROKER: &str = "
## The scanners' broker. Remove the `#` from these lines, and fill them in.
# [mqtt]
# url = \"mqtt://localhost\"
# username = \"\"
# password = \"\"
# home_assistant = true
";

pub fn write(
    name: &str,
    config: &Config,
    floors: &[FloorConfig],
    zones: &[Zone],
    notes: &mut Vec<String>,
) -> String {
    let mut root = table([
        ("version", Some(1.into())),
        ("name", Some(name.into())),
        ("device", Some("espresense".into())),
    ]);
    let mqtt = config.mqtt.as_ref().and_then(broker);
    let has_broker = mqtt.is_some();
    root.extend(mqtt.map(|it| ("mqtt", it)));
    root.extend(presence(config).map(|it| ("presence", it)));
    root.insert("tags", tags(config, notes));
    match floors {
        [only] => root.extend(only.outline.as_ref().map(|it| ("outline", corners(it)))),
        _ => _ = root.insert("floors", tables(floors.iter().map(floor))),
    }
    root.insert("zones", tables(zones.iter().map(zone)));

    if !has_broker {
        notes.push(
            "the file names no broker, so add the scanners' under [mqtt] in site.toml".to_owned(),
        );
    }
    let map = config.map.as_ref();
    if map.is_some_and(|map| map.flip_x == Some(true) || map.flip_y == Some(false)) {
        notes.push("the coordinates are kept, and Plils draws x to the right and y up, so its map is flipped against the Companion's".to_owned());
    }
    let end = if has_broker { "" } else { NO_BROKER };
    format!("{HEADING}{}{end}", DocumentMut::from(root))
}

fn table<const N: usize>(entries: [(&str, Option<Value>); N]) -> Table {
    let given = (entries.into_iter()).filter_map(|(key, value)| Some((key, value?)));
    given.collect()
}

fn tables(tables: impl IntoIterator<Item = Table>) -> Item {
    ArrayOfTables::from_iter(tables).into()
}

fn corners(polygon: &Polygon) -> Value {
    let pairs = (polygon.corners().iter()).map(|at| Array::from_iter([at.x_m, at.y_m]));
    Array::from_iter(pairs).into()
}

fn floor(floor: &FloorConfig) -> Table {
    table([
        ("name", Some((*floor.name).into())),
        ("elevation_m", floor.elevation_m.map(Value::from)),
        ("outline", floor.outline.as_ref().map(corners)),
    ])
}

fn zone(zone: &Zone) -> Table {
    table([
        ("name", Some((*zone.name).into())),
        ("floor", zone.floor.given().map(|it| (*it).into())),
        ("corners", Some(corners(&zone.area))),
    ])
}

fn broker(mqtt: &Mqtt) -> Option<Table> {
    let scheme = if mqtt.ssl == Some(true) {
        "mqtts"
    } else {
        "mqtt"
    };
    let host = match given(&mqtt.host)? {
        host if host.parse::<std::net::Ipv6Addr>().is_ok() => format!("[{host}]"),
        host => host.to_owned(),
    };
    let port = given(&mqtt.port).map(|port| format!(":{port}"));
    let url = format!("{scheme}://{host}{}", port.unwrap_or_default());
    let password = mqtt.password.as_ref().map(Secret::reveal);
    Some(table([
        ("url", Some(url.into())),
        ("username", given(&mqtt.username).map(Value::from)),
        (
            "password",
            password.filter(|it| !it.is_empty()).map(Value::from),
        ),
        ("home_assistant", Some(true.into())),
        (
            "discovery_prefix",
            given(&mqtt.discovery_topic).map(Value::from),
        ),
    ]))
}

fn presence(config: &Config) -> Option<Table> {
    config.timeout.or(config.away_timeout)?;
    let usual = Presence::default();
    let stale_s = config.timeout.unwrap_or(usual.stale_after_s);
    let away_s = config.away_timeout.unwrap_or(usual.away_after_s);
    Some(table([
        ("stale_after_s", Some(stale_s.into())),
        ("away_after_s", Some(away_s.max(stale_s).into())),
    ]))
}

/// A pattern would follow the neighbours too, so only devices with an id of their own are taken.
fn tags(config: &Config, notes: &mut Vec<String>) -> Item {
    let keyless = |text: &str| without_identity_keys(text).into_owned();
    let id_of = |it: &Device| given(&it.id).filter(|id| !id.contains('*')).map(keyless);
    let mut passed: HashSet<_> = config.exclude_devices.iter().filter_map(id_of).collect();
    let (mut tags, mut patterns) = (Vec::new(), Vec::new());
    for device in &config.devices {
        match id_of(device) {
            Some(id) if passed.insert(id.clone()) => {
                let name = given(&device.name).filter(|name| !name.contains('*'));
                let name = name.map_or_else(|| id.clone(), keyless);
                tags.push(table([
                    ("id", Some(id.into())),
                    ("name", Some(name.into())),
                ]));
            }
            Some(_) => {}
            None => patterns.extend(given(&device.id).or(given(&device.name)).map(keyless)),
        }
    }
    if !patterns.is_empty() {
        notes.push(format!(
            "devices with no whole id are left out ({}); pick yours under Heard nearby on the map",
            quoted_list(patterns)
        ));
    }
    tables(tags)
}
