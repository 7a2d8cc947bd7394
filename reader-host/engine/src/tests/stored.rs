//! Models through their stored form, whole and corrupted.

use rand::RngExt;
use rand::seq::IndexedRandom;

use super::World;
use super::floors::building;
use crate::audit::Fault;
use crate::{
    AnchorId, Filtering, InvalidModel, Method, Model, Observation, Point, Polygon, Training,
    Variant,
};

/// A model of each method, small enough that a random byte often belongs to its structure.
fn small_model(method: Method) -> (Model, World) {
    let mut world = World::new(&super::ROOM[..4], 1);
    let side_m = if method == Method::Bayes { 3.0 } else { 0.05 };
    let corners = [[0.0, 0.0], [side_m, 0.0], [0.0, side_m]];
    world.layout.floors[0].outline = Polygon::try_from(corners.to_vec()).ok();
    let mut model = world.model(method, 10);
    let (a, b) = (AnchorId(1), AnchorId(2));
    let faults = [
        Fault::Swapped(a, b),
        Fault::Misplaced(a, Point::new(1.0, 2.0)),
        Fault::Unexplained(vec![b]),
    ];
    model.rooms = [super::room("hall", [0.0; 2], [2.0; 2])].into();
    model.findings = faults.map(Into::into).to_vec();
    (model, world)
}

/// Those of every method, and some with floors.
fn small_models() -> impl Iterator<Item = (Method, Model, World)> {
    let of_floors = [
        (Method::Bayes, Method::Wknn),
        (Method::Landmarc, Method::Landmarc),
        (Method::Robust, Method::Robust),
    ]
    .map(|(method, observed_as)| {
        let (_, mut world) = small_model(method);
        let (layout, survey) = building(&mut world, observed_as, 10);
        let trained = crate::train(method, &Variant::default(), Training::new(&layout, &survey));
        (observed_as, trained.unwrap().model, world)
    });
    let alone = Method::ALL.iter().map(|&method| {
        let (model, world) = small_model(method);
        (method, model, world)
    });
    alone.chain(of_floors)
}

fn write(model: &Model) -> Vec<u8> {
    postcard::to_stdvec(&model.to_stored()).unwrap()
}

fn read(bytes: &[u8]) -> Option<Result<Model, InvalidModel>> {
    let stored = postcard::from_bytes(bytes).ok()?;
    Some(Model::from_stored(stored))
}

fn walk(world: &mut World, method: Method) -> Vec<Observation> {
    let observe = |step: u8| world.observe(method, step.into(), Point::new(1.0, step.into()));
    (0..3).map(observe).collect()
}

#[test]
fn every_method_comes_back_with_the_same_bytes_and_fixes() {
    for (method, model, mut world) in small_models() {
        let again = read(&write(&model)).unwrap().unwrap();
        assert_eq!(write(&again), write(&model), "{method}");
        let [mut before, mut after] = [model, again].map(|it| it.locator(Filtering::On));
        for observation in walk(&mut world, method) {
            assert_eq!(before.locate(&observation), after.locate(&observation));
        }
    }
}

#[test]
fn a_corrupted_model_is_refused_or_gives_finite_fixes() {
    let extremes = [
        f64::NAN,
        f64::INFINITY,
        1e300,
        1e12,
        -1e12,
        1e6,
        1e-5,
        1e-300,
        0.0,
        -1.0,
    ];
    for (method, model, mut world) in small_models() {
        let (sound, observations) = (write(&model), walk(&mut world, method));
        let is_number = |&at: &usize| {
            let value = f64::from_le_bytes(*sound[at..].first_chunk().unwrap());
            (1e-3..1e3).contains(&value.abs())
        };
        let numbers: Vec<_> = (0..sound.len() - 8).filter(is_number).collect();
        let (rng, mut refused, mut accepted) = (&mut world.rng, 0, 0);
        for trial in 0..600 {
            let mut bytes = sound.clone();
            if trial % 2 == 0 {
                bytes[rng.random_range(0..sound.len())] =
                    rng.random::<u8>() >> rng.random_range(0..8);
            } else {
                let (at, value) = (*numbers.choose(rng).unwrap(), extremes.choose(rng).unwrap());
                bytes[at..at + 8].copy_from_slice(&value.to_le_bytes());
            }
            let Some(outcome) = read(&bytes) else {
                continue;
            };
            let Ok(model) = outcome else {
                refused += 1;
                continue;
            };
            accepted += 1;
            let mut locator = model.locator(Filtering::On);
            for fix in observations.iter().flat_map(|it| locator.locate(it)) {
                let sum_m = fix.position.x_m + fix.position.y_m + fix.radius_m;
                assert!(sum_m.is_finite(), "{method}, trial {trial}: {fix:?}");
            }
            for suspicion in locator.suspicions() {
                assert!(suspicion.describe(model.layout()).contains("anchor"));
            }
        }
        assert!(refused > 30 && accepted > 30, "{method}");
    }
}
