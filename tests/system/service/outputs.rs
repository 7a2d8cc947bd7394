//! `--json`, `--record`, the API and the metrics.

use std::fs;
use std::net::TcpListener;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::rig::{self, EAST, Reader, Receiver, WEST};
use crate::support::{fails, succeeds};

#[test]
fn a_recording_replays_to_the_fixes_that_were_printed() {
    let site = rig::site("");
    let receiver = Receiver::plug_in(&site.path().join("north"), &[(7, WEST), (8, EAST)]);
    let mut reader = Reader::start(site.path(), "--port north --json --record day.csv");
    reader.shows("tags/7", "/zones", json!(["west"]));
    receiver.move_tag(7, EAST);
    reader.shows("tags/7", "/zones", json!(["east"]));
    assert!(reader.process.end_with(Signal::TERM).success());

    let row = |line: &str| {
        let fix: Value = serde_json::from_str(line).unwrap();
        let [x_m, y_m, radius_m] = ["x_m", "y_m", "radius_m"].map(|key| fix[key].as_f64().unwrap());
        format!(
            "{},{x_m:.3},{y_m:.3},{radius_m:.3}",
            fix["tag"].as_str().unwrap()
        )
    };
    let printed: Vec<_> = reader.process.output().lines().map(row).collect();
    let rows_of = |command: &str| -> Vec<String> {
        let row = |line: &str| {
            line.split(',')
                .skip(1)
                .take(4)
                .collect::<Vec<_>>()
                .join(",")
        };
        succeeds(site.path(), command)
            .lines()
            .skip(1)
            .map(row)
            .collect()
    };
    assert!(printed.len() > 4);
    assert_eq!(rows_of("locate --model model.plils day.csv"), printed);
    assert_eq!(
        rows_of("history . export"),
        printed,
        "a clean end loses nothing"
    );

    let anchors = fs::read(site.path().join("anchors.csv")).unwrap();
    let refusal = fails(
        site.path(),
        "run . --port north --listen 0 --record anchors.csv",
    );
    assert!(refusal.contains("is not a recording"), "{refusal}");
    assert_eq!(fs::read(site.path().join("anchors.csv")).unwrap(), anchors);
}

/// Holds `value` to the parts of JSON Schema that the description uses. No key may be undescribed.
fn assert_conforms(value: &Value, schema: &Value, description: &Value) {
    if let Some(target) = schema["$ref"].as_str() {
        return assert_conforms(
            value,
            description.pointer(&target[1..]).unwrap(),
            description,
        );
    }
    let is = |name: &Value| match name.as_str().unwrap() {
        "null" => value.is_null(),
        "boolean" => value.is_boolean(),
        "integer" => value.is_i64(),
        "number" => value.is_number(),
        "string" => value.is_string(),
        "array" => value.is_array(),
        _ => value.is_object(),
    };
    let listed = |key: &str| schema[key].as_array();
    assert!(
        listed("type").map_or_else(|| is(&schema["type"]), |types| types.iter().any(is)),
        "{value} is no {schema}"
    );
    assert!(
        listed("enum").is_none_or(|values| values.contains(value)),
        "{value} is no {schema}"
    );
    for item in value.as_array().into_iter().flatten() {
        assert_conforms(item, &schema["items"], description);
    }
    if let Some(fields) = value.as_object() {
        for key in listed("required").unwrap() {
            assert!(
                fields.contains_key(key.as_str().unwrap()),
                "{value} lacks {key}"
            );
        }
        for (key, field) in fields {
            assert!(
                schema["properties"][key].is_object(),
                "`{key}` is not described"
            );
            assert_conforms(field, &schema["properties"][key], description);
        }
    }
}

#[test]
fn the_api_answers_as_its_description_says() {
    let site = rig::site("tags = [{ id = 7, name = 'Forklift' }, { id = 9, name = 'Spare' }]");
    let mut anchors = rig::anchor_rows();
    anchors[0].node_id = Some(99);
    plils::files::anchors::write(&site.path().join("anchors.csv"), &anchors).unwrap();
    let _receiver = Receiver::plug_in(&site.path().join("north"), &[(8, EAST)]);
    let reader = Reader::start(site.path(), "--port north");
    reader.shows("history/dwell", "/dwell/0/zone", "east");

    let description = reader.get("openapi.json");
    for path in [
        "tags",
        "tags/{tag}",
        "health",
        "events",
        "history/last",
        "history/fixes",
        "history/dwell",
    ] {
        let success = &description["paths"][format!("/api/v1/{path}")]["get"]["responses"]["200"];
        let schema = &success["content"]["application/json"]["schema"];
        assert_conforms(
            &reader.get(&path.replace("{tag}", "8")),
            schema,
            &description,
        );
    }
    let fix = reader.stream("", &[]).next_of("fix");
    assert_conforms(
        &fix,
        &description["components"]["schemas"]["Fix"],
        &description,
    );

    let health = reader.shows("health", "/inputs/0/state", "working");
    assert_eq!(health["unknown_nodes"][0]["name"], "1");
    assert!(
        health["anchors"][0]["last_heard"].is_null() && health["anchors"][3]["state"] == "heard"
    );
    assert_eq!(
        (&health["tags"][0]["name"], &health["tags"][0]["status"]),
        (&json!("Forklift"), &json!("never_heard"))
    );
    let (_, metrics) = reader.ask("GET /metrics", &[]);
    for line in [
        "plils_input_up{input=\"north\"} 1.0",
        "plils_tag_battery_volts{tag=\"8\"} 2.95",
        "plils_events_total 1",
    ] {
        assert!(
            metrics.lines().any(|found| found == line),
            "{line} in {metrics}"
        );
    }
    for bad in [
        "events?limit=0",
        "events?tga=8",
        "history/fixes?from=noon",
        "history/fixes?zone=east",
        "stream?after=x",
    ] {
        let (status, body) = reader.ask(&format!("GET /api/v1/{bad}"), &[]);
        assert!(
            status == 400 && body.starts_with("{\"error\":"),
            "{bad}: {status} {body}"
        );
    }
}

#[test]
fn a_broker_that_never_answers_stalls_neither_positioning_nor_the_end() {
    let mute = TcpListener::bind("127.0.0.1:0").unwrap();
    let site = rig::site(&format!(
        "[mqtt]\nurl = 'mqtt://me:31415926@{}'",
        mute.local_addr().unwrap()
    ));
    let receiver = Receiver::plug_in(&site.path().join("north"), &[(7, WEST)]);
    let mut reader = Reader::start(site.path(), "--port north");
    reader.shows("tags/7", "/zones", json!(["west"]));
    receiver.move_tag(7, EAST);
    reader.shows("events", "/events/2/zone", "east");
    drop(mute);
    let health = reader.shows("health", "/problems/0/part", "mqtt");
    assert!(reader.process.end_with(Signal::TERM).success());
    assert!(!format!("{health}{}", reader.process.log()).contains("31415926"));
}
