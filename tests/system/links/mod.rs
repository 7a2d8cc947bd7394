//! What the anchors' links and a survey's own figures teach, on simulated sites.

mod calibration;
mod changes;

use plils::workflows::simulation::convert;
use plils_engine::{Layout, Method, Model, Observation, Readings, Sample, Training, Variant};
use plils_sim::{Room, Scenario, Window};

/// `bayes` for a scenario's site, with its rooms as zones.
fn trained(scenario: &Scenario, layout: &Layout, survey: &[Sample]) -> Model {
    let config = plils::workflows::simulation::site_config(scenario, |index| index.to_string());
    let rooms = &config
        .try_into::<plils_site::config::Config>()
        .unwrap()
        .rooms();
    let training = Training {
        rooms,
        ..Training::new(layout, survey)
    };
    plils_engine::train(Method::Bayes, &Variant::default(), training)
        .unwrap()
        .model
}

fn counts(window: &Window) -> Readings {
    Readings::Counts(convert::window(window))
}

/// So many reports of each reference, in turn.
pub fn reports(room: &Room, turns: usize, seed: u64) -> Vec<Observation> {
    let listeners = Vec::from_iter((0..room.anchors().len()).map(|it| room.listener(it)));
    let (mut rng, all) = (room.rng(seed), listeners.iter().zip(room.anchors()));
    let all = all.cycle().take(turns * listeners.len());
    all.map(|(listener, anchor)| {
        Observation::of_links(&anchor.name, counts(&listener.report(&mut rng)))
    })
    .collect()
}
