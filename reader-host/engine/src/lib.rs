//! Indoor positioning: observations in, fixes out.
//!
//! [`train`] fits a [`Method`] to a survey and gives a [`Model`]. A [`Locator`] made from the model
//! turns each [`Observation`] into a [`Fix`], or says why there is none. The crate reads no files,
//! ports or clocks, so a replay and a live run that see the same observations give the same fixes.

mod accuracy;
mod audit;
mod bayes;
mod error;
mod fingerprint;
mod fitted;
mod fix;
mod forecast;
mod geometry;
mod grid;
mod layout;
mod locator;
mod method;
mod model;
mod motion;
mod names;
mod observation;
mod point_index;
mod ranging;
mod rooms;
mod statistics;
mod stored;
mod storeys;
#[cfg(test)]
mod tests;
mod tracker;
mod tracks;
mod training;
mod variant;
mod wknn;

pub use accuracy::{Accuracy, Truth};
pub use audit::Suspicion;
pub use error::TrainError;
pub use fingerprint::StepLimit;
pub use fix::{COVERAGE, Fix, NoFix, Velocity};
pub use forecast::{Forecast, PlaceForecast, WeakArea, Weakness};
pub use geometry::{Bounds, Point, Polygon, PolygonError};
pub use grid::Grid;
pub use layout::{Anchor, Floor, Layout, MAX_ANCHORS, MAX_FLOORS, USUAL_STOREY_M};
pub use locator::Locator;
pub use method::{Method, UnknownMethod};
pub use model::{Model, train};
pub use names::{AnchorId, AnchorName, BadFloorName, FloorName, Tag};
pub use observation::{
    Kind, LEVELS, LinkCounts, LinkMrpl, LinkStrength, Mrpl, Observation, Range, Readings, Sample,
    Strengths, Window,
};
pub use ranging::placement::{Frame, PlaceError, PlacedAnchor, Placement, Placing, place};
pub use ranging::{MIN_RANGES, without_range_outliers};
pub use rooms::{Confusion, Room, RoomAccuracy};
pub use statistics::quantile;
pub use stored::{
    InvalidModel, StoredFindings, StoredFloors, StoredLevels, StoredModel, StoredParts, StoredRooms,
};
pub use tracks::Filtering;
pub use training::{Trained, Training};
pub use variant::Variant;
