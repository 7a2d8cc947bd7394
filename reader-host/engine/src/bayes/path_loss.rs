//! The part of a margin that distance explains.

use crate::statistics::mean;
use crate::{AnchorId, Point};

/// With no survey: an nRF24L01+ with a printed antenna reaches about 6 m indoors.
const USUAL_SLOPE_DB: f64 = -25.0;
const USUAL_REACH_M: f64 = 6.0;
/// The heights between anchor and tag to choose from, from one table top to another up to a
/// ceiling. They flatten the margin close to an anchor. The first serves with no survey.
const GAPS_M: [f64; 4] = [0.3, 0.7, 1.3, 2.5];
/// The usual slope counts as this much spread in the survey, in squared decades, so that a survey
/// made all at one distance still has a slope.
const SLOPE_PRIOR: f64 = 0.3;
/// The site's common offset counts as this many places for each anchor, so that an anchor
/// which was seldom heard is taken to be like the rest.
const OFFSET_PRIOR: f64 = 4.0;

/// A link's measured margin, and how far to trust it.
pub struct Measured {
    pub anchor: AnchorId,
    pub at: Point,
    pub margin_db: f64,
    pub weight: f64,
}

/// An offset for each anchor, and one slope against the logarithm of distance.
#[derive(Clone, Debug)]
pub struct PathLoss {
    anchors: Vec<Point>,
    offsets_db: Vec<f64>,
    slope_db: f64,
    gap_m: f64,
}

impl PathLoss {
    pub fn usual(anchors: &[Point]) -> Self {
        Self {
            anchors: anchors.to_vec(),
            offsets_db: vec![-USUAL_SLOPE_DB * USUAL_REACH_M.log10(); anchors.len()],
            slope_db: USUAL_SLOPE_DB,
            gap_m: GAPS_M[0],
        }
    }

    pub fn anchors(&self) -> &[Point] {
        &self.anchors
    }

    pub fn margin_db(&self, anchor: AnchorId, at: Point) -> f64 {
        self.offsets_db[anchor.index()] + self.slope_db * self.decades(anchor, at)
    }

    /// The distance at which the usual anchor's margin is gone.
    pub fn reach_m(&self) -> f64 {
        10_f64.powf(-mean(self.offsets_db.iter().copied()) / self.slope_db)
    }

    fn decades(&self, anchor: AnchorId, at: Point) -> f64 {
        let step = at - self.anchors[anchor.index()];
        0.5 * (step.dot(step) + self.gap_m * self.gap_m).log10()
    }

    /// Weighted least squares, drawn towards the usual where the survey says little.
    pub fn fit(anchors: &[Point], measured: &[Measured]) -> Self {
        let fits = GAPS_M.map(|gap_m| Self::usual(anchors).fit_line(gap_m, measured));
        let best = fits.into_iter().min_by(|a, b| a.1.total_cmp(&b.1));
        best.map_or(Self::usual(anchors), |(fitted, _)| fitted)
    }

    /// Fits slope and offsets, and gives the weighted squared error.
    fn fit_line(mut self, gap_m: f64, measured: &[Measured]) -> (Self, f64) {
        self.gap_m = gap_m;
        let decades = Vec::from_iter(measured.iter().map(|it| self.decades(it.anchor, it.at)));
        let links = || measured.iter().zip(&decades);
        let mut sums = vec![[f64::EPSILON, 0.0, 0.0]; self.anchors.len()];
        for (link, decades) in links() {
            let [weight, x, y] = &mut sums[link.anchor.index()];
            *weight += link.weight;
            *x += link.weight * decades;
            *y += link.weight * link.margin_db;
        }
        let (mut spread, mut covariance) = (SLOPE_PRIOR, SLOPE_PRIOR * USUAL_SLOPE_DB);
        for (link, decades) in links() {
            let [weight, x, _] = sums[link.anchor.index()];
            spread += link.weight * (decades - x / weight).powi(2);
            covariance += link.weight * (decades - x / weight) * link.margin_db;
        }
        self.slope_db = (covariance / spread).clamp(-60.0, -5.0);

        let total = |of: usize| sums.iter().map(|sum| sum[of]).sum::<f64>();
        let common_db = (total(2) - self.slope_db * total(1)) / total(0);
        for (offset_db, [weight, x, y]) in self.offsets_db.iter_mut().zip(&sums) {
            *offset_db =
                (y - self.slope_db * x + OFFSET_PRIOR * common_db) / (weight + OFFSET_PRIOR);
        }
        let squared_error = links().map(|(link, decades)| {
            let line_db = self.offsets_db[link.anchor.index()] + self.slope_db * decades;
            link.weight * (link.margin_db - line_db).powi(2)
        });
        let squared_error = squared_error.sum();
        (self, squared_error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fit_finds_slope_and_height_and_gives_an_unheard_anchor_the_common_offset() {
        let anchors = [0.0, 10.0, 20.0].map(|x_m| Point::new(x_m, 0.0));
        let truth = PathLoss {
            anchors: anchors.to_vec(),
            offsets_db: vec![28.0, 32.0, 30.0],
            slope_db: -32.0,
            gap_m: 1.3,
        };
        let measure = |step: u16| {
            let (anchor, at) = (AnchorId(step % 2), Point::new(f64::from(step) / 100.0, 0.0));
            Measured {
                anchor,
                at,
                margin_db: truth.margin_db(anchor, at),
                weight: 1.0,
            }
        };
        let fitted = PathLoss::fit(&anchors, &Vec::from_iter((0..1000).map(measure)));
        assert!(
            (fitted.slope_db + 32.0).abs() < 0.1 && fitted.gap_m == 1.3,
            "{fitted:?}"
        );
        for (found_db, true_db) in fitted.offsets_db.iter().zip(&truth.offsets_db) {
            assert!((found_db - true_db).abs() < 0.1, "{fitted:?}");
        }
        assert!((PathLoss::usual(&anchors).reach_m() - USUAL_REACH_M).abs() < 1e-9);
    }
}
