//! A map for a floor with no survey, from its links.
//!
//! A link's margin is taken to be the usual path loss, plus a change of level and of slope for the whole
//! floor, plus a gain of each end, less the [walls](crate::bayes::walls) between, plus shadowing that is the
//! same both ways. Each has a prior, so a few links change the usual map only a little. A tag's margins
//! follow from the same terms, but for the listener's gain.

use std::collections::BTreeMap;

use super::log::LinkLog;
use super::regression::{Regression, Term};
use crate::bayes::likelihood::Likelihood;
use crate::bayes::link::LinkReading;
use crate::bayes::map::RadioMap;
use crate::bayes::path_loss::PathLoss;
use crate::bayes::sources::{self, Source, SourceIndex, Standing};
use crate::bayes::walls::Wall;
use crate::statistics::mean;
use crate::{AnchorId, Point, Room};

/// The standard deviations of the priors: of the floor's level, of its slope in dB a decade, of a
/// ceiling's loss as a share of the usual, of a module's gain, and of a link's shadowing.
const LEVEL_SIGMA_DB: f64 = 10.0;
const SLOPE_SIGMA_DB: f64 = 5.0;
const CEILING_SIGMA: f64 = 0.5;
const MODULE_SIGMA_DB: f64 = 2.0;
const SHADOW_SIGMA_DB: f64 = 3.5;
/// The mean and the standard deviation of what a wall between rooms takes, and how far one room's walls
/// differ from that.
const BORDER_DB: (f64, f64) = (3.0, 3.0);
const OWN_BORDER_SIGMA_DB: f64 = 1.5;
/// The same for a wall in a gap between anchors. The mean is below zero, so that most gaps get none.
const ACROSS_DB: (f64, f64) = (-1.0, 1.5);
const ACROSS_DB_WITH_ROOMS: (f64, f64) = (-1.0, 1.0);
/// What a link's two directions differ by, besides the modules' gains.
const LINK_NOISE_DB2: f64 = 1.0;
/// Anchors stand clear, and a tag is worn or lies on something, which usually costs about this much.
const CARRYING_DB: f64 = 2.5;
/// This share of a link's shadowing is met by a tag at its far end, and fades over this distance.
const SHADOW_SHARE: f64 = 0.5;
const SHADOW_M: f64 = 1.2;
/// With links between fewer pairs of anchors, nothing is learnt that is worth the risk.
const LEAST_PAIRS: usize = 3;
/// The links to this many nearest anchors count, heard or not. Of further ones only the luckiest are
/// reported, which would make the slope seem flat.
const NEAREST: usize = 12;
/// Silent and saturated links give only bounds, so their margins are inferred anew this many times.
const ROUNDS: usize = 5;
/// The variance of a margin about its prediction, for that inference.
const INFERENCE_DB2: f64 = 16.0;
/// Walls and shadows are worked out for this many anchors at each cell. Others are too faint to matter.
const NEAREST_SHADED: usize = 24;

/// What a floor's links show.
pub struct Calibration<'a> {
    pub path_loss: PathLoss,
    /// Each with the dB that it takes.
    walls: Vec<(Wall<'a>, f64)>,
    /// For each anchor, its shadowing at the other ends of its links.
    shadows: Vec<Vec<(Point, f64)>>,
}

impl<'a> Calibration<'a> {
    /// `None` if there are too few links. `rooms` are those of the floor.
    pub fn fit<R: LinkReading>(
        log: &LinkLog<R>,
        likelihood: &Likelihood<R>,
        sources: &[Source],
        rooms: &[&'a Room],
        distrusted: &[AnchorId],
    ) -> Option<Self> {
        let usual = PathLoss::usual(R::HARDWARE.propagation, sources);
        let at = |anchor: AnchorId| sources[anchor.index()].at;
        let mut links = usable_links(log, sources);
        links.retain(|it| !distrusted.contains(&it.0) && !distrusted.contains(&it.1));
        let decades = |&(listener, anchor, _): &(AnchorId, AnchorId, R)| {
            usual.decades(anchor, at(listener), 0.0)
        };
        let middle = mean(links.iter().map(decades));

        let mut regression = Regression::default();
        let mut free = |sigma_db: f64| regression.term(0.0, sigma_db, f64::MIN);
        let (level, ceilings) = (free(LEVEL_SIGMA_DB), free(CEILING_SIGMA));
        let gains: Vec<[Term; 2]> = sources
            .iter()
            .map(|_| [(); 2].map(|()| free(MODULE_SIGMA_DB)))
            .collect();
        let mut shadows = BTreeMap::new();
        let pair = |a: AnchorId, b: AnchorId| (a.min(b), a.max(b));
        for &(listener, anchor, _) in &links {
            shadows
                .entry(pair(listener, anchor))
                .or_insert_with(|| free(SHADOW_SIGMA_DB));
        }
        if shadows.len() < LEAST_PAIRS {
            return None;
        }
        let steeper = regression.term(0.0, SLOPE_SIGMA_DB, -10.0);
        let any_border = regression.term(BORDER_DB.0, BORDER_DB.1, 0.0);
        let mut walls = Vec::new();
        for room in rooms {
            walls.push((
                Wall::Border(&room.area),
                regression.term(0.0, OWN_BORDER_SIGMA_DB, f64::MIN),
            ));
        }
        let borders = walls.len();
        let across_db = if rooms.is_empty() {
            ACROSS_DB
        } else {
            ACROSS_DB_WITH_ROOMS
        };
        for wall in Wall::between(&sources::listed(sources)) {
            walls.push((wall, regression.term(across_db.0, across_db.1, 0.0)));
        }
        for link @ &(listener, anchor, _) in &links {
            let source = &sources[anchor.index()];
            let own_walls = walls.iter().filter(|_| source.is_listed());
            let crossed = Vec::from_iter(
                own_walls
                    .map(|(wall, term)| (*term, -wall.crossed_by_link(at(anchor), at(listener)))),
            );
            let terms = [
                (level, 1.0),
                (steeper, middle - decades(link)),
                (ceilings, -source.ceilings_db),
                (gains[anchor.index()][0], 1.0),
                (gains[listener.index()][1], 1.0),
                (shadows[&pair(listener, anchor)], 1.0),
                (
                    any_border,
                    crossed.iter().take(borders).map(|it| it.1).sum(),
                ),
            ];
            regression.row(terms.into_iter().chain(crossed));
        }
        for _ in 0..ROUNDS {
            let target =
                |(row, &(listener, anchor, reading)): (usize, &(AnchorId, AnchorId, R))| {
                    let fitted_db =
                        regression.fitted(row) - regression.value(shadows[&pair(listener, anchor)]);
                    let predicted_db = usual.margin_db(anchor, at(listener)) + fitted_db;
                    let (shift_db, left_db2) =
                        likelihood.infer(reading, predicted_db, INFERENCE_DB2);
                    let information = (1.0 - left_db2 / INFERENCE_DB2).clamp(0.02, 0.99);
                    let variance_db2 = INFERENCE_DB2 * (information.recip() - 1.0) + LINK_NOISE_DB2;
                    (fitted_db + shift_db / information, variance_db2.recip())
                };
            regression.fit(&Vec::from_iter(links.iter().enumerate().map(target)));
        }

        let value = |term| regression.value(term);
        // Scanners send at a power of their own, so their links say nothing of how loud a tag is.
        let level_db = if R::HARDWARE.unsurveyed.anchors_are_like_tags {
            value(level) - CARRYING_DB
        } else {
            0.0
        };
        let gain_db = |anchor: AnchorId| {
            level_db + value(steeper) * middle + value(gains[anchor.index()][0])
                - value(ceilings) * sources[anchor.index()].ceilings_db
        };
        let mut by_anchor = vec![Vec::new(); sources.len()];
        for (&(a, b), &term) in shadows
            .iter()
            .filter(|((a, b), _)| [a, b].iter().all(|it| sources[it.index()].is_listed()))
        {
            by_anchor[a.index()].push((at(b), value(term)));
            by_anchor[b.index()].push((at(a), value(term)));
        }
        let loss = |(index, (wall, term))| {
            let loss_db = value(term)
                + if index < borders {
                    value(any_border)
                } else {
                    0.0
                };
            (loss_db > 0.1).then_some((wall, loss_db))
        };
        Some(Self {
            path_loss: usual.adjusted(value(steeper), gain_db),
            walls: walls.into_iter().enumerate().filter_map(loss).collect(),
            shadows: by_anchor,
        })
    }

    /// A map with the prior of `like`.
    pub fn draw(&self, like: &RadioMap) -> RadioMap {
        let sources = self.path_loss.sources();
        let index = SourceIndex::new(sources);
        like.emptied().extended(&self.path_loss, |at| {
            let listed = index
                .nearest(at)
                .filter(|(anchor, _)| sources[anchor.index()].is_listed());
            listed
                .take(NEAREST_SHADED)
                .map(|(anchor, _)| (anchor, self.residual_db(anchor, at)))
                .collect()
        })
    }

    fn residual_db(&self, anchor: AnchorId, at: Point) -> f64 {
        let from = self.path_loss.sources()[anchor.index()].at;
        let walls_db: f64 = self
            .walls
            .iter()
            .map(|(wall, loss_db)| loss_db * wall.crossed(from, at))
            .sum();
        let (mut sum_db, mut total) = (0.0, 0.0_f64);
        for &(end, shadow_db) in &self.shadows[anchor.index()] {
            let weight = (-end.distance_m(at) / SHADOW_M).exp();
            (sum_db, total) = (sum_db + weight * shadow_db, total + weight);
        }
        SHADOW_SHARE * sum_db / total.max(1.0) - walls_db
    }
}

/// The links of each anchor with its nearest others, as its listener, its anchor and its reading.
fn usable_links<R: LinkReading>(
    log: &LinkLog<R>,
    sources: &[Source],
) -> Vec<(AnchorId, AnchorId, R)> {
    let is_placed = |anchor: AnchorId| {
        matches!(
            sources[anchor.index()].standing,
            Standing::Listed | Standing::Elsewhere
        )
    };
    let (index, mut links) = (SourceIndex::new(sources), Vec::new());
    for (listener, source) in AnchorId::all()
        .zip(sources)
        .filter(|(_, it)| it.is_listed())
    {
        let near = index
            .nearest(source.at)
            .map(|it| it.0)
            .filter(|&it| it != listener && is_placed(it));
        links.extend(
            near.take(NEAREST)
                .filter_map(|anchor| Some((listener, anchor, log.reading(listener, anchor)?))),
        );
    }
    links
}
