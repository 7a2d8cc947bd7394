//! The positioning methods by name.

use strum::{Display, EnumString, IntoStaticStr, VariantArray, VariantNames};

use crate::Kind;

/// A way to turn observations into fixes, best first. Model files hold its name, so variants may
/// move but must not be renamed.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Display,
    EnumString,
    IntoStaticStr,
    VariantArray,
    VariantNames,
)]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
#[strum(parse_err_ty = UnknownMethod, parse_err_fn = UnknownMethod::new)]
pub enum Method {
    /// A probabilistic radio map, with a filter on its posterior.
    Bayes,
    /// Weighted nearest neighbours among the signal strengths of a survey.
    Wknn,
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
    /// The UWB paper's nearest neighbours among synthetic fingerprints.
    Knn,
    /// The UWB paper's weighted vote of KNN and the tree.
    SoftVote,
    /// The UWB paper's random forest.
    Forest,
    /// The UWB paper's decision tree.
    Tree,
    /// Linear least squares on the range circles.
    Trilateration,
}

/// Methods that share a module, and take the same kinds of readings.
#[derive(PartialEq)]
pub(crate) enum Family {
    Bayes,
    Neighbours,
    Fingerprint,
    Ranging,
}

impl Method {
    /// Every method, best first.
    pub const ALL: &[Self] = <Self as VariantArray>::VARIANTS;

    /// The name that commands and model files use.
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub(crate) fn family(self) -> Family {
        match self {
            Self::Bayes => Family::Bayes,
            Self::Wknn => Family::Neighbours,
            Self::SomSvmBp | Self::Bp | Self::Cmtl | Self::Landmarc => Family::Fingerprint,
            Self::Robust | Self::Trilateration => Family::Ranging,
            Self::Knn | Self::SoftVote | Self::Forest | Self::Tree => Family::Ranging,
        }
    }

    /// Whether the method can use readings of this kind.
    pub fn accepts(self, kind: Kind) -> bool {
        match (self.family(), kind) {
            (Family::Bayes, Kind::Counts | Kind::Strengths)
            | (Family::Fingerprint, Kind::Counts | Kind::Mrpl)
            | (Family::Neighbours, Kind::Strengths)
            | (Family::Ranging, Kind::Ranges) => true,
            (Family::Bayes, Kind::Mrpl | Kind::Ranges)
            | (Family::Neighbours, Kind::Counts | Kind::Mrpl | Kind::Ranges)
            | (Family::Fingerprint, Kind::Strengths | Kind::Ranges)
            | (Family::Ranging, Kind::Counts | Kind::Mrpl | Kind::Strengths) => false,
        }
    }

    /// The methods that can use readings of this kind. The first is the default.
    pub fn suiting(kind: Kind) -> impl Iterator<Item = Self> {
        (Self::ALL.iter().copied()).filter(move |method| method.accepts(kind))
    }
}

/// A name that is no method's.
#[derive(Debug, thiserror::Error)]
#[error("there is no method `{0}`; choose from {names}", names = <Method as VariantNames>::VARIANTS.join(", "))]
pub struct UnknownMethod(String);

impl UnknownMethod {
    fn new(name: &str) -> Self {
        Self(name.to_owned())
    }
}
