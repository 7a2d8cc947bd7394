//! How likely a tag is to be in each cell before anything is heard.

use super::kriging::Kriging;
use super::tiles::spacing_m;
use crate::point_index::PointIndex;
use crate::statistics::median;
use crate::{Bounds, Grid, Point, Polygon};

/// The odds of a cell that the survey passed close by and left out. It is furniture or a wall,
/// where tags hardly ever are.
pub const OBSTACLE_ODDS: f64 = 0.001;
/// The odds of a cell that the survey never came near, which may well be floor. With one low prior
/// for both, tags in an unsurveyed room were pulled metres towards the survey.
pub const UNSURVEYED_ODDS: f64 = 0.25;
/// The distances from the survey over which an obstacle turns into unsurveyed floor, since
/// furniture is seldom deeper.
const OBSTACLE_DEPTH_M: (f64, f64) = (1.0, 2.0);
/// The floor counts as surveyed up to this many spacings from a place, which is half way to the
/// next, and that fades over as many again.
const SURVEYED_SPACINGS: f64 = 0.5;
/// The survey about a place is a line if, this far around it, it strays less than the width.
const LINE_REACH_M: f64 = 2.5;
const LINE_WIDTH_M: f64 = 0.4;
/// Places nearer than this are a walk, from which tags stray by about as much.
const LINE_STEP_M: f64 = 1.0;
/// More places than a line of that length holds.
const MOST_LINE_PLACES: usize = 64;
/// People put anchors around where tags go. So with no survey the prior is highest in the anchors'
/// box, and fades over this distance around it.
const AROUND_ANCHORS_M: f64 = 1.0;
/// A narrower box is a row of anchors, which shows nothing of where tags go.
const LEAST_ANCHOR_BREADTH_M: f64 = 1.5;
/// With no outline, the floor ends this many anchor spacings, and at least this far, from every
/// anchor and survey place. The box of a diagonal corridor is nearly all beyond that.
const REMOTE_SPACINGS: f64 = 3.0;
const LEAST_REMOTE_M: f64 = 10.0;

/// Whether `log_odds` is that of a cell far from anywhere that was surveyed.
pub fn is_unsurveyed(log_odds: f32) -> bool {
    log_odds == UNSURVEYED_ODDS.ln() as f32
}

/// How far a cell is unsurveyed floor, from 0 to 1, rather than surveyed floor or furniture.
pub fn unsurveyed_share(log_odds: f32) -> f64 {
    let (log_odds, unsurveyed) = (f64::from(log_odds), UNSURVEYED_ODDS.ln());
    if log_odds >= unsurveyed {
        (log_odds / unsurveyed).powi(2)
    } else {
        (log_odds - OBSTACLE_ODDS.ln()) / (unsurveyed - OBSTACLE_ODDS.ln())
    }
}

/// Tags are inside the outline, and mostly where the survey went, to within its local spacing.
pub struct Prior<'a> {
    outline: Option<&'a Polygon>,
    /// The rooms that were surveyed as a whole.
    wandered: Vec<&'a Polygon>,
    places: &'a PointIndex,
    spacings_m: Vec<f64>,
    /// Whether the survey about each place is one straight line or by room, which outlines no
    /// obstacle: the floor beside it is merely unsurveyed.
    on_a_line: Vec<bool>,
    among_anchors: Bounds,
    /// The anchors and the places together.
    landmarks: PointIndex,
    unsurveyed_odds: f64,
    remote_m: f64,
    cell_m: f64,
}

impl<'a> Prior<'a> {
    pub fn new(
        grid: &Grid,
        outline: Option<&'a Polygon>,
        kriging: &'a Kriging,
        anchors: &[Point],
    ) -> Self {
        // The gap to the third neighbour, which along a walked line allows for straying from it.
        let third_gap_m = |&place: &Point| kriging.index.gap_m(place, 3).unwrap_or(f64::MAX);
        let places = kriging.positions.iter();
        let is_broad = |it: &Bounds| it.breadth_m() > LEAST_ANCHOR_BREADTH_M;
        let among_anchors = Bounds::around(anchors.iter().copied()).filter(is_broad);
        let mut prior = Self {
            outline,
            wandered: Vec::new(),
            places: &kriging.index,
            spacings_m: places.clone().map(third_gap_m).collect(),
            on_a_line: places
                .clone()
                .zip(&kriging.spreads_m)
                .map(|(&it, &spread_m)| spread_m > 0.0 || is_on_a_line(it, kriging))
                .collect(),
            among_anchors: among_anchors.unwrap_or(grid.bounds()),
            landmarks: PointIndex::new(places.chain(anchors).copied()),
            unsurveyed_odds: UNSURVEYED_ODDS,
            remote_m: LEAST_REMOTE_M.max(REMOTE_SPACINGS * spacing_m(anchors).unwrap_or_default()),
            cell_m: grid.step().x_m,
        };
        if anchors.is_empty() {
            prior.keep_to_survey();
        }
        prior
    }

    /// The same, where the survey has been all over these rooms.
    pub fn with_rooms(self, wandered: Vec<&'a Polygon>) -> Self {
        Self { wandered, ..self }
    }

    /// With no anchor listed, the map is a guess wherever the survey did not go. The survey may also
    /// be corridors, along which the third neighbour is two steps away.
    fn keep_to_survey(&mut self) {
        self.unsurveyed_odds = OBSTACLE_ODDS;
        for spacing_m in &mut self.spacings_m {
            *spacing_m = spacing_m.min(LINE_STEP_M).max(*spacing_m / 2.0);
        }
        let usual_m = median(self.spacings_m.iter().copied()).unwrap_or_default();
        self.remote_m = REMOTE_SPACINGS * usual_m.max(LINE_STEP_M);
    }

    /// The share of the survey's places that lie on a line.
    pub fn share_on_a_line(&self) -> f64 {
        self.on_a_line.iter().filter(|&&it| it).count() as f64 / self.on_a_line.len().max(1) as f64
    }

    /// The log of the prior, at most 0, or `None` where no tag can be.
    pub fn log_odds(&self, at: Point) -> Option<f64> {
        let is_wandered = self
            .wandered
            .iter()
            .any(|it| it.bounds().contains(at) && it.contains(at));
        let is_floor = match self.outline {
            // A cell that the outline only cuts stays, so that no narrow passage goes without.
            Some(outline) => outline.depth_m(at) >= -0.5 * self.cell_m,
            None => is_wandered || self.landmarks.has_any_within(at, self.remote_m),
        };
        is_floor.then(|| if is_wandered { 0.0 } else { self.on_floor(at) })
    }

    fn on_floor(&self, at: Point) -> f64 {
        let mut places = self.places.nearest(at).take(6).peekable();
        let Some(&(nearest, gap_m)) = places.peek() else {
            let beyond = self.among_anchors.confine(at).distance_m(at) / AROUND_ANCHORS_M;
            return (-0.5 * beyond * beyond).max(UNSURVEYED_ODDS.ln());
        };
        let remoteness = if self.on_a_line[nearest] {
            1.0
        } else {
            ((gap_m - OBSTACLE_DEPTH_M.0) / (OBSTACLE_DEPTH_M.1 - OBSTACLE_DEPTH_M.0))
                .clamp(0.0, 1.0)
        };
        let least =
            (1.0 - remoteness) * OBSTACLE_ODDS.ln() + remoteness * self.unsurveyed_odds.ln();
        let log_odds = |(place, distance_m): (usize, f64)| {
            let beyond = (distance_m / self.spacings_m[place] - SURVEYED_SPACINGS).max(0.0);
            -0.5 * (beyond / SURVEYED_SPACINGS).powi(2)
        };
        places.map(log_odds).fold(least, f64::max)
    }
}

fn is_on_a_line(place: Point, kriging: &Kriging) -> bool {
    let near = kriging.index.nearest(place).take(MOST_LINE_PLACES);
    let steps: Vec<_> = (near.take_while(|&(_, gap_m)| gap_m < LINE_REACH_M))
        .map(|(other, _)| kriging.positions[other] - place)
        .collect();
    let [_, _, .., end] = steps[..] else {
        return false;
    };
    let across = Point::new(-end.y_m, end.x_m) * end.dot(end).sqrt().recip();
    (steps.iter()).all(|step| step.dot(across).abs() < LINE_WIDTH_M)
}

#[cfg(test)]
mod tests {
    use super::super::tiles::covering;
    use super::*;

    fn log_odds(places: &[Point], at: Point) -> Option<f64> {
        let anchors = [Point::new(0.0, 0.0), Point::new(3.0, 0.0)];
        let grid = covering(None, &anchors, places).unwrap();
        Prior::new(&grid, None, &Kriging::new(places.to_vec()), &anchors).log_odds(at)
    }

    #[test]
    fn a_survey_skirts_furniture_but_one_line_skirts_nothing() {
        let row = |y_m| (0..20).map(move |step| Point::new(0.25 * f64::from(step), y_m));
        let (line, two_lines) = (
            Vec::from_iter(row(0.0)),
            Vec::from_iter(row(0.0).chain(row(2.0))),
        );
        let beside = Point::new(2.5, 1.0);
        assert_eq!(log_odds(&line, beside), Some(UNSURVEYED_ODDS.ln()));
        assert!(log_odds(&two_lines, beside) < Some(-4.0));
        assert_eq!(log_odds(&line, Point::new(2.5, 0.0)), Some(0.0));
        assert_eq!(log_odds(&line, Point::new(2.5, 30.0)), None);
    }
}
