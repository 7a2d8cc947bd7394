//! Bluetooth scanners, each of which publishes how strongly it hears the devices around it.
//!
//! Most of those devices are neighbours' and visitors'. So only the tags that the site names become
//! observations. One decoder serves both firmwares, since they can hear the same tag.

mod message;
mod nearby;
mod neighbours;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap};

use plils_engine::{AnchorId, Layout, LinkStrength, Observation, Readings, Strengths, Tag};
use plils_site::letters;
use plils_site::observations::{Gatherer, WINDOW_S};

use self::message::{Content, Message, Report};
use self::nearby::Nearby;
pub use self::nearby::NearbyDevice;
use self::neighbours::Neighbours;
use super::{Counters, Decoded, Decoder, Delay, PortId, Publication, Setup};

/// The state of no more scanners than this is kept, besides those of the site.
const MOST_UNLISTED: usize = 256;

const ALL_OFFLINE: &str = "every scanner is offline; check their power and their network";
const NONE_LISTED: &str = "no scanner that is online has the name of an anchor; list them in \
    anchors.csv as they are called in their topics";

/// A tag that has been heard.
struct Track {
    gatherer: Gatherer,
    port: PortId,
    usual_period_s: f64,
    battery_v: Option<f64>,
}

impl Track {
    fn decoded(&self, tag: &Tag, (time_s, scan): (f64, Strengths)) -> Decoded {
        let period_s = self.gatherer.period_s().unwrap_or(self.usual_period_s);
        Decoded::Observation {
            observation: Observation {
                tag: tag.clone(),
                time_s: Some(time_s),
                readings: Readings::Strengths(scan),
            },
            sent_s: time_s,
            port: self.port,
            battery_v: self.battery_v,
            missed: 0,
            period_s: Some(period_s.max(WINDOW_S)),
        }
    }
}

#[derive(Default)]
struct Port {
    counters: Counters,
    /// Whether each scanner is online, by its last word since the broker was reached. The broker
    /// speaks for one that fails, so silence says nothing against it.
    scanners: BTreeMap<String, bool>,
    outage: Option<&'static str>,
}

/// The decoder for ESPresense and OpenMQTTGateway.
pub struct Scanners {
    layout: Layout,
    /// By their names in lower case, and by [`letters`] where that is unambiguous: ESPresense
    /// writes the room `Living Room` as `living_room`.
    anchors: HashMap<String, AnchorId>,
    /// By [`comparable`] id.
    followed: HashMap<String, Tag>,
    tracks: BTreeMap<Tag, Track>,
    nearby: Nearby,
    neighbours: Neighbours,
    ports: BTreeMap<PortId, Port>,
}

/// An id without its letter case, and an address also without its separators.
fn comparable(id: &str) -> String {
    let digits = id.replace([':', '-'], "");
    let is_address = digits.len() == 12 && digits.bytes().all(|it| it.is_ascii_hexdigit());
    if is_address { &digits } else { id }.to_lowercase()
}

impl Scanners {
    /// One that has heard nothing yet.
    pub fn new(setup: &Setup) -> Self {
        let mut scanners = Self {
            layout: Layout::default(),
            anchors: HashMap::new(),
            followed: HashMap::new(),
            tracks: BTreeMap::new(),
            nearby: Nearby::new(),
            neighbours: Neighbours::default(),
            ports: BTreeMap::new(),
        };
        scanners.adopt(setup);
        scanners
    }

    fn anchor(&self, scanner: &str) -> Option<AnchorId> {
        let exact = self.anchors.get(&scanner.to_lowercase());
        exact
            .or_else(|| self.anchors.get(&letters(scanner)))
            .copied()
    }

    fn note_state(&mut self, port: PortId, scanner: &str, is_online: bool) {
        // Those that are not listed cannot take the room of those that are.
        let most = MOST_UNLISTED
            + self
                .anchor(scanner)
                .map_or(0, |_| 2 * self.layout.anchors.len());
        let scanners = &mut self.ports.entry(port).or_default().scanners;
        match scanners.get(scanner) {
            Some(&was_online) if was_online == is_online => return,
            None if scanners.len() >= most => return,
            _ => _ = scanners.insert(scanner.to_owned(), is_online),
        }
        self.judge(port);
    }

    fn judge(&mut self, port: PortId) {
        let scanners = &self.ports[&port].scanners;
        let is_listed = |name: &String| self.anchor(name).is_some();
        let outage = if scanners
            .iter()
            .any(|(name, &is_on)| is_on && is_listed(name))
        {
            None
        } else if scanners.keys().any(is_listed) || !scanners.values().any(|&is_on| is_on) {
            Some(ALL_OFFLINE)
        } else {
            Some(NONE_LISTED)
        };
        self.ports.entry(port).or_default().outage = outage;
    }

    fn hear(
        &mut self,
        port: PortId,
        scanner: String,
        report: Report,
        now_s: f64,
    ) -> Option<Decoded> {
        let followed = |id: &String| self.followed.get(&comparable(id));
        let Some(tag) = report.ids.iter().find_map(followed) else {
            self.nearby.hear(scanner, report, now_s);
            return None;
        };
        let reading = LinkStrength {
            anchor: self.anchor(&scanner)?,
            rssi_dbm: report.rssi_dbm,
        };
        let track = self.tracks.entry(tag.clone()).or_insert_with(|| Track {
            gatherer: Gatherer::default(),
            usual_period_s: report.firmware.usual_period_s(),
            battery_v: None,
            port,
        });
        (track.port, track.battery_v) = (port, report.battery_v.or(track.battery_v));
        let complete = track.gatherer.add(now_s, reading)?;
        Some(track.decoded(tag, complete))
    }
}

impl Decoder for Scanners {
    fn opened(&mut self, port: PortId, _name: &str, _now_s: f64, _found: &mut Vec<Decoded>) {
        let port = self.ports.entry(port).or_default();
        (port.scanners, port.outage) = (BTreeMap::new(), None);
    }

    fn receive(&mut self, port: PortId, _: &[u8], _: Delay, _: f64, _: &mut Vec<Decoded>) {
        self.ports.entry(port).or_default().counters.ignored += 1;
    }

    fn receive_publication(
        &mut self,
        port: PortId,
        publication: &Publication,
        now_s: f64,
        found: &mut Vec<Decoded>,
    ) {
        let counters = &mut self.ports.entry(port).or_default().counters;
        let message = Message::parse(&publication.topic, &publication.payload);
        let Some(Message { scanner, content }) = message else {
            return counters.damaged += 1;
        };
        let is_state = matches!(content, Content::Online | Content::Offline);
        // A retained report has no date, and may be of a tag that left months ago.
        if publication.is_retained && !is_state {
            return counters.ignored += 1;
        }
        counters.accepted += 1;
        self.note_state(port, &scanner, content != Content::Offline);
        if !is_state && self.anchor(&scanner).is_none() {
            found.push(Decoded::UnknownAnchor(scanner.clone()));
        }
        match content {
            Content::Report(report) => found.extend(self.hear(port, scanner, report, now_s)),
            Content::Neighbour(Some((sender, rssi_dbm))) => {
                if let Some((sender, anchor)) = self.anchor(&sender).zip(self.anchor(&scanner)) {
                    (self.neighbours).hear(sender, LinkStrength { anchor, rssi_dbm }, now_s);
                }
            }
            Content::Neighbour(None) | Content::Online | Content::Offline => {}
        }
    }

    fn tick(&mut self, now_s: f64, found: &mut Vec<Decoded>) {
        self.nearby.expire(now_s);
        let links = self.neighbours.take_due(&self.layout, now_s);
        found.extend(links.into_iter().map(Decoded::Links));
        for (tag, track) in &mut self.tracks {
            if track.gatherer.due_s().is_some_and(|due_s| now_s >= due_s) {
                found.extend(track.gatherer.take().map(|scan| track.decoded(tag, scan)));
            }
        }
    }

    fn adopt(&mut self, setup: &Setup) -> bool {
        let names = |layout: &Layout| Vec::from_iter(layout.iter().map(|it| it.1.name.clone()));
        if names(&self.layout) != names(&setup.layout) {
            self.tracks.clear();
            self.neighbours = Neighbours::default();
        }
        self.layout.clone_from(&setup.layout);
        let mut by_letters = HashMap::new();
        for (id, anchor) in self.layout.iter() {
            let entry = by_letters.entry(letters(&anchor.name));
            entry.and_modify(|it| *it = None).or_insert(Some(id));
        }
        let loose = (by_letters.into_iter()).filter_map(|(name, id)| Some((name, id?)));
        let exact = (self.layout.iter()).map(|(id, anchor)| (anchor.name.to_lowercase(), id));
        self.anchors = loose.chain(exact).collect();

        let followed = setup.tags.iter().rev();
        self.followed = followed.map(|tag| (comparable(tag), tag.clone())).collect();
        (self.tracks).retain(|tag, _| self.followed.get(&comparable(tag)) == Some(tag));
        (self.nearby).forget(|id| self.followed.contains_key(&comparable(id)));
        for port in Vec::from_iter(self.ports.keys().copied()) {
            self.judge(port);
        }
        true
    }

    fn counters(&self, port: PortId) -> Counters {
        (self.ports.get(&port)).map_or_else(Counters::default, |port| port.counters)
    }

    fn is_vouched_for(&self, port: PortId) -> bool {
        (self.ports.get(&port)).is_some_and(|port| !port.scanners.is_empty())
    }

    fn outage(&self, port: PortId) -> Option<&str> {
        self.ports.get(&port)?.outage
    }

    fn troubles(&self) -> Vec<String> {
        let working = self.ports.values().filter(|port| port.outage.is_none());
        let scanners = working.flat_map(|port| &port.scanners);
        let offline = scanners.filter(|&(name, &is_on)| !is_on && self.anchor(name).is_some());
        let trouble =
            |(name, _)| format!("scanner `{name}` is offline; check its power and its network");
        offline.map(trouble).collect()
    }

    fn nearby(&self) -> Option<Vec<NearbyDevice>> {
        Some(self.nearby.list())
    }
}
