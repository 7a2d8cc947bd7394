//! The observations in a saved log of a kit's lines.
//!
//! A round's time is the stamp that a terminal program put before its line, or else follows the
//! kit's own clock, or else a steady rate.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use plils_engine::{Layout, Observation, Tag};

use super::stream::{Event, Stream};
use super::{AnchorIds, Kit, Round, finite};
use crate::devices::Counters;

/// The factory setting of most kits.
pub const DEFAULT_RATE_HZ: f64 = 10.0;
/// A kit's clock that moves further between two rounds of a tag has been reset.
const LONGEST_STEP_MS: u32 = 3_600_000;
const CHUNK_BYTES: usize = 65_536;
const DAY_S: f64 = 86_400.0;

/// What a log holds.
#[derive(Debug, Default)]
pub struct Replay {
    /// Its rounds, in order.
    pub observations: Vec<Observation>,
    /// How many of them were timed by a steady rate.
    pub paced: usize,
    /// What its lines were.
    pub counters: Counters,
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
        let (mut stream, mut stamps) = (Stream::new(kit, anchors.by_id.len()), Stamps::default());
        let mut events = Vec::new();
        for bytes in log.chunks(CHUNK_BYTES).chain([&b"\n"[..]]) {
            let time_of = |text: &str| stamps.read(text).filter(|_| rate_hz.is_none());
            stream.receive(bytes, time_of, &mut events);
        }
        stream.flush(None, &mut events);

        let mut replay = Self {
            counters: stream.counters,
            ..Self::default()
        };
        let mut tags = HashMap::<Option<u16>, (Tag, Option<Last>)>::new();
        for event in events {
            match event {
                Event::Round(round, stamp_s) => {
                    let name = || round.tag.map_or(own_tag.into(), |it| it.to_string().into());
                    let (tag, last) = tags.entry(round.tag).or_insert_with(|| (name(), None));
                    let time_s = stamp_s.unwrap_or_else(|| replay.time_s(&round, *last, rate_hz));
                    *last = Some(Last {
                        time_s,
                        sequence: round.sequence,
                        clock_ms: round.clock_ms,
                    });
                    let readings =
                        anchors.resolve(&round, |it| _ = replay.unknown_anchors.insert(it));
                    replay.observations.push(Observation {
                        tag: tag.clone(),
                        // Sums of tenths would print with sixteen digits.
                        time_s: Some((time_s * 1e6).round() / 1e6),
                        readings,
                    });
                }
                Event::Notice(text) => _ = replay.notices.insert(text),
                Event::Traffic | Event::Banner => {}
            }
        }
        Ok(replay)
    }

    /// The time of a round with no stamp.
    fn time_s(&mut self, round: &Round, last: Option<Last>, rate_hz: Option<f64>) -> f64 {
        let Some(last) = last else {
            return 0.0;
        };
        let ticked_ms = (round.clock_ms.zip(last.clock_ms))
            .map(|(this, last)| this.wrapping_sub(last))
            .filter(|ticked_ms| (1..LONGEST_STEP_MS).contains(ticked_ms) && rate_hz.is_none());
        if let Some(ticked_ms) = ticked_ms {
            return last.time_s + f64::from(ticked_ms) / 1000.0;
        }
        self.paced += 1;
        let rounds = 1 + round.missed_since(last.sequence);
        last.time_s + f64::from(rounds) / rate_hz.unwrap_or(DEFAULT_RATE_HZ)
    }
}

/// Reads the stamps of minicom, the Arduino IDE, `ts` and their like.
#[derive(Default)]
struct Stamps {
    /// The last time of day, counted from the log's first midnight.
    last_s: f64,
}

impl Stamps {
    /// Seconds with a fraction, or a time of day that may follow a date, at the start of `text`.
    fn read(&mut self, text: &str) -> Option<f64> {
        let words = text.split(['[', ']', ' ', '\t', ',', 'T', 'Z', '>']);
        let mut words = words.filter(|word| !word.is_empty()).take(3).peekable();
        if let Some(seconds) = words.peek().filter(|word| word.contains('.'))
            && let Some(seconds) = finite(seconds)
        {
            return Some(seconds);
        }
        let of_day_s = words.find_map(time_of_day_s)?;
        let days = ((self.last_s - of_day_s) / DAY_S).round().max(0.0);
        self.last_s = of_day_s + days * DAY_S;
        Some(self.last_s)
    }
}

fn time_of_day_s(word: &str) -> Option<f64> {
    let mut parts = word.splitn(3, ':');
    let mut whole = || parts.next()?.parse::<u8>().ok().map(f64::from);
    let (hours, minutes) = (whole()?, whole()?);
    let seconds = finite(parts.next()?.split(['+', '-', ':']).next()?)?;
    Some(3600.0 * hours + 60.0 * minutes + seconds)
}
