//! The lines of the arduino-dw1000 sketches, one for each range, and the JSON of Makerfabs' demo.
//!
//! ```text
//! from: 1781   Range: 1.73 m   RX power: -61.20 dBm
//! {"links":[{"A":"1781","R":"1.7"},{"A":"82","R":"3.3"}]}
//! ```

use serde::Deserialize;

use super::{Line, Reading, Round, finite, hex};

const UNNAMED: &str = "these are the lines of the `RangingAnchor` sketch, which do not say whose \
    range it is; flash `DW1000Ranging_TAG` and use the tag's port";
/// A round is over when no range has come for this long.
const QUIET_S: f64 = 0.5;
/// The fewest ranges that locate a tag.
const USEFUL: usize = 3;
/// The most anchors that a tag is taken to range with. The library's own default is 4.
const MAX_PEERS: usize = 64;

pub(super) fn parse(text: &str) -> Line {
    if let Some((_, fields)) = text.rsplit_once("from:") {
        single(fields).map_or(Line::Broken, Line::Single)
    } else if let Some(start) = text.find('{').filter(|_| text.contains("\"links\"")) {
        json(&text[start..]).into()
    } else if text.contains("Range:") && text.contains("Sampling:") {
        Line::WrongBoard(UNNAMED)
    } else if text.contains("Range:") || text.contains("RX power:") {
        Line::Broken
    } else {
        Line::Other
    }
}

fn single(fields: &str) -> Option<Reading> {
    match fields.split_whitespace().collect::<Vec<_>>()[..] {
        [address, "Range:", range, "m", ..] => reading(address, range),
        _ => None,
    }
}

fn json(text: &str) -> Option<Round> {
    #[derive(Deserialize)]
    struct Report {
        links: Vec<Link>,
    }
    #[derive(Deserialize)]
    struct Link {
        #[serde(rename = "A")]
        address: String,
        #[serde(rename = "R")]
        range: String,
    }
    let report: Report = serde_json::from_str(text).ok()?;
    let readings = (report.links.iter()).map(|link| reading(&link.address, &link.range));
    let mut readings: Vec<Reading> = readings.collect::<Option<_>>()?;
    // The demo lists an anchor with a range of zero until it has measured one.
    readings.retain(|&(_, range_m)| range_m != 0.0);
    Some(Round::of(readings))
}

fn reading(address: &str, range: &str) -> Option<Reading> {
    Some((hex(address)?.try_into().ok()?, finite(range)?))
}

/// Forms rounds from single ranges, which the library prints in the order that it met the anchors.
pub(super) struct Gatherer {
    site_anchors: usize,
    /// The anchors in the order that they were first heard.
    peers: Vec<u16>,
    pending: Vec<Reading>,
    /// When the last of those came.
    latest_s: Option<f64>,
}

impl Gatherer {
    pub fn new(site_anchors: usize) -> Self {
        Self {
            site_anchors,
            peers: Vec::new(),
            pending: Vec::new(),
            latest_s: None,
        }
    }

    /// Takes a range, and gives the rounds that it ends or completes, each with its time.
    pub fn push(
        &mut self,
        reading: Reading,
        time_s: Option<f64>,
    ) -> impl Iterator<Item = (Round, Option<f64>)> + use<> {
        let id = reading.0;
        let is_known = self.peers.contains(&id);
        let is_crowded = !is_known && self.peers.len() == MAX_PEERS;
        let rank = |id| self.peers.iter().position(|&peer| peer == id);
        let goes_back =
            is_known && (self.pending.last()).is_some_and(|last| rank(id) < rank(last.0));
        let is_next = self.pending.iter().any(|pending| pending.0 == id)
            || (goes_back && self.pending.len() >= USEFUL);
        let ended = if is_next || is_crowded {
            self.finish()
        } else {
            time_s.and_then(|time_s| self.expire(time_s))
        };
        if is_crowded {
            self.peers.clear();
        }
        if !is_known {
            self.peers.push(id);
        }
        self.pending.push(reading);
        self.latest_s = time_s;
        let is_full = self.pending.len() >= self.site_anchors.max(self.peers.len()).max(USEFUL);
        ended
            .into_iter()
            .chain(is_full.then(|| self.finish()).flatten())
    }

    /// The pending round, if nothing has been added to it for a while.
    pub fn expire(&mut self, now_s: f64) -> Option<(Round, Option<f64>)> {
        // A log's times may be whole seconds, and a round may span two of them.
        let is_exact = |gap_s: &f64| *gap_s != 1.0;
        let gap_s = self.latest_s.map(|it| now_s - it).filter(is_exact)?;
        (gap_s > QUIET_S).then(|| self.finish())?
    }

    /// The pending round, if there is one.
    pub fn finish(&mut self) -> Option<(Round, Option<f64>)> {
        let readings = std::mem::take(&mut self.pending);
        (!readings.is_empty()).then(|| (Round::of(readings), self.latest_s))
    }
}
