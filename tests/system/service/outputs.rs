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
    // The description's alternatives are the values of an enum, or a type and null.
    if let Some(values) = schema["oneOf"].as_array() {
        let is_listed = values.iter().any(|it| it["const"] == *value);
        return assert!(is_listed, "{value} is no {schema}");
    }
    if let Some(types) = schema["anyOf"].as_array() {
        return assert_conforms(value, &types[usize::from(value.is_null())], description);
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
    plils_site::anchors::write(&site.path().join("anchors.csv"), &anchors).unwrap();
    let _receiver = Receiver::plug_in(&site.path().join("north"), &[(8, EAST)]);
    let reader = Reader::start(site.path(), "--port north");
    reader.shows("history/dwell", "/dwell/0/zone", "east");

    let description = reader.get("openapi.json");
    for path in [
        "tags",
        "tags/{tag}",
        "health",
        "heard",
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
    let parameters = description["paths"]["/api/v1/stream"]["get"]["parameters"].to_string();
    assert!(parameters.contains("Last-Event-ID"), "{parameters}");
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
    let (_, refusal) = reader.ask("GET /api/v1/events?step_s=3", &[]);
    assert!(refusal.contains("this path takes no `step_s`"), "{refusal}");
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

#[test]
fn questions_take_names_and_a_mistyped_zone_is_refused() {
    let site = rig::site("tags = [{ id = 7, name = '=Cart' }]");
    let receiver = Receiver::plug_in(&site.path().join("north"), &[(7, WEST), (8, EAST)]);
    let reader = Reader::start(site.path(), "--port north");
    reader.shows("history/dwell", "/dwell/1/tag", "8");
    for (path, rows) in [
        ("tags?zone=west", "tags"),
        ("tags?tag=%3DCart", "tags"),
        ("events?tag=%3DCart", "events"),
        ("history/last?tag=%3DCart", "tags"),
        ("history/fixes?tag=%3DCart", "fixes"),
        ("history/dwell?tag=%3DCart", "dwell"),
    ] {
        let answer = reader.get(path);
        let rows = answer[rows].as_array().unwrap();
        assert!(
            !rows.is_empty() && rows.iter().all(|row| row["tag"] == "7"),
            "{path}: {answer}"
        );
    }
    assert_eq!(reader.get("tags/%3DCart")["tag"], "7");
    let mut stream = reader.stream("?tag=%3DCart", &[]);
    assert!((0..3).all(|_| stream.next_of("fix")["tag"] == "7"));
    for question in ["last", "track 7", "dwell", "export", "export --events"] {
        let table = succeeds(site.path(), &format!("history . {question}"));
        assert!(
            table.contains(",name\n") && table.contains(",'=Cart\n"),
            "{table}"
        );
    }

    let unknown = "there is no zone `wset`; the site has `west`, `east`";
    for path in ["tags", "events", "history/dwell"] {
        assert_eq!(reader.get(&format!("{path}?zone=wset"))["error"], unknown);
    }
    assert!(fails(site.path(), "history . dwell --zone wset").contains(unknown));
    // A zone that was renamed keeps its past.
    fs::write(
        site.path().join("site.toml"),
        rig::ZONES.replace("west", "door"),
    )
    .unwrap();
    reader.shows("tags/7", "/zones/0", "door");
    drop(receiver);
    assert_eq!(
        reader.get("history/dwell?zone=west")["dwell"][0]["tag"],
        "7"
    );
    assert!(succeeds(site.path(), "history . dwell --zone west").contains("7,west"));
}

/// The status, headers and JSON of the answer to a request with a body.
fn submit(reader: &Reader, method: &str, path: &str, body: &str) -> ureq::http::Response<Value> {
    let request = ureq::http::Request::builder()
        .method(method)
        .uri(format!("http://{}/api/v1/{path}", reader.address))
        .header("Content-Type", "application/json");
    let config = ureq::Agent::config_builder().proxy(None);
    let agent = config.http_status_as_error(false).build().new_agent();
    let answer = agent.run(request.body(body).unwrap()).unwrap();
    answer.map(|body| serde_json::from_reader(body.into_reader()).unwrap_or_default())
}

#[test]
fn every_refusal_is_json() {
    let site = rig::site("");
    let reader = Reader::start(site.path(), "--port north");
    let too_large = " ".repeat(20_000_001);
    for (method, path, body, status) in [
        ("PUT", "site", "{", 400),
        ("PUT", "site", "{}", 422),
        ("DELETE", "tags/%ff", "", 400),
        ("POST", "nowhere", "", 404),
        ("POST", "health", "", 405),
        ("POST", "survey", "", 405),
        ("POST", "openapi.json", "", 405),
        ("POST", "site/plan", &too_large, 413),
    ] {
        let answer = submit(&reader, method, path, body);
        assert_eq!(answer.status(), status, "{method} {path}");
        assert!(answer.body()["error"].is_string(), "{method} {path}");
        assert!(status != 405 || answer.headers().contains_key("allow"));
    }
}

#[test]
fn a_drawing_is_saved_if_its_file_can_be_read_back() {
    let site = rig::site("");
    let reader = Reader::start(site.path(), "--port north");
    let ring = Vec::from_iter((0..100).map(|step| {
        let angle = f64::from(step) * std::f64::consts::TAU / 100.0;
        [angle.cos(), angle.sin()]
    }));
    let save = |count: u32| {
        let mut drawing = reader.get("site");
        let zone = |number: u32| json!({ "name": number.to_string(), "corners": ring });
        drawing["zones"] = (0..count).map(zone).collect();
        submit(&reader, "PUT", "site", &drawing.to_string())
    };
    let refusal = save(1100);
    assert!(refusal.body().to_string().contains("limit of 4 MB"));
    assert_eq!(save(700).status(), 200);
    assert!(succeeds(site.path(), "check .").contains("700 zone(s)"));
}
