//! What a replaced board costs, before and after the points near it are surveyed again.

use plils::workflows::simulation::convert;
use plils_engine::{Accuracy, Filtering, Method, Sample, Training, Variant};
use plils_sim::scenario::Furniture;
use plils_sim::{Conditions, Point, Room, Scenario};

const SEEDS: u64 = 4;
const NEAR_M: f64 = 2.3;

/// The paper's room with a short survey. A box around the board at (2, 0) makes it `loss_db` weaker.
fn room(seed: u64, loss_db: f64) -> Room {
    let mut scenario = Scenario::built_in("paper-room").unwrap();
    (scenario.survey.spacing_m, scenario.survey.windows) = (1.5, 15);
    scenario.test.resting_windows = 1;
    let (min, max) = (Point::new(1.99, 0.0), Point::new(2.01, 0.01));
    scenario.furniture.push(Furniture { min, max, loss_db });
    Room::new(&scenario, seed).unwrap()
}

fn mean_m(then_db: f64, now_db: f64, redone_within_m: f64) -> f64 {
    let of_seed = |seed| {
        let (then, now) = (room(seed, then_db), room(seed, now_db));
        let newer = |(old, new): (plils_sim::Sample, _)| {
            let is_redone = old.at.distance_m(Point::new(2.0, 0.0)) < redone_within_m;
            convert::sample(if is_redone { new } else { old })
        };
        let survey: Vec<Sample> = then.survey().zip(now.survey()).map(newer).collect();
        let test: Vec<_> = now
            .resting(&Conditions::default())
            .map(convert::sample)
            .collect();
        let layout = convert::layout(&now);
        let trained = plils_engine::train(
            Method::Bayes,
            &Variant::default(),
            Training::new(&layout, &survey),
        );
        Accuracy::measure(trained.unwrap().model.locator(Filtering::Off), &test)
            .mean_m
            .unwrap()
    };
    (0..SEEDS).map(of_seed).sum::<f64>() / SEEDS as f64
}

#[test]
fn a_board_that_is_4_db_off_needs_no_full_survey() {
    for (name, then_db, now_db) in [("weaker", 0.0, 4.0), ("stronger", 4.0, 0.0)] {
        let [none, near, all] =
            [0.0, NEAR_M, f64::INFINITY].map(|reach_m| mean_m(then_db, now_db, reach_m));
        println!(
            "{name}: {none:.3} m as it is, {near:.3} m with the near points redone, {all:.3} m with all"
        );
        assert!(none < 1.2 * all && near < 1.1 * all);
    }
}
