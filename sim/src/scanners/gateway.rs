//! OpenMQTTGateway, which reports the first advertisement of each scan as it was heard.

use super::identity::{Identity, Kind, TAG_MAJOR, TAG_UUID};
use super::{Report, Track};
use crate::scenario::ScannerConfig;

pub(super) fn topic(device: &Identity, gateway: &str) -> String {
    format!("home/{gateway}/BTtoMQTT/{}", device.address(""))
}

pub(super) fn status_topic(gateway: &str) -> String {
    format!("home/{gateway}/LWT")
}

pub(super) fn id(device: &Identity) -> String {
    device.address(":")
}

pub(super) struct GatewayTrack {
    config: ScannerConfig,
    /// When one of its scans began.
    phase_s: f64,
    /// The number of the last scan in which the device was heard.
    scan: Option<i64>,
    /// The time and the strength of the advertisement that is still to be reported.
    waiting: Option<(f64, f64)>,
}

impl GatewayTrack {
    pub fn new(config: ScannerConfig, phase_s: f64) -> Self {
        Self {
            config,
            phase_s,
            scan: None,
            waiting: None,
        }
    }
}

impl Track for GatewayTrack {
    fn hear(&mut self, time_s: f64, rssi_dbm: f64) {
        let (since_s, cycle_s) = (
            time_s - self.phase_s,
            self.config.scan_s + self.config.pause_s,
        );
        let scan = Some(since_s.div_euclid(cycle_s) as i64);
        if since_s.rem_euclid(cycle_s) < self.config.scan_s && scan != self.scan {
            (self.scan, self.waiting) = (scan, Some((time_s, rssi_dbm)));
        }
    }

    fn due_s(&self) -> Option<f64> {
        self.waiting.map(|(time_s, _)| time_s)
    }

    fn report(&mut self, _: f64, device: &Identity) -> Option<Report> {
        let (_, rssi_dbm) = self.waiting.take()?;
        let decoded = match device.kind {
            Kind::Beacon(minor) => format!(
                r#","brand":"GENERIC","model":"iBeacon","model_id":"IBEACON","type":"BCON","mfid":"4c00","uuid":"{}","major":{TAG_MAJOR},"minor":{minor},"txpower":{:.0}"#,
                TAG_UUID.replace('-', ""),
                self.config.rssi_1m_dbm,
            ),
            Kind::Tile | Kind::Band => String::new(),
            // Random addresses are dropped, and gateways do not advertise.
            Kind::Phone(_) | Kind::Node(_) => return None,
        };
        let (id, name) = (id(device), device.name_member());
        let json = format!(r#"{{"id":"{id}","mac_type":1{name},"rssi":{rssi_dbm}{decoded}}}"#);
        Some(Report { rssi_dbm, json })
    }
}
