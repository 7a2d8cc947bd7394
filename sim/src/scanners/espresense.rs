//! ESPresense, versions 3 and 4, with the settings that it comes with.

use std::collections::VecDeque;
use std::f64::consts::TAU;

use super::identity::{Identity, Kind, TAG_MAJOR, TAG_UUID};
use super::{Report, Track};
use crate::scenario::ScannerConfig;

/// The time from one report to the next.
pub(super) const REPORT_S: f64 = 5.0;
/// The time over which version 4 averages.
pub(super) const MEMORY_S: f64 = 15.0;
/// The time from one telemetry message to the next.
pub(super) const TELEMETRY_S: f64 = 15.0;
/// A change of distance that is reported ahead of time.
const SKIP_DISTANCE_M: f64 = 0.5;
/// How far ahead of time version 4 reports it.
const EARLY_S: f64 = 0.6;
/// Version 3 replaces a distance that is this far from the mean of its last readings.
const SPIKE_M: f64 = 1.0;
const SPIKE_READINGS: usize = 12;
/// Version 3's one-euro filter is so slow to open that it acts as a low-pass filter at this frequency.
const CUTOFF_HZ: f64 = 0.1;

pub(super) fn topic(device: &Identity, node: &str) -> String {
    format!("espresense/devices/{}/{node}", id(device))
}

pub(super) fn status_topic(node: &str) -> String {
    format!("espresense/rooms/{node}/status")
}

/// The topic and the payload that tell how a node is doing.
pub(super) fn telemetry(node: &str, version: u8, uptime_s: f64) -> (String, String) {
    let version = if version == 3 { "v3.3.5" } else { "v4.0.6" };
    let payload = format!(
        r#"{{"uptime":{uptime_s:.0},"firm":"esp32","rssi":-61,"ver":"{version}","freeHeap":112640}}"#
    );
    (format!("espresense/rooms/{node}/telemetry"), payload)
}

pub(super) fn id(device: &Identity) -> String {
    match &device.kind {
        Kind::Beacon(minor) => format!("iBeacon:{TAG_UUID}-{TAG_MAJOR}-{minor}"),
        Kind::Node(name) => format!("node:{name}"),
        Kind::Phone(key) => format!("irk:{key:032x}"),
        Kind::Tile => format!("tile:{}", device.address("").to_lowercase()),
        Kind::Band => device.address("").to_lowercase(),
    }
}

/// What both versions keep of a device.
struct Fingerprint {
    config: ScannerConfig,
    /// The path loss exponent that distances are worked out with.
    absorption: f64,
    first_s: f64,
    heard_s: f64,
    heard: u32,
    has_news: bool,
    distance_m: f64,
    reported_m: f64,
}

impl Fingerprint {
    fn new(config: ScannerConfig, absorption: f64) -> Self {
        Self {
            config,
            absorption,
            first_s: 0.0,
            heard_s: 0.0,
            heard: 0,
            has_news: false,
            distance_m: 0.0,
            reported_m: 0.0,
        }
    }

    fn note(&mut self, time_s: f64, distance_m: f64) {
        if self.heard == 0 {
            self.first_s = time_s;
        }
        (self.heard_s, self.distance_m, self.has_news) = (time_s, distance_m, true);
        self.heard = self.heard.saturating_add(1);
    }

    fn distance_at_m(&self, rssi_dbm: f64) -> f64 {
        10_f64.powf((self.config.rssi_1m_dbm - rssi_dbm) / (10.0 * self.absorption))
    }

    /// When a report is sent that is due at `usual_s`, or at `early_s` if the device has moved.
    fn due_s(&self, usual_s: f64, early_s: f64) -> Option<f64> {
        let has_moved = (self.distance_m - self.reported_m).abs() >= SKIP_DISTANCE_M;
        let due_s = if has_moved { early_s } else { usual_s };
        self.has_news.then_some(due_s.max(self.heard_s))
    }

    /// A report with a version's own `members`, unless the device is taken to be too far away.
    fn report(&mut self, device: &Identity, members: &str) -> Option<String> {
        let (distance_m, most_m) = (self.distance_m, self.config.max_distance_m);
        self.has_news = false;
        if most_m > 0.0 && distance_m > most_m {
            return None;
        }
        self.reported_m = distance_m;
        let gaps = f64::from(self.heard.max(2) - 1);
        Some(format!(
            r#"{{"mac":"{}","id":"{}"{},"rssi@1m":{:.0},{members},"distance":{distance_m:.2},"int":{:.0}}}"#,
            device.address("").to_lowercase(),
            id(device),
            device.name_member(),
            self.config.rssi_1m_dbm,
            1000.0 * (self.heard_s - self.first_s) / gaps,
        ))
    }
}

/// Version 3 smooths only the distance. Its `rssi` is that of the last advertisement.
pub(super) struct Version3 {
    fingerprint: Fingerprint,
    rssi_dbm: f64,
    raw_m: VecDeque<f64>,
    reported_s: f64,
}

impl Version3 {
    pub fn new(config: ScannerConfig) -> Self {
        Self {
            fingerprint: Fingerprint::new(config, 3.5),
            rssi_dbm: 0.0,
            raw_m: VecDeque::new(),
            reported_s: f64::NEG_INFINITY,
        }
    }
}

impl Track for Version3 {
    fn hear(&mut self, time_s: f64, rssi_dbm: f64) {
        let known = &mut self.fingerprint;
        let raw_m = known.distance_at_m(rssi_dbm);
        if self.raw_m.len() == SPIKE_READINGS {
            self.raw_m.pop_front();
        }
        self.raw_m.push_back(raw_m);
        let (mean_m, _) = moments(self.raw_m.iter().copied());
        let calm_m = if (raw_m - mean_m).abs() > SPIKE_M {
            mean_m
        } else {
            raw_m
        };
        let weight = match known.heard {
            0 => 1.0,
            _ => 1.0 - 1.0 / (1.0 + TAU * CUTOFF_HZ * (time_s - known.heard_s)),
        };
        known.note(
            time_s,
            known.distance_m + weight * (calm_m - known.distance_m),
        );
        self.rssi_dbm = rssi_dbm;
    }

    fn due_s(&self) -> Option<f64> {
        (self.fingerprint).due_s(self.reported_s + REPORT_S, self.reported_s)
    }

    fn report(&mut self, time_s: f64, device: &Identity) -> Option<Report> {
        let (rssi_dbm, (_, variance_m2)) = (self.rssi_dbm, moments(self.raw_m.iter().copied()));
        let raw_m = self.fingerprint.distance_at_m(rssi_dbm);
        let id_type = match device.kind {
            Kind::Beacon(_) => 180,
            Kind::Node(_) => 250,
            Kind::Phone(_) => 200,
            Kind::Tile => 135,
            Kind::Band => 55,
        };
        let members = format!(
            r#""idType":{id_type},"rssi":{rssi_dbm},"raw":{raw_m:.2},"var":{variance_m2:.2}"#
        );
        let json = self.fingerprint.report(device, &members)?;
        self.reported_s = time_s;
        Some(Report { rssi_dbm, json })
    }
}

/// Version 4 gives the mean strength of the last 15 s, at multiples of 5 s on its own clock.
pub(super) struct Version4 {
    fingerprint: Fingerprint,
    /// When its clock was at a multiple of [`REPORT_S`].
    phase_s: f64,
    /// The time and the strength of each advertisement.
    readings: VecDeque<(f64, f64)>,
    rssi_dbm: f64,
    next_s: f64,
}

impl Version4 {
    pub fn new(config: ScannerConfig, phase_s: f64) -> Self {
        Self {
            fingerprint: Fingerprint::new(config, 2.7),
            phase_s,
            readings: VecDeque::new(),
            rssi_dbm: 0.0,
            next_s: f64::NEG_INFINITY,
        }
    }

    fn strengths_dbm(&self) -> impl Iterator<Item = f64> + Clone {
        self.readings.iter().map(|&(_, rssi_dbm)| rssi_dbm)
    }
}

impl Track for Version4 {
    fn hear(&mut self, time_s: f64, rssi_dbm: f64) {
        let is_old = |(heard_s, _): &mut (f64, f64)| *heard_s < time_s - MEMORY_S;
        while self.readings.pop_front_if(is_old).is_some() {}
        self.readings.push_back((time_s, rssi_dbm));
        self.rssi_dbm = mean_without_outliers(self.strengths_dbm().collect());
        let distance_m = self.fingerprint.distance_at_m(self.rssi_dbm);
        self.fingerprint.note(time_s, distance_m);
    }

    fn due_s(&self) -> Option<f64> {
        self.fingerprint.due_s(self.next_s, self.next_s - EARLY_S)
    }

    fn report(&mut self, time_s: f64, device: &Identity) -> Option<Report> {
        let rssi_dbm = (self.rssi_dbm * 100.0).round() / 100.0;
        let (_, variance_db2) = moments(self.strengths_dbm());
        let distances_m = (self.strengths_dbm()).map(|it| self.fingerprint.distance_at_m(it));
        let (_, variance_m2) = moments(distances_m);
        let members = format!(
            r#""rssi":{rssi_dbm:.2},"rxAdj":0,"rssiVar":{variance_db2:.2},"var":{variance_m2:.2}"#
        );
        let json = self.fingerprint.report(device, &members)?;
        // An early report stands for the one that was about to be due.
        let periods = ((time_s - self.phase_s + 2.0 * EARLY_S) / REPORT_S).floor();
        self.next_s = self.phase_s + (periods + 1.0) * REPORT_S;
        Some(Report { rssi_dbm, json })
    }
}

/// The mean and the variance of at least one value.
fn moments(values: impl Iterator<Item = f64> + Clone) -> (f64, f64) {
    let count = values.clone().count() as f64;
    let mean = values.clone().sum::<f64>() / count;
    (
        mean,
        values.map(|it| (it - mean).powi(2)).sum::<f64>() / count,
    )
}

/// The mean of the values, at least one, that lie within 1.5 interquartile ranges of the quartiles.
fn mean_without_outliers(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    let [low, high] = [1, 3].map(|quarters| values[quarters * values.len() / 4]);
    let fence = 1.5 * (high - low);
    values.retain(|it| (low - fence..=high + fence).contains(it));
    values.iter().sum::<f64>() / values.len() as f64
}
