//! The `[uwb]` section of a scenario.

use std::ops::RangeInclusive;

use serde::Deserialize;

use crate::Point;

/// A site's UWB kit and its errors. The defaults are those of a DW1000 kit in a clear room.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct UwbConfig {
    /// Each tag's rounds in a second.
    pub rate_hz: f64,
    /// How high all tags are.
    pub tag_height_m: f64,
    /// The anchors' heights, repeated as far as needed. With none they are level with the tags.
    pub anchor_heights_m: Vec<f64>,
    /// Anchors further than this do not answer.
    pub reach_m: f64,
    /// The share of the other ranges that is lost.
    pub lost_share: f64,
    /// Added to every range.
    pub offset_m: f64,
    /// The standard deviation of each anchor's own offset.
    pub anchor_offset_m: f64,
    /// Added for each metre.
    pub slope: f64,
    /// Added for each metre beyond the first.
    pub far_slope: f64,
    /// The standard deviation of the error that depends on the place.
    pub multipath_m: f64,
    /// The distance over which that error changes.
    pub multipath_length_m: f64,
    /// The share of links that are obstructed, beside those through walls and furniture.
    pub obstructed_share: f64,
    /// The mean excess of an obstructed range.
    pub obstruction_m: f64,
    /// The distance over which obstruction changes.
    pub obstruction_length_m: f64,
    /// The standard deviation from one round to the next.
    pub jitter_m: f64,
    /// The share of ranges with a spike.
    pub spike_share: f64,
    /// The mean size of a spike.
    pub spike_m: f64,
    /// Where the survey is taken. With none, it is near the corners and in the middle.
    pub survey_points: Vec<Point>,
    /// Where the first of the test set's resting tags are. The others are anywhere.
    pub test_points: Vec<Point>,
}

impl Default for UwbConfig {
    fn default() -> Self {
        Self {
            rate_hz: 10.0,
            tag_height_m: 1.0,
            anchor_heights_m: vec![2.0],
            reach_m: 60.0,
            lost_share: 0.01,
            offset_m: 0.15,
            anchor_offset_m: 0.05,
            slope: 0.0,
            far_slope: 0.0,
            multipath_m: 0.04,
            multipath_length_m: 0.7,
            obstructed_share: 0.0,
            obstruction_m: 0.4,
            obstruction_length_m: 3.0,
            jitter_m: 0.03,
            spike_share: 0.005,
            spike_m: 0.5,
            survey_points: Vec::new(),
            test_points: Vec::new(),
        }
    }
}

impl UwbConfig {
    /// Every number with its key and the values that it may take.
    pub(crate) fn limits(&self) -> impl Iterator<Item = (&'static str, f64, RangeInclusive<f64>)> {
        const HEIGHT_M: RangeInclusive<f64> = 0.0..=100.0;
        const ERROR_M: RangeInclusive<f64> = 0.0..=100.0;
        const LENGTH_M: RangeInclusive<f64> = 0.05..=1000.0;
        const SHARE: RangeInclusive<f64> = 0.0..=1.0;
        let heights = (self.anchor_heights_m.iter()).map(|&it| ("anchor_heights_m", it, HEIGHT_M));
        heights.chain([
            ("rate_hz", self.rate_hz, 0.01..=200.0),
            ("tag_height_m", self.tag_height_m, HEIGHT_M),
            ("reach_m", self.reach_m, LENGTH_M),
            ("lost_share", self.lost_share, SHARE),
            ("offset_m", self.offset_m, -100.0..=100.0),
            ("anchor_offset_m", self.anchor_offset_m, ERROR_M),
            ("slope", self.slope, -0.5..=1.0),
            ("far_slope", self.far_slope, -0.5..=1.0),
            ("multipath_m", self.multipath_m, ERROR_M),
            ("multipath_length_m", self.multipath_length_m, LENGTH_M),
            ("obstructed_share", self.obstructed_share, SHARE),
            ("obstruction_m", self.obstruction_m, ERROR_M),
            ("obstruction_length_m", self.obstruction_length_m, LENGTH_M),
            ("jitter_m", self.jitter_m, ERROR_M),
            ("spike_share", self.spike_share, SHARE),
            ("spike_m", self.spike_m, ERROR_M),
        ])
    }
}
