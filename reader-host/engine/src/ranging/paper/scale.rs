//! The paper's correction for ranges that read long.

use std::str::FromStr;

/// Ranges above 1 m shrink to this many percent.
#[derive(Clone, Copy, Debug, derive_more::Display)]
pub struct Scale {
    pub percent: f64,
}

impl Scale {
    /// The paper's threshold.
    pub const FROM_M: f64 = 1.0;

    pub fn apply(self, range_m: f64) -> f64 {
        if range_m > Self::FROM_M {
            range_m * self.percent / 100.0
        } else {
            range_m
        }
    }
}

impl FromStr for Scale {
    type Err = std::num::ParseFloatError;
    /// Reads `90`, `90%` or `0.9`.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let number: f64 = text.trim_end_matches('%').trim_end().parse()?;
        let is_fraction = number <= 1.0 && !text.ends_with('%');
        let percent = if is_fraction { 100.0 * number } else { number };
        Ok(Self {
            percent: (percent * 100.0).round() / 100.0,
        })
    }
}
