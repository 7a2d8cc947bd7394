//! Plils receivers: serial messages in, each frame out once, and the state of the network.

mod frames;
mod freshness;
mod notices;
mod receivers;
mod references;
mod steering;
#[cfg(test)]
mod tests;
mod view;

use std::collections::HashMap;
use std::ops::RangeInclusive;

use plils_engine::{AnchorId, LinkCounts, Observation, Readings, Window};
use plils_protocol::Key;
use plils_protocol::counts::Entry;
use plils_protocol::frame::Frame;
use plils_protocol::link::{Deframer, Delivery, Framed, LinkError, Status, ToBoard, ToReader};
use plils_protocol::message::{Kind, Opened, Proof};
use plils_protocol::packet::PacketError;
use plils_protocol::report::Report;
use plils_protocol::schedule::Epoch;

use self::frames::{Frames, Fresh, stamp_s};
use self::freshness::{Freshness, Verdict};
use self::notices::Notices;
use self::receivers::Receivers;
use self::references::References;
use self::steering::Steering;
pub use self::view::{LinkView, NetworkView, ReceiverView, ReferenceState, ReferenceView, version};
use super::uwb::Sniffer;
use super::{Counters, Decoded, Decoder, Delay, Instruction, PortId, Setup, dating};

/// How often the network is judged, and orders are given.
const REVIEW_EVERY_S: f64 = 0.5;

/// The bytes that a simulated receiver sends for `frame`, if it comes straight from its target.
pub fn serial_bytes(frame: &Frame) -> Vec<u8> {
    let (epoch, age_ms, hops) = (Epoch(1), 0, 0);
    let delivery = Delivery {
        epoch,
        age_ms,
        hops,
        message: frame.seal(epoch, &Key::SIMULATED),
    };
    ToReader::Delivery(delivery).encode().to_vec()
}

/// What to write to a port for `request`. The zero ends whatever may have been left half written.
pub fn request_bytes(request: &ToBoard) -> Vec<u8> {
    [&[0], &request.encode()[..]].concat()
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
    key: Key,
    anchors: HashMap<u16, AnchorId>,
    ports: HashMap<PortId, Port>,
    freshness: Freshness,
    frames: Frames,
    receivers: Receivers,
    references: References,
    steering: Steering,
    notices: Notices,
    /// Those of the bytes that are being decoded.
    links: Vec<Observation>,
    next_review_s: f64,
    troubles: Vec<String>,
}

impl Nrf24 {
    pub(super) fn new(setup: &Setup) -> Self {
        let schedule = setup.radio.schedule(setup.layout.anchors.len()).ok();
        let key = setup.key.unwrap_or(Key::SIMULATED);
        Self {
            key,
            anchors: setup.anchors_by_node_id.clone(),
            ports: HashMap::new(),
            freshness: Freshness::new(&key),
            receivers: Receivers::new(setup, schedule.as_ref()),
            references: References::new(setup),
            steering: Steering::new(key),
            notices: Notices::default(),
            links: Vec::new(),
            frames: Frames::new(f64::from(setup.radio.h0_ms) / 1000.0, schedule),
            next_review_s: 0.0,
            troubles: Vec::new(),
        }
    }

    fn port(&mut self, port: PortId) -> &mut Port {
        self.ports.entry(port).or_default()
    }

    fn take_status(&mut self, id: PortId, status: Status, now_s: f64, found: &mut Vec<Decoded>) {
        let port = self.port(id);
        port.counters.accepted += 1;
        // What it dropped before the port was opened was nobody's loss, and a restart resets it.
        let before = port
            .dropped
            .replace(status.dropped)
            .unwrap_or(status.dropped);
        port.counters.dropped += u64::from(status.dropped.saturating_sub(before));
        let now = status.receiver.map(|it| it.now);
        if now.is_some_and(|it| self.freshness.needs_proof(it)) {
            found.extend(self.freshness.question(id));
        }
        let is_vouched = now.is_some_and(|it| self.freshness.vouches_for(it));
        for text in self.references.describe(status.suspects) {
            self.notices.give(id, text, now_s);
        }
        self.receivers
            .take(id, (status, is_vouched), self.steering.register(), now_s);
    }

    /// Gives the frame in `delivery`, if that is news.
    fn take_delivery(
        &mut self,
        port: PortId,
        delivery: &Delivery,
        came_s: &RangeInclusive<f64>,
        now_s: f64,
    ) -> Option<Fresh> {
        let opened = delivery.message.open(delivery.epoch, &self.key);
        let outcome = opened.and_then(|it| self.take_message(port, (delivery, &it), came_s, now_s));
        let counters = &mut self.port(port).counters;
        match outcome {
            Ok((Verdict::New, fresh)) => {
                counters.accepted += 1;
                return fresh;
            }
            Ok((Verdict::Repeated, _)) => counters.repeated += 1,
            Ok((Verdict::Unproven, _))
            | Err(PacketError::Unauthentic | PacketError::Field("kind")) => {
                counters.ignored += 1;
            }
            Err(PacketError::Field(_)) => counters.damaged += 1,
        }
        None
    }

    fn take_message(
        &mut self,
        port: PortId,
        (delivery, message): (&Delivery, &Opened),
        came_s: &RangeInclusive<f64>,
        now_s: f64,
    ) -> Result<(Verdict, Option<Fresh>), PacketError> {
        let (epoch, label) = (delivery.epoch, &message.label);
        match label.kind {
            Kind::PROOF => Ok((
                self.freshness
                    .prove(Proof::read(message)?, epoch, label.tick),
                None,
            )),
            Kind::REPORT => {
                let report = Report::read(message)?;
                let verdict = self
                    .freshness
                    .judge(port, epoch, label, report.health.board_mark);
                if verdict == Verdict::New {
                    self.links.extend(self.links_of(&report));
                    for text in self.references.take(report, now_s) {
                        self.notices.give(port, text, now_s);
                    }
                }
                Ok((verdict, None))
            }
            _ => {
                let frame = Frame::read(message)?;
                let verdict = self
                    .freshness
                    .judge(port, epoch, label, frame.head.id.board_mark);
                if verdict == Verdict::Unproven {
                    return Ok((verdict, None));
                }
                // A receiver that is always second must have its clock known too, for when it stalls.
                let sent_s = self
                    .frames
                    .sent_s(port, label.tick, delivery.age_ms, came_s);
                let fresh = (verdict == Verdict::New).then(|| self.frames.admit(frame, sent_s));
                if let Some(fresh) = &fresh {
                    self.steering.hear(&fresh.frame.head, sent_s);
                    for text in notices::of_frame(fresh, &self.references) {
                        self.notices.give(port, text, now_s);
                    }
                }
                Ok((verdict, fresh))
            }
        }
    }

    /// What a reference has counted of the site's anchors in a whole link period.
    fn links_of(&self, Report { health, links }: &Report) -> Option<Observation> {
        let name = self
            .references
            .anchor(health.reference.get())
            .filter(|_| health.sent > 0)?;
        let mut links = Vec::from_iter(
            links
                .iter()
                .filter_map(|entry| self.counts(entry, health.sent)),
        );
        links.sort_by_key(|link| link.anchor);
        Some(Observation::of_links(
            name,
            Readings::Counts(Window {
                links,
                cut: health.cut,
            }),
        ))
    }

    fn counts(&self, entry: &Entry, sent: u8) -> Option<LinkCounts> {
        Some(LinkCounts {
            anchor: *self.anchors.get(&entry.reference.get())?,
            sent: sent.into(),
            heard: entry.heard.map(u16::from),
        })
    }

    fn observe(&mut self, port: PortId, fresh: &Fresh, found: &mut Vec<Decoded>) {
        let measured_s = self.frames.measured_s(fresh);
        let Frame { head, entries } = &fresh.frame;
        let link = |entry: &Entry| {
            let counts = self.counts(entry, head.sent);
            if counts.is_none() {
                found.push(Decoded::UnknownAnchor(entry.reference.to_string()));
            }
            counts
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
    fn opened(&mut self, id: PortId, name: &str, _now_s: f64, found: &mut Vec<Decoded>) {
        let port = self.port(id);
        (port.deframer, port.dropped) = (Deframer::default(), None);
        found.extend(self.freshness.question(id));
        self.freshness.reopened(id);
        self.receivers.opened(id, name);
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
                Ok(ToReader::Status(status)) => self.take_status(port, status, now_s, found),
                Ok(ToReader::Delivery(delivery)) => {
                    frames.extend(self.take_delivery(port, &delivery, &came_s, now_s));
                }
                Err(LinkError::Damaged | LinkError::TooLong) => {
                    self.port(port).counters.damaged += 1
                }
                Err(LinkError::Unknown) => self.port(port).counters.ignored += 1,
                Err(LinkError::Version(version)) => {
                    // It is understood well enough to say why it brings no tag.
                    self.port(port).counters.accepted += 1;
                    self.receivers.take_other_version(port, version);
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
        found.extend(self.links.drain(..).map(Decoded::Links));
        found.extend(self.notices.take());
    }

    fn tick(&mut self, now_s: f64, found: &mut Vec<Decoded>) {
        if now_s < self.next_review_s {
            return;
        }
        self.next_review_s = now_s + REVIEW_EVERY_S;
        self.receivers.review(now_s);
        self.references.review(self.receivers.working_plan(), now_s);
        found.extend(
            self.steering
                .orders(&self.receivers, &self.references, now_s),
        );
        self.troubles = (self.receivers.troubles(self.steering.register(), now_s))
            .chain(self.references.troubles(self.steering.register()))
            .collect();
    }

    fn counters(&self, port: PortId) -> Counters {
        self.ports
            .get(&port)
            .map(|port| port.counters)
            .unwrap_or_default()
    }

    fn troubles(&self) -> Vec<String> {
        self.troubles.clone()
    }

    fn network(&self) -> Option<NetworkView> {
        Some(NetworkView {
            references: self.references.view(&self.receivers),
            receivers: self.receivers.view(),
            tags_to_change: self.steering.tags_to_change(),
        })
    }

    fn instruct(&mut self, instruction: &Instruction) {
        self.steering.instruct(instruction);
    }

    fn outage(&self, port: PortId) -> Option<&str> {
        self.receivers.outage(port)
    }
}
