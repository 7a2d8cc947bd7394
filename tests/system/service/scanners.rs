//! Simulated scanners' messages through the reader's decoder and model, with no broker and no clock.

use plils::ingest::devices::{Decoded, PortId, Publication, Setup};
use plils::workflows::simulation::convert;
use plils_engine::{Filtering, Kind, Method, Training, Variant};
use plils_sim::Scenario;
use plils_sim::scanners::{Firmware, ScannerRoom};
use plils_site::Device;

/// Sums over fixes.
#[derive(Debug, Default)]
struct Score {
    fixes: f64,
    error_m: f64,
    within_radius: f64,
    right_floor: f64,
}

/// How a model that knows only the scanners' positions follows the tags that rest.
fn score(scenario: &Scenario, firmware: Firmware, seed: u64) -> Score {
    let room = ScannerRoom::new(scenario, firmware, seed).unwrap();
    let setup = Setup {
        layout: convert::strengths::layout(&room),
        tags: vec![room.tag_id(0).into()],
        ..Setup::default()
    };
    let training = Training::new(&setup.layout, &[]);
    let trained = plils_engine::train(Method::Bayes, &Variant::default(), training).unwrap();
    let (model, mut score) = (trained.model.for_kind(Kind::Strengths), Score::default());
    for recording in room.test_set().filter(|it| it.tag.starts_with("rest")) {
        let (mut decoder, mut found) = (setup.decoder(Device::Espresense).unwrap(), Vec::new());
        for message in &recording.messages {
            let publication = Publication {
                topic: message.topic.split_once('/').unwrap().1.to_owned(),
                payload: message.payload.clone().into(),
                is_retained: false,
            };
            decoder.receive_publication(PortId(0), &publication, message.time_s, &mut found);
        }
        let mut locator = model.locator(Filtering::On);
        for decoded in found {
            let Decoded::Observation { observation, .. } = decoded else {
                panic!("{decoded:?}");
            };
            let truth = recording.position(observation.time_s.unwrap());
            let fix = locator.locate(&observation).unwrap();
            let error_m = fix.position.distance_m(convert::point(truth));
            score.fixes += 1.0;
            score.error_m += error_m;
            score.within_radius += f64::from(error_m <= fix.radius_m);
            score.right_floor += f64::from(*fix.floor == *scenario.floor_name(truth.floor));
        }
    }
    score
}

#[test]
fn unsynchronised_reports_place_a_tag_on_its_floor_with_an_honest_radius() {
    let scenario = Scenario::built_in("house").unwrap();
    for firmware in [Firmware::Espresense, Firmware::OpenMqttGateway] {
        let it = score(&scenario, firmware, 1);
        let [error_m, within_radius, right_floor] =
            [it.error_m, it.within_radius, it.right_floor].map(|sum| sum / it.fixes);
        println!(
            "{firmware:?}: {error_m:.2} m, {within_radius:.3} within the radius, {right_floor:.3} on the right floor"
        );
        assert!(
            error_m < 1.5 && within_radius > 0.85 && right_floor > 0.95,
            "{it:?}"
        );
    }
}
