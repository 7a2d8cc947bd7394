//! The devices that scanners hear and the site does not follow. They are kept in memory alone.

use hashlink::LruCache;
use schemars::JsonSchema;
use serde::Serialize;

use super::message::Report;

/// Beyond this many, the device that was heard longest ago is dropped.
const MOST_DEVICES: usize = 1000;
/// A device is listed for this many of its scanners' periods, and no less than a minute.
const LISTED_PERIODS: f64 = 3.5;
const LEAST_LISTED_S: f64 = 60.0;
/// The scanner that hears a device best keeps that place for this many periods.
const BEST_PERIODS: f64 = 1.5;

/// A device that could be followed.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct NearbyDevice {
    /// The id under which to name it.
    pub id: String,
    /// What it calls itself.
    pub name: Option<String>,
    /// The scanner that hears it best.
    pub scanner: String,
    /// How strongly.
    pub rssi_dbm: f64,
}

struct Entry {
    device: NearbyDevice,
    best_until_s: f64,
    listed_until_s: f64,
}

pub(super) struct Nearby(LruCache<String, Entry>);

impl Nearby {
    pub fn new() -> Self {
        Self(LruCache::new(MOST_DEVICES))
    }

    pub fn hear(&mut self, scanner: String, mut report: Report, now_s: f64) {
        let (id, period_s) = (report.ids.swap_remove(0), report.firmware.usual_period_s());
        let mut entry = Entry {
            device: NearbyDevice {
                id: id.clone(),
                name: report.name,
                scanner,
                rssi_dbm: report.rssi_dbm,
            },
            best_until_s: now_s + BEST_PERIODS * period_s,
            listed_until_s: now_s + (LISTED_PERIODS * period_s).max(LEAST_LISTED_S),
        };
        if let Some(old) = self.0.remove(&id) {
            let (new, best) = (&mut entry.device, old.device);
            new.name = new.name.take().or(best.name);
            if now_s < old.best_until_s
                && best.scanner != new.scanner
                && best.rssi_dbm > new.rssi_dbm
            {
                (new.scanner, new.rssi_dbm) = (best.scanner, best.rssi_dbm);
                entry.best_until_s = old.best_until_s;
            }
        }
        self.0.insert(id, entry);
    }

    pub fn expire(&mut self, now_s: f64) {
        self.0.retain(|_, entry| now_s < entry.listed_until_s);
    }

    pub fn forget(&mut self, is_followed: impl Fn(&str) -> bool) {
        self.0.retain(|id, _| !is_followed(id));
    }

    /// The strongest first.
    pub fn list(&self) -> Vec<NearbyDevice> {
        let mut devices = Vec::from_iter(self.0.iter().map(|(_, it)| it.device.clone()));
        devices.sort_by(|a, b| (b.rssi_dbm.total_cmp(&a.rssi_dbm)).then_with(|| a.id.cmp(&b.id)));
        devices
    }
}
