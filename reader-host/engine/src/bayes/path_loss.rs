//! The part of a margin that distance explains.

use std::sync::Arc;

use super::margin::LOWEST_DB;
use super::sources::{Source, Standing};
use super::walls::Wall;
use crate::statistics::mean;
use crate::{AnchorId, Point, Polygon};

/// The heights between anchor and tag to choose from, from one table top to another up to a
/// ceiling. They flatten the margin close to an anchor.
const GAPS_M: [f64; 4] = [0.3, 0.7, 1.3, 2.5];
/// The usual slope counts as this much spread in the survey, in squared decades, so that a survey
/// made all at one distance still has a slope.
const SLOPE_PRIOR: f64 = 0.3;
/// A guessed position suits whatever slope it was guessed with. So each link from one adds this much, which
/// is about its own spread, and the slope goes only half way from the usual.
const GUESSED_SLOPE_PRIOR: f64 = 0.07;
/// The losses of a wall to choose from: from none, for zones that are only drawn, to concrete.
const WALLS_DB: [f64; 8] = [0.0, 1.0, 2.0, 3.5, 5.0, 7.0, 10.0, 14.0];
/// The site's common offset counts as this many places for each anchor, so that an anchor
/// which was seldom heard is taken to be like the rest.
const OFFSET_PRIOR: f64 = 4.0;

/// The same for an anchor behind a ceiling or at an unknown place, which may be far from the rest.
const LOOSE_OFFSET_PRIOR: f64 = 0.3;

/// How margins fall off where nothing has been measured.
#[derive(Clone, Copy, Debug)]
pub struct Propagation {
    /// For each tenfold distance.
    pub slope_db: f64,
    /// The distance at which the margin is gone.
    pub reach_m: f64,
    /// The height between anchor and tag.
    pub gap_m: f64,
}

/// A link's measured margin, and how far to trust it.
pub struct Measured {
    pub anchor: AnchorId,
    pub at: Point,
    /// The root mean square of how far from there it may have been measured.
    pub spread_m: f64,
    pub margin_db: f64,
    pub weight: f64,
}

/// An offset for each anchor, one slope against the logarithm of distance, and one loss for each wall
/// between the rooms of a survey by room.
#[derive(Clone, Debug)]
pub struct PathLoss {
    usual: Propagation,
    sources: Vec<Source>,
    offsets_db: Vec<f64>,
    slope_db: f64,
    gap_m: f64,
    rooms: Arc<[Polygon]>,
    wall_db: f64,
}

impl PathLoss {
    pub fn usual(usual: Propagation, sources: &[Source]) -> Self {
        let offset_db =
            |source: &Source| -usual.slope_db * usual.reach_m.log10() - source.ceilings_db;
        Self {
            usual,
            sources: sources.to_vec(),
            offsets_db: sources.iter().map(offset_db).collect(),
            slope_db: usual.slope_db,
            gap_m: usual.gap_m,
            rooms: Arc::default(),
            wall_db: 0.0,
        }
    }

    /// The same, where the borders of these rooms may be walls.
    pub fn with_walls_around(self, rooms: &[&Polygon]) -> Self {
        Self {
            rooms: rooms.iter().copied().cloned().collect(),
            ..self
        }
    }

    pub fn sources(&self) -> &[Source] {
        &self.sources
    }

    pub fn margin_db(&self, anchor: AnchorId, at: Point) -> f64 {
        self.margin_about_db(anchor, at, 0.0)
    }

    /// The margin of a tag that is within about `spread_m` of a point.
    pub fn margin_about_db(&self, anchor: AnchorId, at: Point, spread_m: f64) -> f64 {
        if self.sources[anchor.index()].standing == Standing::Absent {
            return LOWEST_DB;
        }
        let open_db =
            self.offsets_db[anchor.index()] + self.slope_db * self.decades(anchor, at, spread_m);
        if self.wall_db > 0.0 && open_db > LOWEST_DB {
            open_db - self.wall_db * self.walls(anchor, at)
        } else {
            open_db
        }
    }

    /// The same with its slope steeper by so many dB a decade, and each anchor's offset raised.
    pub fn adjusted(mut self, steeper_db: f64, gain_db: impl Fn(AnchorId) -> f64) -> Self {
        self.slope_db -= steeper_db;
        for (anchor, offset_db) in AnchorId::all().zip(&mut self.offsets_db) {
            *offset_db += gain_db(anchor);
        }
        self
    }

    fn walls(&self, anchor: AnchorId, at: Point) -> f64 {
        let source = &self.sources[anchor.index()];
        let rooms = self.rooms.iter().filter(|_| source.is_listed());
        rooms
            .map(|room| Wall::Border(room).crossed(source.at, at))
            .sum()
    }

    /// The distance at which the usual anchor's margin is gone.
    pub fn reach_m(&self) -> f64 {
        let present = self
            .sources
            .iter()
            .zip(&self.offsets_db)
            .filter(|(it, _)| it.standing != Standing::Absent);
        10_f64
            .powf(-mean(present.map(|(it, offset_db)| offset_db + it.ceilings_db)) / self.slope_db)
    }

    /// The logarithm of the distance, from within about `spread_m` of a point.
    pub fn decades(&self, anchor: AnchorId, at: Point, spread_m: f64) -> f64 {
        let source = &self.sources[anchor.index()];
        let step = at - source.at;
        0.5 * (step.dot(step)
            + self.gap_m * self.gap_m
            + source.rise_m * source.rise_m
            + spread_m * spread_m / 2.0)
            .log10()
    }

    /// Weighted least squares, drawn towards the usual where the survey says little.
    pub fn fit(&self, measured: &[Measured]) -> Self {
        let walls = Vec::from_iter(measured.iter().map(|it| self.walls(it.anchor, it.at)));
        let fit = |wall_db: f64| {
            let unwalled = |(it, walls): (&Measured, &f64)| Measured {
                margin_db: it.margin_db + wall_db * walls,
                ..*it
            };
            let (start, unwalled) = (
                Self {
                    wall_db,
                    ..self.clone()
                },
                Vec::from_iter(measured.iter().zip(&walls).map(unwalled)),
            );
            GAPS_M.map(|gap_m| start.clone().fit_line(gap_m, &unwalled))
        };
        let losses_db = if self.rooms.is_empty() {
            &[0.0]
        } else {
            &WALLS_DB[..]
        };
        let best = losses_db
            .iter()
            .copied()
            .flat_map(fit)
            .min_by(|a, b| a.1.total_cmp(&b.1));
        best.map_or(self.clone(), |(fitted, _)| fitted)
    }

    /// Fits slope and offsets, and gives the weighted squared error.
    fn fit_line(mut self, gap_m: f64, measured: &[Measured]) -> (Self, f64) {
        self.gap_m = gap_m;
        let decades = Vec::from_iter(
            measured
                .iter()
                .map(|it| self.decades(it.anchor, it.at, it.spread_m)),
        );
        let links = || measured.iter().zip(&decades);
        let mut sums = vec![[f64::EPSILON, 0.0, 0.0]; self.sources.len()];
        for (link, decades) in links() {
            let [weight, x, y] = &mut sums[link.anchor.index()];
            *weight += link.weight;
            *x += link.weight * decades;
            *y += link.weight * link.margin_db;
        }
        let guessed: f64 = measured
            .iter()
            .filter(|it| it.spread_m > 0.0)
            .map(|it| it.weight)
            .sum();
        let prior = SLOPE_PRIOR + GUESSED_SLOPE_PRIOR * guessed;
        let (mut spread, mut covariance) = (prior, prior * self.usual.slope_db);
        for (link, decades) in links() {
            let [weight, x, _] = sums[link.anchor.index()];
            spread += link.weight * (decades - x / weight).powi(2);
            covariance += link.weight * (decades - x / weight) * link.margin_db;
        }
        self.slope_db = (covariance / spread).clamp(-60.0, -5.0);

        let has_listed = self
            .sources
            .iter()
            .zip(&sums)
            .any(|(it, sum)| it.is_listed() && sum[0] > 1.0);
        let typical = || {
            self.sources
                .iter()
                .zip(&sums)
                .filter(|(it, _)| it.is_listed() || !has_listed)
        };
        let total = |of: usize| typical().map(|(_, sum)| sum[of]).sum::<f64>();
        let common_db = (total(2) - self.slope_db * total(1)) / total(0);
        for ((offset_db, source), [weight, x, y]) in
            self.offsets_db.iter_mut().zip(&self.sources).zip(&sums)
        {
            let prior = if source.is_listed() {
                OFFSET_PRIOR
            } else {
                LOOSE_OFFSET_PRIOR
            };
            *offset_db = (y - self.slope_db * x + prior * (common_db - source.ceilings_db))
                / (weight + prior);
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
        let anchors = [0.0, 10.0, 20.0].map(|x_m| Source {
            radio: Default::default(),
            at: Point::new(x_m, 0.0),
            rise_m: 0.0,
            ceilings_db: 0.0,
            standing: Standing::Listed,
        });
        let usual = PathLoss::usual(
            Propagation {
                slope_db: -25.0,
                reach_m: 6.0,
                gap_m: 0.3,
            },
            &anchors,
        );
        let truth = PathLoss {
            offsets_db: vec![28.0, 32.0, 30.0],
            slope_db: -32.0,
            gap_m: 1.3,
            ..usual.clone()
        };
        let measure = |step: u16| {
            let (anchor, at) = (AnchorId(step % 2), Point::new(f64::from(step) / 100.0, 0.0));
            Measured {
                anchor,
                at,
                spread_m: 0.0,
                margin_db: truth.margin_db(anchor, at),
                weight: 1.0,
            }
        };
        let fitted = usual.fit(&Vec::from_iter((0..1000).map(measure)));
        assert!(
            (fitted.slope_db + 32.0).abs() < 0.1 && fitted.gap_m == 1.3,
            "{fitted:?}"
        );
        for (found_db, true_db) in fitted.offsets_db.iter().zip(&truth.offsets_db) {
            assert!((found_db - true_db).abs() < 0.1, "{fitted:?}");
        }
        assert!((usual.reach_m() - 6.0).abs() < 1e-9);
    }
}
