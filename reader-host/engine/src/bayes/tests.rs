//! `bayes` as a whole, on a kind of reading that is not counts, and what its files' tests share.

use std::ops::AddAssign;

use super::Bayes;
use super::counts::Counts;
use super::descent::minimise;
use super::link::{LinkReading, Noise, Scan};
use super::margin::{ByNode, lanes, node_db};
use crate::statistics::mean;
use crate::tests::{ROOM, World};
use crate::{AnchorId, Filtering, Method, Point, Range, Readings, Sample, Training};

/// `bayes` for the counts of `world`, with a survey of so many places.
pub fn trained(world: &mut World, places: usize) -> Bayes<Counts> {
    let survey = world.survey(Method::Bayes, places);
    Bayes::train(Training::new(&world.layout, &survey))
        .unwrap()
        .model
}

pub fn scan(world: &mut World, at: Point, gain_db: f64) -> Scan<Counts> {
    Counts::scan(&Readings::Counts(world.window(at, gain_db))).unwrap()
}

/// Margins that were measured directly, with Gaussian noise, or missed below zero.
#[derive(Clone, Copy, Debug, Default)]
struct Strengths {
    missed: f32,
    heard: f32,
    sum_db: f32,
}

impl AddAssign for Strengths {
    fn add_assign(&mut self, other: Self) {
        self.missed += other.missed;
        self.heard += other.heard;
        self.sum_db += other.sum_db;
    }
}

impl LinkReading for Strengths {
    type Fading = ();
    type Table = ();
    const RESOLVED_DB: (f64, f64) = (-3.0, 36.0);

    /// No kind of readings holds strengths, so they travel in the place of ranges.
    fn scan(readings: &Readings) -> Option<Scan<Self>> {
        let strength = |it: &Range| Self {
            missed: 0.0,
            heard: 1.0,
            sum_db: it.range_m as f32,
        };
        Some(Scan {
            heard: readings
                .ranges()?
                .iter()
                .map(|it| (it.anchor, strength(it)))
                .collect(),
            others: Some(Self::silence(1.0)),
            unknown: Vec::new(),
        })
    }

    fn silence(missed: f32) -> Self {
        Self {
            missed,
            ..Self::default()
        }
    }

    fn attempts(self) -> f32 {
        self.missed + self.heard
    }

    fn is_silent(self) -> bool {
        self.heard == 0.0
    }

    fn tabulate((): ()) {}

    fn log_likelihood(self, (): &()) -> ByNode {
        let mean_db = f64::from(self.sum_db / self.heard.max(1.0));
        lanes(|node| {
            let of_heard = -0.5 * f64::from(self.heard) * (node_db(node) - mean_db).powi(2);
            of_heard - f64::from(self.missed) * node_db(node).exp().ln_1p()
        })
    }

    fn faintest_db((): ()) -> f64 {
        -4.0
    }

    fn widen((): (), _: f64) {}

    fn fit(start: Noise<Self>, cost: impl Fn(Noise<Self>) -> f64) -> Noise<Self> {
        let noise = |[window_db]: [f64; 1]| Noise {
            fading: (),
            window_db,
        };
        noise(minimise([start.window_db], [(0.5, 15.0)], &[[1.1]], |it| {
            cost(noise(it))
        }))
    }
}

#[test]
fn another_kind_of_reading_needs_only_its_own_likelihood() {
    let mut world = World::new(&ROOM, 1);
    let mut samples = world.survey(Method::Bayes, 140);
    for Sample {
        observation,
        position,
        ..
    } in &mut samples
    {
        let heard = AnchorId::all()
            .zip(world.margins_db(*position))
            .filter(|it| it.1 > 0.0);
        let strengths = heard.map(|(anchor, range_m)| Range { anchor, range_m });
        observation.readings = Readings::Ranges(strengths.collect());
    }
    let (survey, test) = samples.split_at(500);
    let bayes = Bayes::<Strengths>::train(Training::new(&world.layout, survey))
        .unwrap()
        .model;
    assert!(
        (1.3..2.5).contains(&bayes.noise.window_db),
        "{:?}",
        bayes.noise
    );

    let mut tracker = bayes.tracker(&world.layout, &[], Filtering::Off);
    let errors_and_radii_m = test.iter().map(|sample| {
        let fix = tracker.locate(&sample.observation, None).unwrap();
        (fix.position.distance_m(sample.position), fix.radius_m)
    });
    let fixes: Vec<_> = errors_and_radii_m.collect();
    let (error_m, coverage) = (
        mean(fixes.iter().map(|it| it.0)),
        mean(fixes.iter().map(|it| f64::from(it.0 <= it.1))),
    );
    assert!(error_m < 0.75 && coverage > 0.9, "{error_m} m, {coverage}");
}
