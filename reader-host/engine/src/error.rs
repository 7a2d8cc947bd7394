//! Why training can fail.

use crate::{FloorName, Kind, Method};

/// Why no model could be trained.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum TrainError {
    /// The survey holds readings that the method cannot use.
    #[error("`{method}` cannot use {kind}")]
    WrongKind {
        /// The method asked for.
        method: Method,
        /// What the survey holds.
        kind: Kind,
    },
    /// The survey covers too few places.
    #[error(
        "the survey is too small: it has readings from {found} separate place(s), and this \
         method needs at least {needed}"
    )]
    TooFewPlaces {
        /// The places with anything heard.
        found: usize,
        /// The fewest that would do.
        needed: usize,
    },
    /// The method needs a position that the layout lacks.
    #[error("this method needs the anchors' positions, and anchor `{0}` has none")]
    UnplacedAnchor(String),
    /// The survey names a room that the site lacks.
    #[error("the survey names a zone `{0}`, which the site does not have")]
    UnknownRoom(String),
    /// One floor of several cannot be fitted.
    #[error("on floor `{0}`: {1}")]
    OnFloor(FloorName, Box<TrainError>),
    /// The site or survey is not one that the method can fit, for the reason given.
    #[error("{0}")]
    Unsuitable(String),
    /// A setting that the method does not have.
    #[error(
        "`{method}` has no setting `{key}`; it has {}",
        if known.is_empty() { "none".to_owned() } else { known.join(", ") }
    )]
    UnknownSetting {
        /// The method asked for.
        method: Method,
        /// The key given.
        key: String,
        /// The method's keys.
        known: Vec<String>,
    },
    /// A setting with a value that it cannot take.
    #[error("the setting `{key}` must be {expected}, not `{value}`")]
    BadSetting {
        /// The key.
        key: &'static str,
        /// The value given.
        value: String,
        /// The values that would do.
        expected: &'static str,
    },
}

impl TrainError {
    /// Refuses a survey in which fewer places were `found` than are `needed`.
    pub(crate) fn need_places(found: usize, needed: usize) -> Result<(), Self> {
        (found >= needed)
            .then_some(())
            .ok_or(Self::TooFewPlaces { found, needed })
    }
}
