//! The paper's filter: a tag cannot have gone far since the last window.

use crate::Point;

/// After a silence this long the tag could be anywhere.
const LAPSE_S: f64 = 5.0;

/// Keeps a fix within λ of the tag's previous estimate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct StepLimit {
    /// The paper's λ.
    pub lambda_m: f64,
}

impl StepLimit {
    /// The point nearest `estimate` that is within λ of `last`, which is `elapsed_s` old.
    pub fn restrain(self, estimate: Point, last: Point, elapsed_s: f64) -> Point {
        let step_m = estimate.distance_m(last);
        if step_m <= self.lambda_m || elapsed_s > LAPSE_S {
            estimate
        } else {
            last + (estimate - last) * (self.lambda_m / step_m)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_steps_are_shortened_until_the_limit_lapses() {
        let (step_limit, last) = (StepLimit { lambda_m: 2.5 }, Point::new(1.0, 1.0));
        let (near, far) = (Point::new(2.0, 1.0), Point::new(4.0, 5.0));
        assert_eq!(step_limit.restrain(near, last, 1.0), near);
        assert_eq!(step_limit.restrain(far, last, 1.0), Point::new(2.5, 3.0));
        assert_eq!(step_limit.restrain(far, last, 60.0), far);
    }
}
