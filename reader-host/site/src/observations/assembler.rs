//! Forms observations, as their rows arrive, from readings that each have a time of their own.
//!
//! Rows that share a time and a tag are usually a whole observation. Whether they are only pieces of
//! one is judged from the rows so far alone, so that a file and a stream of it come out alike.

use std::collections::HashSet;

use hashlink::{LinkedHashMap, LruCache};
use plils_engine::{AnchorId, Readings, Sample, Strengths, Tag};

use super::gatherer::{Gatherer, WINDOW_S};
use super::rounds::{self, LONGEST_ROUND_S};
use super::to_microseconds;

/// Beyond this many tags, the one that was heard longest ago starts afresh.
const MOST_TAGS: usize = 20_000;
/// Scans with this many anchors can locate a tag, and scanners' stamps rarely coincide so much.
const USEFUL_SCAN: usize = 3;

/// The rows that share a time and a tag.
#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    /// What they hold.
    pub sample: Sample,
    /// Whether their table shows that its signal strengths are whole scans.
    pub is_whole_scan: bool,
}

/// How large the parts have been.
#[derive(Debug, Default)]
struct Sizes {
    parts: usize,
    readings: usize,
    anchors: HashSet<AnchorId>,
}

impl Sizes {
    fn count(&mut self, readings: &Readings) {
        let count = readings.anchors_heard().count();
        self.parts += usize::from(count > 0);
        self.readings += count;
        self.anchors.extend(readings.anchors_heard());
    }

    fn are_pieces_of_scans(&self) -> bool {
        self.readings < USEFUL_SCAN * self.parts
            && 2 * self.readings <= self.anchors.len().max(2) * self.parts
    }

    fn are_pieces_of_rounds(&self) -> bool {
        self.readings < 2 * self.parts
    }
}

/// An observation that may yet grow.
#[derive(Debug)]
struct Open {
    /// The latest piece of a scan, or all of a round so far.
    sample: Sample,
    opened_s: f64,
    latest_s: f64,
    /// When it was opened, by [`Assembler::elapsed_s`].
    begun_s: f64,
}

/// Takes parts of any tags as they come, where each tag may have a clock of its own. Its memory is bounded.
#[derive(Debug)]
pub struct Assembler {
    sizes: Sizes,
    /// Each with the place of its last reading.
    gatherers: LruCache<Tag, (Gatherer, Sample)>,
    /// Oldest first.
    open: LinkedHashMap<Tag, Open>,
    /// The time that the clock of some tag shows to have passed since the first part.
    elapsed_s: f64,
    /// Each tag's latest time, and `elapsed_s` then.
    clocks: LruCache<Tag, (f64, f64)>,
}

impl Default for Assembler {
    fn default() -> Self {
        Self {
            sizes: Sizes::default(),
            gatherers: LruCache::new(MOST_TAGS),
            open: LinkedHashMap::new(),
            elapsed_s: 0.0,
            clocks: LruCache::new(MOST_TAGS),
        }
    }
}

impl Assembler {
    /// Takes a part, and appends to `complete` the observations that it completes.
    pub fn push(&mut self, part: Part, complete: &mut Vec<Sample>) {
        let (sample, observation) = (&part.sample, &part.sample.observation);
        let Some(time_s) = observation.time_s.filter(|_| !observation.is_of_links()) else {
            return complete.push(part.sample);
        };
        self.close_overdue(&observation.tag, time_s, complete);
        self.sizes.count(&observation.readings);
        match &observation.readings {
            Readings::Strengths(scan)
                if !part.is_whole_scan && self.sizes.are_pieces_of_scans() =>
            {
                self.add_strengths(sample, scan, time_s, complete);
            }
            Readings::Ranges(ranges) if !ranges.is_empty() && self.sizes.are_pieces_of_rounds() => {
                self.add_ranges(part.sample, time_s, complete);
            }
            Readings::Counts(_)
            | Readings::Mrpl(_)
            | Readings::Strengths(_)
            | Readings::Ranges(_) => {
                self.close(&observation.tag, complete);
                complete.push(part.sample);
            }
        }
    }

    /// Lets time pass until `time_s` on the clock of `tag`.
    fn close_overdue(&mut self, tag: &Tag, time_s: f64, complete: &mut Vec<Sample>) {
        if let Some(&(last_s, then_s)) = self.clocks.peek(tag) {
            self.elapsed_s = self.elapsed_s.max(to_microseconds(
                then_s + (time_s - last_s).min(2.0 * WINDOW_S),
            ));
        }
        self.clocks.insert(tag.clone(), (time_s, self.elapsed_s));
        while let Some((other, oldest)) = self.open.front()
            && (self.elapsed_s - oldest.begun_s > WINDOW_S || self.open.len() >= MOST_TAGS)
        {
            self.close(&other.clone(), complete);
        }
        if (self.open.get(tag)).is_some_and(|own| (time_s - own.opened_s).abs() >= WINDOW_S) {
            self.close(tag, complete);
        }
    }

    fn add_strengths(
        &mut self,
        sample: &Sample,
        scan: &Strengths,
        time_s: f64,
        complete: &mut Vec<Sample>,
    ) {
        let tag = &sample.observation.tag;
        if scan.links.is_empty() {
            return;
        }
        // A survey may use one tag for all its points.
        let is_elsewhere = |(_, last): &(_, Sample)| rounds::are_apart(last, sample);
        if self.gatherers.peek(tag).is_some_and(is_elsewhere) {
            self.close(tag, complete);
            self.gatherers.remove(tag);
        }
        let mut gatherer = self
            .gatherers
            .remove(tag)
            .map(|it| it.0)
            .unwrap_or_default();
        for &reading in &scan.links {
            if let Some((scan, open)) = gatherer.add(time_s, reading).zip(self.open.get(tag)) {
                complete.push(with_scan(open.sample.clone(), scan));
                self.open.remove(tag);
            }
        }
        (self.gatherers).insert(tag.clone(), (gatherer, sample.clone()));
        match self.open.get_mut(tag) {
            Some(open) => (open.sample, open.latest_s) = (sample.clone(), time_s),
            None => self.begin(sample.clone(), time_s),
        }
    }

    fn add_ranges(&mut self, sample: Sample, time_s: f64, complete: &mut Vec<Sample>) {
        let tag = &sample.observation.tag;
        if let Some(open) = self.open.get_mut(tag)
            && let Readings::Ranges(round) = &mut open.sample.observation.readings
            && let Some(ranges) = sample.observation.readings.ranges()
            && (0.0..=rounds::LONGEST_GAP_S).contains(&(time_s - open.latest_s))
            && time_s - open.opened_s <= LONGEST_ROUND_S
            && !(round.iter()).any(|old| ranges.iter().any(|new| new.anchor == old.anchor))
        {
            round.extend(ranges);
            open.latest_s = time_s;
        } else {
            self.close(tag, complete);
            self.begin(sample, time_s);
        }
    }

    fn begin(&mut self, sample: Sample, time_s: f64) {
        let tag = sample.observation.tag.clone();
        let open = Open {
            sample,
            opened_s: time_s,
            latest_s: time_s,
            begun_s: self.elapsed_s,
        };
        self.open.insert(tag, open);
    }

    /// The usual time between one scanner's readings of a tag, if they come in pieces.
    pub fn period_s(&self, tag: &Tag) -> Option<f64> {
        self.gatherers.peek(tag)?.0.period_s()
    }

    /// Takes the tag's observation as it stands.
    pub fn close(&mut self, tag: &Tag, complete: &mut Vec<Sample>) {
        if let Some(Open { sample, .. }) = self.open.remove(tag) {
            let scan = self.gatherers.peek_mut(tag).and_then(|it| it.0.take());
            complete.push(match scan {
                Some(scan) => with_scan(sample, scan),
                None => sample,
            });
        }
    }

    /// Takes all observations as they stand.
    pub fn close_all(&mut self, complete: &mut Vec<Sample>) {
        while let Some((tag, _)) = self.open.front() {
            self.close(&tag.clone(), complete);
        }
    }
}

fn with_scan(mut sample: Sample, (time_s, scan): (f64, Strengths)) -> Sample {
    sample.observation.time_s = Some(time_s);
    sample.observation.readings = Readings::Strengths(scan);
    sample
}

/// The scans of a whole file, whose signal strengths may each have their own time.
pub(super) fn gather_scans(samples: Vec<Sample>) -> Vec<Sample> {
    let (mut assembler, mut scans) = (Assembler::default(), Vec::new());
    for sample in samples {
        let part = Part {
            sample,
            is_whole_scan: false,
        };
        assembler.push(part, &mut scans);
    }
    assembler.close_all(&mut scans);
    scans
}

#[cfg(test)]
mod tests {
    use plils_engine::{AnchorId, Observation, Point, Range};

    use super::*;

    #[test]
    fn tags_with_clocks_of_their_own_keep_their_rounds() {
        let (mut assembler, mut rounds) = (Assembler::default(), Vec::new());
        for step in 0..40_u16 {
            for (tag, offset_s) in [("a", 0.0), ("b", 2.0), ("c", 1e9)] {
                let range = Range {
                    anchor: AnchorId(step % 4),
                    range_m: 3.0,
                };
                let observation = Observation {
                    tag: tag.into(),
                    time_s: Some(offset_s + f64::from(step) / 10.0),
                    readings: Readings::Ranges(vec![range]),
                };
                let (sample, is_whole_scan) = (Sample::new(observation, Point::default()), false);
                assembler.push(
                    Part {
                        sample,
                        is_whole_scan,
                    },
                    &mut rounds,
                );
            }
        }
        assembler.close_all(&mut rounds);
        let sizes = rounds
            .iter()
            .map(|it| it.observation.readings.anchors_heard().count());
        assert_eq!(Vec::from_iter(sizes), [4; 30]);
    }
}
