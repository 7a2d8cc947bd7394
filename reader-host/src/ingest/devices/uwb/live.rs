//! The decoder for the ports of a running site.

mod cadence;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::ops::RangeInclusive;

use anyhow::Result;
use plils_engine::{Layout, Observation, Tag};

use self::cadence::Cadence;
use super::shell::Shell;
use super::stream::{Event, Stream};
use super::{AnchorIds, Kit, Round};
use crate::ingest::devices::dating::{self, DEVICE_CLOCK};
use crate::ingest::devices::{Counters, Decoded, Decoder, Delay, PortId};
use crate::ingest::time::RemoteClock;

/// Every anchor that is plugged in prints each round. Copies come within this time of each other,
const COPIES_WITHIN_S: f64 = 2.0;
/// and within this many rounds.
const COPIES_WITHIN_ROUNDS: usize = 32;
/// Two ports' times for one moment differ by less than this.
const OVERTAKEN_S: f64 = 0.05;
/// A DWM1001 that comes to rest slows to this, without notice, unless it is set to be slower.
const DWM1001_RESTING_PERIOD_S: f64 = 10.0;

struct Port {
    /// The name of a tag that its lines do not name.
    own_tag: Tag,
    stream: Stream,
    shell: Option<Shell>,
    clock: RemoteClock,
    /// That of the latest bytes.
    delay: Delay,
    /// The tag of the latest round.
    speaker: Option<Tag>,
}

/// A round that has yet to be passed on.
struct Dated {
    tag: Tag,
    round: Round,
    came_s: RangeInclusive<f64>,
    time_s: f64,
    /// False if its time follows from the tag's period, and so says nothing new of that.
    is_observed: bool,
}

/// A round that has been passed on.
struct Passed {
    sequence: Option<u8>,
    clock_ms: Option<u32>,
    port: PortId,
    time_s: f64,
}

#[derive(Default)]
struct TagRecord {
    /// The latest rounds, newest first.
    passed: VecDeque<Passed>,
    cadence: Cadence,
}

/// Reads any number of ports with one kind of kit.
pub struct KitDecoder {
    anchors: AnchorIds,
    ports: BTreeMap<PortId, Port>,
    /// The width of the kits' ids bounds the tags.
    tags: HashMap<Tag, TagRecord>,
}

impl KitDecoder {
    /// A decoder for the anchors of `layout`, which are named by the kit's ids.
    pub fn new(kit: Kit, layout: &Layout) -> Result<Self> {
        Ok(Self {
            anchors: AnchorIds::new(kit, layout)?,
            ports: BTreeMap::new(),
            tags: HashMap::new(),
        })
    }

    /// The last part of the port's path, unless another port's tag has that name.
    fn tag_for(&self, path: &str) -> Tag {
        let last = path.rsplit(['/', '\\']).next().unwrap_or(path);
        let is_taken = self.ports.values().any(|port| *port.own_tag == *last);
        if is_taken { path } else { last }.into()
    }

    fn report_period_s(&self, tag: &Tag) -> Option<f64> {
        let cadence = self.tags.get(tag)?.cadence;
        if self.anchors.kit == Kit::Dwm1001 {
            let resting_s = cadence.slowest_s().max(DWM1001_RESTING_PERIOD_S);
            return Some(resting_s.max(cadence.period_s().unwrap_or(0.0)));
        }
        cadence.period_s()
    }

    fn handle(&mut self, id: PortId, events: Vec<Event>, now_s: f64, found: &mut Vec<Decoded>) {
        let Some(port) = self.ports.get_mut(&id) else {
            return;
        };
        let mut rounds = Vec::new();
        for event in events {
            match (event, port.shell.as_mut()) {
                (Event::Round(round, read_s), _) => {
                    let came_s = port.delay.before(read_s.unwrap_or(now_s));
                    let tag = round.tag.map(|tag| tag.to_string().into());
                    rounds.push(Dated {
                        tag: tag.unwrap_or_else(|| port.own_tag.clone()),
                        time_s: *came_s.end(),
                        is_observed: true,
                        came_s,
                        round,
                    });
                }
                (Event::Span(span), _) => found.extend(self.anchors.link(span).map(Decoded::Links)),
                (Event::Notice(text), _) => found.push(Decoded::Notice(id, text)),
                (Event::Traffic, Some(shell)) => shell.saw_traffic(now_s),
                (Event::Banner, Some(shell)) => shell.saw_banner(now_s),
                (Event::Traffic | Event::Banner, None) => {}
            }
        }
        date(&mut rounds, &mut port.clock, &self.tags);
        for dated in rounds {
            self.pass_on(id, dated, found);
        }
    }

    fn pass_on(&mut self, id: PortId, dated: Dated, found: &mut Vec<Decoded>) {
        let Some(port) = self.ports.get_mut(&id) else {
            return;
        };
        let (tag, round, time_s) = (dated.tag, &dated.round, dated.time_s);
        port.speaker = Some(tag.clone());
        let TagRecord { passed, cadence } = self.tags.entry(tag.clone()).or_default();
        let is_original = |it: &Passed| {
            it.port != id && it.sequence == round.sequence && time_s - it.time_s < COPIES_WITHIN_S
        };
        let last = passed.front();
        // A port that was stalled tells of a time that another has already told of.
        let is_overtaken =
            last.is_some_and(|last| last.port != id && time_s < last.time_s - OVERTAKEN_S);
        if is_overtaken || round.sequence.is_some() && passed.iter().any(is_original) {
            port.stream.counters.accepted -= 1;
            port.stream.counters.repeated += 1;
            return;
        }
        let missed = round.missed_since(last.and_then(|last| last.sequence));
        let last_s = last.map_or(f64::NEG_INFINITY, |last| last.time_s);
        if dated.is_observed && time_s > last_s {
            cadence.learn((time_s - last_s) / f64::from(1 + missed));
        }
        let time_s = dating::after(last_s, time_s);
        passed.truncate(COPIES_WITHIN_ROUNDS - 1);
        passed.push_front(Passed {
            sequence: round.sequence,
            clock_ms: round.clock_ms,
            port: id,
            time_s,
        });
        let readings = (self.anchors).resolve(round, |it| found.push(Decoded::UnknownAnchor(it)));
        found.push(Decoded::Observation {
            period_s: self.report_period_s(&tag),
            observation: Observation {
                tag,
                time_s: Some(time_s),
                readings,
            },
            sent_s: time_s,
            port: id,
            battery_v: None,
            missed,
        });
    }
}

/// The kit's clock, unless it has none. Some clones print a constant in its place.
fn stamp_ms(round: &Round, last_ms: Option<u32>) -> Option<u32> {
    round.clock_ms.filter(|&ms| ms != 0 && Some(ms) != last_ms)
}

/// Dates the rounds that one read brought: by the kit's clock, or else by each tag's rate.
fn date(rounds: &mut [Dated], clock: &mut RemoteClock, tags: &HashMap<Tag, TagRecord>) {
    let mut previous = HashMap::new();
    let (mut stamped, mut unstamped) = (Vec::new(), HashMap::<Tag, (Vec<f64>, Vec<_>)>::new());
    for dated in rounds {
        let (tag, round) = (dated.tag.clone(), &dated.round);
        let passed = tags.get(&tag).and_then(|record| record.passed.front());
        let (last_sequence, last_ms) = previous
            .insert(tag.clone(), (round.sequence, round.clock_ms))
            .or(passed.map(|it| (it.sequence, it.clock_ms)))
            .unwrap_or_default();
        if let Some(stamp_ms) = stamp_ms(round, last_ms) {
            let stamp_s = f64::from(stamp_ms) / 1000.0;
            dated.time_s = clock.sent_s(stamp_s, &dated.came_s);
            stamped.push((tag, stamp_s, &mut dated.time_s));
        } else {
            let (counts, rounds) = unstamped.entry(tag).or_default();
            let step = f64::from(1 + round.missed_since(last_sequence));
            counts.push(counts.last().unwrap_or(&0.0) + step);
            rounds.push(dated);
        }
    }
    dating::space_out(stamped.into_iter());
    for (tag, (counts, rounds)) in unstamped {
        let record = tags.get(&tag);
        let last = record.and_then(|record| record.passed.front());
        let last_s = last.map_or(f64::NEG_INFINITY, |last| last.time_s);
        let cadence = record.map(|record| record.cadence).unwrap_or_default();
        let Some(came_s) = rounds.last().map(|dated| dated.came_s.clone()) else {
            continue;
        };
        for (dated, time_s) in rounds
            .into_iter()
            .zip(cadence.spread(last_s, &counts, &came_s))
        {
            dated.time_s = dated.time_s.min(time_s);
            dated.is_observed = counts.len() == 1 && came_s.start() == came_s.end();
        }
    }
}

impl Decoder for KitDecoder {
    fn opened(&mut self, port: PortId, name: &str, now_s: f64, _: &mut Vec<Decoded>) {
        let (own_tag, kit) = (self.tag_for(name), self.anchors.kit);
        let port = self.ports.entry(port).or_insert_with(|| Port {
            own_tag,
            stream: Stream::new(kit, self.anchors.by_id.len()),
            shell: (kit == Kit::Dwm1001).then(Shell::new),
            clock: DEVICE_CLOCK,
            delay: Delay::default(),
            speaker: None,
        });
        port.clock.forget();
        port.stream.interrupt();
        if let Some(shell) = &mut port.shell {
            shell.opened(now_s);
        }
    }

    fn receive(
        &mut self,
        port: PortId,
        bytes: &[u8],
        delay: Delay,
        now_s: f64,
        found: &mut Vec<Decoded>,
    ) {
        let mut events = Vec::new();
        if let Some(port) = self.ports.get_mut(&port) {
            port.delay = delay;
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

    fn message_period_s(&self, port: PortId) -> Option<f64> {
        self.report_period_s(self.ports.get(&port)?.speaker.as_ref()?)
    }
}
