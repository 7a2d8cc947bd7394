//! The errors of ranges in one realisation of a scenario, as the parent module describes them.

use std::f64::consts::TAU;

use rand::RngExt;
use rand_distr::{Exp1, StandardNormal};

use crate::random::{Purpose, stream};
use crate::scenario::{NamedPlace, UwbConfig};
use crate::{Point, Scenario, ScenarioError, SimRng};

/// Where `far_slope` sets in.
const FAR_M: f64 = 1.0;
/// A sum of this many waves is close to Gaussian.
const FIELD_WAVES: usize = 24;
/// Jitter is this many times larger on an obstructed link.
const OBSTRUCTED_JITTER: f64 = 2.0;

/// An anchor's index, and the range to it in metres.
pub type Ranged = (usize, f64);

/// A smooth field with a standard Gaussian value everywhere.
#[derive(Clone, Debug)]
struct Field {
    /// Radians for each metre along x and y, and the phase.
    waves: [[f64; 3]; FIELD_WAVES],
}

impl Field {
    fn draw(length_m: f64, rng: &mut SimRng) -> Self {
        let wave = |_| {
            let [x, y]: [f64; 2] = [(); 2].map(|()| rng.sample(StandardNormal));
            [x / length_m, y / length_m, TAU * rng.random::<f64>()]
        };
        Self {
            waves: std::array::from_fn(wave),
        }
    }

    fn at(&self, at: Point) -> f64 {
        let wave = |&[x, y, phase]: &[f64; 3]| (x * at.x_m + y * at.y_m + phase).cos();
        self.waves.iter().map(wave).sum::<f64>() * (2.0 / FIELD_WAVES as f64).sqrt()
    }
}

/// An anchor, with the errors of its links.
#[derive(Clone, Debug)]
pub struct UwbAnchor {
    /// Its name in the scenario.
    pub name: String,
    /// Its place.
    pub at: Point,
    /// Its height above its floor.
    pub z_m: f64,
    offset_m: f64,
    slope: f64,
    floors: Vec<FloorErrors>,
}

/// The errors of one anchor's links to one floor.
#[derive(Clone, Debug)]
struct FloorErrors {
    multipath: Field,
    obstruction: [Field; 2],
}

impl FloorErrors {
    fn draw(config: &UwbConfig, rng: &mut SimRng) -> Self {
        Self {
            multipath: Field::draw(config.multipath_length_m, rng),
            obstruction: [(); 2].map(|()| Field::draw(config.obstruction_length_m, rng)),
        }
    }
}

/// What a tag at one place reads from one anchor, before jitter.
#[derive(Clone, Copy, Debug)]
pub struct ExpectedRange {
    /// The true distance.
    pub distance_m: f64,
    /// The mean range.
    pub mean_m: f64,
    /// Whether something stands in the way.
    pub is_obstructed: bool,
    /// The share of its ranges that is lost.
    pub lost_share: f64,
}

/// A scenario with its range errors drawn from a seed.
#[derive(Clone, Debug)]
pub struct UwbRoom {
    pub(super) scenario: Scenario,
    pub(super) config: UwbConfig,
    pub(super) seed: u64,
    anchors: Vec<UwbAnchor>,
}

impl UwbRoom {
    /// Checks `scenario` and draws its errors. With no `[uwb]` section it gets the defaults.
    pub fn new(scenario: &Scenario, seed: u64) -> Result<Self, ScenarioError> {
        scenario.check()?;
        let config = scenario.uwb.clone().unwrap_or_default();
        let mut heights_m = config.anchor_heights_m.iter().copied().cycle();
        let anchor = |(index, place): (u64, NamedPlace)| {
            let mut rng = stream(seed, Purpose::AnchorField, index);
            UwbAnchor {
                name: place.name,
                at: place.at,
                z_m: heights_m.next().unwrap_or(config.tag_height_m),
                offset_m: config.anchor_offset_m * rng.sample::<f64, _>(StandardNormal),
                floors: (0..scenario.floor_count())
                    .map(|_| FloorErrors::draw(&config, &mut rng))
                    .collect(),
                slope: config.slope + config.anchor_slope * rng.sample::<f64, _>(StandardNormal),
            }
        };
        let anchors = (0..).zip(scenario.all_anchors()).map(anchor).collect();
        Ok(Self {
            scenario: scenario.clone(),
            config,
            seed,
            anchors,
        })
    }

    /// The scenario that the room was built from.
    pub fn scenario(&self) -> &Scenario {
        &self.scenario
    }

    /// The scenario's `[uwb]` section, or the defaults.
    pub fn config(&self) -> &UwbConfig {
        &self.config
    }

    /// The anchors; ranges refer to them by index.
    pub fn anchors(&self) -> &[UwbAnchor] {
        &self.anchors
    }

    /// A generator for the caller's own draws; each `index` gives an independent one.
    pub fn rng(&self, index: u64) -> SimRng {
        stream(self.seed, Purpose::Caller, index)
    }

    /// The link to each anchor from a tag at `at`.
    pub fn links(&self, at: Point) -> Vec<ExpectedRange> {
        let config = &self.config;
        let link = |anchor: &UwbAnchor| {
            let rise_m =
                anchor.z_m - config.tag_height_m + (anchor.at.elevation_m - at.elevation_m);
            let distance_m = anchor.at.level_distance_m(at).hypot(rise_m);
            let (errors, ceilings) = (&anchor.floors[at.floor], anchor.at.ceilings_to(at));
            let stopped = 1.0 - (1.0 - config.ceiling_lost_share).powi(ceilings as i32);
            // Half the sum of two squared Gaussians is exponential, and so is its part above any
            // threshold. A ceiling, a wall or furniture on the path takes the threshold away.
            let [a, b] = errors.obstruction.each_ref().map(|field| field.at(at));
            let is_walled = ceilings > 0 || self.scenario.obstacle_loss_db(anchor.at, at) > 0.0;
            let share = if is_walled {
                1.0
            } else {
                config.obstructed_share
            };
            let depth = (a * a + b * b) / 2.0 + share.ln();
            let bias_m = config.offset_m
                + anchor.offset_m
                + anchor.slope * distance_m
                + config.far_slope * (distance_m - FAR_M).max(0.0)
                + config.multipath_m * errors.multipath.at(at)
                + config.obstruction_m * depth.max(0.0);
            ExpectedRange {
                distance_m,
                mean_m: distance_m + bias_m,
                is_obstructed: depth > 0.0,
                lost_share: (config.lost_share + stopped * (1.0 - config.lost_share)).min(1.0),
            }
        };
        self.anchors.iter().map(link).collect()
    }

    /// One round over `links`, to the millimetre.
    pub fn round(&self, links: &[ExpectedRange], rng: &mut SimRng) -> Vec<Ranged> {
        let config = &self.config;
        let mut ranges = Vec::with_capacity(links.len());
        for (anchor, link) in links.iter().enumerate() {
            if link.distance_m > config.reach_m || rng.random_bool(link.lost_share) {
                continue;
            }
            let widening = if link.is_obstructed {
                OBSTRUCTED_JITTER
            } else {
                1.0
            };
            let mut range_m =
                link.mean_m + widening * config.jitter_m * rng.sample::<f64, _>(StandardNormal);
            if rng.random_bool(config.spike_share) {
                range_m += config.spike_m * rng.sample::<f64, _>(Exp1);
            }
            ranges.push((anchor, (range_m * 1000.0).round() / 1000.0));
        }
        ranges
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::route::anywhere;

    #[test]
    fn most_links_of_the_hall_read_long_by_an_amount_that_depends_on_the_place() {
        let room = UwbRoom::new(&Scenario::built_in("uwb-hall").unwrap(), 1).unwrap();
        assert_eq!(
            (room.anchors.len(), room.scenario.size_m),
            (19, [25.0, 11.0])
        );
        let mut rng = room.rng(0);
        let links = (0..400).flat_map(|_| room.links(anywhere([25.0, 11.0], &mut rng)));
        let (obstructed, clear): (Vec<_>, Vec<_>) = links.partition(|link| link.is_obstructed);
        let share = obstructed.len() as f64 / (400.0 * 19.0);
        assert!((0.65..0.75).contains(&share), "{share}");
        let mean_error_m = |links: &[ExpectedRange]| {
            links
                .iter()
                .map(|it| it.mean_m - it.distance_m)
                .sum::<f64>()
                / links.len() as f64
        };
        assert!(mean_error_m(&clear).abs() < 0.03);
        assert!((mean_error_m(&obstructed) - room.config.obstruction_m).abs() < 0.08);
    }
}
