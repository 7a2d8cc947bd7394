//! A surveyed flat that changes while its reader runs, or does not.

use plils::workflows::simulation::convert;
use plils_engine::{Accuracy, AnchorId, Filtering, Locator, Model, Observation, Sample};
use plils_sim::scenario::Wall;
use plils_sim::{Conditions, Point, Room, Scenario};

use super::{counts, reports, trained};

const WEEK_S: f64 = 7.0 * 86_400.0;
const SEEDS: u64 = 12;

struct Flat {
    scenario: Scenario,
    seed: u64,
    room: Room,
    model: Model,
    /// The anchor to which something happens.
    victim: usize,
}

impl Flat {
    fn new(seed: u64, is_surveyed: bool) -> Self {
        let mut scenario = Scenario::built_in("lived-in").unwrap();
        (scenario.survey.spacing_m, scenario.survey.windows) = (1.5, 15);
        (scenario.test.resting_windows, scenario.test.walking_tags) = (3, 0);
        let room = Room::new(&scenario, seed).unwrap();
        let survey = Vec::from_iter(room.survey().map(convert::sample).filter(|_| is_surveyed));
        let model = trained(&scenario, &convert::layout(&room), &survey);
        Self {
            victim: seed as usize % room.anchors().len(),
            scenario,
            seed,
            room,
            model,
        }
    }

    fn changed(&self, change: impl FnOnce(&mut Scenario)) -> Room {
        let mut scenario = self.scenario.clone();
        change(&mut scenario);
        Room::new(&scenario, self.seed).unwrap()
    }

    fn turns_in(&self, seconds: f64) -> usize {
        (seconds / self.room.link_period_s()) as usize
    }

    /// A locator after ten quiet minutes, and ten in which the links are those of `now`.
    fn after(&self, now: &Room, spoil: impl Fn(&mut Observation)) -> Locator {
        let mut locator = self.model.locator(Filtering::On);
        (reports(&self.room, self.turns_in(600.0), 1).iter())
            .for_each(|it| _ = locator.hear_links(it));
        assert_eq!(self.said(&locator), "");
        for mut report in reports(now, self.turns_in(600.0), 2) {
            spoil(&mut report);
            locator.hear_links(&report);
        }
        locator
    }

    fn said(&self, locator: &Locator) -> String {
        let said = locator
            .suspicions()
            .into_iter()
            .map(|it| it.describe(self.model.layout()));
        Vec::from_iter(said).join(". ")
    }

    fn name(&self, anchor: usize) -> &str {
        &self.room.anchors()[anchor].name
    }

    /// The place so far from the victim towards the middle of the flat, and so far to the left of that.
    fn beside_victim(&self, inwards_m: f64, left_m: f64) -> Point {
        let (at, [width_m, depth_m]) = (self.room.anchors()[self.victim].at, self.scenario.size_m);
        let (sin, cos) = (depth_m / 2.0 - at.y_m)
            .atan2(width_m / 2.0 - at.x_m)
            .sin_cos();
        Point::new(
            (at.x_m + inwards_m * cos - left_m * sin).clamp(0.0, width_m),
            (at.y_m + inwards_m * sin + left_m * cos).clamp(0.0, depth_m),
        )
    }
}

fn test_set(room: &Room) -> Vec<Sample> {
    room.test_set(&Conditions::default())
        .map(convert::sample)
        .collect()
}

/// In how many flats `is_named` holds.
fn count(label: &str, is_named: impl Fn(&Flat) -> bool) -> u64 {
    let named = (1..=SEEDS)
        .map(|seed| u64::from(is_named(&Flat::new(seed, true))))
        .sum();
    println!("{label}: {named} of {SEEDS}");
    named
}

#[test]
fn a_moved_anchor_is_named() {
    let named = count("moved", |flat| {
        let now = flat.changed(|it| it.anchors[flat.victim].at = flat.beside_victim(1.5, 0.0));
        flat.said(&flat.after(&now, |_| {})).contains(&format!(
            "`{}` seems to have been moved",
            flat.name(flat.victim)
        ))
    });
    assert_eq!(named, SEEDS);
}

#[test]
fn an_anchor_that_is_turned_so_that_some_links_are_shaded_is_named() {
    let named = count("turned", |flat| {
        let shade = |inwards_m| Wall {
            from: flat.beside_victim(inwards_m, 0.0),
            to: flat.beside_victim(0.0, 0.05),
            loss_db: 8.0,
        };
        let now = flat.changed(|it| it.walls.extend([0.05, -0.05].map(shade)));
        flat.said(&flat.after(&now, |_| {})).contains(&format!(
            "`{}` seems to have been moved or turned",
            flat.name(flat.victim)
        ))
    });
    assert!(2 * named >= SEEDS);
}

#[test]
fn swapped_anchors_are_named() {
    let named = count("swapped", |flat| {
        let pair = [flat.victim, (flat.victim + 2) % flat.room.anchors().len()];
        let other = |anchor: usize| {
            pair.iter()
                .position(|&it| it == anchor)
                .map_or(anchor, |it| pair[1 - it])
        };
        let swap = |report: &mut Observation| {
            let from = (0..)
                .find(|&it| Some(flat.name(it)) == report.tag.anchor())
                .unwrap();
            report.readings.retain_anchors(|it| {
                *it = AnchorId(other(it.index()) as u16);
                true
            });
            *report = Observation::of_links(flat.name(other(from)), report.readings.clone());
        };
        let said = flat.said(&flat.after(&flat.room, swap));
        said.contains("swapped") && pair.iter().all(|&it| said.contains(flat.name(it)))
    });
    assert_eq!(named, SEEDS);
}

#[test]
fn a_new_wall_makes_its_area_stale() {
    let wall = Wall {
        from: Point::new(2.5, 1.5),
        to: Point::new(2.5, 3.9),
        loss_db: 8.0,
    };
    let named = count("new wall", |flat| {
        flat.said(&flat.after(&flat.changed(|it| it.walls.push(wall)), |_| {}))
            .contains("stale near")
    });
    // Where radios reach only a few metres, no link crosses it.
    assert!(named >= 5);
}

#[test]
fn a_weaker_or_stronger_module_is_corrected_for() {
    let mut sums_m = [0.0; 3];
    for (seed, gain_db) in (1..=SEEDS).flat_map(|seed| [(seed, -4.0), (seed, 4.0)]) {
        let flat = Flat::new(seed, true);
        let mut now = flat.changed(|_| {});
        now.replace_module(flat.victim, gain_db);
        let locator = flat.after(&now, |_| {});
        assert_eq!(flat.said(&locator), "");
        let [(anchor, found_db)] = locator.gains_db()[..] else {
            panic!("{seed}: {:?}", locator.gains_db())
        };
        assert!(anchor.index() == flat.victim && (found_db - gain_db).abs() <= 1.5);
        let unaware = || flat.model.locator(Filtering::On);
        for (sum_m, (locator, room)) in
            sums_m
                .iter_mut()
                .zip([(unaware(), &flat.room), (unaware(), &now), (locator, &now)])
        {
            *sum_m +=
                Accuracy::measure(locator, &test_set(room)).mean_m.unwrap() / (2 * SEEDS) as f64;
        }
    }
    let [before_m, uncorrected_m, corrected_m] = sums_m;
    println!(
        "before {before_m:.3} m, uncorrected {uncorrected_m:.3} m, corrected {corrected_m:.3} m"
    );
    assert!(corrected_m < uncorrected_m && corrected_m < 1.05 * before_m);
}

/// Every report of a week, with one tag's window after each turn.
#[test]
fn a_week_raises_no_alarm_and_tags_that_stay_in_a_corner_teach_nothing() {
    for (is_surveyed, is_in_corner) in [(true, false), (true, true), (false, true)] {
        let flat = Flat::new(1, is_surveyed);
        let (room, mut rng) = (&flat.room, flat.room.rng(3));
        let mut locator = flat.after(room, |_| {});
        let route = flat.scenario.wander(0.5, &mut rng);
        let corner =
            [0.3, 0.5, 0.7].map(|x_m| room.spot(Point::new(x_m, 0.4), &Conditions::default()));
        for (turn, links) in reports(room, flat.turns_in(WEEK_S), 4)
            .chunks(room.anchors().len())
            .enumerate()
        {
            links.iter().for_each(|it| _ = locator.hear_links(it));
            let time_s = turn as f64 * room.link_period_s();
            let (tag, window) = match is_in_corner {
                true => (turn % 3, corner[turn % 3].window(&mut rng)),
                false => (
                    0,
                    room.moving_window(&route, time_s, &Conditions::default(), &mut rng),
                ),
            };
            _ = locator.locate(&Observation {
                tag: tag.to_string().into(),
                time_s: Some(time_s),
                readings: counts(&window),
            });
            assert_eq!(
                (flat.said(&locator), locator.gains_db()),
                Default::default(),
                "at {time_s} s"
            );
        }
        let [first_m, last_m] = [flat.after(room, |_| {}), locator]
            .map(|it| Accuracy::measure(it, &test_set(room)).mean_m.unwrap());
        println!(
            "surveyed {is_surveyed}, corner {is_in_corner}: {first_m:.3} m, after a week {last_m:.3} m"
        );
        assert!(last_m <= 1.01 * first_m);
    }
}
