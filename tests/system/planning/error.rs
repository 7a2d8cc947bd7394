//! The predicted error, against `bayes` on the simulated site.

use plils::workflows::planning::{Plan, Requirements};
use plils::workflows::simulation::convert::{self, strengths};
use plils::workflows::survey::Itinerary;
use plils_engine::{Accuracy, Filtering, Layout, Method, Sample, Training, Variant};
use plils_sim::scanners::{Firmware, ScannerRoom};
use plils_sim::{Conditions, Room, Scenario};
use plils_site::Device;

use super::{place, planned, with_anchors, with_tags};

const SEEDS: u64 = 3;

fn unfiltered_mean_m(layout: &Layout, survey: &[Sample], test: &[Sample]) -> f64 {
    let training = Training::new(layout, survey);
    let trained = plils_engine::train(Method::Bayes, &Variant::default(), training);
    let locator = trained.unwrap().model.locator(Filtering::Off);
    Accuracy::measure(locator, test).mean_m.unwrap()
}

/// Surveys as the guide would, trains `bayes`, and locates tags resting anywhere.
fn simulated_mean_m(plan: &Plan, scenario: &Scenario, spacing_m: f64) -> f64 {
    let stops: Vec<_> = Itinerary::new(&plan.floors[0].outline, spacing_m)
        .stops()
        .iter()
        .copied()
        .map(place)
        .collect();
    let mean_m = |seed| {
        let room = Room::new(scenario, seed).unwrap();
        let survey: Vec<_> = room.survey_at(stops.clone()).map(convert::sample).collect();
        let test: Vec<_> = room
            .resting(&Conditions::default())
            .map(convert::sample)
            .collect();
        unfiltered_mean_m(&convert::layout(&room), &survey, &test)
    };
    (0..SEEDS).map(mean_m).sum::<f64>() / SEEDS as f64
}

/// None of these floors is among those that the prediction's one constant was fitted to.
#[test]
fn predicted_error_follows_the_simulation() {
    let mut worst_ratio: f64 = 1.0;
    for (size_m, anchors, spacing_m, radio) in [
        ([5.0, 5.0], 5, 1.5, ""),
        ([7.0, 4.0], 12, 1.5, ""),
        ([7.0, 4.0], 12, 0.5, ""),
        ([7.0, 4.0], 12, 1.0, "channels = 2"),
        ([24.0, 2.5], 12, 1.5, ""),
        ([14.0, 9.0], 9, 1.5, ""),
        ([14.0, 9.0], 24, 3.0, ""),
        ([36.0, 30.0], 80, 2.0, ""),
    ] {
        let wanted = Requirements {
            anchors: Some(anchors),
            spacing_m: Some(spacing_m),
            ..with_tags("1")
        };
        let (plan, scenario) = planned(size_m, radio, &wanted);
        let (predicted_m, simulated_m) = (
            plan.floors[0].error.mean_m,
            simulated_mean_m(&plan, &scenario, spacing_m),
        );
        println!(
            "{size_m:?} m, {anchors} anchors, points {spacing_m} m apart {radio}: \
             {predicted_m:.2} m predicted, {simulated_m:.2} m simulated"
        );
        worst_ratio = worst_ratio
            .max(predicted_m / simulated_m)
            .max(simulated_m / predicted_m);
    }
    assert!(worst_ratio < 1.25, "{worst_ratio}");
}

/// The same for scanners, whose survey takes three of their periods at each point.
fn scanned_mean_m(plan: &Plan, scenario: &Scenario, firmware: Firmware, spacing_m: f64) -> f64 {
    let itinerary = Itinerary::new(&plan.floors[0].outline, spacing_m);
    let mut scenario = scenario.clone();
    (scenario.survey.windows, scenario.test.walking_tags) = (3, 0);
    scenario.test.resting_tags = 200;
    let mean_m = |seed| {
        let room = ScannerRoom::new(&scenario, firmware, seed).unwrap();
        let gathered = |recording| strengths::gathered(&room, &recording);
        let stops = itinerary.stops().iter().copied().map(place).collect();
        let survey = Vec::from_iter(room.survey_at(stops).flat_map(gathered));
        let test = Vec::from_iter(room.test_set().flat_map(gathered));
        unfiltered_mean_m(&strengths::layout(&room), &survey, &test)
    };
    (0..SEEDS).map(mean_m).sum::<f64>() / SEEDS as f64
}

/// None of these floors is among those that the prediction for scanners was fitted to.
#[test]
fn predicted_error_follows_simulated_scanners() {
    let mut worst_ratio: f64 = 1.0;
    for (size_m, anchors, spacing_m) in [
        ([5.0, 5.0], 4, 1.5),
        ([9.0, 7.0], 6, 1.5),
        ([9.0, 7.0], 6, 0.75),
        ([18.0, 3.0], 6, 1.5),
        ([14.0, 9.0], 9, 1.5),
        ([20.0, 14.0], 18, 2.0),
    ] {
        let mut row = format!(
            "| {} × {} | {anchors} | {spacing_m} |",
            size_m[0], size_m[1]
        );
        for (device, firmware) in [
            (Device::Espresense, Firmware::Espresense),
            (Device::Openmqttgateway, Firmware::OpenMqttGateway),
        ] {
            let wanted = Requirements {
                device,
                spacing_m: Some(spacing_m),
                ..with_anchors(anchors, "1")
            };
            let (plan, scenario) = planned(size_m, "", &wanted);
            let predicted_m = plan.floors[0].error.mean_m;
            let simulated_m = scanned_mean_m(&plan, &scenario, firmware, spacing_m);
            row += &format!(" {predicted_m:.2} / {simulated_m:.2} |");
            worst_ratio =
                (worst_ratio.max(predicted_m / simulated_m)).max(simulated_m / predicted_m);
        }
        println!("{row}");
    }
    assert!(worst_ratio < 1.25, "{worst_ratio}");
}
