//! The positioning methods by name.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Kind;

/// A way to turn observations into fixes. Stored by name, so variants may move.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "&str")]
pub enum Method {
    /// A probabilistic radio map of the packet counts, with a filter on its posterior.
    Bayes,
    /// The Plils paper's: SOM subregions, an SVM to choose one, and a network for each.
    SomSvmBp,
    /// One back-propagation network for the whole site.
    Bp,
    /// CMTL+: a network for each cluster of neighbours, with interpolated virtual points.
    Cmtl,
    /// LANDMARC-style weighted nearest neighbours.
    Landmarc,
    /// A robust fit and Kalman filter on calibrated ranges.
    Robust,
    /// Linear least squares on the range circles.
    Trilateration,
    /// The UWB paper's nearest neighbours among synthetic fingerprints.
    Knn,
    /// The UWB paper's decision tree.
    Tree,
    /// The UWB paper's random forest.
    Forest,
    /// The UWB paper's weighted vote of KNN and the tree.
    SoftVote,
}

impl Method {
    /// Every method, best first.
    pub const ALL: &[Self] = &[
        Self::Bayes,
        Self::SomSvmBp,
        Self::Bp,
        Self::Cmtl,
        Self::Landmarc,
        Self::Robust,
        Self::Knn,
        Self::SoftVote,
        Self::Forest,
        Self::Tree,
        Self::Trilateration,
    ];

    /// The name that commands and model files use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Bayes => "bayes",
            Self::SomSvmBp => "som-svm-bp",
            Self::Bp => "bp",
            Self::Cmtl => "cmtl",
            Self::Landmarc => "landmarc",
            Self::Robust => "robust",
            Self::Trilateration => "trilateration",
            Self::Knn => "knn",
            Self::Tree => "tree",
            Self::Forest => "forest",
            Self::SoftVote => "soft-vote",
        }
    }

    /// Whether the method can use readings of this kind.
    pub fn accepts(self, kind: Kind) -> bool {
        match self {
            Self::Bayes => kind == Kind::Counts,
            Self::SomSvmBp | Self::Bp | Self::Cmtl | Self::Landmarc => kind != Kind::Ranges,
            Self::Robust
            | Self::Trilateration
            | Self::Knn
            | Self::Tree
            | Self::Forest
            | Self::SoftVote => kind == Kind::Ranges,
        }
    }

    /// The methods that can use readings of this kind. The first is the default.
    pub fn suiting(kind: Kind) -> impl Iterator<Item = Self> {
        Self::ALL
            .iter()
            .copied()
            .filter(move |method| method.accepts(kind))
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A name that is no method's.
#[derive(Debug, thiserror::Error)]
#[error("there is no method `{0}`; choose from {names}", names = known_names())]
pub struct UnknownMethod(String);

fn known_names() -> String {
    Method::ALL
        .iter()
        .map(|method| method.name())
        .collect::<Vec<_>>()
        .join(", ")
}

impl FromStr for Method {
    type Err = UnknownMethod;
    fn from_str(name: &str) -> Result<Self, UnknownMethod> {
        let known = Self::ALL
            .iter()
            .find(|method| method.name().eq_ignore_ascii_case(name));
        known.copied().ok_or_else(|| UnknownMethod(name.to_owned()))
    }
}

impl TryFrom<String> for Method {
    type Error = UnknownMethod;
    fn try_from(name: String) -> Result<Self, UnknownMethod> {
        name.parse()
    }
}

impl From<Method> for &str {
    fn from(method: Method) -> Self {
        method.name()
    }
}
