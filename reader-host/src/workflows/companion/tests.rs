use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const HOUSE: &str = r##"
mqtt:
  host: broker.local
  port: 1884
  ssl: false
  username: me
  password: 31415926
gps: { latitude: 1, longitude: 2 }
timeout: 30
away_timeout: 120
floors:
  - name: Top Floor
    bounds: [[0, 0, 3.1], [8, 6, 5.5]]
    rooms:
      - name: Bath
        color: "#aabbcc"
        points: [[0, 0], [3, 0], [3, 3], [0, 3], [0, 0]]
      - name: Bow tie
        points: [[0, 0], [3, 3], [3, 0], [0, 3]]
  - id: ground
    name: Ground
    bounds: [[0, 0, 0], [8, 6, 2.5]]
    rooms:
      - { name: Bath, points: [[0, 0], [3, 0], [3, 3]] }
      - { name: Kitchen, points: [[3, 0], [8, 0], [8, 6]] }
nodes:
  - name: Living Room
    point: [1, 2, 0.4]
    floors: [ground, top_floor]
  - name: Landing
    id: upstairs
    point: [4, 5, 4.2]
    floors: [ground, top_floor]
  - { name: Loft, point: [7, 1, 3.5] }
  - { name: Spare, point: [0, 0, 0], enabled: false }
  - { name: Vacuum, point: [0, 0, 0], stationary: false }
devices:
  - name: "*"
  - id: "tile:*"
  - id: irk:00112233445566778899aabbccddeeff
    name: Ann's phone
  - id: keys
exclude_devices:
"##;

fn imported(text: &str) -> Result<(Import, plils_site::config::Config), String> {
    let import = Import::parse("config.yaml".as_ref(), text, "home");
    let import = import.map_err(|error| format!("{error:#}"))?;
    let config = plils_site::config::Config::parse("site.toml".as_ref(), &import.settings);
    Ok((import, config.unwrap()))
}

#[test]
fn a_house_keeps_its_floors_rooms_nodes_broker_and_named_devices() {
    let (import, config) = imported(HOUSE).unwrap();
    let floors = (config.floors.iter()).map(|it| (&*it.name, it.elevation_m.unwrap()));
    assert!(floors.eq([("Ground", 0.0), ("Top Floor", 3.1)]));
    let zones = config.zones.iter().map(|it| (&*it.name, &*it.floor));
    assert!(zones.eq([
        ("Bath (Ground)", "Ground"),
        ("Kitchen", "Ground"),
        ("Bath (Top Floor)", "Top Floor"),
    ]));
    let anchors = (import.anchors.iter()).map(|it| (&*it.name, &*it.floor, it.z_m.unwrap()));
    assert!(anchors.eq([
        ("living_room", "Ground", 0.4),
        ("upstairs", "Top Floor", 1.1),
        ("loft", "Top Floor", 0.4),
    ]));
    let tags = config.tags.iter().map(|it| (&it.id[..4], &*it.name));
    assert!(tags.eq([("phon", "Ann's phone"), ("keys", "keys")]));
    let mqtt = config.mqtt.unwrap();
    assert_eq!(mqtt.url.to_string(), "mqtt://broker.local:1884/plils");
    assert_eq!(mqtt.password.unwrap().reveal(), "31415926");
    assert_eq!(config.presence.away_after_s, 120.0);
    assert!(!import.settings.contains("aabbccddeeff"));
    let notes = import.notes.join("\n");
    for expected in [
        "line 18: the room `Bow tie`",
        "`spare`",
        "`vacuum`",
        "`tile:*`",
    ] {
        assert!(notes.contains(expected), "{notes}");
    }
}

#[test]
fn the_add_ons_flat_has_no_floors_and_no_broker_yet() {
    let flat = "\u{feff}mqtt:\r\n  host:\r\n  port:\r\n  password:\r\nfloors:\r\n  - id: 1\r\n    \
        bounds: [[0, 0, 0], [5, 4, 2]]\r\nnodes:\r\n  - { name: A, point: [1, 1, 1], floors: [1] }\r\n";
    let (import, config) = imported(flat).unwrap();
    assert!(config.floors.is_empty() && import.anchors[0].floor.is_empty());
    assert_eq!(config.outline.unwrap().area_m2(), 20.0);
    assert!(config.mqtt.is_none() && import.notes[0].contains("no broker"));
}

#[test]
fn a_mistake_names_its_line_and_repeats_no_secret() {
    for (right, wrong, cause) in [
        ("[1, 2, 0.4]", "[1, two, 0.4]", "line 28"),
        ("[1, 2, 0.4]", "[1, 1e99, 0.4]", "line 27: its `point`"),
        (
            "id: upstairs",
            "id: living_room",
            "line 30: the node `living_room` is given twice",
        ),
        ("[8, 6, 2.5]", "[0, 6, 2.5]", "line 20: `bounds`"),
        (
            "password: 31415926",
            "password: \"31415926",
            "config.yaml, line",
        ),
        ("password: 31415926", "password: [31415926]", "line 7"),
        ("  - id: irk:", "  - irk:", "config.yaml, line 4"),
        (
            "broker.local",
            "me:31415926/x@host",
            "does not make a valid site",
        ),
        ("nodes:", "knots:", "has no enabled `nodes`"),
    ] {
        let error = imported(&HOUSE.replace(right, wrong)).err().expect(wrong);
        assert!(error.contains(cause), "{error}");
        assert!(
            !error.contains("31415926") && !error.contains("aabbccdd"),
            "{error}"
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_file_is_refused_or_makes_a_valid_site(at in 0..HOUSE.len() - 8, cut in 0..8_usize, noise in "[-0-9.:\\[\\], \n*&a]{0,4}") {
        let text = [&HOUSE[..at], &noise, &HOUSE[at + cut..]].concat();
        if let Ok((import, config)) = imported(&text) {
            let is_on_a_floor = |row: &AnchorRow| config.floors.is_empty() || config.floor(row.floor).is_some();
            prop_assert!(import.anchors.iter().all(is_on_a_floor));
        }
    }
}
