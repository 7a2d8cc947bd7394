//! The radio channel.
//!
//! A link's *margin* is how many dB a packet sent at 0 dBm arrives above the level at which half
//! of the packets are heard. It is the sum of
//!
//! - path loss, falling with the logarithm of the distance;
//! - shadowing, a smooth Gaussian field of its own around every fixed station;
//! - multipath, a direct ray plus scattered plane waves with exponential delays, which is Rician,
//!   changes within centimetres and from channel to channel, and never with time;
//! - drift, drawn afresh for each link and second;
//! - the loss of each obstacle and ceiling on the straight path;
//! - the gains of the two modules, and what the body of a tag's wearer takes.
//!
//! A station's shadowing and multipath are independent from floor to floor. Heights within a
//! storey, stairwells and antenna patterns are not modelled.

use std::array;
use std::f64::consts::TAU;

use rand::RngExt;
use rand_distr::{Exp1, StandardNormal};
use serde::Deserialize;

use crate::{Point, Scenario, SimRng};
use plils_protocol::{Level, RadioKind};

/// A packet survives only this far above the sum of all other signals on its channel.
pub const CAPTURE_DB: f64 = 12.0;

/// The power at which a packet has no margin. An nRF24 hears 72% of its packets at −85 dBm, by its
/// datasheet, and at the usual edge that takes a margin of 0.76 dB.
pub(crate) const NO_MARGIN_DBM: f64 = -85.76;
/// How much more an nRF52 hears, with its −93 dBm.
const NRF52_SENSITIVITY_DB: f64 = 8.0;
/// The scale of the logistic error in its measurement of one packet, before that is rounded to whole
/// dB. It is assumed, and makes a standard deviation of half a dB.
const NRF52_MEASURING_DB: f64 = 0.28;

/// The loss of a ceiling, unless a scenario says otherwise.
pub const USUAL_CEILING_DB: f64 = 12.0;

/// Path loss stops falling this close to a station.
const NEAR_FIELD_M: f64 = 0.3;
/// The wavelength in the middle of the band.
const WAVELENGTH_M: f64 = 0.1229;
/// A sum of this many waves is close to Gaussian. Like `RAYS`, it is a multiple of `sum_cos`'s lanes.
const SHADOW_WAVES: usize = 64;
/// Keeps the shortest waves of shadowing within what `f32` phases can follow.
const MIN_WAVE_DIVISOR: f64 = 0.01;
const RAYS: usize = 32;

/// How shadowing at two places d apart correlates, for a length ℓ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Correlation {
    /// exp(−d² / 2ℓ²), a smooth field.
    Gaussian,
    /// exp(−d / ℓ), a field with sharp edges.
    Exponential,
}

/// One radio, and how far it is from nominal.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Module {
    pub radio: RadioKind,
    pub transmit_db: f64,
    pub receive_db: f64,
}

/// The constants of the channel. The defaults are those of `paper-room`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ChannelModel {
    /// The distance at which path loss alone leaves no margin.
    pub range_m: f64,
    /// Each room draws its range evenly from within this much of `range_m`.
    pub range_spread_m: f64,
    /// The loss for each tenfold distance.
    pub loss_per_decade_db: f64,
    /// Each room draws that loss evenly from within this much of `loss_per_decade_db`.
    pub loss_spread_db: f64,
    /// Added to every link.
    pub gain_db: f64,
    /// The standard deviation of shadowing.
    pub shadowing_db: f64,
    /// How shadowing correlates from place to place.
    pub shadowing_correlation: Correlation,
    /// The ℓ of that correlation.
    pub shadowing_length_m: f64,
    /// The power of the direct ray over that of the scattered ones.
    pub rician_k: f64,
    /// The mean delay of the scattered rays.
    pub mean_delay_ns: f64,
    /// The standard deviation of drift.
    pub drift_db: f64,
    /// The width of the logistic edge between heard and not heard.
    pub edge_db: f64,
    /// The standard deviation of each module's transmit gain, and of its receive gain.
    pub module_gain_db: f64,
    /// What a tag's wearer takes from a link to a station straight behind.
    pub body_loss_db: f64,
    /// What the nRF24 radios send at each of their four levels.
    pub levels_dbm: [f64; 4],
}

impl Default for ChannelModel {
    fn default() -> Self {
        Self {
            range_m: 6.0,
            range_spread_m: 0.0,
            loss_per_decade_db: 25.0,
            loss_spread_db: 0.0,
            gain_db: 0.0,
            shadowing_db: 2.5,
            shadowing_correlation: Correlation::Gaussian,
            shadowing_length_m: 1.2,
            rician_k: 2.0,
            mean_delay_ns: 20.0,
            drift_db: 1.0,
            edge_db: 0.8,
            module_gain_db: 0.0,
            body_loss_db: 0.0,
            levels_dbm: Level::ALL.map(|level| RadioKind::Nrf24.dbm(level).into()),
        }
    }
}

impl ChannelModel {
    /// The constants of one room, which leave nothing more to draw.
    pub(crate) fn drawn(self, rng: &mut SimRng) -> Self {
        let mut within = |spread: f64| spread * rng.random_range(-1.0..=1.0);
        Self {
            range_m: self.range_m + within(self.range_spread_m),
            range_spread_m: 0.0,
            loss_per_decade_db: self.loss_per_decade_db + within(self.loss_spread_db),
            loss_spread_db: 0.0,
            ..self
        }
    }

    pub(crate) fn module(&self, rng: &mut SimRng) -> Module {
        let mut gain_db = || self.module_gain_db * rng.sample::<f64, _>(StandardNormal);
        Module {
            radio: RadioKind::default(),
            transmit_db: gain_db(),
            receive_db: gain_db(),
        }
    }

    /// What the wearer of a tag at `at` takes from its link to `station`.
    pub(crate) fn wearer_loss_db(&self, at: Point, facing_rad: f64, station: Point) -> f64 {
        if self.body_loss_db == 0.0 {
            return 0.0;
        }
        self.body_loss_db * (1.0 - (at.bearing_rad(station) - facing_rad).cos()) / 2.0
    }

    /// What `radio` sends when it is set to `level`.
    pub(crate) fn sent_dbm(&self, radio: RadioKind, level: Level) -> f64 {
        match radio {
            RadioKind::Nrf24 => self.levels_dbm[level.index()],
            RadioKind::Nrf52 => radio.dbm(level).into(),
        }
    }

    /// The margin from distance and the overall gain alone.
    pub fn path_margin_db(&self, distance_m: f64) -> f64 {
        let decades = (distance_m.max(NEAR_FIELD_M) / self.range_m).log10();
        self.gain_db - self.loss_per_decade_db * decades
    }

    /// Beyond this margin, either way, a packet's fate is certain to within one in a million.
    pub(crate) fn certain_db(&self) -> f64 {
        14.0 * self.edge_db
    }

    /// The probability of hearing an undisturbed packet; `margin_db` includes its power level.
    pub fn hearing_probability(&self, margin_db: f64) -> f64 {
        1.0 / (1.0 + (-margin_db / self.edge_db).exp())
    }

    /// The probability that a node with `radio` counts an undisturbed beacon. An nRF52 must hear it, and
    /// measure it to be as strong as an nRF24 needs.
    pub(crate) fn counting_probability(&self, radio: RadioKind, margin_db: f64) -> f64 {
        let heard = self.hearing_probability(margin_db + sensitivity_db(radio));
        let spare_db = margin_db + NO_MARGIN_DBM - (f64::from(RadioKind::FAINTEST_DBM) - 0.5);
        match radio {
            RadioKind::Nrf24 => heard,
            RadioKind::Nrf52 => heard / (1.0 + (-spare_db / NRF52_MEASURING_DB).exp()),
        }
    }
}

/// What `radio` adds to the margin of whatever it hears.
pub(crate) fn sensitivity_db(radio: RadioKind) -> f64 {
    match radio {
        RadioKind::Nrf24 => 0.0,
        RadioKind::Nrf52 => NRF52_SENSITIVITY_DB,
    }
}

/// The power ratio for `db`.
pub(crate) fn power_ratio(db: f64) -> f64 {
    (db * (std::f64::consts::LN_10 / 10.0)).exp()
}

/// Plane waves, laid out so that summing them vectorises. Phases are in turns.
#[derive(Clone, Debug)]
struct Waves<const N: usize> {
    turns_per_x_m: [f32; N],
    turns_per_y_m: [f32; N],
    phase: [f32; N],
}

impl<const N: usize> Waves<N> {
    fn draw(rng: &mut SimRng, mut turns_per_m: impl FnMut(&mut SimRng) -> [f64; 2]) -> Self {
        let vectors: [[f64; 2]; N] = array::from_fn(|_| turns_per_m(rng));
        Self {
            turns_per_x_m: vectors.map(|[x, _]| x as f32),
            turns_per_y_m: vectors.map(|[_, y]| y as f32),
            phase: array::from_fn(|_| rng.random()),
        }
    }

    fn phases(&self, [x_m, y_m]: [f32; 2]) -> [f32; N] {
        let mut phases = self.phase;
        for (i, phase) in phases.iter_mut().enumerate() {
            *phase += self.turns_per_x_m[i] * x_m + self.turns_per_y_m[i] * y_m;
        }
        phases
    }
}

/// The cosine of an angle in turns, within 1e-4. Nearly all of the fast path's time for a moving
/// tag is spent here, and unlike the library's this one vectorises.
fn cos_turns(turns: f32) -> f32 {
    const ROUNDER: f32 = 1.5 * (1 << 23) as f32;
    let nearest_whole = (turns + ROUNDER) - ROUNDER;
    let x = (0.25 - (turns - nearest_whole).abs()) * std::f32::consts::TAU;
    x * (0.999_696_8 + x * x * (-0.165_673_08 + x * x * 0.007_514_377))
}

/// The sum of the cosines of `phases`, each less `shift` turns.
fn sum_cos<const N: usize>(phases: &[f32; N], shift: f32) -> f64 {
    let mut lanes = [0.0; 8];
    for chunk in phases.as_chunks::<8>().0 {
        for (lane, phase) in lanes.iter_mut().zip(chunk) {
            *lane += cos_turns(phase - shift);
        }
    }
    f64::from(lanes.iter().sum::<f32>())
}

/// The shadowing and multipath around one fixed station. Links are the same in both directions.
#[derive(Clone, Debug)]
pub(crate) struct Field {
    pub(crate) origin: Point,
    floors: Vec<FloorField>,
}

impl Field {
    pub(crate) fn draw(scenario: &Scenario, origin: Point, rng: &mut SimRng) -> Self {
        let draw = |_| FloorField::draw(&scenario.channel, origin, rng);
        let floors = (0..scenario.floor_count()).map(draw).collect();
        Self { origin, floors }
    }

    pub(crate) fn shadowing_db(&self, at: Point) -> f64 {
        self.floors[at.floor].shadowing_db(at)
    }

    pub(crate) fn multipath_db(&self, at: Point, channel: u8) -> f64 {
        self.floors[at.floor].multipath_db(at, channel)
    }
}

/// The part of a [`Field`] that lies on one floor.
#[derive(Clone, Debug)]
struct FloorField {
    origin: Point,
    shadow: Waves<SHADOW_WAVES>,
    shadow_amplitude_db: f64,
    rays: Waves<RAYS>,
    ray_turns_per_mhz: [f32; RAYS],
    ray_amplitude: f64,
    direct_amplitude: f64,
}

impl FloorField {
    fn draw(model: &ChannelModel, origin: Point, rng: &mut SimRng) -> Self {
        // A field's correlation is the Fourier transform of its wave vectors' distribution: Gaussian
        // for Gaussian ones, and exponential for Cauchy ones, which are ratios of Gaussians.
        let shadow = Waves::draw(rng, |rng| {
            let divisor = match model.shadowing_correlation {
                Correlation::Gaussian => 1.0,
                Correlation::Exponential => {
                    (rng.sample::<f64, _>(StandardNormal).abs()).max(MIN_WAVE_DIVISOR)
                }
            };
            let spread = 1.0 / (TAU * model.shadowing_length_m * divisor);
            array::from_fn(|_| spread * rng.sample::<f64, _>(StandardNormal))
        });
        let rays = Waves::draw(rng, |rng| {
            let (sin, cos) = (TAU * rng.random::<f64>()).sin_cos();
            [cos / WAVELENGTH_M, sin / WAVELENGTH_M]
        });
        let mean_delay_us = model.mean_delay_ns / 1000.0;
        Self {
            origin,
            shadow,
            shadow_amplitude_db: model.shadowing_db * (2.0 / SHADOW_WAVES as f64).sqrt(),
            rays,
            ray_turns_per_mhz: array::from_fn(|_| {
                (mean_delay_us * rng.sample::<f64, _>(Exp1)) as f32
            }),
            ray_amplitude: (1.0 / ((model.rician_k + 1.0) * RAYS as f64)).sqrt(),
            direct_amplitude: (model.rician_k / (model.rician_k + 1.0)).sqrt(),
        }
    }

    fn offset_m(&self, at: Point) -> [f32; 2] {
        [
            (at.x_m - self.origin.x_m) as f32,
            (at.y_m - self.origin.y_m) as f32,
        ]
    }

    fn shadowing_db(&self, at: Point) -> f64 {
        self.shadow_amplitude_db * sum_cos(&self.shadow.phases(self.offset_m(at)), 0.0)
    }

    fn multipath_db(&self, at: Point, channel: u8) -> f64 {
        let direct_turns = (self.origin.distance_m(at) / WAVELENGTH_M) as f32;
        let mut phases = self.rays.phases(self.offset_m(at));
        for (phase, turns_per_mhz) in phases.iter_mut().zip(&self.ray_turns_per_mhz) {
            *phase += direct_turns - turns_per_mhz * f32::from(channel);
        }
        let in_phase = self.direct_amplitude + self.ray_amplitude * sum_cos(&phases, 0.0);
        let quadrature = self.ray_amplitude * sum_cos(&phases, 0.25);
        10.0 * (in_phase.powi(2) + quadrature.powi(2))
            .max(f64::MIN_POSITIVE)
            .log10()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::{Purpose, stream};

    /// The mean of `value` over many fields.
    fn mean(value: impl Fn(&FloorField) -> f64) -> f64 {
        mean_in(&ChannelModel::default(), value)
    }

    fn mean_in(model: &ChannelModel, value: impl Fn(&FloorField) -> f64) -> f64 {
        let mut rng = stream(1, Purpose::AnchorField, 0);
        let draw = |_| value(&FloorField::draw(model, Point::default(), &mut rng));
        (0..20_000).map(draw).sum::<f64>() / 20_000.0
    }

    const HERE: Point = Point::new(3.0, 1.0);

    #[test]
    fn the_fast_cosine_follows_the_true_one() {
        for step in -4000..4000 {
            let turns = step as f32 * 0.0137;
            assert!((f64::from(cos_turns(turns)) - (TAU * f64::from(turns)).cos()).abs() < 1e-4);
        }
    }

    #[test]
    fn path_loss_and_the_edge_have_their_stated_values() {
        let model = ChannelModel::default();
        assert!((model.path_margin_db(60.0) + 25.0).abs() < 1e-9);
        assert_eq!(model.path_margin_db(0.0), model.path_margin_db(0.3));
        assert!((model.hearing_probability(0.8) - 0.731).abs() < 1e-3);
    }

    #[test]
    fn shadowing_has_the_stated_spread_and_correlation() {
        let variance = mean(|f| f.shadowing_db(HERE).powi(2));
        let covariance = mean(|f| f.shadowing_db(HERE) * f.shadowing_db(Point::new(4.2, 1.0)));
        assert!((variance.sqrt() - 2.5).abs() < 0.05, "{variance}");
        assert!(
            (covariance / variance - (-0.5_f64).exp()).abs() < 0.03,
            "{covariance}"
        );
    }

    #[test]
    fn a_lived_in_channel_has_its_stated_terms() {
        let model = Scenario::built_in("lived-in").unwrap().channel;
        for apart_m in [0.0_f64, 0.3, 1.2, 3.0] {
            let there = Point::new(HERE.x_m + apart_m, HERE.y_m);
            let covariance = mean_in(&model, |f| f.shadowing_db(HERE) * f.shadowing_db(there));
            assert!((covariance / 3.5_f64.powi(2) - (-apart_m / 1.2).exp()).abs() < 0.03);
        }

        let mut rng = stream(1, Purpose::Channel, 0);
        let rooms: Vec<_> = (0..2000).map(|_| model.drawn(&mut rng)).collect();
        let span = |value: fn(&ChannelModel) -> f64| {
            [f64::min, f64::max].map(|pick| rooms.iter().map(value).reduce(pick).unwrap().round())
        };
        assert_eq!(span(|room| room.loss_per_decade_db), [20.0, 35.0]);
        assert_eq!(span(|room| room.range_m), [5.0, 12.0]);

        let losses_db = [[9.0, 1.0], [3.0, 9.0], [0.0, 1.0]]
            .map(|station| model.wearer_loss_db(HERE, 0.0, station.into()).round());
        assert_eq!(losses_db, [0.0, 3.0, 6.0]);
    }

    #[test]
    fn multipath_is_rician_with_the_stated_delay_spread() {
        let power = |f: &FloorField, channel| power_ratio(f.multipath_db(HERE, channel));
        assert!((mean(|f| power(f, 40)) - 1.0).abs() < 0.02);
        // For Rician K the power has variance (2K + 1) / (K + 1)².
        assert!((mean(|f| (power(f, 40) - 1.0).powi(2)) - 5.0 / 9.0).abs() < 0.04);
        // 8 MHz apart, 2π Δf τ is 1, so the scattered fields correlate by ρ = 1 / (1 + i), and the
        // powers' covariance is (2K Re ρ + |ρ|²) / (K + 1)².
        let covariance = mean(|f| (power(f, 40) - 1.0) * (power(f, 48) - 1.0));
        assert!((covariance - 2.5 / 9.0).abs() < 0.03, "{covariance}");
    }
}
