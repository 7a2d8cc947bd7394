//! `robust`, in simulated rooms.

use plils::workflows::simulation::convert::ranges;
use plils_engine::{AnchorId, Filtering, Method, Readings, Sample};
use plils_sim::Scenario;
use plils_sim::uwb::UwbRoom;
use rand::RngExt;

use super::{BOTH, Mistake, assert_is_forgiven, assert_misleads_at_most, outside, tally, train};

fn room(name: &str, seed: u64) -> UwbRoom {
    let mut scenario = Scenario::built_in(name).unwrap();
    (scenario.test.walking_tags, scenario.test.walking_windows) = (3, 400);
    UwbRoom::new(&scenario, seed).unwrap()
}

fn survey(room: &UwbRoom) -> Vec<Sample> {
    room.survey().map(ranges::sample).collect()
}

fn test_set(room: &UwbRoom) -> Vec<Sample> {
    room.test_set().map(ranges::sample).collect()
}

#[test]
fn a_tag_outside_is_called_so_at_its_real_position_and_one_inside_is_not() {
    for name in ["uwb-room", "uwb-hall"] {
        let room = room(name, 1);
        let (layout, mut rng) = (ranges::layout(&room), room.rng(0));
        let places = (0..40).map(|_| outside(&layout, 8.0, &mut rng)).collect();
        let beyond: Vec<_> = room.survey_at(places).map(ranges::sample).collect();
        for survey in [survey(&room), Vec::new()] {
            let model = train(Method::Robust, &layout, &survey).model;
            let far = assert_misleads_at_most(0.01, name, &[(model.clone(), beyond.clone())]);
            assert!(far.outside > 0.95 && far.mean_m < 0.4, "{far:?}");
            let inside = [(model, test_set(&room))];
            for tally in BOTH.map(|filtering| tally(&inside, filtering)) {
                assert!(
                    tally.outside <= 0.02 && tally.said[0].is_empty(),
                    "{tally:?}"
                );
            }
        }
    }
}

#[test]
fn with_no_survey_the_radius_holds_in_obstructed_halls() {
    let case = |seed| {
        let room = room("uwb-hall", seed);
        (
            train(Method::Robust, &ranges::layout(&room), &[]).model,
            test_set(&room),
        )
    };
    let tally = assert_misleads_at_most(0.12, "uwb-hall", &Vec::from_iter((1..=6).map(case)));
    assert_eq!(tally.said.concat(), "");
}

#[test]
fn wrong_anchors_are_named_and_mislead_little() {
    let in_room = [
        Mistake::Swapped(0, 1),
        Mistake::Moved(0, [1.3, 0.0]),
        Mistake::Moved(2, [-3.0, 2.0]),
        Mistake::Unit(3.281, "feet"),
        Mistake::Unit(100.0, "centimetres"),
    ];
    let in_hall = [Mistake::Swapped(3, 13), Mistake::Moved(14, [0.0, 4.0])];
    for (name, mistakes) in [("uwb-room", &in_room[..]), ("uwb-hall", &in_hall)] {
        let room = room(name, 1);
        let (layout, survey, test) = (ranges::layout(&room), survey(&room), test_set(&room));
        for mistake in mistakes {
            mistake.is_caught(Method::Robust, &layout, &survey, &test);
        }
    }
}

#[test]
fn a_swap_that_is_nearly_a_mirror_image_is_found_from_many_places() {
    let (room, across) = (room("uwb-room", 1), Mistake::Swapped(0, 2));
    let layout = across.made_in(&ranges::layout(&room));
    let model = train(Method::Robust, &layout, &[]).model;
    let tally = tally(&[(model, test_set(&room))], Filtering::On);
    assert!(
        tally.misleading <= 0.1 && tally.said[0].contains(&across.words(&layout)),
        "{tally:?}"
    );
}

#[test]
fn a_suspicion_is_dropped_once_the_boards_are_put_right_though_tags_only_rest() {
    let room = room("uwb-room", 1);
    let model = train(Method::Robust, &ranges::layout(&room), &[]).model;
    let resting = room
        .survey_at(vec![[1.5, 2.0].into(); 20])
        .map(ranges::sample);
    assert_is_forgiven(&model, test_set(&room), [0, 1], resting.collect());
}

#[test]
fn antenna_delays_are_not_taken_for_wrong_anchors() {
    let room = room("uwb-room", 1);
    let layout = ranges::layout(&room);
    let delayed = |mut samples: Vec<Sample>, delays_m: [f64; 4]| {
        for sample in &mut samples {
            let Readings::Ranges(ranges) = &mut sample.observation.readings else {
                unreachable!()
            };
            ranges
                .iter_mut()
                .for_each(|it| it.range_m += delays_m[it.anchor.index()]);
        }
        samples
    };
    for (delays_m, has_survey, most_radius_m) in [
        ([3.0; 4], false, 1.0),
        ([0.0, 0.0, 0.8, 0.0], true, 0.3),
        // With one range to spare, this is like one range that is 0.6 m off.
        ([0.4, 0.8, 0.5, 0.7], false, 2.0),
    ] {
        let survey = if has_survey {
            delayed(survey(&room), delays_m)
        } else {
            Vec::new()
        };
        let model = train(Method::Robust, &layout, &survey).model;
        let case = [(model, delayed(test_set(&room), delays_m))];
        let tally = assert_misleads_at_most(0.1, &format!("{delays_m:?}"), &case);
        assert!(
            tally.mean_radius_m < most_radius_m && tally.said[0].is_empty(),
            "{tally:?}"
        );
    }
}

#[test]
fn frequent_spikes_neither_accuse_anchors_nor_swell_the_radius() {
    let room = room("uwb-room", 1);
    let model = train(Method::Robust, &ranges::layout(&room), &[]).model;
    let (mut test, mut rng) = (test_set(&room), room.rng(0));
    for sample in &mut test {
        let Readings::Ranges(ranges) = &mut sample.observation.readings else {
            unreachable!()
        };
        for range in ranges {
            if rng.random_bool(0.1) {
                range.range_m += rng.random_range(0.5..3.0);
            }
        }
    }
    let tally = tally(&[(model, test)], Filtering::On);
    assert!(
        tally.misleading < 0.05 && tally.mean_radius_m < 0.6 && tally.said[0].is_empty(),
        "{tally:?}"
    );
}

#[test]
fn a_dead_anchor_is_named_until_it_answers_again() {
    for (name, dead) in [("uwb-room", 0), ("uwb-hall", 18)] {
        let room = room(name, 1);
        let model = train(Method::Robust, &ranges::layout(&room), &[]).model;
        let (mut locator, test) = (model.locator(Filtering::On), test_set(&room));
        for mut sample in test.clone() {
            (sample.observation.readings).retain_anchors(|anchor| anchor.0 != dead);
            _ = locator.locate(&sample.observation);
        }
        assert_eq!(locator.silent_anchors(), [AnchorId(dead)]);
        test[..20]
            .iter()
            .for_each(|sample| _ = locator.locate(&sample.observation));
        assert_eq!(locator.silent_anchors(), []);
    }
}

#[test]
fn anchors_that_a_kit_has_no_room_for_are_not_dead() {
    let room = room("uwb-hall", 1);
    let model = train(Method::Robust, &ranges::layout(&room), &[]).model;
    let mut locator = model.locator(Filtering::On);
    for Sample {
        mut observation, ..
    } in test_set(&room)
    {
        let Readings::Ranges(ranges) = &mut observation.readings else {
            unreachable!()
        };
        ranges.sort_by(|a, b| a.range_m.total_cmp(&b.range_m));
        ranges.truncate(4);
        _ = locator.locate(&observation);
        assert_eq!(locator.silent_anchors(), []);
    }
}
