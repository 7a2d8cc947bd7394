//! Which inputs a command reads: those of the site, or those of its command line.

use anyhow::{Result, bail, ensure};
use plils_site::config::{self, base_topic};
use plils_site::{Device, Site};

use super::Subscription;
use super::serial::{SerialPort, is_same_port};
use crate::ingest::broker::Broker;
use crate::ingest::devices::Family;

/// Where bytes come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    /// A port of this machine.
    Serial(SerialPort),
    /// The port of the `plils forward` with this name.
    Forwarded(String, Broker),
    /// Scanners on a broker.
    Scanners(Subscription),
    /// This program itself, through the line that [`Intake::take_lines`](super::Intake::take_lines)
    /// gives.
    Memory(String),
}

impl Source {
    /// What messages and health call it.
    pub fn name(&self) -> &str {
        match self {
            Self::Serial(port) => &port.path,
            Self::Scanners(subscription) => &subscription.base,
            Self::Forwarded(name, _) | Self::Memory(name) => name,
        }
    }
}

/// A source of bytes, and the device that sends them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input {
    /// Where its bytes come from.
    pub source: Source,
    /// What is plugged in.
    pub device: Device,
}

/// What a command says about inputs. Whatever it says takes the place of the site's settings.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Serial ports.
    pub ports: Vec<String>,
    /// The names of inputs that this program feeds itself.
    pub memory: Vec<String>,
    /// The device at every input.
    pub device: Option<Device>,
    /// The speed of every serial port.
    pub baud: Option<u32>,
}

impl Selection {
    /// The device that stands for all the inputs, which give one kind of readings.
    pub fn main_device(&self, site: &Site) -> Device {
        (self.device.or(site.config.main_device())).unwrap_or_default()
    }

    /// The inputs that are meant at `site`.
    pub fn inputs(&self, site: &Site) -> Result<Vec<Input>> {
        let config = &site.config;
        let input = |source, own: Option<Device>| Input {
            device: self.device.or(own).unwrap_or(self.main_device(site)),
            source,
        };
        let serial = |path, baud| Source::Serial(SerialPort::new(path, self.baud.or(baud)));
        let memory = self.memory.iter().cloned().map(Source::Memory);
        let mut inputs = Vec::from_iter(memory.map(|source| input(source, None)));
        for (index, path) in self.ports.iter().enumerate() {
            ensure!(
                !self.ports[..index].contains(path),
                "--port {path} is given twice"
            );
            let is_it = |port: &String| is_same_port(port, path);
            let listed = (config.inputs.iter()).find(|it| it.port.as_ref().is_some_and(is_it));
            let listed = listed.cloned().unwrap_or_default();
            inputs.push(input(serial(path, listed.baud), listed.device));
        }
        if let Some(at_port) =
            (inputs.iter().skip(self.memory.len())).find(|it| it.device.is_scanner())
        {
            bail!(
                "`{}` scanners have no port; they are heard on the broker of [mqtt] in {}",
                at_port.device,
                Site::CONFIG
            );
        }
        if !inputs.is_empty() {
            return Ok(inputs);
        }
        // Scanners need no table of their own.
        let implied = (config.inputs.is_empty() && self.main_device(site).is_scanner())
            .then(config::Input::default);
        for listed in config.inputs.iter().chain(&implied) {
            let device = self
                .device
                .or(listed.device)
                .unwrap_or(self.main_device(site));
            let broker = || (config.mqtt.as_ref()).map(|it| Broker::of_site(&site.folder, it));
            let source = match (Family::of(device), &listed.port, &listed.forwarded) {
                (Family::Scanners(firmware), None, None) => broker().transpose()?.map(|broker| {
                    let base = listed
                        .topic
                        .as_deref()
                        .map_or(firmware.usual_topic(), base_topic);
                    Source::Scanners(Subscription {
                        firmware,
                        base: base.to_owned(),
                        broker,
                    })
                }),
                (Family::Nrf24 | Family::Uwb(_), Some(path), _) => Some(serial(path, listed.baud)),
                (Family::Nrf24 | Family::Uwb(_), None, Some(name)) => {
                    (broker().transpose()?).map(|broker| Source::Forwarded(name.clone(), broker))
                }
                _ => bail!(
                    "--device {device} does not suit the [[inputs]] of {}",
                    Site::CONFIG
                ),
            };
            inputs.extend(source.map(|source| Input { source, device }));
        }
        Ok(inputs)
    }
}

#[cfg(test)]
mod tests {
    use plils_site::config::Config;

    use super::*;

    #[test]
    fn scanners_need_only_a_device_and_a_broker() {
        let names = |config: &str, ports: &[&str]| {
            let config = format!("device = 'espresense'\n{config}");
            let site = Site {
                config: Config::parse("site.toml".as_ref(), &config)?,
                ..Site::default()
            };
            let selection = Selection {
                ports: ports.iter().map(|&port| port.to_owned()).collect(),
                ..Selection::default()
            };
            let inputs = selection.inputs(&site)?;
            anyhow::Ok(Vec::from_iter(
                inputs.iter().map(|it| it.source.name().to_owned()),
            ))
        };
        let with_broker = |inputs: &str| {
            names(
                &format!("mqtt.url = 'mqtt://localhost'\ninputs = [{inputs}]"),
                &[],
            )
        };
        assert_eq!(names("", &[]).unwrap(), [""; 0]);
        assert_eq!(with_broker("").unwrap(), ["espresense"]);
        let both = "{ topic = 'flat/ble/devices/#' }, { device = 'openmqttgateway' }";
        assert_eq!(with_broker(both).unwrap(), ["flat/ble", "home"]);
        for (outcome, cause) in [
            (names("", &["tty"]), "have no port"),
            (names("inputs = [{}]", &[]), "need an [mqtt] table"),
            (with_broker("{ port = 'tty' }"), "remove this key"),
            (with_broker("{ topic = 'a/+/b' }"), "topics start with"),
            (with_broker("{}, {}"), "given twice"),
            (
                with_broker("{ device = 'mauwb', port = 'a', topic = 'b' }"),
                "it needs `device",
            ),
        ] {
            let error = outcome.unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }

    #[test]
    fn the_command_line_goes_before_an_inputs_device_and_that_before_the_sites() {
        let devices = |config: &str, ports: &[&str], device| {
            let site = Site {
                config: Config::parse("site.toml".as_ref(), config).unwrap(),
                ..Site::default()
            };
            let selection = Selection {
                ports: ports.iter().map(|&port| port.to_owned()).collect(),
                device,
                ..Selection::default()
            };
            let inputs = selection.inputs(&site).unwrap();
            Vec::from_iter(inputs.iter().map(|input| input.device.to_string()))
        };
        let mixed =
            "device = 'dwm1001'\ninputs = [{ port = 'a', device = 'mauwb' }, { port = 'b' }]";
        assert_eq!(devices(mixed, &[], None), ["mauwb", "dwm1001"]);
        assert_eq!(devices(mixed, &["c", "a"], None), ["dwm1001", "mauwb"]);
        assert_eq!(devices(mixed, &[], Some(Device::Nrf24)), ["nrf24"; 2]);
        let by_other_name = mixed.replace("'a'", "'src'");
        assert_eq!(devices(&by_other_name, &["./src"], None), ["mauwb"]);
        // A further port must give what the site's inputs give.
        let outdated = "device = 'nrf24'\ninputs = [{ port = 'a', device = 'mauwb' }]";
        assert_eq!(devices(outdated, &["a", "c"], None), ["mauwb"; 2]);
    }
}
