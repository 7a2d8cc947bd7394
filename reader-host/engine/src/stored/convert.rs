//! Conversions between the working types and the frozen ones.

use std::sync::{Arc, OnceLock};

use nalgebra::DVector;

use super::check::{InvalidModel, require};
use super::format;
use crate::audit::Fault;
use crate::bayes::counts::{Counts, Fading};
use crate::bayes::link::LinkReading;
use crate::bayes::strength::{Reception, Strength};
use crate::bayes::{self, Bayes, fitted, link, map, margin, prior};
use crate::fingerprint::{self, Regressor, cmtl, landmarc, neighbours, network, som_svm_bp, svm};
use crate::fitted::Fitted;
use crate::ranging::paper::{self, classifier, lines, range_map, scale, tree};
use crate::ranging::{self, robust};
use crate::wknn::{self, Wknn};
use crate::{
    Anchor, AnchorId, AnchorName, Bounds, Floor, FloorName, Grid, Layout, Mrpl, Point, Polygon,
    Room, StepLimit, Suspicion, layout,
};

// Stored numbers are used as they are, which is right only while these agree. To retune one, add a
// version of the format, and translate the older ones' numbers when they are loaded.
const _: () = {
    assert!(margin::LOWEST_DB == format::LOWEST_DB && margin::STEP_DB == format::STEP_DB);
    assert!(margin::STEPS == format::STEPS && map::IMPOSSIBLE == format::IMPOSSIBLE);
    assert!(prior::OBSTACLE_ODDS == format::OBSTACLE_ODDS);
    assert!(prior::UNSURVEYED_ODDS == format::UNSURVEYED_ODDS);
    assert!(Counts::HARDWARE.gain_spread_db.1 <= format::MOST_SURVEYED_GAIN_SPREAD_DB);
    assert!(Counts::HARDWARE.unsurveyed.gain_spread_db > format::MOST_SURVEYED_GAIN_SPREAD_DB);
    assert!(wknn::SILENCE_DBM == format::SILENCE_DBM);
    assert!(matches!(Mrpl::CODES, format::MRPL_CODES));
    assert!(network::MIDDLE_CODE == format::MIDDLE_CODE);
    assert!(network::CODE_SCALE == format::CODE_SCALE);
    assert!(network::UNHEARD_CODE == format::UNHEARD_CODE);
    assert!(network::HIDDEN == format::HIDDEN_UNITS);
    assert!(network::LEAST_UNIT_M == format::LEAST_UNIT_M);
    assert!(robust::calibration::NEAR_M == format::CURVE_NEAR_M);
    assert!(scale::Scale::FROM_M == format::SCALED_FROM_M);
};

const EVEN_STEPS_DB: [f64; 3] = [format::LEVEL_STEP_DB; 3];

/// No stored number is larger. It is far beyond any coordinate, and products of a few stay finite.
const LARGEST: f64 = 1e12;

/// A working type that has the frozen form `Stored`.
pub trait Convert<Stored>: Sized {
    fn store(&self) -> Stored;
    fn load(stored: Stored) -> Result<Self, InvalidModel>;
}

/// Converts types that are their own frozen form.
macro_rules! unchanged {
    ($($plain:ty),*) => {$(
        impl Convert<Self> for $plain {
            fn store(&self) -> Self { *self }
            fn load(stored: Self) -> Result<Self, InvalidModel> { Ok(stored) }
        }
    )*};
}

/// Converts structs field by field. It does not compile unless both have just the fields listed.
macro_rules! structs {
    ($($working:ty => $stored:ident { $($field:ident),* })*) => {$(
        impl Convert<format::$stored> for $working {
            fn store(&self) -> format::$stored {
                format::$stored { $($field: self.$field.store()),* }
            }
            fn load(stored: format::$stored) -> Result<Self, InvalidModel> {
                Ok(Self { $($field: Convert::load(stored.$field)?),* })
            }
        }
    )*};
}

/// Converts enums variant by variant, by name, so that the working ones may be in any order.
macro_rules! enums {
    ($($working:ty => $stored:ident {
        $($variant:ident $(($($item:ident),*))? $({ $($field:ident),* })?),*
    })*) => {$(
        impl Convert<format::$stored> for $working {
            fn store(&self) -> format::$stored {
                match self {$(
                    Self::$variant $(($($item),*))? $({ $($field),* })? => format::$stored::$variant
                        $(($($item.store()),*))? $({ $($field: $field.store()),* })?,
                )*}
            }
            fn load(stored: format::$stored) -> Result<Self, InvalidModel> {
                Ok(match stored {$(
                    format::$stored::$variant $(($($item),*))? $({ $($field),* })? => Self::$variant
                        $(($(Convert::load($item)?),*))? $({ $($field: Convert::load($field)?),* })?,
                )*})
            }
        }
    )*};
}

unchanged! { bool, u8, u16, u32, usize, f32, [usize; 2], map::ByCell<u8>, map::ByCell<f32> }

structs! {
    Point => Point { x_m, y_m }
    Bounds => Bounds { min, max }

    Floor => Floor { name, outline, elevation_m }
    layout::Station => Station { at, z_m }
    Suspicion => Suspicion { faults }

    map::RadioMap => RadioMap { grid, tiles, tiles_by_anchor, inaudible_step, prior_mass }
    map::Tile => Tile { layers, log_prior }
    map::Layer => Layer { anchor, least, most, steps }
    link::Noise<Counts> => Noise { fading, window_db }
    Room => Room { name, area, floor }
    bayes::calibration::Calibration => RadiusCalibration {
        radius_per_spread, repeating_share, misfit_per_link
    }

    link::Noise<Strength> => StrengthNoise { fading, window_db }
    Reception => Reception { zero_dbm, fading_db, sensitivity_db, edge_db, loss }
    bayes::blend::Blend => Blend { neighbours, share }
    wknn::Neighbour => Neighbour { position, links }
    StepLimit => StepLimit { lambda_m }
    som_svm_bp::SomSvmBp => SomSvmBp { cell_subregions, classifier, networks }
    svm::Svm => Svm { classes, gamma, support, machines }
    svm::Machine => Machine { classes, terms, bias }
    network::Network => Network { area, weights }
    cmtl::Cmtl => Cmtl { cells, networks }
    landmarc::Landmarc => Landmarc { k, cells, centres }

    ranging::Fitted => Ranging { robust, paper }
    robust::model::Robust => Robust {
        calibration, height_m, height_sigma_m, tie_breaker, outline, radius_factor
    }
    robust::calibration::Coarse => Coarse { scales, area }
    robust::calibration::Curve => Curve { pivot_m, constant_m, slope, per_log_m }
    paper::Paper => Paper { stations, height_m, scale, classifier }
    scale::Scale => Scale { percent }
    range_map::RangeMap => RangeMap { stations, height_m, grid, draws }
    lines::Line => Line { slope, offset_m }
    tree::Tree => Tree { nodes }
}

enums! {
    Regressor => Regressor { SomSvmBp(it), Bp(it), Cmtl(it), Landmarc(it) }
    tree::Node => Node { Leaf { class }, Split { feature, threshold, lower } }
    Fault => Fault {
        Swapped(a, b), Misplaced(anchor, at), Scaled { factor, heights }, Unexplained(anchors),
        Coincident, OffFloor(anchors), FarApart,
        Disturbed(anchor), Stale(at, floor)
    }
}

impl Convert<Self> for f64 {
    fn store(&self) -> Self {
        *self
    }
    fn load(stored: Self) -> Result<Self, InvalidModel> {
        require(stored.abs() <= LARGEST, "numbers").map(|()| stored)
    }
}

impl<S, T: Convert<S>> Convert<Vec<S>> for Vec<T> {
    fn store(&self) -> Vec<S> {
        self.iter().map(T::store).collect()
    }
    fn load(stored: Vec<S>) -> Result<Self, InvalidModel> {
        stored.into_iter().map(T::load).collect()
    }
}

impl<S, T: Convert<S>> Convert<Option<S>> for Option<T> {
    fn store(&self) -> Option<S> {
        self.as_ref().map(T::store)
    }
    fn load(stored: Option<S>) -> Result<Self, InvalidModel> {
        stored.map(T::load).transpose()
    }
}

impl<S, T: Convert<S>> Convert<S> for Arc<T> {
    fn store(&self) -> S {
        T::store(self)
    }
    fn load(stored: S) -> Result<Self, InvalidModel> {
        T::load(stored).map(Self::new)
    }
}

impl<SA, SB, A: Convert<SA>, B: Convert<SB>> Convert<(SA, SB)> for (A, B) {
    fn store(&self) -> (SA, SB) {
        (self.0.store(), self.1.store())
    }
    fn load((a, b): (SA, SB)) -> Result<Self, InvalidModel> {
        Ok((A::load(a)?, B::load(b)?))
    }
}

impl Convert<u16> for AnchorId {
    fn store(&self) -> u16 {
        self.0
    }
    fn load(id: u16) -> Result<Self, InvalidModel> {
        Ok(Self(id))
    }
}

impl Convert<String> for AnchorName {
    fn store(&self) -> String {
        self.to_string()
    }
    fn load(name: String) -> Result<Self, InvalidModel> {
        Ok(name.into())
    }
}

impl Convert<String> for Arc<str> {
    fn store(&self) -> String {
        self.to_string()
    }

    fn load(name: String) -> Result<Self, InvalidModel> {
        Ok(name.into())
    }
}

impl Convert<format::Fading> for Fading {
    fn store(&self) -> format::Fading {
        let Self {
            scale_db,
            symmetry,
            loss,
            steps_db: _,
        } = *self;
        format::Fading {
            scale_db,
            symmetry,
            loss,
        }
    }

    fn load(
        format::Fading {
            scale_db,
            symmetry,
            loss,
        }: format::Fading,
    ) -> Result<Self, InvalidModel> {
        Ok(Self {
            scale_db,
            symmetry,
            loss,
            steps_db: EVEN_STEPS_DB,
        })
    }
}

impl Convert<String> for FloorName {
    fn store(&self) -> String {
        self.to_string()
    }

    fn load(name: String) -> Result<Self, InvalidModel> {
        name.parse().map_err(|_| InvalidModel::Senseless("floors"))
    }
}

impl Convert<format::Anchor> for Anchor {
    fn store(&self) -> format::Anchor {
        format::Anchor {
            name: self.name.store(),
            position: self.position.store(),
            z_m: self.z_m,
        }
    }

    fn load(stored: format::Anchor) -> Result<Self, InvalidModel> {
        Ok(Self {
            z_m: Convert::load(stored.z_m)?,
            ..Self::new(stored.name, Convert::load(stored.position)?)
        })
    }
}

impl Convert<format::Layout> for Layout {
    fn store(&self) -> format::Layout {
        format::Layout {
            anchors: self.anchors.store(),
            outline: self.outline(FloorName::default()).map(Convert::store),
        }
    }

    fn load(stored: format::Layout) -> Result<Self, InvalidModel> {
        Ok(Self::of_one_floor(
            Convert::load(stored.anchors)?,
            Convert::load(stored.outline)?,
        ))
    }
}

impl Convert<Vec<format::Point>> for Polygon {
    fn store(&self) -> Vec<format::Point> {
        self.corners().iter().map(Point::store).collect()
    }
    fn load(corners: Vec<format::Point>) -> Result<Self, InvalidModel> {
        Self::new(Convert::load(corners)?).map_err(|_| InvalidModel::Senseless("outline"))
    }
}

impl Convert<format::Vector> for DVector<f64> {
    fn store(&self) -> format::Vector {
        let (values, len) = (self.as_slice().to_vec(), self.len());
        format::Vector { values, len }
    }
    fn load(stored: format::Vector) -> Result<Self, InvalidModel> {
        Convert::load(stored.values).map(Self::from_vec)
    }
}

impl Convert<Vec<Vec<f64>>> for neighbours::Neighbours {
    fn store(&self) -> Vec<Vec<f64>> {
        self.means.clone()
    }
    fn load(means: Vec<Vec<f64>>) -> Result<Self, InvalidModel> {
        Convert::load(means).map(Self::new)
    }
}

impl Convert<format::TiledGrid> for Grid {
    fn store(&self) -> format::TiledGrid {
        format::TiledGrid {
            bounds: self.bounds().store(),
            columns: self.columns(),
            rows: self.rows(),
        }
    }
    fn load(stored: format::TiledGrid) -> Result<Self, InvalidModel> {
        let bounds = Bounds::load(stored.bounds)?;
        Ok(Self::dividing(bounds, stored.columns, stored.rows))
    }
}

impl Convert<format::SquareGrid> for Grid {
    fn store(&self) -> format::SquareGrid {
        format::SquareGrid {
            origin: self.bounds().min.store(),
            step_m: self.step().x_m,
            columns: self.columns(),
            rows: self.rows(),
        }
    }
    fn load(stored: format::SquareGrid) -> Result<Self, InvalidModel> {
        let (min, side_m) = Convert::load((stored.origin, stored.step_m))?;
        Ok(Self::of_squares(min, side_m, stored.columns, stored.rows))
    }
}

impl Convert<format::Bayes> for Bayes<Counts> {
    fn store(&self) -> format::Bayes {
        format::Bayes {
            map: self.fitted.map.store(),
            noise: self.noise.store(),
            gain_spread_db: self.fitted.gain_spread_db,
            calibration: self.fitted.calibration.store(),
        }
    }
    fn load(stored: format::Bayes) -> Result<Self, InvalidModel> {
        let fitted = fitted::Fitted {
            map: Convert::load(stored.map)?,
            is_surveyed: stored.gain_spread_db <= format::MOST_SURVEYED_GAIN_SPREAD_DB,
            gain_spread_db: stored.gain_spread_db,
            calibration: Convert::load(stored.calibration)?,
        };
        Ok(Self::new(fitted, Convert::load(stored.noise)?, None))
    }
}

impl Convert<format::StrengthBayes> for Bayes<Strength> {
    fn store(&self) -> format::StrengthBayes {
        format::StrengthBayes {
            map: self.fitted.map.store(),
            noise: self.noise.store(),
            blend: self.blend.store(),
            is_surveyed: self.fitted.is_surveyed,
            gain_spread_db: self.fitted.gain_spread_db,
            calibration: self.fitted.calibration.store(),
        }
    }

    fn load(stored: format::StrengthBayes) -> Result<Self, InvalidModel> {
        let fitted = fitted::Fitted {
            map: Convert::load(stored.map)?,
            is_surveyed: stored.is_surveyed,
            gain_spread_db: stored.gain_spread_db,
            calibration: Convert::load(stored.calibration)?,
        };
        Ok(Self::new(
            fitted,
            Convert::load(stored.noise)?,
            Convert::load(stored.blend)?,
        ))
    }
}

impl Convert<format::RangeCalibration> for robust::calibration::Calibration {
    fn store(&self) -> format::RangeCalibration {
        format::RangeCalibration {
            curve: self.curve.store(),
            anchors: self.anchors.store(),
            sigma_m: self.sigma_m,
            jitter_m: self.jitter_m,
            unseen_sigma_m: self.unseen_sigma_m,
            common_sigma_m: self.common_sigma_m,
            offset_sigma_m: self.offset_sigma_m,
        }
    }

    fn load(stored: format::RangeCalibration) -> Result<Self, InvalidModel> {
        Ok(Self {
            curve: Convert::load(stored.curve)?,
            anchors: Convert::load(stored.anchors)?,
            coarse: None,
            sigma_m: Convert::load(stored.sigma_m)?,
            jitter_m: Convert::load(stored.jitter_m)?,
            unseen_sigma_m: Convert::load(stored.unseen_sigma_m)?,
            common_sigma_m: Convert::load(stored.common_sigma_m)?,
            offset_sigma_m: Convert::load(stored.offset_sigma_m)?,
        })
    }
}

impl Convert<format::Wknn> for Wknn {
    fn store(&self) -> format::Wknn {
        format::Wknn {
            k: self.k,
            scans: self.scans.store(),
            radius_m: self.radius_m,
        }
    }

    fn load(stored: format::Wknn) -> Result<Self, InvalidModel> {
        Ok(Self::new(
            stored.k,
            Convert::load(stored.scans)?,
            Convert::load(stored.radius_m)?,
        ))
    }
}

impl Convert<format::Fingerprint> for fingerprint::Fitted {
    fn store(&self) -> format::Fingerprint {
        format::Fingerprint {
            anchors: self.anchors,
            regressor: self.regressor.store(),
            step_limit: self.step_limit.store(),
            radius_m: self.radius_m,
        }
    }

    fn load(stored: format::Fingerprint) -> Result<Self, InvalidModel> {
        Ok(Self {
            anchors: stored.anchors,
            regressor: Convert::load(stored.regressor)?,
            step_limit: Convert::load(stored.step_limit)?,
            radius_m: Convert::load(stored.radius_m)?,
            cells: None,
        })
    }
}

impl Convert<format::Fitted> for Fitted {
    fn store(&self) -> format::Fitted {
        match self {
            Self::Counts(it) => match it.noise.fading.steps_db {
                EVEN_STEPS_DB => format::Fitted::Bayes(it.store()),
                steps_db => format::Fitted::UnevenBayes(it.store(), steps_db),
            },
            Self::Strengths(it) => format::Fitted::Strengths(it.store()),
            Self::Wknn(it) => format::Fitted::Wknn(it.store()),
            Self::Fingerprint(it) => match &it.cells {
                None => format::Fitted::Fingerprint(it.store()),
                Some(cells) => format::Fitted::FingerprintOfFloor(it.store(), cells.store()),
            },
            Self::Ranging(it) => match &it.robust.calibration.coarse {
                None => format::Fitted::Ranging(it.store()),
                Some(coarse) => format::Fitted::CoarseRanging(it.store(), coarse.store()),
            },
        }
    }

    fn load(stored: format::Fitted) -> Result<Self, InvalidModel> {
        Ok(match stored {
            format::Fitted::Bayes(it) => Self::Counts(Convert::load(it)?),
            format::Fitted::Strengths(it) => Self::Strengths(Convert::load(it)?),
            format::Fitted::Wknn(it) => Self::Wknn(Convert::load(it)?),
            format::Fitted::Fingerprint(it) => Self::Fingerprint(Convert::load(it)?),
            format::Fitted::FingerprintOfFloor(it, cells) => {
                let cells = Some(Convert::load(cells)?);
                Self::Fingerprint(Arc::new(fingerprint::Fitted {
                    cells,
                    ..Convert::load(it)?
                }))
            }
            format::Fitted::Ranging(it) => Self::Ranging(Convert::load(it)?),
            format::Fitted::UnevenBayes(it, steps_db) => {
                let mut bayes = Bayes::<Counts>::load(it)?;
                bayes.noise.fading.steps_db = steps_db;
                Self::Counts(bayes.into())
            }
            format::Fitted::CoarseRanging(it, coarse) => {
                let mut fitted = ranging::Fitted::load(it)?;
                Arc::make_mut(&mut fitted.robust).calibration.coarse = Some(Convert::load(coarse)?);
                Self::Ranging(fitted)
            }
        })
    }
}

impl Convert<format::Classifier> for classifier::Classifier {
    fn store(&self) -> format::Classifier {
        format::Classifier {
            map: self.map.store(),
            neighbours: self.neighbours,
            trees: self.trees.store(),
        }
    }
    fn load(stored: format::Classifier) -> Result<Self, InvalidModel> {
        Ok(Self {
            map: Convert::load(stored.map)?,
            neighbours: stored.neighbours,
            trees: Convert::load(stored.trees)?,
            search: OnceLock::new(),
        })
    }
}
