//! Plils receivers: serial messages in, each frame out once, and notices about the network.

mod frames;
mod notices;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::ops::RangeInclusive;

use plils_engine::{AnchorId, LinkCounts, Observation, Readings, Window};
use plils_protocol::frame::{Entry, Frame, Part};
use plils_protocol::link::{Deframer, LinkError, Message, Status, ToReader};
use plils_protocol::packet::Packet;

use self::frames::{Frames, Fresh, Merged, stamp_s};
use self::notices::Notices;
use super::uwb::Sniffer;
use super::{Counters, Decoded, Decoder, Delay, PortId, Setup, dating};

/// The bytes that a receiver of `network` sends for `frame`.
pub fn serial_bytes(network: u16, frame: &Frame) -> Vec<u8> {
    let message = |packet| ToReader::Part { network, packet }.encode();
    frame.parts().flat_map(message).collect()
}

#[derive(Default)]
struct Port {
    deframer: Deframer,
    counters: Counters,
    sniffer: Sniffer,
    /// The receiver's own count of dropped messages, when it last told it.
    dropped: Option<u32>,
}

/// The decoder for any number of receivers of one network. A tag is named by its id, in decimal.
pub(super) struct Nrf24 {
    network: u16,
    anchors: HashMap<u16, AnchorId>,
    ports: HashMap<PortId, Port>,
    frames: Frames,
    notices: Notices,
}

impl Nrf24 {
    pub(super) fn new(setup: &Setup) -> Self {
        let schedule = setup.radio.schedule(setup.layout.anchors.len()).ok();
        Self {
            network: setup.radio.network,
            anchors: setup.anchors_by_node_id.clone(),
            ports: HashMap::new(),
            notices: Notices::new(setup, schedule.as_ref()),
            frames: Frames::new(f64::from(setup.radio.h0_ms) / 1000.0, schedule),
        }
    }

    fn port(&mut self, port: PortId) -> &mut Port {
        self.ports.entry(port).or_default()
    }

    /// Gives the frame that `message` completes, if that is news.
    fn take(
        &mut self,
        port: PortId,
        message: ToReader,
        came_s: &RangeInclusive<f64>,
        now_s: f64,
    ) -> Option<Fresh> {
        match message {
            ToReader::Part { network, .. } | ToReader::Roll { network, .. }
                if network != self.network =>
            {
                self.port(port).counters.ignored += 1;
            }
            ToReader::Part { packet, .. } => return self.take_part(port, &packet, came_s, now_s),
            ToReader::Roll {
                receiver, present, ..
            } => {
                self.port(port).counters.accepted += 1;
                self.notices.roll(receiver, present, now_s);
            }
            ToReader::Status(status) => self.take_status(port, &status, now_s),
        }
        None
    }

    fn take_status(&mut self, id: PortId, status: &Status, now_s: f64) {
        let port = self.port(id);
        port.counters.accepted += 1;
        // What it dropped before the port was opened was nobody's loss, and a restart resets it.
        let before = port
            .dropped
            .replace(status.dropped)
            .unwrap_or(status.dropped);
        port.counters.dropped += u64::from(status.dropped.saturating_sub(before));
        self.notices.status(id, status, now_s);
    }

    fn take_part(
        &mut self,
        port: PortId,
        packet: &Packet,
        came_s: &RangeInclusive<f64>,
        now_s: f64,
    ) -> Option<Fresh> {
        let merged = Part::decode(packet).map_or(Merged::Damaged, |part| {
            self.frames.add(port, part, packet, came_s, now_s)
        });
        let counters = &mut self.port(port).counters;
        match merged {
            Merged::Damaged => counters.damaged += 1,
            Merged::Repeated => counters.repeated += 1,
            Merged::Refused => counters.ignored += 1,
            Merged::Pending => counters.accepted += 1,
            Merged::Complete(fresh) => {
                counters.accepted += 1;
                self.notices.frame(port, &fresh, now_s);
                return Some(*fresh);
            }
        }
        None
    }

    fn observe(&mut self, port: PortId, fresh: &Fresh, found: &mut Vec<Decoded>) {
        let measured_s = self.frames.measured_s(fresh);
        let Frame { head, entries } = &fresh.frame;
        let link = |entry: &Entry| {
            let Some(&anchor) = self.anchors.get(&entry.reference.get()) else {
                found.push(Decoded::UnknownAnchor(entry.reference.to_string()));
                return None;
            };
            Some(LinkCounts {
                anchor,
                sent: head.sent.into(),
                heard: entry.heard.map(u16::from),
            })
        };
        let mut links: Vec<_> = entries.iter().filter_map(link).collect();
        links.sort_by_key(|link| link.anchor);
        found.push(Decoded::Observation {
            observation: Observation {
                tag: head.id.tag.to_string().into(),
                time_s: Some(measured_s),
                readings: Readings::Counts(Window {
                    links,
                    cut: head.cut,
                }),
            },
            sent_s: fresh.sent_s,
            port,
            battery_v: (head.battery_mv > 0).then(|| f64::from(head.battery_mv) / 1000.0),
            missed: fresh.missed,
            period_s: Some(self.frames.period_s(head)),
        });
    }
}

impl Decoder for Nrf24 {
    fn opened(&mut self, id: PortId, _name: &str, _now_s: f64, _found: &mut Vec<Decoded>) {
        let port = self.port(id);
        (port.deframer, port.dropped) = (Deframer::default(), None);
        self.notices.reopened(id);
        self.frames.reopened(id);
    }

    fn receive(
        &mut self,
        port: PortId,
        bytes: &[u8],
        delay: Delay,
        now_s: f64,
        found: &mut Vec<Decoded>,
    ) {
        if self.port(port).counters.accepted == 0 {
            let advice = self.port(port).sniffer.advice(bytes);
            found.extend(advice.map(|advice| Decoded::Notice(port, advice)));
        }
        let (came_s, mut frames) = (delay.before(now_s), Vec::new());
        let mut deframer = std::mem::take(&mut self.port(port).deframer);
        for outcome in bytes.iter().filter_map(|&byte| deframer.push(byte)) {
            match outcome {
                Ok(message) => frames.extend(self.take(port, message, &came_s, now_s)),
                Err(LinkError::Damaged | LinkError::TooLong) => {
                    self.port(port).counters.damaged += 1
                }
                Err(LinkError::Unknown) => self.port(port).counters.ignored += 1,
                Err(LinkError::Version(version)) => {
                    self.port(port).counters.ignored += 1;
                    self.notices.other_version(port, version, now_s);
                }
            }
        }
        self.port(port).deframer = deframer;
        dating::space_out(frames.iter_mut().map(|fresh| {
            let head = &fresh.frame.head;
            (head.id.tag, stamp_s(head.tick), &mut fresh.sent_s)
        }));
        for fresh in &frames {
            self.observe(port, fresh, found);
        }
        found.extend(self.notices.take());
    }

    fn tick(&mut self, now_s: f64, _found: &mut Vec<Decoded>) {
        self.notices.expire_rolls(now_s);
        for port in self.frames.expire(now_s) {
            self.port(port).counters.damaged += 1;
        }
    }

    fn counters(&self, port: PortId) -> Counters {
        self.ports
            .get(&port)
            .map(|port| port.counters)
            .unwrap_or_default()
    }

    fn troubles(&self) -> Vec<String> {
        self.notices.absences().to_vec()
    }

    fn outage(&self, port: PortId) -> Option<&str> {
        self.notices.outage(port)
    }
}
