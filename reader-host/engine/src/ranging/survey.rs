//! A survey of ranges, sorted into places and links, less its outliers.

use std::collections::BTreeMap;

use super::ranges::plausible;
use crate::layout::Station;
use crate::statistics::{mean, median};
use crate::{Bounds, FloorName, Layout, Point, Polygon, Range, Sample, Training, quantile};

/// The standard deviation of a Gaussian over its median absolute deviation.
const MAD_TO_SIGMA: f64 = 1.4826;
/// The paper calls a range an outlier beyond this many scaled MADs from the median.
const OUTLIER_MADS: f64 = 3.0;
/// The height of a belt, a trolley or a table, where tags usually are.
const USUAL_HEIGHT_M: f64 = 1.0;
/// A tag that rests, moves this far and rests again has been carried to another place. Surveyed
/// positions of a tag at rest vary by far less.
const CARRIED_M: f64 = 0.1;
/// A moving tag's path is cut into places of a quarter of the survey's width, within these bounds,
/// so that even a short walk gives enough places to leave some out.
const STRETCH_M: (f64, f64) = (0.5, 3.0);

/// UWB's ranges jitter by a few centimetres. Even where most paths are obstructed, its links scatter by
/// under half a metre.
const COARSE_JITTER_M: f64 = 0.12;
const COARSE_SCATTER_M: f64 = 0.5;

/// The median of some values, and their standard deviation as told by the MAD.
#[derive(Clone, Copy)]
pub struct Spread {
    pub median: f64,
    pub sigma: f64,
}

impl Spread {
    pub fn of(values: impl IntoIterator<Item = f64>) -> Option<Self> {
        let mut values: Vec<f64> = values.into_iter().collect();
        let median = quantile(&mut values, 0.5)?;
        for value in &mut values {
            *value = (*value - median).abs();
        }
        let sigma = MAD_TO_SIGMA * quantile(&mut values, 0.5)?;
        Some(Self { median, sigma })
    }

    fn admits(self, value: f64) -> bool {
        (value - self.median).abs() <= OUTLIER_MADS * self.sigma
    }
}

/// The rounds of one resting tag, less those with a range over three scaled MADs from its anchor's
/// median. The UWB paper cleans its test data in this way, which no live system can.
pub fn without_range_outliers(rounds: &[Sample]) -> Vec<Sample> {
    let mut by_anchor = BTreeMap::<_, Vec<f64>>::new();
    for range in rounds
        .iter()
        .filter_map(|it| plausible(&it.observation))
        .flatten()
    {
        let ranges_m = by_anchor.entry(range.anchor).or_default();
        ranges_m.push(range.range_m);
    }
    let spreads: BTreeMap<_, _> = (by_anchor.into_iter())
        .filter_map(|(anchor, ranges_m)| Some((anchor, Spread::of(ranges_m)?)))
        .collect();
    let admits = |it: &Range| {
        spreads
            .get(&it.anchor)
            .is_some_and(|spread| spread.admits(it.range_m))
    };
    let is_clean = |round: &&Sample| {
        (round.observation.readings.ranges()).is_none_or(|it| it.iter().all(admits))
    };
    rounds.iter().filter(is_clean).cloned().collect()
}

/// One range of the survey.
#[derive(Clone, Copy)]
pub struct Reading {
    pub true_m: f64,
    pub measured_m: f64,
}

impl Reading {
    pub fn error_m(self) -> f64 {
        self.measured_m - self.true_m
    }
}

/// The ranges from one place to one anchor.
pub struct SurveyedLink {
    /// Never empty, and free of outliers.
    pub readings: Vec<Reading>,
    pub mean: Reading,
    /// The scatter of single ranges.
    pub jitter_m: f64,
}

impl SurveyedLink {
    fn new(mut readings: Vec<Reading>) -> Option<Self> {
        let spread = Spread::of(readings.iter().map(|reading| reading.error_m()))?;
        readings.retain(|reading| spread.admits(reading.error_m()));
        Some(Self {
            mean: Reading {
                true_m: mean(readings.iter().map(|it| it.true_m)),
                measured_m: mean(readings.iter().map(|it| it.measured_m)),
            },
            jitter_m: spread.sigma,
            readings,
        })
    }
}

/// Somewhere that a tag rested, or a short stretch of its path.
pub struct Place<'a> {
    pub centre: Point,
    pub height_m: f64,
    pub rounds: Vec<&'a Sample>,
    /// By the anchor's index. Never empty.
    pub links: BTreeMap<usize, SurveyedLink>,
}

impl<'a> Place<'a> {
    fn new(rounds: Vec<&'a Sample>, stations: &[Station], height_m: f64) -> Option<Self> {
        let mut readings = BTreeMap::<_, Vec<_>>::new();
        for round in &rounds {
            for range in plausible(&round.observation)? {
                let anchor = range.anchor.index();
                let z_m = round.z_m.unwrap_or(height_m);
                readings.entry(anchor).or_default().push(Reading {
                    true_m: stations[anchor].distance_m(round.position, z_m),
                    measured_m: range.range_m,
                });
            }
        }
        let links: BTreeMap<_, _> = (readings.into_iter())
            .filter_map(|(anchor, readings)| Some((anchor, SurveyedLink::new(readings)?)))
            .collect();
        let centre = Point::mean(rounds.iter().map(|round| round.position))?;
        (!links.is_empty()).then_some(Self {
            centre,
            height_m: rounds.first()?.z_m.unwrap_or(height_m),
            rounds,
            links,
        })
    }
}

/// What the ranging methods learn from. It may have no places.
pub struct Survey<'a> {
    pub layout: &'a Layout,
    pub stations: Vec<Station>,
    pub places: Vec<Place<'a>>,
    /// How high tags usually are.
    pub height_m: f64,
    /// How much that varied in the survey.
    pub height_sigma_m: f64,
    /// The scatter of links about each anchor's own line, if the kit is too coarse to be UWB.
    pub coarse_sigma_m: Option<f64>,
}

impl<'a> Survey<'a> {
    /// The border of the one floor that it covers.
    pub fn outline(&self) -> Option<&Polygon> {
        self.layout.outline(FloorName::default())
    }

    /// The box around its outline, or else around its anchors and places, if that has an area.
    pub fn area(&self) -> Option<Bounds> {
        let known = self
            .stations
            .iter()
            .map(|it| it.at)
            .chain(self.places.iter().map(|it| it.centre));
        self.outline()
            .map(Polygon::bounds)
            .or(Bounds::around(known))
            .filter(|it| it.breadth_m() > 1.0)
    }

    pub fn new(training: Training<'a>, stations: Vec<Station>, height_m: Option<f64>) -> Self {
        let surveyed = Spread::of(training.survey.iter().filter_map(|sample| sample.z_m));
        let height_m = height_m
            .or(surveyed.map(|spread| spread.median))
            .unwrap_or_else(|| usual_height_m(stations.iter().map(|it| it.z_m)));
        let places: Vec<_> = (stays(training.survey).into_iter())
            .filter_map(|rounds| Place::new(rounds, &stations, height_m))
            .collect();
        Self {
            coarse_sigma_m: coarse_sigma_m(&places, stations.len()),
            layout: training.layout,
            stations,
            places,
            height_m,
            height_sigma_m: surveyed.map_or(0.0, |spread| spread.sigma),
        }
    }
}

/// How high tags are where nothing says, among anchors of these heights. Anchors go at or above the tags,
/// so a site with every height written as 0 is flat.
pub fn usual_height_m(heights_m: impl Iterator<Item = Option<f64>>) -> f64 {
    let highest_m = heights_m.flatten().reduce(f64::max);
    highest_m.map_or(USUAL_HEIGHT_M, |z_m| z_m.min(USUAL_HEIGHT_M))
}

/// The scatter of a usual anchor's links about its own line, if that or their jitter is beyond UWB.
fn coarse_sigma_m(places: &[Place], anchors: usize) -> Option<f64> {
    let mut by_anchor = vec![Vec::new(); anchors];
    for (&anchor, link) in places.iter().flat_map(|place| &place.links) {
        by_anchor[anchor].push(link.mean);
    }
    let mut scatters_m = Vec::from_iter(by_anchor.iter().filter_map(|it| scatter_m(it)));
    let scatter_m = |scatters_m: &mut [f64], share| quantile(scatters_m, share).unwrap_or_default();
    let links = places.iter().flat_map(|place| place.links.values());
    let jitter_m = median(
        links
            .filter(|it| it.readings.len() > 2)
            .map(|it| it.jitter_m),
    )
    .unwrap_or_default();
    // Anchors that are listed wrongly scatter too, so it goes by the better ones.
    let is_coarse =
        jitter_m > COARSE_JITTER_M || scatter_m(&mut scatters_m, 0.25) > COARSE_SCATTER_M;
    is_coarse.then(|| scatter_m(&mut scatters_m, 0.4).max(jitter_m))
}

/// The standard deviation of some readings about their best straight line, if they are enough to tell.
fn scatter_m(readings: &[Reading]) -> Option<f64> {
    let spare = readings.len().checked_sub(2).filter(|&it| it >= 2)?;
    let (true_m, measured_m) = (
        mean(readings.iter().map(|it| it.true_m)),
        mean(readings.iter().map(|it| it.measured_m)),
    );
    let centred = || {
        readings
            .iter()
            .map(|it| (it.true_m - true_m, it.measured_m - measured_m))
    };
    let slope =
        mean(centred().map(|(x, y)| x * y)) / mean(centred().map(|(x, _)| x * x)).max(f64::EPSILON);
    Some((centred().map(|(x, y)| (y - slope * x).powi(2)).sum::<f64>() / spare as f64).sqrt())
}

/// The rounds of each tag, cut wherever it was carried elsewhere or had strayed far.
fn stays(survey: &[Sample]) -> Vec<Vec<&Sample>> {
    let Some(bounds) = Bounds::around(survey.iter().map(|sample| sample.position)) else {
        return Vec::new();
    };
    let stretch_m = (bounds.diagonal_m() / 4.0).clamp(STRETCH_M.0, STRETCH_M.1);
    let mut by_tag = BTreeMap::<_, Vec<&Sample>>::new();
    for sample in survey {
        let path = by_tag.entry(&sample.observation.tag).or_default();
        path.push(sample);
    }
    let mut stays = Vec::new();
    for path in by_tag.values() {
        let step_m = |to: usize| match (to.checked_sub(1), path.get(to)) {
            (Some(from), Some(to)) => to.position.distance_m(path[from].position),
            _ => 0.0,
        };
        let mut start = 0;
        for next in 1..path.len() {
            let beside_m = step_m(next - 1).max(step_m(next + 1));
            let carried = step_m(next) > CARRIED_M.max(10.0 * beside_m);
            if carried || path[next].position.distance_m(path[start].position) > stretch_m {
                stays.push(path[start..next].to_vec());
                start = next;
            }
        }
        stays.push(path[start..].to_vec());
    }
    stays
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ranging::tests::round;

    fn sample(tag: &str, x_m: f64, range_m: f64) -> Sample {
        let mut observation = round(0.0, [range_m]);
        observation.tag = tag.into();
        Sample::new(observation, Point::new(x_m, 0.0))
    }

    #[test]
    fn places_are_told_apart_by_tag_by_rest_and_by_distance() {
        let sizes = |survey: &[Sample]| stays(survey).iter().map(Vec::len).collect::<Vec<_>>();
        let interleaved = ["a", "b", "a", "b", "b"].map(|tag| sample(tag, 0.0, 1.0));
        assert_eq!(sizes(&interleaved), [2, 3]);
        let carried = [0.0, 0.001, 0.0, 0.3, 0.3].map(|x_m| sample("a", x_m, 1.0));
        assert_eq!(sizes(&carried), [3, 2]);
        let walk: Vec<_> = (0..40).map(|n| sample("a", 0.4 * n as f64, 1.0)).collect();
        assert_eq!(sizes(&walk), [8; 5]);
    }

    #[test]
    fn outliers_lie_past_three_scaled_mads() {
        // The median is 2 and the MAD 0.1, so the limit is 0.445 either way.
        let ranges_m = [1.55, 1.9, 1.9, 2.0, 2.0, 2.0, 2.1, 2.44, 2.45];
        let rounds = ranges_m.map(|range_m| sample("a", 0.0, range_m));
        assert_eq!(without_range_outliers(&rounds), rounds[1..8]);
    }
}
