//! A fitted model, and the other maps that a window is checked against.
//!
//! A map always has a best cell, even for a tag that has left the building. So each window is also
//! scored on two rough maps, which claim much less: one of the floor, for where the fitted map is
//! wrong or was never surveyed, and one of the surroundings. Both follow from the fitted map, so
//! they are drawn when a model is first used, and are not stored.
//!
//! The priors here are log odds against a surveyed cell of the same area. They are not how often
//! tags leave: they are as high as it takes for nine in ten tags 1.5 m outside, or on unsurveyed
//! floor, to be held by their radius in varied simulated rooms.

use std::sync::Arc;

use super::fitted::Fitted;
use super::link::LinkReading;
use super::map::{IMPOSSIBLE, LogPrior, RadioMap};
use super::path_loss::PathLoss;
use super::prior::unsurveyed_share;
use super::sources::{self, Source};
use crate::layout::Station;
use crate::tracker::Setting;
use crate::{Bounds, Grid, Point, Polygon};

/// The surroundings reach as far as anchors are heard, within these bounds.
const BORDER_M: (f64, f64) = (5.0, 20.0);
/// A rough cell is this many fitted ones wide, and the surroundings at most this many cells deep.
/// Rough maps claim little, so finer cells would only cost time.
const COARSENING: f64 = 2.5;
const CELLS_ACROSS_BORDER: f64 = 12.0;
/// Beyond the floor, what the map knows besides path loss fades over this distance, which is
/// about the size of a shadow.
const SHADOW_FADES_M: f64 = 1.5;

/// The rough floor's prior where the survey went, and where it never came near.
const ON_SURVEYED_FLOOR: f64 = -3.5;
const ON_UNSURVEYED_FLOOR: f64 = -0.7;
/// A tag just beyond an outline cannot be told from one just inside, so the prior of the
/// surroundings rises over this distance, as its cube.
const PRIOR_RISE_M: f64 = 2.0;

/// The prior of the surroundings.
struct SurroundingsPrior {
    beyond_outline: f64,
    /// With no outline, the floor is only the box around the anchors and the survey.
    beyond_box: f64,
    /// The share of their depth over which it falls by one.
    fading_share: f64,
}

/// A survey shows where tags go, so with no outline few are expected beyond its box.
const AROUND_SURVEYED: SurroundingsPrior = SurroundingsPrior {
    beyond_outline: -1.3,
    beyond_box: -5.0,
    fading_share: 0.35,
};
/// An unknown gain leaves a tag's distance open, and anchors need not stand at the floor's edge.
const AROUND_UNSURVEYED: SurroundingsPrior = SurroundingsPrior {
    beyond_outline: -2.6,
    beyond_box: -2.2,
    fading_share: 0.9,
};

/// The outline, or else the box that the map covers.
#[derive(Debug)]
pub struct Floor {
    pub outline: Option<Polygon>,
    bounds: Bounds,
}

impl Floor {
    /// The point of the floor that is nearest to `at`.
    pub fn confine(&self, at: Point) -> Point {
        (self.outline.as_ref()).map_or(self.bounds.confine(at), |outline| outline.confine(at))
    }

    /// How far `at` is from the floor's border, if it is on the floor.
    pub fn depth_m(&self, at: Point) -> f64 {
        let (from_min, to_max) = (at - self.bounds.min, self.bounds.max - at);
        let in_box_m = (from_min.x_m.min(from_min.y_m)).min(to_max.x_m.min(to_max.y_m));
        (self.outline.as_ref()).map_or(in_box_m, |outline| outline.depth_m(at))
    }
}

#[derive(Debug)]
pub struct MapSet {
    pub fitted: Arc<Fitted>,
    /// With no survey the fitted map is as rough itself, and there is none.
    pub rough_floor: Option<RadioMap>,
    pub surroundings: RadioMap,
    pub floor: Floor,
    /// Where the map has the anchors.
    pub stations: Vec<Station>,
    pub sources: Vec<Source>,
    /// Set if there is no survey and the anchors' positions cannot be right. The map then says
    /// nothing, and a tag may be anywhere within these bounds.
    pub anywhere_within: Option<Bounds>,
}

impl MapSet {
    /// With no survey, `path_loss` is that which the fitted map was drawn from, unless it is the usual.
    pub fn new<R: LinkReading>(
        fitted: Arc<Fitted>,
        setting: &Setting,
        path_loss: Option<PathLoss>,
    ) -> Self {
        let (layout, name, findings) = (&*setting.layout, setting.floor, &setting.findings);
        let (map, is_surveyed) = (&fitted.map, fitted.is_surveyed);
        let mut sources = Source::all(layout, name);
        sources::settle(&mut sources, findings);
        sources::place_by_reception(&mut sources, |anchor| map.loudest(anchor));
        let floor = Floor {
            outline: layout.outline(name).cloned(),
            bounds: map.grid.bounds(),
        };
        let usual = PathLoss::usual(R::HARDWARE.propagation, &sources);
        let (path_loss, around) = if is_surveyed {
            // Below this, readings say little of how faint an anchor is.
            (usual.fit(&map.sampled(R::RESOLVED_DB.0)), AROUND_SURVEYED)
        } else {
            let beyond_outline =
                AROUND_UNSURVEYED.beyond_outline + R::HARDWARE.unsurveyed.outside_log_odds;
            (
                path_loss.unwrap_or(usual),
                SurroundingsPrior {
                    beyond_outline,
                    ..AROUND_UNSURVEYED
                },
            )
        };
        let rough = Extrapolation {
            map,
            floor: &floor,
            path_loss,
        };
        // Positions in too small a unit shrink towards the origin when they are put right.
        let shrunk = [floor.bounds.min, floor.bounds.max, Point::default()];
        let anywhere = Bounds::around(shrunk).filter(|_| floor.outline.is_none());
        Self {
            rough_floor: is_surveyed.then(|| rough.of_floor()),
            surroundings: rough.of_surroundings(&around),
            anywhere_within: (!is_surveyed && layout.suspicion_on(name).is_some())
                .then_some(anywhere.unwrap_or(floor.bounds)),
            floor,
            stations: sources::stations(&sources),
            sources,
            fitted,
        }
    }
}

/// What rough maps are drawn from.
struct Extrapolation<'a> {
    map: &'a RadioMap,
    floor: &'a Floor,
    path_loss: PathLoss,
}

impl Extrapolation<'_> {
    fn cell_m(&self) -> f64 {
        let fitted = self.map.grid.step();
        COARSENING * fitted.x_m.max(fitted.y_m)
    }

    fn of_floor(&self) -> RadioMap {
        let grid = Grid::new(self.floor.bounds, self.cell_m(), usize::MAX);
        self.draw(grid, &|at| {
            let log_odds = Some(self.map.log_prior_at(at)).filter(|&it| it > IMPOSSIBLE)?;
            let share = unsurveyed_share(log_odds);
            Some(share * ON_UNSURVEYED_FLOOR + (1.0 - share) * ON_SURVEYED_FLOOR)
        })
    }

    fn of_surroundings(&self, prior: &SurroundingsPrior) -> RadioMap {
        let border_m = self.path_loss.reach_m().clamp(BORDER_M.0, BORDER_M.1);
        let cell_m = self.cell_m().max(border_m / CELLS_ACROSS_BORDER);
        let grid = Grid::new(self.floor.bounds.widened(border_m), cell_m, usize::MAX);
        self.draw(grid, &|at| {
            let beyond_m = Some(self.floor.confine(at).distance_m(at)).filter(|&it| it > 0.0)?;
            let at_edge = match self.floor.outline {
                Some(_) => prior.beyond_outline + 3.0 * (beyond_m / PRIOR_RISE_M).min(1.0).ln(),
                None => prior.beyond_box,
            };
            Some(at_edge - beyond_m / (prior.fading_share * border_m))
        })
    }

    /// Path loss, plus what else the fitted map has at the nearest point of the floor.
    fn draw(&self, grid: Grid, log_prior: &LogPrior) -> RadioMap {
        let residuals_db = |at: Point| {
            let edge = self.floor.confine(at);
            let kept = (-edge.distance_m(at) / SHADOW_FADES_M).exp();
            let (column, row) = self.map.grid.nearest(edge);
            let cell = self.map.grid.centre(column, row);
            let residual_db = |(anchor, margin_db)| {
                let residual_db = margin_db - self.path_loss.margin_db(anchor, cell);
                (anchor, kept * residual_db)
            };
            self.map.margins_db_at(edge).map(residual_db).collect()
        };
        (self.map.blank_like(grid, log_prior)).extended(&self.path_loss, residuals_db)
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::trained;
    use super::*;
    use crate::AnchorId;
    use crate::bayes::counts::Counts;
    use crate::tests::{ROOM, World};

    #[test]
    fn the_surroundings_start_where_the_floor_ends_and_go_on_from_its_margins() {
        let mut world = World::new(&ROOM, 1);
        let bayes = trained(&mut world, 60);
        let setting = Setting {
            layout: world.layout.into(),
            rooms: [].into(),
            floor: Default::default(),
            share_by_room: 0.0,
            findings: Vec::new(),
        };
        let maps = MapSet::new::<Counts>(bayes.fitted.clone(), &setting, None);
        let [inside, edge, near, far] = [4.0, 0.1, -1.0, -5.0].map(|x_m| Point::new(x_m, 3.0));
        let [prior_inside, prior_near, prior_far] =
            [inside, near, far].map(|at| maps.surroundings.log_prior_at(at));
        assert!(prior_inside == IMPOSSIBLE && prior_far > -20.0 && prior_near > prior_far);
        let margin_db = |map: &RadioMap, at| map.margin_db(AnchorId(0), at).unwrap();
        let [near_db, far_db] = [near, far].map(|at| margin_db(&maps.surroundings, at));
        assert!(
            (margin_db(&bayes.fitted.map, edge) - near_db).abs() < 3.0 && far_db < near_db - 3.0
        );
    }
}
