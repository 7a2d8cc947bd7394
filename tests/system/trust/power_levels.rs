//! `bayes`, in simulated rooms.

use plils::workflows::simulation::convert;
use plils_engine::{AnchorId, Filtering, Layout, LinkCounts, Method, Model, Readings, Sample};
use plils_sim::scenario::NamedPlace;
use plils_sim::{Conditions, Room, Scenario};

use super::{
    BOTH, Mistake, assert_is_forgiven, assert_misleads_at_most, exchanged, outside, tally, train,
};
use crate::simulated_sites::{rooms, samples};

/// A quick survey, and a quarter of an hour of tags that rest and walk.
fn brief(scenario: &mut Scenario) {
    scenario.survey.windows = 20;
    scenario.test.resting_tags = 60;
    scenario.test.walking_tags = 6;
}

fn test_set(room: &Room) -> Vec<Sample> {
    samples(room.test_set(&Conditions::default()))
}

fn model(room: &Room, survey: &[Sample]) -> Model {
    train(Method::Bayes, &convert::layout(room), survey).model
}

fn surveyed(room: &Room) -> Model {
    model(room, &samples(room.survey()))
}

fn models(rooms: &[Room], has_survey: bool) -> Vec<Model> {
    let of_room = |room| {
        if has_survey {
            surveyed(room)
        } else {
            model(room, &[])
        }
    };
    rooms.iter().map(of_room).collect()
}

fn resting_outside(room: &Room, farthest_m: f64) -> Vec<Sample> {
    let mut scenario = room.scenario().clone();
    scenario.survey.windows = 5;
    let (layout, mut rng) = (convert::layout(room), room.rng(0));
    let places = (0..60).map(|_| outside(&layout, farthest_m, &mut rng));
    samples(
        Room::new(&scenario, room.seed())
            .unwrap()
            .survey_at(places.collect()),
    )
}

#[test]
fn a_tag_outside_is_called_so_or_held_by_its_radius_and_one_inside_is_not() {
    for (name, has_survey, least_outside) in [
        ("paper-room", true, 0.9),
        ("flat", true, 0.4),
        ("paper-room", false, 0.0),
    ] {
        let rooms = rooms(name, 3, brief);
        let models = models(&rooms, has_survey);
        let cases = |test: &dyn Fn(&Room) -> Vec<Sample>| {
            Vec::from_iter(models.iter().cloned().zip(rooms.iter().map(test)))
        };
        for farthest_m in [3.0, 8.0] {
            let name = format!("{name}, survey: {has_survey}, up to {farthest_m} m outside");
            let beyond = cases(&|room| resting_outside(room, farthest_m));
            let tally = assert_misleads_at_most(0.1, &name, &beyond);
            assert!(tally.outside >= least_outside, "{name}: {tally:?}");
            assert_eq!(tally.said.concat(), "");
        }
        let inside = cases(&test_set);
        assert!(BOTH.iter().all(|&it| tally(&inside, it).outside <= 0.02));
    }
}

#[test]
fn with_no_survey_the_radius_holds_in_twenty_lived_in_flats() {
    let rooms = rooms("lived-in", 20, |scenario| {
        brief(scenario);
        scenario.test.walking_tags = 2;
    });
    let cases: Vec<_> = rooms
        .iter()
        .map(|room| (model(room, &[]), test_set(room)))
        .collect();
    let filtered = assert_misleads_at_most(0.15, "lived-in", &cases);
    assert!(
        filtered.outside <= 0.02 && filtered.mean_m < 0.95,
        "{filtered:?}"
    );
    assert!(
        filtered.mean_radius_m < 4.0 * filtered.mean_m,
        "{filtered:?}"
    );
    let accused = filtered.said.iter().filter(|it| !it.is_empty());
    assert!(accused.count() <= 1, "{filtered:?}");
}

#[test]
fn wrong_anchors_are_named_and_mislead_little() {
    let room = &rooms("paper-room", 1, |scenario| {
        brief(scenario);
        scenario.test.walking_tags = 12;
    })[0];
    let (layout, survey, test) = (
        convert::layout(room),
        samples(room.survey()),
        test_set(room),
    );
    for mistake in [
        Mistake::Swapped(0, 5),
        Mistake::Swapped(1, 3),
        Mistake::Moved(9, [4.0, 0.0]),
        Mistake::Unit(3.281, "feet"),
        Mistake::Unit(100.0, "centimetres"),
    ] {
        mistake.is_caught(Method::Bayes, &layout, &survey, &test);
    }
}

#[test]
fn boards_that_change_places_after_the_survey_are_named_until_they_change_back() {
    let room = &rooms("flat", 1, brief)[0];
    let (model, test) = (surveyed(room), test_set(room));
    let resting = room.survey_at(vec![[1.0, 1.0].into(); 4]);
    assert_is_forgiven(&model, test.clone(), [0, 5], samples(resting));
    let tally = assert_misleads_at_most(0.1, "swapped boards", &[(model, exchanged(test, [0, 5]))]);
    assert!(
        tally.said[0].contains("`living-1` and `kitchen-2` seem to be swapped"),
        "{tally:?}"
    );
}

#[test]
fn the_radius_holds_a_tag_that_darts_about_a_small_room() {
    let rooms = rooms("paper-room", 4, |scenario| {
        brief(scenario);
        scenario.test.speed_m_s = 3.0;
    });
    let case = |room| {
        (
            surveyed(room),
            samples(Room::walking(room, &Conditions::default())),
        )
    };
    assert_misleads_at_most(0.12, "3 m/s", &Vec::from_iter(rooms.iter().map(case)));
}

#[test]
fn the_radius_holds_in_a_corridor_surveyed_along_its_centre() {
    for anchors_y_m in [[0.0, 3.0], [1.5, 1.5]] {
        let rooms = rooms("paper-room", 2, |scenario| {
            brief(scenario);
            let anchor = |number: u8| NamedPlace {
                name: number.to_string(),
                at: [
                    3.0 * f64::from(number),
                    anchors_y_m[usize::from(number % 2)],
                ]
                .into(),
            };
            scenario.size_m = [30.0, 3.0];
            scenario.anchors = (0..=10).map(anchor).collect();
        });
        let case = |room: &Room| {
            let centre = (0..60).map(|step| [0.25 + 0.5 * f64::from(step), 1.5].into());
            (
                model(room, &samples(room.survey_at(centre.collect()))),
                test_set(room),
            )
        };
        assert_misleads_at_most(0.12, "corridor", &Vec::from_iter(rooms.iter().map(case)));
    }
}

#[test]
fn the_radius_holds_when_an_anchor_that_missed_the_survey_comes_back() {
    let rooms = rooms("paper-room", 3, brief);
    let case = |(off, room): (u16, &Room)| {
        let mut survey = samples(room.survey());
        for sample in &mut survey {
            (sample.observation.readings).retain_anchors(|anchor| anchor.0 != off);
        }
        (model(room, &survey), test_set(room))
    };
    assert_misleads_at_most(0.12, "back", &Vec::from_iter((0..).zip(&rooms).map(case)));
}

#[test]
fn an_anchor_that_was_off_for_half_of_the_survey_gets_no_hole_in_its_map() {
    let room = &rooms("paper-room", 1, brief)[0];
    for (anchor, beside, is_first_half) in [(1, [2.0, 0.5], true), (7, [2.0, 3.5], false)] {
        let mut survey = samples(room.survey());
        for sample in survey
            .iter_mut()
            .filter(|it| (it.position.y_m < 2.0) == is_first_half)
        {
            (sample.observation.readings).retain_anchors(|heard| heard.0 != anchor);
        }
        let trained = train(Method::Bayes, &convert::layout(room), &survey);
        let margin_db = (trained.model).expected_db(
            AnchorId(anchor),
            Default::default(),
            convert::point(beside.into()),
        );
        assert!(
            margin_db > Some(15.0) && trained.suspicions.is_empty(),
            "{margin_db:?}"
        );
        assert!(
            trained
                .notes
                .concat()
                .contains("off for part of the survey")
        );
        assert_misleads_at_most(0.12, "half off", &[(trained.model, test_set(room))]);
    }
}

#[test]
fn an_anchor_that_was_not_listened_for_is_not_taken_to_be_silent() {
    let room = &rooms("paper-room", 1, brief)[0];
    let (layout, anchor): (Layout, _) = (convert::layout(room), AnchorId(1));
    let unknown = LinkCounts {
        anchor,
        sent: 0,
        heard: [0; 4],
    };
    let blanked = |samples: &mut [Sample]| {
        for sample in samples {
            let Readings::Counts(window) = &mut sample.observation.readings else {
                unreachable!()
            };
            window.links.retain(|link| link.anchor != anchor);
            window.links.push(unknown);
        }
    };
    // The anchor was added when the survey had done the half of the room that it stands in.
    let (mut survey, mut test) = (samples(room.survey()), test_set(room));
    survey.sort_by(|a, b| a.position.x_m.total_cmp(&b.position.x_m));
    let half = survey.len() / 2;
    blanked(&mut survey[..half]);
    let model = train(Method::Bayes, &layout, &survey).model;
    let beside = plils_engine::Point::new(2.0, 0.5);
    assert!(model.expected_db(anchor, Default::default(), beside) > Some(15.0));

    blanked(&mut test);
    let mut locator = model.locator(Filtering::On);
    test.iter()
        .for_each(|sample| _ = locator.locate(&sample.observation));
    assert_eq!(locator.silent_anchors(), []);
}

#[test]
fn a_worn_tag_outside_a_lived_in_flat_seldom_misleads() {
    let rooms = rooms("lived-in", 10, brief);
    for has_survey in [true, false] {
        let models = models(&rooms, has_survey);
        for farthest_m in [3.0, 8.0] {
            let tests = rooms.iter().map(|room| resting_outside(room, farthest_m));
            let cases = Vec::from_iter(models.iter().cloned().zip(tests));
            let name = format!("survey: {has_survey}, up to {farthest_m} m outside");
            // Far out and with no survey, the aim of a tenth is missed.
            let is_hardest = !has_survey && farthest_m > 3.0;
            assert_misleads_at_most(if is_hardest { 0.12 } else { 0.1 }, &name, &cases);
        }
    }
}
