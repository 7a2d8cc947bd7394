//! Rigid motions of the floor, which ranges cannot tell from each other.

use crate::Point;

/// A turn about `from`, after a flip if `is_mirrored`, and then a shift to `to`.
#[derive(Clone, Copy)]
pub struct RigidMotion {
    from: Point,
    to: Point,
    is_mirrored: bool,
    angle_rad: f64,
}

impl RigidMotion {
    /// The motion that brings the first point of each pair nearest to the second.
    pub fn fit(pairs: &[(Point, Point)], is_mirrored: bool) -> Self {
        let from = Point::mean(pairs.iter().map(|it| it.0)).unwrap_or_default();
        let to = Point::mean(pairs.iter().map(|it| it.1)).unwrap_or_default();
        let unturned = Self {
            from,
            to: Point::default(),
            is_mirrored,
            angle_rad: 0.0,
        };
        let steps = || {
            pairs
                .iter()
                .map(|&(own, wanted)| (unturned.apply(own), wanted - to))
        };
        let (sine, cosine): (f64, f64) = (
            steps().map(|(a, b)| a.cross(b)).sum(),
            steps().map(|(a, b)| a.dot(b)).sum(),
        );
        Self {
            to,
            angle_rad: sine.atan2(cosine),
            ..unturned
        }
    }

    /// The same, flipped or not as fits better.
    pub fn best(pairs: &[(Point, Point)]) -> Self {
        let [plain, mirrored] = [false, true].map(|it| Self::fit(pairs, it));
        if mirrored.misfit_m2(pairs) < plain.misfit_m2(pairs) {
            mirrored
        } else {
            plain
        }
    }

    /// The same turn, shifted so that it takes `from` exactly to `to`.
    pub fn through(self, from: Point, to: Point) -> Self {
        Self { from, to, ..self }
    }

    pub fn apply(self, point: Point) -> Point {
        let Point { x_m, y_m } = point - self.from;
        let (y_m, (sine, cosine)) = (
            if self.is_mirrored { -y_m } else { y_m },
            self.angle_rad.sin_cos(),
        );
        self.to + Point::new(cosine * x_m - sine * y_m, sine * x_m + cosine * y_m)
    }

    pub fn misfit_m2(self, pairs: &[(Point, Point)]) -> f64 {
        pairs
            .iter()
            .map(|&(own, wanted)| self.apply(own).distance_m(wanted).powi(2))
            .sum()
    }
}
