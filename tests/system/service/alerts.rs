//! Alerts and groups, as clients see them.

use serde_json::{Value, json};

use super::yard::{self, DOCK, OPEN, Yard};
use crate::support::{fails, succeeds};

#[test]
fn an_alert_shows_everywhere_outlasts_a_kill_and_is_no_event() {
    let site = yard::site("");
    let mut yard = Yard::start(site.path());
    let mut stream = yard.reader.stream("?fixes=false&group=carts", &[]);
    yard.drive("stranger", OPEN, DOCK);
    yard.drive("cart", OPEN, DOCK);
    assert_eq!(stream.next_of("zone")["tag"], "cart");
    let mut raised = stream.next_of("alert");
    let id = raised.as_object_mut().unwrap().remove("id").unwrap();
    assert_eq!(
        ["name", "when", "zone", "tag", "group", "state"].map(|key| raised[key].as_str().unwrap()),
        ["blocked", "in_zone", "dock", "cart", "carts", "raised"]
    );
    let metrics = yard.reader.ask("GET /metrics", &[]).1;
    assert!(
        metrics.contains("plils_alerts{alert=\"blocked\"} 1")
            && metrics.contains("plils_events_total 2")
    );

    yard.kill_and_start(site.path());
    assert_eq!(yard.reader.get("alerts"), json!({ "alerts": [raised] }));
    assert_eq!(yard.reader.get("alerts?tag=stranger")["alerts"], json!([]));
    yard.drive("cart", DOCK, OPEN);
    let cleared = yard
        .reader
        .stream("", &[&format!("Last-Event-ID: {id}")])
        .next_of("alert");
    assert_eq!(
        (&cleared["state"], &cleared["since"]),
        (&json!("cleared"), &raised["since"])
    );
    assert_eq!(
        yard.reader.get("history/alerts")["alerts"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
    assert!(
        yard.reader
            .ask("GET /metrics", &[])
            .1
            .contains("plils_alerts{alert=\"blocked\"} 0")
    );
    assert_eq!(
        yard.reader.events(),
        [
            "stranger entry dock moved",
            "cart entry dock moved",
            "cart exit dock moved"
        ]
    );
    let table = succeeds(site.path(), "history . export --alerts");
    assert!(
        table.lines().count() == 3 && table.contains(",cart,dock,cleared,blocked,in_zone,"),
        "{table}"
    );
}

#[test]
fn a_group_is_given_while_running_and_filters_the_present_and_the_past() {
    let site = yard::site("");
    let mut yard = Yard::start(site.path());
    yard.drive("cart", OPEN, DOCK);
    yard.drive("van", OPEN, DOCK);
    let reader = &yard.reader;
    assert_eq!(
        reader
            .post("POST tags", &json!({ "id": "van", "group": "vans" }))
            .0,
        204
    );
    reader.shows("history/last?tag=van", "/tags/0/zones/0", "dock");
    for (path, key) in [
        ("tags", "tags"),
        ("events", "events"),
        ("history/last", "tags"),
        ("history/fixes", "fixes"),
        ("history/dwell", "dwell"),
        ("history/usage", "tags"),
    ] {
        let rows = reader.get(&format!("{path}?group=vans"))[key]
            .as_array()
            .unwrap()
            .clone();
        assert!(
            !rows.is_empty() && rows.iter().all(|row| row["tag"] == "van"),
            "{path}"
        );
        assert_eq!(
            reader.get(&format!("{path}?group=vans&tag=cart"))[key],
            json!([])
        );
        let refusal = &reader.get(&format!("{path}?group=van"))["error"];
        assert_eq!(
            refusal,
            "there is no group `van`; the site has `carts`, `vans`"
        );
    }
    assert_eq!(
        reader.get("events?search=VANS"),
        reader.get("events?group=vans")
    );
    for query in ["last", "track", "dwell", "usage", "export --events"] {
        let table = succeeds(site.path(), &format!("history . {query} --group vans"));
        assert!(table.contains("van,") && !table.contains("cart"), "{table}");
    }
    assert!(fails(site.path(), "history . erase van --group vans").contains("one at a time"));

    assert_eq!(
        reader
            .post("POST tags", &json!({ "id": "van", "group": "Carts" }))
            .0,
        204
    );
    reader.shows("alerts?tag=van", "/alerts/0/group", "carts");
}

#[test]
fn an_alert_follows_its_zone_to_a_new_name_and_keeps_it_from_being_removed() {
    let site = yard::site("");
    let reader = Yard::start(site.path()).reader;
    let mut drawing = reader.get("site");
    drawing["zones"][0]["name"] = "gate".into();
    assert_eq!(reader.post("PUT site", &drawing).0, 200);
    let config = plils_site::Site::open(site.path()).unwrap().config;
    assert_eq!(config.alerts[0].zone.as_deref(), Some("gate"));
    let mut drawing = reader.get("site");
    drawing["zones"] = Value::Array(Vec::new());
    let (status, refusal) = reader.post("PUT site", &drawing);
    assert!(
        status == 422 && refusal.contains("`blocked` needs the zone `gate`"),
        "{refusal}"
    );
}
