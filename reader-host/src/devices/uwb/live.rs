//! The decoder for the ports of a running site.

use std::collections::{BTreeMap, HashMap, VecDeque};

use anyhow::Result;
use plils_engine::{Layout, Observation, Tag};

use super::shell::Shell;
use super::stream::{Event, Stream};
use super::{AnchorIds, Kit, Round};
use crate::devices::{Counters, Decoded, Decoder, PortId};

/// Every anchor that is plugged in prints each round. Copies come within this time of each other,
const COPIES_WITHIN_S: f64 = 2.0;
/// and within this many rounds.
const COPIES_WITHIN_ROUNDS: usize = 32;
/// Rounds that arrive together are given times this far apart.
const LEAST_STEP_S: f64 = 0.001;

struct Port {
    /// The name of a tag that its lines do not name.
    own_tag: Tag,
    stream: Stream,
    shell: Option<Shell>,
}

/// A round that has been passed on.
struct Passed {
    sequence: Option<u8>,
    port: PortId,
    time_s: f64,
}

/// Reads any number of ports with one kind of kit.
pub struct KitDecoder {
    anchors: AnchorIds,
    ports: BTreeMap<PortId, Port>,
    /// Each tag's latest rounds, newest first. The width of the kits' ids bounds the tags.
    passed: HashMap<Tag, VecDeque<Passed>>,
}

impl KitDecoder {
    /// A decoder for the anchors of `layout`, which are named by the kit's ids.
    pub fn new(kit: Kit, layout: &Layout) -> Result<Self> {
        Ok(Self {
            anchors: AnchorIds::new(kit, layout)?,
            ports: BTreeMap::new(),
            passed: HashMap::new(),
        })
    }

    /// The last part of the port's path, unless another port's tag has that name.
    fn tag_for(&self, path: &str) -> Tag {
        let last = path.rsplit(['/', '\\']).next().unwrap_or(path);
        let is_taken = self.ports.values().any(|port| *port.own_tag == *last);
        if is_taken { path } else { last }.into()
    }

    fn handle(&mut self, id: PortId, events: Vec<Event>, now_s: f64, found: &mut Vec<Decoded>) {
        for event in events {
            let shell = self.ports.get_mut(&id).and_then(|port| port.shell.as_mut());
            match (event, shell) {
                (Event::Round(round, time_s), _) => {
                    self.pass_on(id, &round, time_s.unwrap_or(now_s), found);
                }
                (Event::Notice(text), _) => found.push(Decoded::Notice(id, text)),
                (Event::Traffic, Some(shell)) => shell.saw_traffic(now_s),
                (Event::Banner, Some(shell)) => shell.saw_banner(now_s),
                (Event::Traffic | Event::Banner, None) => {}
            }
        }
    }

    fn pass_on(&mut self, id: PortId, round: &Round, time_s: f64, found: &mut Vec<Decoded>) {
        let Some(port) = self.ports.get_mut(&id) else {
            return;
        };
        let tag = (round.tag).map_or_else(|| port.own_tag.clone(), |it| it.to_string().into());
        let passed = self.passed.entry(tag.clone()).or_default();
        let is_original = |it: &Passed| {
            it.port != id && it.sequence == round.sequence && time_s - it.time_s < COPIES_WITHIN_S
        };
        if round.sequence.is_some() && passed.iter().any(is_original) {
            port.stream.counters.accepted -= 1;
            port.stream.counters.repeated += 1;
            return;
        }
        let last = passed.front();
        let missed = round.missed_since(last.and_then(|last| last.sequence));
        let time_s = last.map_or(time_s, |last| time_s.max(last.time_s + LEAST_STEP_S));
        passed.truncate(COPIES_WITHIN_ROUNDS - 1);
        passed.push_front(Passed {
            sequence: round.sequence,
            port: id,
            time_s,
        });
        let readings = (self.anchors).resolve(round, |it| found.push(Decoded::UnknownAnchor(it)));
        found.push(Decoded::Observation {
            observation: Observation {
                tag,
                time_s: Some(time_s),
                readings,
            },
            port: id,
            battery_v: None,
            missed,
        });
    }
}

impl Decoder for KitDecoder {
    fn opened(&mut self, port: PortId, name: &str, now_s: f64, _: &mut Vec<Decoded>) {
        let (own_tag, kit) = (self.tag_for(name), self.anchors.kit);
        let port = self.ports.entry(port).or_insert_with(|| Port {
            own_tag,
            stream: Stream::new(kit, self.anchors.by_id.len()),
            shell: (kit == Kit::Dwm1001).then(Shell::new),
        });
        port.stream.interrupt();
        if let Some(shell) = &mut port.shell {
            shell.opened(now_s);
        }
    }

    fn receive(&mut self, port: PortId, bytes: &[u8], now_s: f64, found: &mut Vec<Decoded>) {
        let mut events = Vec::new();
        if let Some(port) = self.ports.get_mut(&port) {
            port.stream.receive(bytes, |_| Some(now_s), &mut events);
        }
        self.handle(port, events, now_s, found);
    }

    fn tick(&mut self, now_s: f64, found: &mut Vec<Decoded>) {
        let mut late = Vec::new();
        for (&id, port) in &mut self.ports {
            let mut events = Vec::new();
            port.stream.flush(Some(now_s), &mut events);
            late.push((id, events));
            let command = port.shell.as_mut().and_then(|shell| shell.poll(now_s));
            found.extend(command.map(|bytes| Decoded::Reply(id, bytes.to_vec())));
        }
        for (id, events) in late {
            self.handle(id, events, now_s, found);
        }
    }

    fn counters(&self, port: PortId) -> Counters {
        let port = self.ports.get(&port);
        port.map(|port| port.stream.counters).unwrap_or_default()
    }
}
