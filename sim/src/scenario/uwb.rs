//! The `[uwb]` section of a scenario.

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
    /// The share of ranges that each ceiling on their way stops.
    pub ceiling_lost_share: f64,
    /// Added to every range.
    pub offset_m: f64,
    /// The standard deviation of each anchor's own offset.
    pub anchor_offset_m: f64,
    /// Added for each metre.
    pub slope: f64,
    /// The standard deviation of what each anchor adds to that.
    pub anchor_slope: f64,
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
    /// Where the survey is taken on each floor. With none, it is near the corners and in the middle.
    pub survey_points: Vec<Point>,
    /// Where the first of the test set's resting tags are, on the lowest floor. The others are
    /// anywhere.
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
            ceiling_lost_share: 0.6,
            offset_m: 0.15,
            anchor_offset_m: 0.05,
            slope: 0.0,
            anchor_slope: 0.0,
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
