//! The paper's radio map: the survey binned into square cells of MRPL vectors.

use std::collections::BTreeMap;

use nalgebra::DVector;

use crate::{LinkMrpl, Point, Sample};

/// The paper's d0.
const CELL_M: f64 = 0.5;

/// One MRPL code for each anchor, 0 where it was not heard, or the mean of such vectors.
pub type Fingerprint = DVector<f64>;

pub fn fingerprint(mrpls: &[LinkMrpl], anchors: usize) -> Fingerprint {
    let mut fingerprint = Fingerprint::zeros(anchors);
    for link in mrpls {
        if let Some(code) = fingerprint.get_mut(link.anchor.index()) {
            *code = link.mrpl.code().into();
        }
    }
    fingerprint
}

/// The windows of one cell that gave the same fingerprint. A resting tag repeats itself, so
/// merging them shrinks the fits several times over without changing their optimum.
#[derive(Clone)]
pub struct Example {
    pub fingerprint: Fingerprint,
    /// The mean of the windows' true positions.
    pub position: Point,
    pub windows: usize,
}

/// The part of a survey that fell in one cell.
pub struct Cell {
    /// The mean true position.
    pub centre: Point,
    /// The mean fingerprint.
    pub mean: Fingerprint,
    pub examples: Vec<Example>,
}

impl Cell {
    /// Each window's true position beside what `predict` makes of it.
    pub fn truths_with(&self, predict: impl Fn(&Fingerprint) -> Point) -> Vec<(Point, Point)> {
        let pairs = self.examples.iter().flat_map(|example| {
            let pair = (example.position, predict(&example.fingerprint));
            std::iter::repeat_n(pair, example.windows)
        });
        pairs.collect()
    }
}

/// Bins the windows in which anything was heard.
pub fn bin(survey: &[Sample], anchors: usize) -> Vec<Cell> {
    type AnchorsAndCodes = Vec<(u16, u8)>;
    let mut by_cell: BTreeMap<[i64; 2], BTreeMap<AnchorsAndCodes, Example>> = BTreeMap::new();
    for sample in survey {
        let mrpls = sample.observation.readings.mrpls();
        let (Some(mrpls), position) = (mrpls.filter(|it| !it.is_empty()), sample.position) else {
            continue;
        };
        let codes = mrpls.iter().map(|link| (link.anchor.0, link.mrpl.code()));
        let cell = [position.x_m, position.y_m].map(|metres| (metres / CELL_M).floor() as i64);
        let examples = by_cell.entry(cell).or_default();
        let example = examples.entry(codes.collect()).or_insert_with(|| Example {
            fingerprint: fingerprint(&mrpls, anchors),
            position,
            windows: 0,
        });
        example.windows += 1;
        example.position =
            example.position + (position - example.position) * (1.0 / example.windows as f64);
    }
    by_cell
        .into_values()
        .filter_map(|examples| sum_up(examples.into_values().collect()))
        .collect()
}

fn sum_up(examples: Vec<Example>) -> Option<Cell> {
    let weight = |example: &Example| example.windows as f64;
    let total: Fingerprint = examples.iter().map(|e| &e.fingerprint * weight(e)).sum();
    Some(Cell {
        centre: Point::weighted_mean(examples.iter().map(|e| (e.position, weight(e))))?,
        mean: total / examples.iter().map(weight).sum::<f64>(),
        examples,
    })
}
