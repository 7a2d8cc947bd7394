//! The decoder for inputs that have different devices.

use anyhow::Result;
use hashlink::LruCache;
use plils_engine::Tag;
use plils_site::Device;

use super::nrf24::NetworkView;
use super::scanners::NearbyDevice;
use super::{Counters, Decoded, Decoder, Delay, Instruction, PortId, Publication, Setup};

/// A tag's id is another device's to use once it has been silent for this long, which is the
/// default time after which it counts as away.
const ID_HELD_S: f64 = 60.0;
/// More tags than the reader follows.
const MOST_IDS: usize = 16_384;

/// Gives each port's bytes to the decoder of its device. Ports with one device share a decoder, so
/// that their copies of an observation merge. So do all scanners.
pub struct ByPort {
    setup: Setup,
    /// The device at each port.
    devices: Vec<Device>,
    decoders: Vec<(Device, Box<dyn Decoder>)>,
    /// For each port, the index of its decoder.
    routes: Vec<usize>,
    /// The device that last reported each tag, and when.
    holders: LruCache<Tag, (Device, f64)>,
}

impl ByPort {
    /// Takes the device at each port, in the order of their ids.
    pub fn new(setup: &Setup, devices: impl IntoIterator<Item = Device>) -> Result<Self> {
        let devices = Vec::from_iter(devices);
        let (mut decoders, mut routes) = (Vec::<(Device, _)>::new(), Vec::new());
        for &device in &devices {
            let shares =
                |other: Device| other == device || other.is_scanner() && device.is_scanner();
            let known = decoders.iter().position(|(known, _)| shares(*known));
            routes.push(known.unwrap_or(decoders.len()));
            if known.is_none() {
                decoders.push((device, setup.decoder(device)?));
            }
        }
        Ok(Self {
            setup: setup.clone(),
            devices,
            decoders,
            routes,
            holders: LruCache::new(MOST_IDS),
        })
    }

    /// The device at `port`.
    pub fn device(&self, port: PortId) -> Device {
        self.devices[port.0]
    }

    fn of(&self, port: PortId) -> &dyn Decoder {
        &*self.decoders[self.routes[port.0]].1
    }

    fn of_mut(&mut self, port: PortId) -> &mut dyn Decoder {
        &mut *self.decoders[self.routes[port.0]].1
    }

    /// Two devices cannot hear one tag, so an id that both report is two tags. Their observations
    /// would make one false track, so the later tag's give way to a notice.
    fn refuse_shared_ids(&mut self, found: &mut [Decoded], now_s: f64) {
        for decoded in found {
            let Decoded::Observation {
                observation, port, ..
            } = decoded
            else {
                continue;
            };
            let (tag, device) = (&observation.tag, self.decoders[self.routes[port.0]].0);
            match self.holders.peek(tag) {
                Some(&(holder, heard_s)) if holder != device && now_s < heard_s + ID_HELD_S => {
                    let text = format!(
                        "its tag `{tag}` is not located, since a `{holder}` tag has the same id; \
                         give one of them another"
                    );
                    *decoded = Decoded::Notice(*port, text);
                }
                _ => _ = self.holders.insert(tag.clone(), (device, now_s)),
            }
        }
    }
}

impl Decoder for ByPort {
    fn opened(&mut self, port: PortId, name: &str, now_s: f64, found: &mut Vec<Decoded>) {
        self.of_mut(port).opened(port, name, now_s, found);
    }

    fn receive(
        &mut self,
        port: PortId,
        bytes: &[u8],
        delay: Delay,
        now_s: f64,
        found: &mut Vec<Decoded>,
    ) {
        let before = found.len();
        (self.of_mut(port)).receive(port, bytes, delay, now_s, found);
        self.refuse_shared_ids(&mut found[before..], now_s);
    }

    fn receive_publication(
        &mut self,
        port: PortId,
        publication: &Publication,
        now_s: f64,
        found: &mut Vec<Decoded>,
    ) {
        (self.of_mut(port)).receive_publication(port, publication, now_s, found);
    }

    fn adopt(&mut self, setup: &Setup) -> bool {
        let is_unaffected = self.setup.has_hardware_of(setup);
        self.setup.clone_from(setup);
        (self.decoders.iter_mut()).all(|(_, it)| it.adopt(setup) || is_unaffected)
    }

    fn is_vouched_for(&self, port: PortId) -> bool {
        self.of(port).is_vouched_for(port)
    }

    fn nearby(&self) -> Option<Vec<NearbyDevice>> {
        self.decoders.iter().find_map(|(_, it)| it.nearby())
    }

    fn tick(&mut self, now_s: f64, found: &mut Vec<Decoded>) {
        let before = found.len();
        for (_, decoder) in &mut self.decoders {
            decoder.tick(now_s, found);
        }
        self.refuse_shared_ids(&mut found[before..], now_s);
    }

    fn counters(&self, port: PortId) -> Counters {
        self.of(port).counters(port)
    }

    fn message_period_s(&self, port: PortId) -> Option<f64> {
        self.of(port).message_period_s(port)
    }

    fn troubles(&self) -> Vec<String> {
        let decoders = self.decoders.iter();
        decoders.flat_map(|(_, it)| it.troubles()).collect()
    }

    fn network(&self) -> Option<NetworkView> {
        self.decoders.iter().find_map(|(_, it)| it.network())
    }

    fn instruct(&mut self, instruction: &Instruction) {
        (self.decoders.iter_mut()).for_each(|(_, it)| it.instruct(instruction));
    }

    fn outage(&self, port: PortId) -> Option<&str> {
        self.of(port).outage(port)
    }
}
