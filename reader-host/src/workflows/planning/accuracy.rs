//! The error to expect all over a floor, with every anchor and with one lost.

use plils_engine::{Point, quantile};
use serde::Serialize;

use super::PlannedAnchor;
use super::information::{Information, Link, Sensing};
use super::storeys::{Separation, Storey};
use crate::workflows::floor::Raster;

/// The anchor whose failure would cost the most. That is judged by squared error, so that blinding
/// one wing outweighs blurring the whole floor a little.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct WorstLoss {
    /// Its place among the anchors.
    pub anchor: usize,
    /// The floor's mean error without it.
    pub mean_m: f64,
    #[serde(skip)]
    squares_m2: f64,
    /// The place that would suffer most.
    pub place: Point,
    /// The error there with it, and without.
    pub place_error_m: [f64; 2],
}

/// The mean error of single observations from resting tags.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Prediction {
    /// For each cell on the floor.
    #[serde(skip)]
    pub error_m: Raster,
    /// Over the whole floor.
    pub mean_m: f64,
    /// On the worst tenth of the floor it is above this.
    pub p90_m: f64,
    /// The worst single failure.
    pub worst_loss: WorstLoss,
}

/// Predicts for one of `storeys`, from the anchors of all. `None` if there are no anchors, or no
/// cell of its grid has its middle on the floor.
pub fn predict(
    storey: &Storey,
    storeys: &[Storey],
    sensing: Sensing,
    anchors: &[PlannedAnchor],
) -> Option<Prediction> {
    let between = |anchor: &PlannedAnchor| {
        let own = storeys.iter().find(|it| it.name == anchor.place.floor)?;
        Some(own.separation(storey))
    };
    let between = anchors.iter().map(between).collect::<Option<Vec<_>>>()?;
    let (floor, grid) = (&storey.outline, storey.grid);
    let prior = Information::of_floor(floor.area_m2());
    let mut losses: Vec<_> = (0..anchors.len())
        .map(|anchor| WorstLoss {
            anchor,
            mean_m: 0.0,
            squares_m2: 0.0,
            place: Point::default(),
            place_error_m: [0.0; 2],
        })
        .collect();
    let error_m = Raster::sampled(grid, |place| {
        let shares = floor
            .contains(place)
            .then(|| shares(sensing, anchors, &between, place))?;
        let total = shares.iter().fold(prior, |sum, &share| sum + share);
        let with_m = total.mean_error_m();
        for (loss, share) in losses.iter_mut().zip(shares) {
            let without_m = (total - share).mean_error_m();
            loss.mean_m += without_m;
            loss.squares_m2 += without_m * without_m;
            if without_m - with_m >= loss.place_error_m[1] - loss.place_error_m[0] {
                (loss.place, loss.place_error_m) = (place, [with_m, without_m]);
            }
        }
        Some(with_m)
    });
    let mut errors_m: Vec<f64> = error_m.iter().map(|(_, error_m)| error_m).collect();
    let places = errors_m.len() as f64;
    let mut worst_loss = losses
        .into_iter()
        .max_by(|a, b| a.squares_m2.total_cmp(&b.squares_m2))?;
    worst_loss.mean_m /= places;
    Some(Prediction {
        mean_m: errors_m.iter().sum::<f64>() / places,
        p90_m: quantile(&mut errors_m, 0.9)?,
        worst_loss,
        error_m,
    })
}

/// What each anchor tells of `place`, with what lies `between` their floors.
fn shares(
    sensing: Sensing,
    anchors: &[PlannedAnchor],
    between: &[Separation],
    place: Point,
) -> Vec<Information> {
    let link = |index: usize| Link {
        anchor: anchors[index].place.position,
        place,
        between: between[index],
    };
    let powers = Vec::from_iter((0..anchors.len()).map(|index| sensing.power(link(index))));
    let mut in_slot = [0.0; 256];
    for (anchor, power) in anchors.iter().zip(&powers) {
        in_slot[usize::from(anchor.slot)] += power;
    }
    let share = |(index, power): (usize, f64)| {
        sensing.information(
            link(index),
            in_slot[usize::from(anchors[index].slot)] - power,
        )
    };
    powers.into_iter().enumerate().map(share).collect()
}
