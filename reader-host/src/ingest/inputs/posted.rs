//! The input that other programs feed through the API. It reads no clock.
//!
//! A sender's times go to the filter and the recording as they are, so that its fixes are those of
//! `plils locate`. They date the fixes only if they are Unix times that have passed. Any others are
//! on a clock of the sender's own, whose newest reading in a request is taken for the present.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use hashlink::{LinkedHashMap, LruCache};
use plils_engine::{Layout, Sample, Tag};
use plils_site::observations::{Assembler, Part, WINDOW_S, to_microseconds};

use super::{Heard, InputHealth, InputState, Receipt, Working};
use crate::ingest::devices::Counters;
use crate::ingest::time::{Moment, Utc};

/// What health and history call this input.
const NAME: &str = "api";
/// More tags than the reader follows.
const MOST_TAGS: usize = 16_384;
/// A longer gap between a tag's observations is an absence.
const LONGEST_PERIOD: Duration = Duration::from_secs(600);

/// A part that is older than its tag's latest by less than this is still used.
const LONGEST_DISORDER_S: f64 = 2.0;
/// No rush of observations takes a tag's dates this far ahead, so the clock has been set back.
const RUSH_MS: i64 = 60_000;

/// The observations of one request.
#[derive(Debug)]
pub struct Post {
    /// The anchors that they refer to.
    pub layout: Arc<Layout>,
    /// In the order of their rows.
    pub parts: Vec<Part>,
    /// The size of its body.
    pub bytes: usize,
}

/// One tag's clock.
#[derive(Clone, Copy, Default)]
struct Sender {
    /// What turns its times into Unix times.
    offset_s: f64,
    /// The time of its last part.
    newest_s: Option<f64>,
    /// When its last observation was measured, and how long after the one before.
    last: Option<(Utc, Option<Duration>)>,
}

impl Sender {
    /// When the observation with `time_s` was measured, and the tag's period if that is known.
    fn measure(&mut self, time_s: f64, now: Moment) -> (Moment, Option<Duration>) {
        let millis = |ms: i64| Duration::from_millis(ms.max(0).unsigned_abs());
        let given_ms = (1000.0 * (time_s + self.offset_s)).round() as i64;
        let mut unix_ms = given_ms.min(now.utc.unix_ms).max(0);
        let (mut gap, mut period) = (None, None);
        if let Some((last, last_gap)) = self
            .last
            .filter(|(last, _)| *last <= now.utc.plus_ms(RUSH_MS))
        {
            // History needs each tag's dates to rise, also when a recording is sent all at once.
            unix_ms = unix_ms.max(last.unix_ms + 1);
            gap = Some(millis(unix_ms - last.unix_ms));
            // It takes two long gaps in a row to tell of a slow tag, and not of an absence.
            period = gap.min(last_gap.or(gap));
        }
        let utc = Utc { unix_ms };
        self.last = Some((utc, gap));
        let uptime = now.minus(millis(now.utc.unix_ms - unix_ms)).uptime;
        (Moment { uptime, utc }, period)
    }
}

/// Turns requests into dated observations.
pub struct Posted {
    name: Arc<str>,
    layout: Arc<Layout>,
    assembler: Assembler,
    /// The uptime at which each tag's unfinished observation is taken as it stands, soonest first.
    due: LinkedHashMap<Tag, Duration>,
    senders: LruCache<Tag, Sender>,
    /// The uptime of the first request, and the date of the last.
    requests: Option<(Duration, Utc)>,
    bytes: u64,
    counters: Counters,
}

impl Default for Posted {
    fn default() -> Self {
        Self {
            name: NAME.into(),
            layout: Arc::default(),
            assembler: Assembler::default(),
            due: LinkedHashMap::new(),
            senders: LruCache::new(MOST_TAGS),
            requests: None,
            bytes: 0,
            counters: Counters::default(),
        }
    }
}

impl Posted {
    /// Has the observations refer to `layout` from now on.
    pub fn rearrange(&mut self, layout: &Arc<Layout>) {
        if self.layout.anchors != layout.anchors {
            self.assembler = Assembler::default();
        }
        self.layout = layout.clone();
    }

    /// Takes a request, and gives the observations that it completes.
    pub fn take(&mut self, post: Post, now: Moment) -> Vec<Heard> {
        self.requests = Some((self.working(now).since, now.utc));
        self.bytes += post.bytes as u64;
        let mut parts = self.translated(post);
        let now_s = now.utc.unix_s();
        let time_s = |part: &Part| part.sample.observation.time_s.unwrap_or(now_s);
        parts.sort_by(|a, b| time_s(a).total_cmp(&time_s(b)));
        let newest = |part: &Part| (part.sample.observation.tag.clone(), time_s(part));
        let newest_s: HashMap<_, _> = parts.iter().map(newest).collect();

        let mut complete = Vec::new();
        for mut part in parts {
            let tag = part.sample.observation.tag.clone();
            let Some(time_s) = self.date(&part, newest_s[&tag], now_s) else {
                self.counters.repeated += 1;
                continue;
            };
            self.counters.accepted += 1;
            part.sample.observation.time_s = Some(time_s);
            let before = complete.len();
            self.assembler.push(part, &mut complete);
            for sample in &complete[before..] {
                self.due.remove(&sample.observation.tag);
            }
            if !self.due.contains_key(&tag) {
                (self.due).insert(tag, now.uptime + Duration::from_secs_f64(WINDOW_S));
            }
        }
        self.heard(complete, now)
    }

    /// The site may have changed since the request was read.
    fn translated(
        &self,
        Post {
            layout, mut parts, ..
        }: Post,
    ) -> Vec<Part> {
        if !Arc::ptr_eq(&layout, &self.layout) {
            let ids = self.layout.ids();
            for part in &mut parts {
                (part.sample.observation.readings).retain_anchors(|anchor| {
                    let new = ids.get(layout.name(*anchor));
                    new.map(|&new| *anchor = new).is_some()
                });
            }
        }
        parts
    }

    /// The time that a part is to have, unless its tag has since been heard of. `newest_s` is the
    /// tag's latest in this request.
    fn date(&mut self, part: &Part, newest_s: f64, now_s: f64) -> Option<f64> {
        let observation = &part.sample.observation;
        let mut sender = (self.senders.get(&observation.tag).copied()).unwrap_or_default();
        let is_unix = (Utc::EARLIEST_SET.unix_s()..=now_s).contains(&newest_s);
        let time_s = observation.time_s.unwrap_or(now_s);
        let time_s = match sender.newest_s.filter(|&previous_s| time_s <= previous_s) {
            None => time_s,
            // Stamps may be coarse, and several senders' pieces of one observation come in any order.
            Some(previous_s) if previous_s - time_s < LONGEST_DISORDER_S => {
                to_microseconds(previous_s + 0.001)
            }
            Some(previous_s) if is_unix && previous_s <= now_s => return None,
            // Its clock has started again.
            Some(_) => time_s,
        };
        sender.offset_s = if is_unix { 0.0 } else { now_s - newest_s };
        sender.newest_s = Some(time_s);
        self.senders.insert(observation.tag.clone(), sender);
        Some(time_s)
    }

    /// Lets time pass, and gives the observations whose other pieces have not come.
    pub fn tick(&mut self, now: Moment) -> Vec<Heard> {
        let mut complete = Vec::new();
        while self.due.front().is_some_and(|(_, &due)| now.uptime >= due)
            && let Some((tag, _)) = self.due.pop_front()
        {
            self.assembler.close(&tag, &mut complete);
        }
        self.heard(complete, now)
    }

    /// Gives all observations as they stand.
    pub fn finish(&mut self, now: Moment) -> Vec<Heard> {
        let mut complete = Vec::new();
        self.assembler.close_all(&mut complete);
        self.heard(complete, now)
    }

    fn heard(&mut self, complete: Vec<Sample>, now: Moment) -> Vec<Heard> {
        let heard = |Sample { observation, .. }| {
            let mut unknown = Sender::default();
            let sender = (self.senders.get_mut(&observation.tag)).unwrap_or(&mut unknown);
            let (measured, period) = sender.measure(observation.time_s.unwrap_or_default(), now);
            let of_scanners = self.assembler.period_s(&observation.tag);
            let period = of_scanners.map(Duration::from_secs_f64).or(period);
            let receipt = Receipt {
                measured,
                sent: measured,
                input: self.name.clone(),
                input_working: Working {
                    until: measured.uptime,
                    ..self.working(now)
                },
                battery_v: None,
                missed: 0,
                period: (period.filter(|&it| it <= LONGEST_PERIOD)).unwrap_or_default(),
            };
            Heard {
                observation,
                receipt,
            }
        };
        complete.into_iter().map(heard).collect()
    }

    /// From the first request on it counts as working, since a sender with nothing to tell is silent.
    fn working(&self, now: Moment) -> Working {
        Working {
            since: self.requests.map_or(now.uptime, |(first, _)| first),
            until: now.uptime,
        }
    }

    /// How it is doing, once anything has been posted.
    pub fn health(&self, now: Moment) -> Option<InputHealth> {
        Some(InputHealth {
            name: self.name.clone(),
            state: InputState::Working,
            advice: None,
            notices: Vec::new(),
            last_heard: Some(self.requests?.1),
            bytes: self.bytes,
            messages: self.counters,
            working: Some(self.working(now)),
        })
    }
}

#[cfg(test)]
mod tests {
    use plils_engine::{AnchorId, LinkStrength, Observation, Point, Readings, Strengths};

    use super::*;

    const START_S: f64 = 1_800_000_000.0;

    fn post(
        posted: &mut Posted,
        now_s: f64,
        times_s: &[Option<f64>],
        anchors: &[u16],
    ) -> Vec<Heard> {
        let link = |&anchor| LinkStrength {
            anchor: AnchorId(anchor),
            rssi_dbm: -60.0,
        };
        let part = |&time_s| {
            let links = anchors.iter().map(link).collect();
            let observation = Observation {
                tag: "keys".into(),
                time_s,
                readings: Readings::Strengths(Strengths { links, cut: false }),
            };
            Part {
                sample: Sample::new(observation, Point::default()),
                is_whole_scan: false,
            }
        };
        let request = Post {
            layout: posted.layout.clone(),
            parts: times_s.iter().map(part).collect(),
            bytes: 0,
        };
        posted.take(request, Moment::at(now_s))
    }

    /// The filter's time and the fix's date, the latter in milliseconds of uptime.
    fn times(heard: Vec<Heard>) -> Vec<(f64, i64)> {
        let start_ms = Moment::at(0.0).utc.unix_ms;
        let both = |it: Heard| {
            (
                it.observation.time_s.unwrap(),
                it.receipt.measured.utc.unix_ms - start_ms,
            )
        };
        heard.into_iter().map(both).collect()
    }

    #[test]
    fn a_senders_own_clock_reaches_the_filter_and_never_dates_a_fix() {
        let posted = &mut Posted::default();
        let first = post(posted, 100.0, &[Some(7.0), Some(5.0)], &[0, 1, 2]);
        assert_eq!(times(first), [(5.0, 98_000), (7.0, 100_000)]);
        let too_soon = post(posted, 100.5, &[Some(8.0), Some(9.0)], &[0, 1, 2]);
        assert_eq!(times(too_soon), [(8.0, 100_001), (9.0, 100_500)]);
        let ahead = post(posted, 101.0, &[Some(START_S + 500.0)], &[0, 1, 2]);
        assert_eq!(times(ahead), [(START_S + 500.0, 101_000)]);
        let untimed = post(posted, 102.0, &[None], &[0, 1, 2]);
        assert_eq!(times(untimed), [(START_S + 102.0, 102_000)]);
    }

    #[test]
    fn unix_times_date_the_fixes_and_one_that_is_overtaken_is_dropped() {
        let (posted, time_s) = (&mut Posted::default(), START_S + 40.25);
        let first = post(posted, 100.0, &[Some(time_s)], &[0, 1, 2]);
        assert_eq!(times(first), [(time_s, 40_250)]);
        let coarse = post(posted, 100.5, &[Some(time_s)], &[0, 1, 2]);
        assert_eq!(times(coarse)[0].1, 40_251);
        assert!(post(posted, 101.0, &[Some(time_s - 9.0)], &[0, 1, 2]).is_empty());
        let health = posted.health(Moment::at(101.0)).unwrap();
        assert_eq!((health.messages.accepted, health.messages.repeated), (2, 1));
    }

    #[test]
    fn scanners_that_each_post_their_own_readings_make_one_observation() {
        let posted = &mut Posted::default();
        for anchor in 0..3 {
            assert!(post(posted, 10.0 + 0.1 * f64::from(anchor), &[None], &[anchor]).is_empty());
        }
        assert!(posted.tick(Moment::at(10.5)).is_empty());
        let heard = posted.tick(Moment::at(10.0 + WINDOW_S));
        let scan = heard[0].observation.readings.strengths().unwrap();
        assert!(scan.cut && scan.links.len() == 3);
        assert_eq!(times(heard), [(START_S + 10.2, 10_200)]);
    }
}
