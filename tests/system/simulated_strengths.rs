//! `bayes` on signal strengths in simulated flats, with tags and scanners unlike the survey's.

use plils_engine::{Accuracy, Filtering, Method, Readings, Strengths};
use plils_sim::Scenario;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::simulated_floors::Case;

fn flats() -> Vec<Case> {
    let mut scenario = Scenario::built_in("lived-in").unwrap();
    (scenario.survey.spacing_m, scenario.survey.windows) = (1.0, 10);
    (scenario.test.resting_tags, scenario.test.walking_tags) = (60, 5);
    (1..=4)
        .map(|seed| Case::of_strengths(&scenario, seed))
        .collect()
}

/// The mean error, once `spoil` has had each scan of the test set. The radius must hold.
#[track_caller]
fn mean_m(
    label: &str,
    method: Method,
    cases: &[Case],
    mut spoil: impl FnMut(&mut Strengths),
) -> f64 {
    let (mut mean_m, mut coverage) = (0.0, 0.0);
    for case in cases {
        let mut test = case.test.clone();
        for sample in &mut test {
            let Readings::Strengths(scan) = &mut sample.observation.readings else {
                panic!("the test set holds strengths")
            };
            spoil(scan);
        }
        let accuracy = Accuracy::measure(case.model(method).locator(Filtering::On), &test);
        mean_m += accuracy.mean_m.unwrap() / cases.len() as f64;
        coverage += accuracy.coverage.unwrap() / cases.len() as f64;
    }
    println!("{label}: {mean_m:.3} m, coverage {coverage:.3}");
    assert!(coverage >= 0.88, "{label}: {coverage}");
    mean_m
}

#[test]
fn it_is_ahead_of_the_neighbours_and_loses_little_to_gain_or_dropped_packets() {
    let cases = flats();
    let usual_m = mean_m("as surveyed", Method::Bayes, &cases, |_| {});
    assert!(usual_m < 0.9 * mean_m("wknn", Method::Wknn, &cases, |_| {}));
    for gain_db in [-10.0, 10.0] {
        let amplify =
            |scan: &mut Strengths| scan.links.iter_mut().for_each(|it| it.rssi_dbm += gain_db);
        assert!(mean_m(&format!("{gain_db} dB"), Method::Bayes, &cases, amplify) < 1.15 * usual_m);
    }
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let drop = |scan: &mut Strengths| scan.links.retain(|_| rng.random_bool(0.7));
    assert!(mean_m("30% dropped", Method::Bayes, &cases, drop) < 1.25 * usual_m);
    let kill = |scan: &mut Strengths| scan.links.retain(|it| it.anchor.0 != 1);
    assert!(mean_m("a dead scanner", Method::Bayes, &cases, kill) < 1.25 * usual_m);
}

#[test]
fn a_survey_or_the_anchors_positions_will_do() {
    let usual_m = mean_m("both", Method::Bayes, &flats(), |_| {});
    let unplaced = Vec::from_iter(flats().into_iter().map(Case::unplaced));
    assert!(mean_m("no positions", Method::Bayes, &unplaced, |_| {}) < 1.1 * usual_m);
    let unsurveyed = Vec::from_iter(flats().into_iter().map(Case::unsurveyed));
    assert!(mean_m("no survey", Method::Bayes, &unsurveyed, |_| {}) < 1.1);
}
