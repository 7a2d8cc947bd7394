//! Surveys and test sets of signal strengths.
//!
//! Each comes as the scanners' reports, for which the scenario's `windows` count report periods, or
//! as whole scans, for which they count seconds.

use std::sync::Arc;

use super::advertiser::{Advertiser, Followed, draw_tag};
use super::espresense::MEMORY_S;
use super::identity::Identity;
use super::{Message, ScannerRoom};
use crate::random::{Purpose, stream};
use crate::{Point, Route, SimRng};

/// What the scanners said of one tag of a data set. They call it by [`ScannerRoom::tag_id`] 0.
#[derive(Clone, Debug)]
pub struct Recording {
    /// `survey-N`, `rest-N` or `walk-N`, one for each place or walk.
    pub tag: Arc<str>,
    /// When it begins, in seconds since the data set did.
    pub start_s: f64,
    /// The reports, in order. Those from before `start_s` are what a running reader would hold.
    pub messages: Vec<Message>,
    advertiser: Advertiser,
}

impl Recording {
    /// Where the tag was at `time_s`.
    pub fn position(&self, time_s: f64) -> Point {
        self.advertiser.position(time_s)
    }
}

/// What all scanners heard of a tag in one second, before any firmware.
#[derive(Clone, Debug, PartialEq)]
pub struct Scan {
    /// The middle of that second, since the data set began.
    pub time_s: f64,
    /// `survey-N`, `rest-N` or `walk-N`, one for each place or walk.
    pub tag: Arc<str>,
    /// Where the tag was.
    pub at: Point,
    /// The name of its floor, which is empty if there is only one.
    pub floor: String,
    /// The index of each anchor that heard it, and the mean strength in dBm.
    pub strengths: Vec<(usize, f64)>,
}

/// One tag's part in a data set.
struct Stint {
    tag: Arc<str>,
    span_s: [f64; 2],
    advertiser: Advertiser,
}

impl ScannerRoom {
    /// The scenario's survey, as the scanners report it.
    pub fn survey(&self) -> impl Iterator<Item = Recording> {
        self.survey_at(self.room.survey_points())
    }

    /// A survey of chosen places, as the scanners report it.
    pub fn survey_at(&self, places: Vec<Point>) -> impl Iterator<Item = Recording> {
        (self.survey_stints(places, self.report_period_s())).map(|it| self.record(it))
    }

    /// The scenario's test set, as the scanners report it: tags that rest, then tags that walk.
    pub fn test_set(&self) -> impl Iterator<Item = Recording> {
        (self.test_stints(self.report_period_s())).map(|it| self.record(it))
    }

    /// The scenario's survey, as whole scans.
    pub fn survey_scans(&self) -> impl Iterator<Item = Scan> {
        (self.survey_stints(self.room.survey_points(), 1.0)).flat_map(|it| self.scan(it))
    }

    /// The scenario's test set, as whole scans.
    pub fn test_scans(&self) -> impl Iterator<Item = Scan> {
        self.test_stints(1.0).flat_map(|it| self.scan(it))
    }

    fn survey_stints(&self, places: Vec<Point>, window_s: f64) -> impl Iterator<Item = Stint> {
        let length_s = self.room.scenario().survey.windows as f64 * window_s;
        places.into_iter().enumerate().map(move |(index, at)| {
            let span_s = [index, index + 1].map(|it| it as f64 * length_s);
            self.stint(Purpose::Survey, index, span_s, |_| Route::rest(at))
        })
    }

    fn test_stints(&self, window_s: f64) -> impl Iterator<Item = Stint> {
        let (scenario, test) = (self.room.scenario(), &self.room.scenario().test);
        let rest_s = test.resting_windows as f64 * window_s;
        let walk_s = test.walking_steps(window_s) as f64 * window_s;
        let resting = (0..test.resting_tags).map(move |index| {
            let span_s = [index, index + 1].map(|it| it as f64 * rest_s);
            self.stint(Purpose::Resting, index, span_s, |rng| {
                Route::rest(scenario.resting_place(index, rng))
            })
        });
        let rested_s = test.resting_tags as f64 * rest_s;
        let walking = (0..test.walking_tags).map(move |index| {
            let span_s = [index, index + 1].map(|it| rested_s + it as f64 * walk_s);
            self.stint(Purpose::Walking, index, span_s, |rng| {
                scenario.wander(test.speed_m_s, rng)
            })
        });
        resting.chain(walking)
    }

    /// The tag has advertised for long enough before to have filled the scanners' filters.
    fn stint(
        &self,
        data_set: Purpose,
        index: usize,
        span_s: [f64; 2],
        route: impl FnOnce(&mut SimRng) -> Route,
    ) -> Stint {
        let draw = |index: usize| {
            let number = (data_set as u64) << 32 | index as u64;
            draw_tag(
                self,
                0.0,
                &mut stream(self.room.seed(), Purpose::Wearer, number),
            )
        };
        let mut wearer = draw(index);
        let kind = match data_set {
            Purpose::Survey => {
                // One tag is carried from place to place.
                wearer.module = draw(0).module;
                "survey"
            }
            Purpose::Walking => "walk",
            _ => "rest",
        };
        let mut rng = stream(self.room.seed(), data_set, index as u64);
        let route = route(&mut rng);
        let head_start_s = MEMORY_S.max(1.5 * self.report_period_s());
        Stint {
            tag: format!("{kind}-{}", index + 1).into(),
            span_s,
            advertiser: Advertiser::new(self, (route, wearer), [span_s[0], head_start_s], rng),
        }
    }

    fn record(&self, stint: Stint) -> Recording {
        let [start_s, end_s] = stint.span_s;
        let mut followed = Followed::new(self, stint.advertiser, Identity::tag(0), Some(0));
        let mut messages = Vec::new();
        followed.run_until(self, end_s, &mut messages);
        messages.sort_by(|a, b| a.time_s.total_cmp(&b.time_s));
        Recording {
            tag: stint.tag,
            start_s,
            messages,
            advertiser: followed.advertiser,
        }
    }

    fn scan(&self, mut stint: Stint) -> impl Iterator<Item = Scan> {
        let [start_s, end_s] = stint.span_s;
        while stint.advertiser.advertise(self, start_s).is_some() {}
        (start_s as u64..end_s as u64).map(move |second| {
            let mut sums = vec![(0.0, 0_u32); self.names().len()];
            while let Some((_, heard)) = stint.advertiser.advertise(self, second as f64 + 1.0) {
                for (anchor, rssi_dbm) in heard {
                    sums[anchor] = (sums[anchor].0 + rssi_dbm, sums[anchor].1 + 1);
                }
            }
            let heard = sums
                .into_iter()
                .enumerate()
                .filter(|(_, (_, count))| *count > 0);
            let time_s = second as f64 + 0.5;
            let at = stint.advertiser.position(time_s);
            Scan {
                time_s,
                tag: stint.tag.clone(),
                at,
                floor: self.room.scenario().floor_name(at.floor).to_owned(),
                strengths: heard
                    .map(|(anchor, (sum, count))| (anchor, sum / f64::from(count)))
                    .collect(),
            }
        })
    }
}
