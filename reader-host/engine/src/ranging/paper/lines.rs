//! Models One to Four: which survey points give each anchor its line from true to measured range.
//!
//! The paper has an observation point beside each anchor and one diagonally opposite. Elsewhere the
//! nearest and the farthest survey place play those parts.

use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;

use super::scale::Scale;
use crate::Bounds;
use crate::ranging::survey::{Reading, Survey, SurveyedLink};
use crate::statistics::mean;

/// Two points give a slope only if their distances differ by this share of the longer one. Closer
/// ones would turn noise into a steep slope.
const LEAST_SPAN: f64 = 0.1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(ascii_case_insensitive)]
pub enum LineModel {
    /// The two points on each anchor's diagonal, but their ranges to the first anchor.
    #[strum(to_string = "1", serialize = "one")]
    One,
    /// The two points on each anchor's diagonal.
    #[strum(to_string = "2", serialize = "two")]
    Two,
    /// The mean of the lines from each anchor's own point to each of the others.
    #[strum(to_string = "3", serialize = "three")]
    Three,
    /// Three on the side of the site with more anchors, and Two on the other.
    #[strum(to_string = "4", serialize = "four")]
    Four,
}

/// measured = `slope` × true + `offset_m`: the paper's a and b.
#[derive(Clone, Copy, Debug)]
pub struct Line {
    pub slope: f64,
    pub offset_m: f64,
}

impl Line {
    pub fn measured_m(self, true_m: f64) -> f64 {
        self.slope * true_m + self.offset_m
    }
}

/// The links that one anchor's lines are drawn from.
pub struct LineSource<'a> {
    /// `None` if the anchor was never ranged.
    own: Option<&'a SurveyedLink>,
    /// Each gives a line with `own`. With none, the slope is taken to be 1.
    others: Vec<&'a SurveyedLink>,
}

impl<'a> LineSource<'a> {
    /// The source of each anchor.
    pub fn all(survey: &'a Survey, model: LineModel) -> Vec<Self> {
        let anchors = survey.stations.iter().map(|station| station.at);
        let middle_m = Bounds::around(anchors.clone())
            .map_or(0.0, |bounds| bounds.min.x_m.midpoint(bounds.max.x_m));
        let on_left: Vec<bool> = anchors.map(|at| at.x_m <= middle_m).collect();
        let left_is_fuller = 2 * on_left.iter().filter(|&&left| left).count() >= on_left.len();
        let source_of = |(anchor, &left): (usize, &bool)| match model {
            LineModel::One => Some(Self::new(survey, anchor, 0, false))
                .filter(|borrowed| !borrowed.others.is_empty())
                .unwrap_or_else(|| Self::new(survey, 0, 0, false)),
            LineModel::Two => Self::new(survey, anchor, anchor, false),
            LineModel::Three => Self::new(survey, anchor, anchor, true),
            LineModel::Four => Self::new(survey, anchor, anchor, left == left_is_fuller),
        };
        on_left.iter().enumerate().map(source_of).collect()
    }

    /// From the ranges to `source` at the place nearest `anchor`, and at the farthest or all
    /// others.
    fn new(survey: &'a Survey, anchor: usize, source: usize, all_others: bool) -> Self {
        let at = survey.stations[anchor].at;
        let mut links: Vec<_> = (survey.places.iter())
            .filter_map(|place| Some((place.centre.distance_m(at), place.links.get(&source)?)))
            .collect();
        links.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut links = links.into_iter().map(|(_, link)| link);
        let own = links.next();
        let spans = |other: &&SurveyedLink| {
            let (a_m, b_m) = (own.map_or(0.0, |own| own.mean.true_m), other.mean.true_m);
            (a_m - b_m).abs() > LEAST_SPAN * a_m.max(b_m)
        };
        let farthest_first = links.rev().take(if all_others { usize::MAX } else { 1 });
        Self {
            own,
            others: farthest_first.filter(spans).collect(),
        }
    }

    /// A line from one range picked at random from each link.
    pub fn draw(&self, scale: Scale, rng: &mut ChaCha8Rng) -> Line {
        // A moving tag's reading is carried to the middle of its place, which keeps its error.
        let mut pick = |link: &SurveyedLink| {
            let error_m = link.readings.choose(rng).map_or(0.0, |it| it.error_m());
            Reading {
                true_m: link.mean.true_m,
                measured_m: scale.apply(link.mean.true_m + error_m),
            }
        };
        let Some(own) = self.own.map(&mut pick) else {
            return Line {
                slope: 1.0,
                offset_m: 0.0,
            };
        };
        let slopes = self.others.iter().map(|link| {
            let other = pick(link);
            (other.measured_m - own.measured_m) / (other.true_m - own.true_m)
        });
        let slope = if slopes.len() == 0 { 1.0 } else { mean(slopes) };
        // Every line passes through the anchor's own point, so their mean does too.
        Line {
            slope,
            offset_m: own.measured_m - slope * own.true_m,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ranging::tests::{BENCH_ANCHORS, BENCH_POINTS, Site};
    use crate::{Point, Training};

    #[test]
    fn the_papers_bench_uses_the_points_that_the_paper_names() {
        let site = Site::flat(&BENCH_ANCHORS);
        let samples = site.survey(&BENCH_POINTS, |_, distance_m| distance_m);
        let survey = Survey::new(
            Training::new(&site.layout, &samples),
            site.layout.stations().unwrap(),
            None,
        );
        // Each link as its anchor's letter and its point's number, the anchor's own point first.
        let names = |model| {
            let name = |link: &SurveyedLink| {
                let (place, anchor) = (survey.places.iter())
                    .flat_map(|place| place.links.iter().map(move |it| (place, it)))
                    .find_map(|(place, (&anchor, it))| {
                        std::ptr::eq(it, link).then_some((place, anchor))
                    })
                    .unwrap();
                let is_here =
                    |&[x_m, y_m]: &[f64; 2]| place.centre.distance_m(Point::new(x_m, y_m)) < 1e-6;
                let point = 1 + BENCH_POINTS.iter().position(is_here).unwrap();
                format!("{}{point}", ["A", "B", "C"][anchor])
            };
            let of_anchor = |source: &LineSource| -> String {
                let links = source.own.iter().chain(&source.others);
                links.map(|link| name(link)).collect()
            };
            let sources = LineSource::all(&survey, model);
            sources.iter().map(of_anchor).collect::<Vec<_>>().join(" ")
        };
        assert_eq!(names(LineModel::One), "A1A4 A3A2 A4A1");
        assert_eq!(names(LineModel::Two), "A1A4 B3B2 C4C1");
        assert_eq!(names(LineModel::Three), "A1A4A3A2 B3B2B1B4 C4C1C2C3");
        assert_eq!(names(LineModel::Four), "A1A4A3A2 B3B2B1B4 C4C1");
    }
}
