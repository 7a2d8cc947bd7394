//! The `[scanners]` section of a scenario.

use serde::Deserialize;

/// Bluetooth tags, and the scanners that stand in the anchors' places.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ScannerConfig {
    /// What a nominal tag is heard at from 1 m, on the default channel.
    pub rssi_1m_dbm: f64,
    /// The strength at which half of the advertisements are heard.
    pub sensitivity_dbm: f64,
    /// The share of the others that is lost, mostly while the scanner's one radio serves Wi-Fi.
    pub lost_share: f64,
    /// The standard deviation of one reading.
    pub noise_db: f64,
    /// The standard deviation of each tag's own gain.
    pub tag_gain_db: f64,
    /// The time from one advertisement to the next.
    pub advert_s: f64,
    /// How many devices that are not the site's tags are about in a live simulation.
    pub passers_by: usize,
    /// ESPresense's major version.
    pub espresense: u8,
    /// ESPresense drops a device that it takes to be further than this. 0 drops none.
    pub max_distance_m: f64,
    /// How long OpenMQTTGateway scans.
    pub scan_s: f64,
    /// How long it then pauses. It comes with 55.5 s, which is too slow to follow anyone.
    pub pause_s: f64,
}

impl Default for ScannerConfig {
    fn default() -> Self {
        Self {
            rssi_1m_dbm: -59.0,
            sensitivity_dbm: -95.0,
            lost_share: 0.3,
            noise_db: 1.0,
            tag_gain_db: 3.0,
            advert_s: 0.5,
            passers_by: 3,
            espresense: 4,
            max_distance_m: 16.0,
            scan_s: 10.0,
            pause_s: 0.0,
        }
    }
}
