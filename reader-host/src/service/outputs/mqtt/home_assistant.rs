//! A tag as a Home Assistant device.
//!
//! The zone is a sensor, because `device_tracker` is losing its named locations. It is plain text
//! and no enum, since Home Assistant keeps the old state when a value is not in an enum's list.
//!
//! The tracker says only `home` or `not_home`, which is what a person needs. Home Assistant counts a
//! person in its zone `home` by coordinates, so a tag that is present borrows that zone's.
//! Only null clears them again, although Home Assistant logs a warning for it.

use serde_json::{Value, json};

use super::retained::TagTopics;
use crate::service::reports::TagReport;

const TRACKER_STATE: &str = "{{ 'home' if value_json.presence == 'present' else 'not_home' }}";
const TRACKER_PLACE: &str = "{{ ({'latitude': state_attr('zone.home', 'latitude'), \
    'longitude': state_attr('zone.home', 'longitude'), 'gps_accuracy': 0} \
    if value_json.presence == 'present' else {'latitude': none, 'longitude': none} \
    if value_json.presence == 'away' else {}) | tojson }}";

/// What the discovery message says of the floor sensor.
#[derive(Clone, Copy)]
pub(super) enum FloorSensor {
    Absent,
    Present,
    /// Home Assistant keeps an entity that is merely left out.
    Withdrawn,
}

/// The discovery message. Users' text appears only as values, and never inside a template.
pub(super) fn device(topics: &TagTopics, tag: &TagReport, floor: FloorSensor) -> Value {
    let (id, state_topic) = (topics.device_id(&tag.tag), topics.state(&tag.tag));
    let coordinate = |axis: &str| {
        json!({
            "platform": "sensor",
            "unique_id": format!("{id}__{axis}"),
            "name": axis.to_uppercase(),
            "value_template": format!("{{{{ value_json.{axis}_m }}}}"),
            "device_class": "distance",
            "unit_of_measurement": "m",
            "enabled_by_default": false,
        })
    };
    let mut device = json!({
        "device": {
            "identifiers": [id],
            "name": tag.name.as_deref().unwrap_or(&tag.tag),
            "model": "Plils tag",
        },
        "origin": { "name": "Plils", "sw_version": env!("CARGO_PKG_VERSION") },
        "state_topic": state_topic,
        "availability_mode": "all",
        "availability": [
            { "topic": format!("{}/status", topics.prefix) },
            {
                "topic": state_topic,
                "value_template": "{{ 'offline' if value_json.presence == 'unknown' else 'online' }}",
            },
        ],
        "components": {
            "zone": {
                "platform": "sensor",
                "unique_id": format!("{id}__zone"),
                "name": "Zone",
                "icon": "mdi:map-marker",
                "value_template": "{{ value_json.zone }}",
                "json_attributes_topic": state_topic,
                "json_attributes_template": "{{ {'zones': value_json.zones} | tojson }}",
            },
            "presence": {
                "platform": "binary_sensor",
                "unique_id": format!("{id}__presence"),
                "device_class": "presence",
                "value_template": "{{ 'ON' if value_json.presence == 'present' else 'OFF' }}",
            },
            "tracker": {
                "platform": "device_tracker",
                "unique_id": format!("{id}__tracker"),
                "name": null,
                "source_type": "bluetooth_le",
                "value_template": TRACKER_STATE,
                "json_attributes_topic": state_topic,
                "json_attributes_template": TRACKER_PLACE,
            },
            "battery": {
                "platform": "sensor",
                "unique_id": format!("{id}__battery"),
                "name": "Battery",
                "value_template": "{{ value_json.battery_v }}",
                "device_class": "voltage",
                "unit_of_measurement": "V",
                "suggested_display_precision": 2,
                "entity_category": "diagnostic",
            },
            "x": coordinate("x"),
            "y": coordinate("y"),
        },
    });
    device["components"]["floor"] = match floor {
        FloorSensor::Absent => return device,
        FloorSensor::Withdrawn => json!({ "platform": "sensor" }),
        FloorSensor::Present => json!({
            "platform": "sensor",
            "unique_id": format!("{id}__floor"),
            "name": "Floor",
            "icon": "mdi:stairs",
            "value_template": "{{ 'away' if value_json.presence == 'away' else value_json.get('floor') }}",
        }),
    };
    device
}
