//! The simulator in the place of a site: its files, and its hardware in real time.

mod bench;
pub mod convert;
mod demo;
mod nrf24;
#[cfg(unix)]
pub mod pty;
mod scanners;
mod site_folder;
mod uwb;

use anyhow::{Result, bail};
use plils_protocol::Key;
use plils_sim::{Room, Scenario};
use plils_site::Device;

pub use self::bench::{Bench, Pacer, Tags, carry_out};
pub use self::demo::Demo;
pub use self::nrf24::Nrf24Bench;
pub use self::scanners::{ScannerSite, Uplink};
pub use self::site_folder::{SiteFolder, config as site_config};
pub use self::uwb::UwbSite;
use crate::ingest::devices::Family;

/// One seed's room of a scenario, with one family of devices in it.
pub enum Simulation {
    /// Plils boards.
    Nrf24(Room),
    /// A UWB kit.
    Uwb(UwbSite),
    /// Bluetooth scanners.
    Scanners(ScannerSite),
}

impl Simulation {
    /// Takes a built-in scenario's name, or a file's. Unless `device` is given, one with a `[uwb]`
    /// section gets MaUWB, which serves any number of anchors and tags.
    pub fn load(scenario: &str, device: Option<Device>, seed: u64) -> Result<Self> {
        let scenario = Scenario::load(scenario)?;
        let usual = scenario.uwb.is_some().then_some(Device::Mauwb);
        Ok(match Family::of(device.or(usual).unwrap_or_default()) {
            Family::Nrf24 => Self::Nrf24(Room::new(&scenario, seed)?),
            Family::Scanners(scanner) => {
                Self::Scanners(ScannerSite::new(&scenario, scanner, seed)?)
            }
            Family::Uwb(kit) => Self::Uwb(UwbSite::new(&scenario, kit, seed)?),
        })
    }

    /// The site's files.
    pub fn folder(&self) -> Result<SiteFolder<'_>> {
        match self {
            Self::Nrf24(room) => SiteFolder::of_room(room),
            Self::Uwb(site) => Ok(site.folder()),
            Self::Scanners(site) => Ok(site.folder()),
        }
    }

    /// Switches on the hardware. A tag that it does not name is known by `port_name`, and nRF24
    /// boards have `key` if one is given.
    pub fn bench(self, port_name: &str, key: Option<Key>) -> Result<Box<dyn Bench>> {
        Ok(match self {
            Self::Nrf24(room) => {
                let mut bench = Nrf24Bench::new(&room)?;
                bench.rekey(key.unwrap_or(Key::SIMULATED));
                Box::new(bench)
            }
            Self::Uwb(site) => Box::new(site.bench(port_name)?),
            Self::Scanners(_) => bail!("scanners have no serial port; they publish to a broker"),
        })
    }
}
