use proptest::prelude::*;

use super::*;
use crate::Room;

const SMALL: &str = "name = 'small'\nsize_m = [4, 4]\nanchor_grid_m = 2\n";

fn refusal(extra: &str) -> String {
    Scenario::parse(&format!("{SMALL}{extra}"), "small.toml")
        .unwrap_err()
        .to_string()
}

#[test]
fn the_built_in_scenarios_have_their_advertised_sizes() {
    let sizes = |name| {
        let room = Room::new(&Scenario::built_in(name).unwrap(), 0).unwrap();
        (room.anchors().len(), room.survey_points().len())
    };
    assert_eq!(sizes("paper-room"), (10, 96));
    assert_eq!(sizes("paper-lab"), (10, 96));
    assert_eq!(sizes("warehouse"), (400, 2881));
    assert_eq!(Scenario::built_in("paper-lab").unwrap().furniture.len(), 10);
    let flat = Scenario::built_in("flat").unwrap();
    assert_eq!(
        flat.anchors.len() + flat.receivers.len() + flat.tags.len(),
        12
    );
    assert_eq!(
        flat.obstacle_loss_db(Point::new(1.0, 1.0), Point::new(6.0, 1.0)),
        6.0
    );
}

#[test]
fn mistakes_are_named() {
    let misspelt = refusal("[channel]\ngain = 3");
    assert!(
        misspelt.contains("small.toml") && misspelt.contains("line 5"),
        "{misspelt}"
    );
    assert!(refusal("[channel]\nedge_db = nan").contains("channel.edge_db"));
    assert!(refusal("anchors = [{ name = 'A001', at = [1, 1] }]").contains("`A001` twice"));
    assert!(refusal("receivers = [{ at = [9, 1] }]").contains("off the floor"));
    assert!(refusal("receiver_grid_m = 0.01").contains("160000"));
    assert!(
        Scenario::load("nowhere")
            .unwrap_err()
            .to_string()
            .contains("paper-room")
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_damaged_scenario_is_refused_or_simulates(at in 0_usize..900, patch in "[-0-9.e\\[\\]=\"\n]{1,3}") {
        let mut text = BUILT_IN[2].1.to_owned();
        text.replace_range(at..=at, &patch);
        if let Ok(room) = Scenario::parse(&text, "damaged").and_then(|it| Room::new(&it, 0)) {
            for sample in room.survey().take(1) {
                let window = sample.window;
                prop_assert!(window.readings.iter().flat_map(|r| r.heard).all(|n| n <= window.sent));
            }
        }
    }
}
