//! Simulated sites with both kinds of radio, against the same sites with nRF24s alone.

use plils::workflows::simulation::convert;
use plils_engine::{Accuracy, Filtering, Method, Model, Training, Variant};
use plils_protocol::RadioKind::{self, Nrf24, Nrf52};
use plils_sim::{Conditions, Room};

use crate::simulated_sites::{rooms, samples};

/// The references' radios in turn, with the tags to try there: their radio, and how far off it is.
/// Nordic allows an nRF52's measurement to be 2 dB off, and an nRF24 can be as far.
type Mix = (&'static [RadioKind], &'static [(RadioKind, f64)]);
const MIXES: [Mix; 3] = [
    (
        &[Nrf24],
        &[(Nrf24, 0.0), (Nrf52, 0.0), (Nrf24, -2.0), (Nrf52, -2.0)],
    ),
    (&[Nrf24, Nrf52], &[(Nrf24, 0.0), (Nrf52, 0.0)]),
    (&[Nrf52], &[(Nrf52, 0.0)]),
];

fn model(room: &Room, is_surveyed: bool) -> Model {
    let survey = samples(room.survey().take_while(|_| is_surveyed));
    let layout = convert::layout(room);
    let training = Training::new(&layout, &survey);
    (plils_engine::train(Method::Bayes, &Variant::default(), training).unwrap()).model
}

/// The mean error of resting and walking tags of each kind. An nRF24 tag makes any survey.
fn errors_m((scenario, seeds, is_surveyed): (&str, u64, bool), (anchors, tags): Mix) -> Vec<f64> {
    let rooms_with = |radio| {
        rooms(scenario, seeds, |it| {
            (it.anchor_radios, it.test.radio) = (anchors.to_vec(), radio);
            (it.survey.windows, it.test.walking_tags) = (it.survey.windows.min(20), 4);
        })
    };
    let models = Vec::from_iter(rooms_with(Nrf24).iter().map(|it| model(it, is_surveyed)));
    let error_m = |&(radio, gain_db): &(RadioKind, f64)| {
        let conditions = Conditions {
            gain_db,
            ..Conditions::default()
        };
        let of_room = |(room, model): (&Room, &Model)| {
            let test = samples(room.test_set(&conditions));
            Accuracy::measure(model.locator(Filtering::On), &test)
                .mean_m
                .unwrap()
        };
        rooms_with(radio)
            .iter()
            .zip(&models)
            .map(of_room)
            .sum::<f64>()
            / seeds as f64
    };
    tags.iter().map(error_m).collect()
}

#[test]
fn a_mixed_site_is_within_a_tenth_of_one_with_nrf24s_alone() {
    for site in [
        ("paper-room", 4, true),
        ("paper-room", 4, false),
        ("lived-in", 4, true),
        ("lived-in", 4, false),
        ("hall", 1, true),
    ] {
        let errors_m = MIXES.map(|mix| errors_m(site, mix)).concat();
        let [
            alone_m,
            tags_m,
            weak_alone_m,
            weak_tags_m,
            half_m,
            half_and_tags_m,
            all_m,
        ] = errors_m[..]
        else {
            unreachable!()
        };
        let mixed = [tags_m, half_m, half_and_tags_m, all_m].map(|it| it / alone_m);
        let weak = [weak_alone_m, weak_tags_m].map(|it| it / alone_m);
        println!("{site:?}: {alone_m:.2} m, mixed {mixed:.2?}, with weak tags {weak:.2?}");
        assert!(mixed.iter().all(|&it| it < 1.1) && weak_tags_m < 1.1 * weak_alone_m);
    }
}
