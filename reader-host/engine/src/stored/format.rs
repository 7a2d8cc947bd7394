//! The model in versions 1 to 5 of the model file. Never edit what is here.
//!
//! Postcard writes fields in order and variants by position, with no names. Each field means what
//! the working type's field of that name meant when this was frozen, given these constants.

use serde::{Deserialize, Serialize};

/// A map's step `n` is a margin of `LOWEST_DB + n * STEP_DB`, and is below `STEPS`.
pub const LOWEST_DB: f64 = -24.0;
pub const STEP_DB: f64 = 0.5;
pub const STEPS: usize = 128;
/// Tiles are numbered row by row, and have this many cells along each side.
pub const TILE_SIDE: usize = 8;
/// The log prior where no tag can be, and the odds that mark obstacles and unsurveyed floor.
pub const IMPOSSIBLE: f32 = -1e4;
pub const OBSTACLE_ODDS: f64 = 0.001;
pub const UNSURVEYED_ODDS: f64 = 0.25;
/// A map was surveyed if its `gain_spread_db` is at most this.
pub const MOST_SURVEYED_GAIN_SPREAD_DB: f64 = 0.6;
/// The step between power levels.
pub const LEVEL_STEP_DB: f64 = 6.0;
/// A [`Neighbour`] holds each strength above this, raised to the power e.
pub const SILENCE_DBM: f64 = -105.0;
/// Fingerprints hold these codes, and 0 for an anchor that was not heard.
pub const MRPL_CODES: [u8; 4] = [8, 10, 12, 14];
/// A network's input is `(code - MIDDLE_CODE) * CODE_SCALE`, with `UNHEARD_CODE` in place of 0.
pub const MIDDLE_CODE: f64 = 12.0;
pub const CODE_SCALE: f64 = 0.25;
pub const UNHEARD_CODE: f64 = 16.0;
pub const HIDDEN_UNITS: usize = 10;
/// The unit of its outputs is half the longer side of its area, and at least this.
pub const LEAST_UNIT_M: f64 = 0.1;
/// A [`Curve`] adds this to distances before it takes their logarithm.
pub const CURVE_NEAR_M: f64 = 0.5;
/// A [`Scale`] applies to ranges above this.
pub const SCALED_FROM_M: f64 = 1.0;

#[derive(Serialize, Deserialize)]
pub struct Model {
    pub method: String,
    pub variant: Vec<(String, String)>,
    pub layout: Layout,
    pub fitted: Fitted,
}

#[derive(Serialize, Deserialize)]
pub enum Fitted {
    Fingerprint(Fingerprint),
    Bayes(Bayes),
    Ranging(Ranging),
    /// This and those after it came with version 3.
    Strengths(StrengthBayes),
    Wknn(Wknn),
    /// With the cells that tell its floor from the others.
    FingerprintOfFloor(Fingerprint, Vec<Vec<f64>>),
    /// This and those after it came with version 4. It has the dB from each level to the next, highest
    /// first, which are otherwise [`LEVEL_STEP_DB`].
    UnevenBayes(Bayes, [f64; 3]),
    CoarseRanging(Ranging, Coarse),
}

/// What version 3 adds for a site with several floors. The [`Model`] then has no outline.
#[derive(Serialize, Deserialize)]
pub struct Floors {
    pub floors: Vec<Floor>,
    /// For each anchor.
    pub of_anchors: Vec<String>,
    /// The floor that [`Model::fitted`] is for.
    pub first: String,
    pub further: Vec<(String, Fitted)>,
}

#[derive(Serialize, Deserialize)]
pub struct Floor {
    pub name: String,
    pub outline: Option<Vec<Point>>,
    pub elevation_m: Option<f64>,
}

#[derive(Serialize, Deserialize)]
pub struct Point {
    pub x_m: f64,
    pub y_m: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Bounds {
    pub min: Point,
    pub max: Point,
}

#[derive(Serialize, Deserialize)]
pub struct Layout {
    pub anchors: Vec<Anchor>,
    pub outline: Option<Vec<Point>>,
}

#[derive(Serialize, Deserialize)]
pub struct Anchor {
    pub name: String,
    pub position: Option<Point>,
    pub z_m: Option<f64>,
}

#[derive(Serialize, Deserialize)]
pub struct Station {
    pub at: Point,
    pub z_m: Option<f64>,
}

#[derive(Serialize, Deserialize)]
pub struct Suspicion {
    pub faults: Vec<Fault>,
}

#[derive(Serialize, Deserialize)]
pub enum Fault {
    Swapped(u16, u16),
    Misplaced(u16, Point),
    Scaled {
        factor: f64,
        heights: bool,
    },
    Unexplained(Vec<u16>),
    Coincident,
    OffFloor(Vec<u16>),
    FarApart,
    /// This and those after it came with version 4.
    Disturbed(u16),
    Stale(Point, String),
}

#[derive(Serialize, Deserialize)]
pub struct Bayes {
    pub map: RadioMap,
    pub noise: Noise,
    pub gain_spread_db: f64,
    pub calibration: RadiusCalibration,
}

#[derive(Serialize, Deserialize)]
pub struct RadioMap {
    pub grid: TiledGrid,
    pub tiles: Vec<Tile>,
    pub tiles_by_anchor: Vec<Vec<u32>>,
    pub inaudible_step: u8,
    pub prior_mass: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Tile {
    pub layers: Vec<Layer>,
    pub log_prior: [[f32; TILE_SIDE]; TILE_SIDE],
}

#[derive(Serialize, Deserialize)]
pub struct TiledGrid {
    pub bounds: Bounds,
    pub columns: usize,
    pub rows: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Layer {
    pub anchor: u16,
    pub least: u8,
    pub most: u8,
    pub steps: [[u8; TILE_SIDE]; TILE_SIDE],
}

#[derive(Serialize, Deserialize)]
pub struct Noise {
    pub fading: Fading,
    pub window_db: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Fading {
    pub scale_db: f64,
    pub symmetry: f64,
    pub loss: f64,
}

#[derive(Serialize, Deserialize)]
pub struct RadiusCalibration {
    pub radius_per_spread: f64,
    pub repeating_share: f64,
    pub misfit_per_link: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Fingerprint {
    pub anchors: usize,
    pub regressor: Regressor,
    pub step_limit: Option<StepLimit>,
    pub radius_m: f64,
}

#[derive(Serialize, Deserialize)]
pub struct StepLimit {
    pub lambda_m: f64,
}

#[derive(Serialize, Deserialize)]
pub enum Regressor {
    SomSvmBp(SomSvmBp),
    Bp(Network),
    Cmtl(Cmtl),
    Landmarc(Landmarc),
}

#[derive(Serialize, Deserialize)]
pub struct SomSvmBp {
    pub cell_subregions: Vec<(Point, usize)>,
    pub classifier: Svm,
    pub networks: Vec<Network>,
}

#[derive(Serialize, Deserialize)]
pub struct Svm {
    pub classes: usize,
    pub gamma: f64,
    pub support: Vec<Vector>,
    pub machines: Vec<Machine>,
}

#[derive(Serialize, Deserialize)]
pub struct Machine {
    pub classes: [usize; 2],
    pub terms: Vec<(usize, f64)>,
    pub bias: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Network {
    pub area: Bounds,
    pub weights: Vector,
}

#[derive(Serialize, Deserialize)]
pub struct Vector {
    pub values: Vec<f64>,
    pub len: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Cmtl {
    pub cells: Vec<Vec<f64>>,
    pub networks: Vec<Network>,
}

#[derive(Serialize, Deserialize)]
pub struct Landmarc {
    pub k: usize,
    pub cells: Vec<Vec<f64>>,
    pub centres: Vec<Point>,
}

#[derive(Serialize, Deserialize)]
pub struct Ranging {
    pub robust: Robust,
    pub paper: Option<Paper>,
}

#[derive(Serialize, Deserialize)]
pub struct Robust {
    pub calibration: RangeCalibration,
    pub height_m: f64,
    pub height_sigma_m: f64,
    pub tie_breaker: Point,
    pub outline: Option<Vec<Point>>,
    pub radius_factor: f64,
}

#[derive(Serialize, Deserialize)]
pub struct RangeCalibration {
    pub curve: Curve,
    pub anchors: Vec<(Station, f64)>,
    pub sigma_m: f64,
    pub jitter_m: f64,
    pub unseen_sigma_m: f64,
    pub common_sigma_m: f64,
    pub offset_sigma_m: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Curve {
    pub pivot_m: f64,
    pub constant_m: f64,
    pub slope: f64,
    pub per_log_m: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Paper {
    pub stations: Vec<Station>,
    pub height_m: f64,
    pub scale: Scale,
    pub classifier: Option<Classifier>,
}

#[derive(Serialize, Deserialize)]
pub struct Scale {
    pub percent: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Classifier {
    pub map: RangeMap,
    pub neighbours: (u16, u32),
    pub trees: (Vec<Tree>, u32),
}

#[derive(Serialize, Deserialize)]
pub struct RangeMap {
    pub stations: Vec<Station>,
    pub height_m: f64,
    pub grid: SquareGrid,
    pub draws: Vec<Vec<Line>>,
}

#[derive(Serialize, Deserialize)]
pub struct SquareGrid {
    pub origin: Point,
    pub step_m: f64,
    pub columns: usize,
    pub rows: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Line {
    pub slope: f64,
    pub offset_m: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Tree {
    pub nodes: Vec<Node>,
}

#[derive(Serialize, Deserialize)]
pub enum Node {
    Leaf {
        class: u32,
    },
    Split {
        feature: u16,
        threshold: f32,
        lower: u32,
    },
}

#[derive(Serialize, Deserialize)]
pub struct StrengthBayes {
    pub map: RadioMap,
    pub noise: StrengthNoise,
    pub blend: Option<Blend>,
    pub is_surveyed: bool,
    pub gain_spread_db: f64,
    pub calibration: RadiusCalibration,
}

#[derive(Serialize, Deserialize)]
pub struct StrengthNoise {
    pub fading: Reception,
    pub window_db: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Reception {
    pub zero_dbm: f64,
    pub fading_db: f64,
    pub sensitivity_db: f64,
    pub edge_db: f64,
    pub loss: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Blend {
    pub neighbours: Wknn,
    pub share: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Wknn {
    pub k: u16,
    pub scans: Vec<Neighbour>,
    pub radius_m: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Neighbour {
    pub position: Point,
    pub links: Vec<(u16, f32)>,
}

/// What version 4 adds.
#[derive(Default, Serialize, Deserialize)]
pub struct Rooms {
    pub rooms: Vec<Room>,
    /// For each floor that is fitted.
    pub shares_by_room: Vec<f64>,
}

#[derive(Serialize, Deserialize)]
pub struct Room {
    pub name: String,
    pub area: Vec<Point>,
    pub floor: String,
}

#[derive(Serialize, Deserialize)]
pub struct Coarse {
    pub scales: Vec<f64>,
    pub area: Bounds,
}

/// What version 5 adds: the anchors whose levels are not an nRF24's, each with them in dBm.
#[derive(Default, Serialize, Deserialize)]
pub struct Levels(pub Vec<(u16, [i8; 4])>);
