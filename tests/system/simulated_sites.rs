//! The default method's promises, on simulated sites. Each figure is a mean over several rooms.

use plils::workflows::simulation::convert;
use plils_engine::{
    Accuracy, AnchorId, Filtering, Method, Model, Point, Readings, Sample, Trained, Training,
    Variant, Weakness,
};
use plils_protocol::radio_config::Channels;
use plils_protocol::schedule::spread_over;
use plils_sim::{Conditions, Room, Scenario};
use rand::RngExt;

const BOTH: [Filtering; 2] = [Filtering::Off, Filtering::On];

pub fn rooms(name: &str, seeds: u64, adjust: impl Fn(&mut Scenario)) -> Vec<Room> {
    let mut scenario = Scenario::built_in(name).unwrap();
    scenario.test.resting_windows = 5;
    adjust(&mut scenario);
    (1..=seeds)
        .map(|seed| Room::new(&scenario, seed).unwrap())
        .collect()
}

pub fn samples(simulated: impl Iterator<Item = plils_sim::Sample>) -> Vec<Sample> {
    simulated.map(convert::sample).collect()
}

fn train(room: &Room, survey: &[Sample]) -> Trained<Model> {
    let layout = convert::layout(room);
    plils_engine::train(
        Method::Bayes,
        &Variant::default(),
        Training::new(&layout, survey),
    )
    .unwrap()
}

fn surveyed(room: &Room) -> Model {
    train(room, &samples(room.survey())).model
}

fn resting(room: &Room) -> Vec<Sample> {
    samples(room.resting(&Conditions::default()))
}

/// The mean error and the coverage over pairs of a model and its test set.
fn figures(cases: &[(Model, Vec<Sample>)], filtering: Filtering) -> (f64, f64) {
    cases
        .iter()
        .fold((0.0, 0.0), |(mean_m, coverage), (model, test)| {
            let accuracy = Accuracy::measure(model.locator(filtering), test);
            let share = (cases.len() as f64).recip();
            (
                mean_m + share * accuracy.mean_m.unwrap(),
                coverage + share * accuracy.coverage.unwrap(),
            )
        })
}

#[track_caller]
fn assert_holds(cases: &[(Model, Vec<Sample>)], most_means_m: [f64; 2]) {
    assert_within(cases, most_means_m, 0.99);
}

/// Off the survey, the radius must also hold in rooms that are less kind than the simulator's.
#[track_caller]
fn assert_holds_unsurveyed(cases: &[(Model, Vec<Sample>)], most_means_m: [f64; 2]) {
    assert_within(cases, most_means_m, 1.0);
}

#[track_caller]
fn assert_within(cases: &[(Model, Vec<Sample>)], most_means_m: [f64; 2], most_coverage: f64) {
    for (filtering, most_mean_m) in BOTH.into_iter().zip(most_means_m) {
        let (mean_m, coverage) = figures(cases, filtering);
        println!("{filtering:?}: {mean_m:.3} m, coverage {coverage:.3}");
        assert!(mean_m <= most_mean_m, "{filtering:?}: {mean_m}");
        assert!(
            (0.88..=most_coverage).contains(&coverage),
            "{filtering:?}: {coverage}"
        );
    }
}

/// Spreads `count` channels over the whole band. They fade more independently than the defaults,
/// which keep clear of Bluetooth, and so hold the engine to tighter bounds.
fn use_whole_band(scenario: &mut Scenario, count: usize) {
    let channels = spread_over([2, 13, 24, 35, 47, 58, 69, 80], count);
    scenario.radio.channels = Some(Channels::List(channels.to_vec()));
}

#[track_caller]
fn assert_holds_at_rest_and_walking(rooms: &[Room], [at_rest_m, walking_m]: [[f64; 2]; 2]) {
    let at_rest: Vec<_> = rooms
        .iter()
        .map(|room| (surveyed(room), resting(room)))
        .collect();
    assert_holds(&at_rest, at_rest_m);
    let walk =
        |(room, (model, _)): (&Room, _)| (model, samples(room.walking(&Conditions::default())));
    assert_holds(
        &rooms.iter().zip(at_rest).map(walk).collect::<Vec<_>>(),
        walking_m,
    );
}

#[test]
fn paper_room_at_rest_and_walking() {
    let rooms = rooms("paper-room", 4, |_| {});
    assert_holds_at_rest_and_walking(&rooms, [[0.27, 0.26], [0.21, 0.20]]);
}

#[test]
fn paper_room_on_the_whole_band() {
    let rooms = rooms("paper-room", 4, |it| use_whole_band(it, 8));
    assert_holds_at_rest_and_walking(&rooms, [[0.24, 0.23], [0.18, 0.18]]);
}

#[test]
fn the_radius_still_holds_after_an_hour_at_rest() {
    let room = &rooms("paper-room", 1, |scenario| {
        scenario.test.resting_windows = 3600
    })[0];
    let mut locator = surveyed(room).locator(Filtering::On);
    let conditions = Conditions::default();
    let outcomes = room.resting(&conditions).map(convert::sample).enumerate();
    // Nothing in the filter lasts longer than minutes, so most tags skip the middle of the hour.
    let outcomes = outcomes.filter(|(index, _)| index / 3600 < 10 || index % 3600 >= 3480);
    let last_minute = outcomes
        .map(|(index, sample)| (index, locator.locate(&sample.observation), sample.position))
        .filter_map(|(index, outcome, truth)| (index % 3600 >= 3540).then_some((outcome, truth)));
    let accuracy = Accuracy::of(last_minute);
    println!("{accuracy:?}");
    assert_eq!(accuracy.fixes, 200 * 60);
    assert!(
        (0.88..=0.99).contains(&accuracy.coverage.unwrap()),
        "{accuracy:?}"
    );
}

#[test]
fn any_dead_anchor_is_named_and_costs_under_a_quarter() {
    let room = &rooms("paper-room", 1, |_| {})[0];
    let model = surveyed(room);
    let run = |filtering, dead_anchors: Vec<usize>| {
        let conditions = Conditions {
            dead_anchors,
            ..Conditions::default()
        };
        let mut locator = model.locator(filtering);
        let (mut errors_m, mut radii_m) = (0.0, 0.0);
        for sample in samples(room.resting(&conditions)) {
            let fix = locator.locate(&sample.observation).unwrap();
            errors_m += fix.position.distance_m(sample.position);
            radii_m += fix.radius_m;
        }
        (errors_m, radii_m, locator.silent_anchors())
    };
    for filtering in BOTH {
        let (healthy_m, healthy_radii_m, named) = run(filtering, Vec::new());
        assert_eq!(named, []);
        for dead in 0..10 {
            let (errors_m, radii_m, named) = run(filtering, vec![dead]);
            println!(
                "{filtering:?}, R{} dead: {:.3}",
                dead + 1,
                errors_m / healthy_m
            );
            assert!(errors_m < 1.25 * healthy_m && radii_m > healthy_radii_m);
            assert!(
                filtering == Filtering::Off || named == [AnchorId(dead as u16)],
                "{named:?}"
            );
        }
    }
}

#[test]
fn a_radio_4_db_off_costs_under_a_quarter() {
    let rooms = rooms("paper-room", 2, |_| {});
    let models: Vec<_> = rooms.iter().map(surveyed).collect();
    let [nominal, weak, strong] = [0.0, -4.0, 4.0].map(|gain_db| {
        let conditions = Conditions {
            gain_db,
            ..Conditions::default()
        };
        let tests = rooms.iter().map(|room| samples(room.test_set(&conditions)));
        let cases: Vec<_> = models.iter().cloned().zip(tests).collect();
        BOTH.map(|filtering| figures(&cases, filtering).0)
    });
    println!("{nominal:.3?} {weak:.3?} {strong:.3?}");
    assert!((0..2).all(|mode| weak[mode].max(strong[mode]) < 1.25 * nominal[mode]));
}

#[test]
fn a_tag_carried_elsewhere_is_found_within_three_windows() {
    let room = &rooms("paper-room", 1, |scenario| {
        scenario.test.resting_windows = 30
    })[0];
    let mut test = resting(room);
    // One tag that jumps from place to place between two windows.
    test.iter_mut()
        .for_each(|sample| sample.observation.tag = "carried".into());
    let model = surveyed(room);
    let [alone, followed] = BOTH.map(|filtering| {
        let mut locator = model.locator(filtering);
        let errors_m = test.iter().map(|sample| {
            locator
                .locate(&sample.observation)
                .unwrap()
                .position
                .distance_m(sample.position)
        });
        errors_m.collect::<Vec<_>>().into_iter().skip(2).step_by(30)
    });
    assert!(
        followed
            .zip(alone)
            .all(|(followed_m, alone_m)| followed_m < alone_m + 0.4)
    );
}

#[test]
fn a_short_survey_or_none_will_do() {
    let lattice = (0..12).map(|index| {
        [
            0.75 + 1.5 * f64::from(index % 4),
            0.67 + 1.33 * f64::from(index / 4),
        ]
        .into()
    });
    let short = |room: &Room| {
        (
            train(room, &samples(room.survey_at(lattice.clone().collect()))).model,
            resting(room),
        )
    };
    assert_holds(
        &rooms("paper-room", 4, |_| {})
            .iter()
            .map(short)
            .collect::<Vec<_>>(),
        [0.3; 2],
    );
    for (gain_db, most_mean_m) in [(0.0, 0.37), (10.0, 0.52)] {
        let rooms = rooms("paper-room", 4, |scenario| {
            scenario.channel.gain_db = gain_db
        });
        let cases: Vec<_> = rooms
            .iter()
            .map(|room| (train(room, &[]).model, resting(room)))
            .collect();
        assert_holds_unsurveyed(&cases, [most_mean_m; 2]);
    }
}

#[test]
fn anchors_along_one_wall_and_no_survey_give_a_radius_that_spans_the_room() {
    let rooms = rooms("paper-room", 4, |scenario| scenario.anchors.truncate(4));
    let case = |room: &Room| {
        let mut layout = convert::layout(room);
        layout.floors[0].outline = None;
        let training = Training::new(&layout, &[]);
        let trained = plils_engine::train(Method::Bayes, &Variant::default(), training);
        (trained.unwrap().model, resting(room))
    };
    let (mean_m, coverage) = figures(&rooms.iter().map(case).collect::<Vec<_>>(), Filtering::On);
    println!("{mean_m:.2} m, coverage {coverage:.2}");
    assert!(coverage >= 0.88, "{coverage}");
}

#[test]
fn the_forecast_is_near_the_error_and_names_a_thin_area() {
    let room = &rooms("paper-room", 1, |_| {})[0];
    let trained = train(room, &samples(room.survey()));
    let (mean_m, _) = figures(&[(trained.model, resting(room))], Filtering::Off);
    assert!((trained.forecast.unwrap().mean_m / mean_m - 1.0).abs() < 0.2);

    let lonely = Point::new(5.25, 2.25);
    let mut survey = samples(room.survey());
    survey.retain(|sample| sample.position.x_m < 2.5 || sample.position == lonely);
    let areas = train(room, &survey).forecast.unwrap().weak_areas(5);
    let named = areas
        .iter()
        .find(|area| area.position.distance_m(lonely) < 0.01);
    assert!(
        matches!(named.map(|area| area.weakness), Some(Weakness::Thin { .. })),
        "{areas:?}"
    );
}

#[test]
fn an_unsurveyed_end_of_the_room_is_named_and_tags_there_are_still_found() {
    let room = &rooms("paper-room", 1, |_| {})[0];
    let (mut survey, mut test) = (samples(room.survey()), resting(room));
    survey.retain(|sample| sample.position.x_m < 3.0);
    test.retain(|sample| sample.position.x_m > 4.5);
    let trained = train(room, &survey);
    assert!(
        trained.notes.concat().contains("far from any survey place"),
        "{:?}",
        trained.notes
    );
    assert_holds_unsurveyed(&[(trained.model, test)], [0.5; 2]);
}

#[test]
fn ten_times_the_samples_in_one_room_do_not_hurt_the_others() {
    let room = &rooms("flat", 1, |scenario| scenario.survey.windows = 10)[0];
    let favoured = &room.scenario().rooms[0];
    let inside = |at: Point| {
        (favoured.min.x_m..favoured.max.x_m).contains(&at.x_m)
            && (favoured.min.y_m..favoured.max.y_m).contains(&at.y_m)
    };
    let even = samples(room.survey());
    let mut rng = room.rng(0);
    let more_places = (0..9 * even.iter().filter(|sample| inside(sample.position)).count() / 10)
        .map(|_| {
            [
                rng.random_range(favoured.min.x_m..favoured.max.x_m),
                rng.random_range(favoured.min.y_m..favoured.max.y_m),
            ]
            .into()
        });
    let lopsided = [even.clone(), samples(room.survey_at(more_places.collect()))].concat();
    let mut elsewhere = resting(room);
    elsewhere.retain(|sample| !inside(sample.position));
    let [even_m, lopsided_m] = [even, lopsided].map(|survey| {
        figures(
            &[(train(room, &survey).model, elsewhere.clone())],
            Filtering::Off,
        )
        .0
    });
    assert!(lopsided_m < 1.03 * even_m, "{lopsided_m} against {even_m}");
}

#[test]
fn packets_lost_at_random_break_the_nesting_and_do_little_harm() {
    let room = &rooms("paper-room", 1, |_| {})[0];
    let mut rng = room.rng(0);
    let mut lossy = |mut samples: Vec<Sample>| {
        for sample in &mut samples {
            let Readings::Counts(window) = &mut sample.observation.readings else {
                unreachable!()
            };
            for count in window.links.iter_mut().flat_map(|link| &mut link.heard) {
                *count = (0..*count).filter(|_| rng.random_bool(0.75)).count() as u16;
            }
        }
        samples
    };
    let (clean, test) = (surveyed(room), lossy(resting(room)));
    let (clean_m, _) = figures(&[(clean.clone(), resting(room))], Filtering::Off);
    for model in [clean, train(room, &lossy(samples(room.survey()))).model] {
        let (mean_m, coverage) = figures(&[(model, test.clone())], Filtering::Off);
        println!("{mean_m:.3} against {clean_m:.3}, coverage {coverage:.3}");
        assert!(mean_m < 1.25 * clean_m && coverage > 0.88);
    }
}

fn drive_forklifts(scenario: &mut Scenario) {
    scenario.test.speed_m_s = 3.0;
    scenario.test.walking_tags = 5;
}

#[test]
fn the_warehouse_with_resting_tags_and_forklifts() {
    let rooms = rooms("warehouse", 1, drive_forklifts);
    // A fix that lagged by one window would be 3 m off.
    assert_holds_at_rest_and_walking(&rooms, [[0.5, 0.5], [0.55, 0.55]]);
}

#[test]
fn the_warehouse_on_the_whole_band() {
    let rooms = rooms("warehouse", 1, |scenario| {
        drive_forklifts(scenario);
        use_whole_band(scenario, 4);
    });
    assert_holds_at_rest_and_walking(&rooms, [[0.47, 0.45], [0.55, 0.55]]);
}
