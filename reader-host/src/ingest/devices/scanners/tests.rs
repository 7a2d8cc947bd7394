use plils_engine::Anchor;
use plils_site::config::without_identity_keys;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

const PORT: PortId = PortId(0);
const KEY: &str = "00112233445566778899aabbccddeeff";

struct Bench {
    decoder: Scanners,
    found: Vec<Decoded>,
    now_s: f64,
}

fn setup(tags: &[&str]) -> Setup {
    let anchors = ["Living Room", "hall"].map(|name| Anchor::new(name, None));
    Setup {
        layout: Layout::of_one_floor(anchors.into(), None),
        tags: tags.iter().map(|&tag| tag.into()).collect(),
        ..Setup::default()
    }
}

impl Bench {
    fn following(tags: &[&str]) -> Self {
        Self {
            decoder: Scanners::new(&setup(tags)),
            found: Vec::new(),
            now_s: 0.0,
        }
    }

    fn deliver(&mut self, topic: &str, payload: &str, is_retained: bool) {
        let publication = Publication {
            topic: topic.to_owned(),
            payload: payload.into(),
            is_retained,
        };
        (self.decoder).receive_publication(PORT, &publication, self.now_s, &mut self.found);
    }

    fn publish(&mut self, topic: &str, payload: &str) {
        self.deliver(topic, payload, false);
    }

    /// Lets time pass, and gives each observation as `tag every period: anchor=strength …`.
    fn after_s(&mut self, wait_s: f64) -> Vec<String> {
        self.now_s += wait_s;
        self.decoder.tick(self.now_s, &mut self.found);
        let written = |decoded| match decoded {
            Decoded::Observation {
                observation,
                period_s,
                ..
            } => {
                let links = observation.readings.strengths().unwrap().links.iter();
                let links = links.map(|it| format!(" {}={}", it.anchor.0, it.rssi_dbm));
                let (tag, links) = (&observation.tag, String::from_iter(links));
                format!("{tag} every {}:{links}", period_s.unwrap())
            }
            other => format!("{other:?}"),
        };
        self.found.drain(..).map(written).collect()
    }

    fn nearby_ids(&self) -> Vec<String> {
        let devices = self.decoder.nearby().unwrap();
        devices.into_iter().map(|device| device.id).collect()
    }
}

#[test]
fn both_versions_of_espresense_and_a_gateway_hear_one_tag() {
    let mut bench = Bench::following(&["C4:7C:8D:00:00:01"]);
    let third = r#"{"mac":"c47c8d000001","id":"keys","idType":55,"rssi@1m":-59,"rssi":-71,"raw":2.2,"distance":2.1,"mV":2950}"#;
    bench.publish("devices/keys/living_room", third);
    let fourth = r#"{"mac":"c47c8d000001","id":"keys","rssi":-80.25,"rxAdj":20,"rssiVar":1.2}"#;
    bench.publish("devices/keys/hall", fourth);
    bench.decoder.tick(WINDOW_S, &mut bench.found);
    assert!(matches!(
        bench.found[..],
        [Decoded::Observation {
            battery_v: Some(2.95),
            ..
        }]
    ));
    assert_eq!(
        bench.after_s(5.0),
        ["C4:7C:8D:00:00:01 every 5: 0=-71 1=-80.25"]
    );
    let gateway = r#"{"id":"C4:7C:8D:00:00:01","mac_type":1,"rssi":-125}"#;
    bench.publish("Hall/BTtoMQTT/C47C8D000001", gateway);
    assert_eq!(
        bench.after_s(5.0),
        ["C4:7C:8D:00:00:01 every 5: 0=-71 1=-109.9"]
    );
    assert_eq!(bench.after_s(60.0), [""; 0], "silence is no observation");
}

#[test]
fn a_gateways_phone_goes_by_its_beacon_and_is_expected_once_a_minute() {
    let id = "iBeacon:00112233-4455-6677-8899-aabbccddeeff-1-2";
    let report = |address: &str| {
        format!(
            r#"{{"id":"{address}","mac_type":1,"rssi":-60,"uuid":"{KEY}","major":1,"minor":2}}"#
        )
    };
    let mut bench = Bench::following(&[]);
    bench.publish("hall/BTtoMQTT/4A0000000001", &report("4A:00:00:00:00:01"));
    assert_eq!(bench.nearby_ids(), [id]);
    bench.decoder.adopt(&setup(&[id]));
    bench.publish("hall/BTtoMQTT/5B0000000002", &report("5B:00:00:00:00:02"));
    assert_eq!(bench.after_s(5.0), [format!("{id} every 65.5: 1=-60")]);
    assert_eq!(bench.nearby_ids(), [""; 0]);
}

#[test]
fn strangers_nodes_and_retained_reports_are_not_followed() {
    let mut bench = Bench::following(&["keys", "node:hall"]);
    bench.deliver("devices/keys/hall", r#"{"rssi":-60}"#, true);
    bench.publish("devices/node:hall/living_room", r#"{"rssi":-60}"#);
    bench.publish("devices/visitor/hall", r#"{"rssi":-50}"#);
    bench.publish("devices/visitor/living_room", r#"{"rssi":-70}"#);
    bench.publish("devices/keys/shed", r#"{"rssi":-60}"#);
    for broken in ["", "{", "[]", r#"{"rssi":"-60"}"#, r#"{"rssi":0}"#] {
        bench.publish("devices/keys/hall", broken);
    }
    assert_eq!(bench.after_s(5.0), [r#"UnknownAnchor("shed")"#]);
    let nearby = bench.decoder.nearby().unwrap();
    assert!(matches!(&nearby[..], [only] if only.id == "visitor" && only.scanner == "hall"));
    let counters = bench.decoder.counters(PORT);
    assert_eq!(
        (counters.accepted, counters.damaged, counters.ignored),
        (4, 5, 1)
    );
    bench.after_s(60.0);
    assert_eq!(bench.nearby_ids(), [""; 0]);
}

#[test]
fn a_phone_is_followed_and_its_key_goes_nowhere() {
    let id = format!("irk:{KEY}");
    let (topic, hashed) = (format!("devices/{id}/hall"), without_identity_keys(&id));
    let mut bench = Bench::following(&[]);
    for name in [&id, KEY] {
        bench.publish(
            &topic,
            &format!(r#"{{"id":"{id}","name":"{name}","rssi":-60}}"#),
        );
        bench.publish(&format!("devices/a/{id}"), r#"{"rssi":-70}"#);
        assert!(!format!("{:?}{:?}", bench.decoder.nearby(), bench.found).contains(KEY));
    }
    assert_eq!(bench.nearby_ids()[0], hashed);
    bench.found.clear();
    bench.decoder.adopt(&setup(&[&hashed]));
    bench.publish(&topic, r#"{"rssi":-60}"#);
    assert_eq!(bench.after_s(5.0), [format!("{hashed} every 5: 1=-60")]);
}

#[test]
fn a_flood_of_passing_devices_takes_bounded_memory() {
    let mut bench = Bench::following(&["keys"]);
    for number in 0..20_000 {
        bench.publish(&format!("devices/passing-{number}/hall"), r#"{"rssi":-90}"#);
    }
    assert_eq!(bench.nearby_ids().len(), 1000);
    assert!(bench.found.is_empty() && bench.decoder.tracks.is_empty());
}

#[test]
fn the_scanners_last_wills_tell_whether_the_input_works() {
    let mut bench = Bench::following(&[]);
    let mut after = |topic, payload| {
        bench.deliver(topic, payload, true);
        let decoder = &bench.decoder;
        assert!(decoder.is_vouched_for(PORT));
        (decoder.outage(PORT).map(str::to_owned), decoder.troubles())
    };
    assert_eq!(after("rooms/shed/status", "online").0.unwrap(), NONE_LISTED);
    assert_eq!(after("rooms/hall/status", "online"), (None, Vec::new()));
    let (outage, troubles) = after("living_room/LWT", "offline");
    assert!(outage.is_none() && troubles[0].contains("`living_room` is offline"));
    assert_eq!(
        after("rooms/hall/status", "offline").0.unwrap(),
        ALL_OFFLINE
    );
    bench.decoder.opened(PORT, "", 0.0, &mut Vec::new());
    assert!(!bench.decoder.is_vouched_for(PORT));
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_message_gives_a_strength_that_a_recording_keeps(
        topic in "(devices/keys/hall|hall/BTtoMQTT/keys|[a-z/é]{0,12})",
        rssi in "-?[0-9]{1,3}(\\.[0-9])?(e[0-9]{1,3})?|null|\".\"",
        uuid in "[0-9a-fé-]{30,34}",
    ) {
        let mut bench = Bench::following(&["keys"]);
        bench.publish(&topic, &format!(r#"{{"rssi":{rssi},"uuid":"{uuid}","major":1,"minor":1}}"#));
        for observation in bench.after_s(5.0) {
            let rssi_dbm = observation.rsplit('=').next().unwrap().parse().unwrap();
            prop_assert_eq!(plils_site::observations::heard_dbm(rssi_dbm), Ok(Some(rssi_dbm)));
        }
    }
}
