//! The parts of a plan that only sites of Bluetooth scanners have.

use plils_sim::scanners::Firmware;
use plils_sim::scenario::ScannerConfig;
use plils_site::Device;
use serde::Serialize;

use super::Price;
use crate::ingest::devices::Scanner;

/// How often scanners report, and what they cost.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ScannerBudget {
    /// Their firmware.
    pub device: Device,
    /// The time from one of a scanner's reports of a tag to the next.
    pub report_s: f64,
    /// The most reports of the site's tags that the broker has to carry.
    pub reports_per_s: f64,
    /// What the scanners and the tags cost.
    pub price: Price,
}

impl ScannerBudget {
    pub(super) fn new(scanner: Scanner, scanners: usize, tags: u32) -> Self {
        let report_s = Firmware::from(scanner).report_period_s(&ScannerConfig::default());
        Self {
            device: scanner.device(),
            report_s,
            reports_per_s: scanners as f64 * f64::from(tags) / report_s,
            price: Price::of_scanners(scanners, tags),
        }
    }
}
