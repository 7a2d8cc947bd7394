//! What the tests of the files of `bayes` share.

use super::Bayes;
use super::counts::Counts;
use super::link::{LinkReading, Scan};
use crate::tests::World;
use crate::{FloorName, Method, Point, Readings, Training};

/// `bayes` for the counts of `world`, with a survey of so many places.
pub fn trained(world: &mut World, places: usize) -> Bayes<Counts> {
    let survey = world.survey(Method::Bayes, places);
    Bayes::train(Training::new(&world.layout, &survey), FloorName::default())
        .unwrap()
        .model
}

pub fn scan(world: &mut World, at: Point, gain_db: f64) -> Scan<Counts> {
    Counts::scan(&Readings::Counts(world.window(at, gain_db)), |_| {
        Default::default()
    })
    .unwrap()
}
