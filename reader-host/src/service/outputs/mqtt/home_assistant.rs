//! A tag as a Home Assistant device.
//!
//! The zone is a sensor, because `device_tracker` is losing its named locations. It is plain text
//! and no enum, since Home Assistant keeps the old state when a value is not in an enum's list.

use serde_json::{Value, json};

use super::retained::TagTopics;
use crate::service::reports::TagReport;

/// The discovery message. Users' text appears only as values, and never inside a template.
pub(super) fn device(topics: &TagTopics, tag: &TagReport) -> Value {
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
    json!({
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
    })
}
