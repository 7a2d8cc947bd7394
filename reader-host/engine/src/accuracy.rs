//! How far fixes lie from the truth.

use serde::Serialize;

use crate::{Fix, FloorName, Locator, NoFix, Point, Sample, quantile};

/// Horizontal error over a set of observations. The figures are `None` if none with a true position
/// got a fix.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Accuracy {
    /// How many observations there were.
    pub observations: usize,
    /// How many of them got a fix.
    pub fixes: usize,
    /// The mean error.
    pub mean_m: Option<f64>,
    /// The median error.
    pub median_m: Option<f64>,
    /// The error that 90% of fixes stay within.
    pub p90_m: Option<f64>,
    /// The share of fixes whose radius holds the truth.
    pub coverage: Option<f64>,
    /// The share of fixes that are on the right floor, on a site that has several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub right_floor: Option<f64>,
}

/// Where a tag really was.
#[derive(Clone, Copy, Debug)]
pub struct Truth {
    /// `None` if only its room is known.
    position: Option<Point>,
    floor: FloorName,
}

impl From<Point> for Truth {
    fn from(position: Point) -> Self {
        Self {
            position: Some(position),
            floor: FloorName::default(),
        }
    }
}

impl From<&Sample> for Truth {
    fn from(sample: &Sample) -> Self {
        Self {
            position: sample.measured_position(),
            floor: sample.floor,
        }
    }
}

impl Accuracy {
    /// Scores each outcome against its true position.
    pub fn of(outcomes: impl IntoIterator<Item = (Result<Fix, NoFix>, impl Into<Truth>)>) -> Self {
        let (mut observations, mut fixes, mut covered) = (0, 0, 0);
        let (mut errors_m, mut on_floors, mut on_right_floor) = (Vec::new(), 0_usize, 0);
        for (outcome, truth) in outcomes {
            observations += 1;
            if let Ok(fix) = outcome {
                let truth = truth.into();
                on_floors += usize::from(!truth.floor.is_empty());
                on_right_floor += usize::from(!truth.floor.is_empty() && fix.floor == truth.floor);
                fixes += 1;
                if let Some(error_m) = truth.position.map(|it| it.distance_m(fix.position)) {
                    covered += usize::from(error_m <= fix.radius_m);
                    errors_m.push(error_m);
                }
            }
        }
        let measured = errors_m.len();
        let per_fix = |total: f64| (measured > 0).then(|| total / measured as f64);
        Self {
            observations,
            fixes,
            mean_m: per_fix(errors_m.iter().sum()),
            median_m: quantile(&mut errors_m, 0.5),
            p90_m: quantile(&mut errors_m, 0.9),
            coverage: per_fix(covered as f64),
            right_floor: (on_floors > 0).then(|| on_right_floor as f64 / on_floors as f64),
        }
    }

    /// Locates `samples` in order and scores the outcomes.
    pub fn measure<'a>(
        mut locator: Locator,
        samples: impl IntoIterator<Item = &'a Sample>,
    ) -> Self {
        let outcome = |sample: &'a Sample| Some((locator.take(&sample.observation)?, sample));
        Self::of(samples.into_iter().filter_map(outcome))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_count_only_fixes() {
        let fix = |x_m| Ok(Fix::new(Point::new(x_m, 0.0), 2.5));
        let outcomes = [
            fix(1.0),
            fix(6.0),
            Err(NoFix::NothingHeard),
            fix(2.0),
            fix(3.0),
        ];
        let accuracy = Accuracy::of(outcomes.map(|outcome| (outcome, Point::default())));
        assert_eq!((accuracy.observations, accuracy.fixes), (5, 4));
        assert_eq!(accuracy.mean_m, Some(3.0));
        assert_eq!(accuracy.median_m, Some(2.5));
        assert_eq!(accuracy.coverage, Some(0.5));
        assert!((accuracy.p90_m.unwrap() - 5.1).abs() < 1e-9);
        assert_eq!(Accuracy::of(Vec::<(_, Point)>::new()).mean_m, None);
    }
}
