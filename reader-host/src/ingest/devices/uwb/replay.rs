//! The observations in a saved log of a kit's lines.
//!
//! A round's time is the stamp that a logger put beside its line, or else follows the
//! kit's own clock, or else a steady rate.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use plils_engine::{Layout, Observation, Tag};
use plils_site::observations::{are_of_several_tags, spread_shared_times, to_microseconds};

use super::stamps::{SAMPLE_LINES, Stamps};
use super::stream::{Event, Example, Stream};
use super::{AnchorIds, Kit, Round};
use crate::ingest::devices::Counters;

/// A kit's clock that moves further between two rounds of a tag has been reset.
const LONGEST_STEP_MS: u32 = 3_600_000;
const CHUNK_BYTES: usize = 65_536;

/// What a log holds.
#[derive(Debug, Default)]
pub struct Replay {
    /// Its rounds, in order.
    pub observations: Vec<Observation>,
    /// The ranges between its anchors.
    pub links: Vec<Observation>,
    /// How many rounds were timed by a steady rate.
    pub paced: usize,
    /// What its lines were.
    pub counters: Counters,
    /// The first that was broken.
    pub first_broken: Option<Example>,
    /// One that is not the kit's, to show if none is.
    pub unknown: Option<Example>,
    /// The ids of anchors that are in the log and not in the layout.
    pub unknown_anchors: BTreeSet<String>,
    /// Sentences that the user should read.
    pub notices: BTreeSet<String>,
}

/// A tag's last round.
#[derive(Clone, Copy)]
struct Last {
    time_s: f64,
    sequence: Option<u8>,
    clock_ms: Option<u32>,
}

impl Replay {
    /// Reads `log`, in which a tag that is not named is `own_tag`. A `rate_hz` that is given
    /// overrides the log's own times.
    pub fn read(
        kit: Kit,
        layout: &Layout,
        log: &[u8],
        own_tag: &str,
        rate_hz: Option<f64>,
    ) -> Result<Self> {
        let anchors = AnchorIds::new(kit, layout)?;
        let mut stream = Stream::new(kit, anchors.by_id.len());
        let mut stamps = rate_hz.map_or_else(|| stamps_of(kit, log), |_| None);
        let period_s = rate_hz.unwrap_or(kit.usual_rate_hz()).recip();
        let mut events = Vec::new();
        for bytes in chunks(log) {
            stream.receive(bytes, |around| stamps.as_mut()?.read(around), &mut events);
        }
        stream.flush(None, &mut events);

        let mut replay = Self {
            counters: stream.counters,
            first_broken: stream.first_broken,
            unknown: stream.unknown,
            notices: stamps.iter().filter_map(Stamps::assumption).collect(),
            ..Self::default()
        };
        let mut tags = HashMap::<Option<u16>, (Tag, Option<Last>)>::new();
        for event in events {
            match event {
                Event::Round(mut round, stamp_s) => {
                    round.clock_ms = round.clock_ms.filter(|_| rate_hz.is_none());
                    let name = || round.tag.map_or(own_tag.into(), |it| it.to_string().into());
                    let (tag, last) = tags.entry(round.tag).or_insert_with(|| (name(), None));
                    let time_s = stamp_s.unwrap_or_else(|| replay.time_s(&round, *last, period_s));
                    *last = Some(Last {
                        time_s,
                        sequence: round.sequence,
                        clock_ms: round.clock_ms,
                    });
                    let readings =
                        anchors.resolve(&round, |it| _ = replay.unknown_anchors.insert(it));
                    replay.observations.push(Observation {
                        tag: tag.clone(),
                        time_s: Some(to_microseconds(time_s)),
                        readings,
                    });
                }
                Event::Span(span) => replay.links.extend(anchors.link(span)),
                Event::Notice(text) => _ = replay.notices.insert(text),
                Event::Traffic | Event::Banner => {}
            }
        }
        spread_shared_times(&mut replay.observations, period_s);
        let unnamed = (replay.observations.iter()).filter(|it| *it.tag == *own_tag);
        if tags.contains_key(&None) && are_of_several_tags(unnamed) {
            let notice = "the ranges keep jumping between places, as those of several tags do; if \
                so, save the lines of each port to a file of its own";
            replay.notices.insert(notice.to_owned());
        }
        Ok(replay)
    }

    /// The time of a round with no stamp.
    fn time_s(&mut self, round: &Round, last: Option<Last>, period_s: f64) -> f64 {
        let Some(last) = last else {
            return 0.0;
        };
        let ticked_ms = (round.clock_ms.zip(last.clock_ms))
            .map(|(this, last)| this.wrapping_sub(last))
            .filter(|ticked_ms| (1..LONGEST_STEP_MS).contains(ticked_ms));
        if let Some(ticked_ms) = ticked_ms {
            return last.time_s + f64::from(ticked_ms) / 1000.0;
        }
        self.paced += 1;
        let rounds = 1 + round.missed_since(last.sequence);
        last.time_s + f64::from(rounds) * period_s
    }
}

/// Chooses the stamp from the log's first lines that have any number around their ranges.
fn stamps_of(kit: Kit, log: &[u8]) -> Option<Stamps> {
    let (mut stream, mut sample) = (Stream::new(kit, 0), Vec::new());
    for bytes in chunks(log) {
        let keep = |around: &str| {
            if sample.len() < SAMPLE_LINES && around.bytes().any(|it| it.is_ascii_digit()) {
                sample.push(around.to_owned());
            }
            None
        };
        stream.receive(bytes, keep, &mut Vec::new());
        if sample.len() == SAMPLE_LINES {
            break;
        }
    }
    Stamps::choose(&sample)
}

fn chunks(log: &[u8]) -> impl Iterator<Item = &[u8]> {
    log.chunks(CHUNK_BYTES).chain([&b"\n"[..]])
}
