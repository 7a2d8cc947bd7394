//! The ranging methods in the simulator's UWB scenarios.

use plils::workflows::simulation::convert::ranges;
use plils_engine::{Accuracy, Filtering, Layout, Method, Sample, Training, Variant};
use plils_sim::uwb::UwbRoom;
use plils_sim::{Point, Scenario};
use rand::RngExt;

fn room(name: &str, seed: u64) -> (UwbRoom, Layout, Vec<Sample>) {
    let room = UwbRoom::new(&Scenario::built_in(name).unwrap(), seed).unwrap();
    let test = room.test_set().map(ranges::sample).collect();
    let layout = ranges::layout(&room);
    (room, layout, test)
}

fn measure(
    method: Method,
    settings: &[(&str, &str)],
    training: Training,
    test: &[Sample],
) -> Accuracy {
    let variant: Variant = settings.iter().copied().collect();
    let trained = plils_engine::train(method, &variant, training).unwrap();
    Accuracy::measure(trained.model.locator(Filtering::On), test)
}

#[test]
fn calibration_does_not_hurt_in_the_obstructed_hall() {
    const SURVEYS: usize = 6;
    let (mut ratios, mut coverages) = (Vec::new(), Vec::new());
    for seed in 1..=3 {
        let (room, layout, test) = room("uwb-hall", seed);
        let unsurveyed = measure(Method::Robust, &[], Training::new(&layout, &[]), &test);
        let mut rng = room.rng(0);
        for _ in 0..SURVEYS {
            let anywhere = |_| Point::new(rng.random_range(0.0..25.0), rng.random_range(0.0..11.0));
            let survey = room.survey_at((0..4).map(anywhere).collect());
            let survey: Vec<_> = survey.map(ranges::sample).collect();
            let training = Training::new(&layout, &survey);
            let chosen = measure(Method::Robust, &[], training, &test);
            let none = measure(Method::Robust, &[("calibration", "none")], training, &test);
            let [chosen_m, none_m, unsurveyed_m] =
                [chosen, none, unsurveyed].map(|it| it.mean_m.unwrap());
            ratios.push(chosen_m / none_m.min(unsurveyed_m));
            coverages.push(chosen.coverage.unwrap());
        }
    }
    let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
    let worst = ratios.iter().copied().fold(0.0, f64::max);
    println!(
        "ratio {:.3}, at worst {worst:.3}; coverage {:.3}",
        mean(&ratios),
        mean(&coverages)
    );
    assert!(worst <= 1.1);
    assert!((0.88..=0.99).contains(&mean(&coverages)));
}

#[test]
fn the_bench_misleads_trilateration_as_in_table_v_and_learning_undoes_it() {
    let (room, layout, test) = room("uwb-bench", 1);
    let survey: Vec<_> = room.survey().map(ranges::sample).collect();
    // The paper's fixes may leave the bench.
    let layout = Layout::of_one_floor(layout.anchors, None);
    let mean_m = |method| {
        let accuracy = measure(method, &[], Training::new(&layout, &survey), &test);
        accuracy.mean_m.unwrap()
    };
    let [plain_m, voted_m, robust_m] =
        [Method::Trilateration, Method::SoftVote, Method::Robust].map(mean_m);
    assert!((0.36..0.71).contains(&plain_m));
    assert!(voted_m < 0.15 && robust_m < 0.15);
}

#[test]
fn wifi_ranges_with_six_survey_points_are_ahead_of_the_papers_knn() {
    const SEEDS: u64 = 20;
    let mut means_m = [0.0; 3];
    for seed in 1..=SEEDS {
        let (room, layout, test) = room("wifi-flat", seed);
        let survey: Vec<_> = room.survey().map(ranges::sample).collect();
        let cases = [
            (Method::Robust, Filtering::On),
            (Method::Robust, Filtering::Off),
            (Method::Knn, Filtering::On),
        ];
        for (mean_m, (method, filtering)) in means_m.iter_mut().zip(cases) {
            let trained =
                plils_engine::train(method, &Variant::default(), Training::new(&layout, &survey))
                    .unwrap();
            *mean_m += Accuracy::measure(trained.model.locator(filtering), &test)
                .mean_m
                .unwrap()
                / SEEDS as f64;
        }
    }
    println!("robust, robust alone, knn: {means_m:.3?}");
    assert!(means_m.is_sorted());
}
