//! Tells one tag's travel from its jitter.
//!
//! The steps between a resting tag's fixes add up to kilometres in a shift, and those of a moving
//! one to as much as a quarter more than its way. So the track is first cut into rests and legs:
//!
//! - A **rest** ends when two points in a row lie beyond their own radius from the place of rest.
//!   The leg is then dated back to when the tag was last near that place.
//! - A **leg** ends when the tag has gone nowhere for [`STOPPING_S`], and is dated back likewise.
//!
//! A radius covers a method's bias as well as its jitter, and a filter can leave a hundredth of it as
//! jitter. So the track's own *roughness* is measured too, as the median of its second differences.
//! The factors are from a plateau on simulated rooms and halls, with filtered and unfiltered methods.

use std::collections::VecDeque;

use plils_engine::Point;

use super::leg::{Leg, Mark, Stretch, length};

/// Faster fixes are averaged into one point. Their errors are alike, so they would hide the roughness.
const POINT_MS: i64 = 400;
/// A pause that is shorter than this is part of a leg.
const STOPPING_S: f64 = 10.0;
/// A leg goes on while the tag covers this many radii in that time.
const PROGRESS: f64 = 0.5;
/// No less than this is a departure or progress, whatever the method claims.
const LEAST_MOVE_M: f64 = 0.3;
/// A leg's ends are where the tag is within this share of a departure of its places of rest.
const EDGE: f64 = 0.8;
/// A place of rest is the mean of about this long, so that it follows a slow drift of the radio.
const PLACE_S: f64 = 60.0;
/// Rests and legs are told on a smoothed track, whose time constant is this for a metre of roughness.
const SMOOTHING_S_PER_M: f64 = 1.0;
/// The roughness moves by this factor with each point, towards the median.
const ROUGHNESS_STEP: f64 = 1.1;
const LEAST_ROUGHNESS_M: f64 = 0.005;
/// A corner counts if it lies off the straight by these shares of the roughness and of the radius.
const TOLERANCE: (f64, f64) = (0.75, 0.1);
/// A point whose radius is this many times the one before is a stray, and is passed over, unless such
/// points go on for this long.
const STRAY_RADII: f64 = 3.0;
const STRAY_S: f64 = 3.5;

/// A fix, as far as travel goes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sighting {
    /// When, in Unix milliseconds.
    pub time_ms: i64,
    /// Where.
    pub at: Point,
    /// The fix's uncertainty.
    pub radius_m: f64,
}

/// The sum of the fixes that make one point.
#[derive(Clone, Copy, Debug)]
struct Gathering {
    first_ms: i64,
    sum: Sighting,
    count: u8,
}

/// Follows the tracks of one tag. It takes a bounded amount of memory, however long they are.
#[derive(Debug, Default)]
pub struct Odometer {
    gathering: Option<Gathering>,
    track: Option<Track>,
}

impl Odometer {
    /// Takes the next fix, and hands on the stretches that are decided by it, in order.
    pub fn add(&mut self, fix: Sighting, take: &mut impl FnMut(Stretch)) {
        match &mut self.gathering {
            Some(Gathering {
                first_ms,
                sum,
                count,
            }) if fix.time_ms < *first_ms + POINT_MS && *count < u8::MAX => {
                *sum = Sighting {
                    time_ms: fix.time_ms,
                    at: sum.at + fix.at,
                    radius_m: sum.radius_m + fix.radius_m,
                };
                *count += 1;
            }
            _ => {
                self.take_point(take);
                self.gathering = Some(Gathering {
                    first_ms: fix.time_ms,
                    sum: fix,
                    count: 1,
                });
            }
        }
    }

    /// Ends the track, and hands on the rest of it. The next fix begins another.
    pub fn finish(&mut self, take: &mut impl FnMut(Stretch)) {
        self.take_point(take);
        if let Some(track) = self.track.take() {
            track.finish(take);
        }
    }

    fn take_point(&mut self, take: &mut impl FnMut(Stretch)) {
        let Some(Gathering {
            first_ms,
            sum,
            count,
        }) = self.gathering.take()
        else {
            return;
        };
        let share = f64::from(count).recip();
        let point = Sighting {
            time_ms: sum.time_ms,
            at: sum.at * share,
            radius_m: sum.radius_m * share,
        };
        match &mut self.track {
            Some(track) => track.add(point, take),
            None => {
                self.track = Some(Track::new(Sighting {
                    time_ms: first_ms,
                    ..point
                }))
            }
        }
    }
}

#[derive(Debug)]
enum Motion {
    Resting {
        since_ms: i64,
        /// How many points the place is the mean of.
        weight: f64,
        was_beyond: bool,
    },
    Moving(Leg),
}

#[derive(Debug)]
struct Track {
    motion: Motion,
    /// The place of rest, or where the tag last showed progress.
    place: Point,
    /// The points that may yet prove to be part of a leg, after the last that is decided.
    undecided: VecDeque<Mark>,
    /// The time of the latest point, even if that was a stray.
    reached_ms: i64,
    last: Sighting,
    last_step: Option<Point>,
    smoothed: Point,
    roughness_m: f64,
}

impl Track {
    fn new(first: Sighting) -> Self {
        Self {
            motion: Motion::Resting {
                since_ms: first.time_ms,
                weight: 1.0,
                was_beyond: false,
            },
            place: first.at,
            undecided: [Mark {
                time_ms: first.time_ms,
                at: first.at,
                tolerance_m: first.radius_m,
            }]
            .into(),
            reached_ms: first.time_ms,
            last: first,
            last_step: None,
            smoothed: first.at,
            // Until it is measured, the worst is assumed.
            roughness_m: first.radius_m.max(LEAST_ROUGHNESS_M),
        }
    }

    fn add(&mut self, point: Sighting, take: &mut impl FnMut(Stretch)) {
        let step_s = seconds(self.last.time_ms, point.time_ms);
        self.reached_ms = point.time_ms;
        if point.radius_m > STRAY_RADII * self.last.radius_m && step_s < STRAY_S {
            return;
        }
        self.smooth(point, step_s);
        self.undecided.push_back(Mark {
            time_ms: point.time_ms,
            at: point.at,
            tolerance_m: TOLERANCE.0 * self.roughness_m + TOLERANCE.1 * point.radius_m,
        });
        let (off_m, least_m) = (
            length(self.smoothed - self.place),
            self.roughness_m.max(LEAST_MOVE_M),
        );
        let departure_m = point.radius_m.max(least_m);
        let is_overdue =
            |marks: &VecDeque<Mark>| seconds(marks[0].time_ms, point.time_ms) > STOPPING_S;
        match &mut self.motion {
            Motion::Resting {
                since_ms,
                weight,
                was_beyond,
            } => {
                if off_m > departure_m && *was_beyond {
                    let is_near = |mark: &Mark| length(mark.at - self.place) < EDGE * departure_m;
                    let last_near = self
                        .undecided
                        .range(..self.undecided.len() - 1)
                        .rposition(is_near);
                    self.undecided.drain(..last_near.unwrap_or(0));
                    self.undecided[0].at = self.place;
                    take(rest(*since_ms, self.undecided[0].time_ms));
                    self.motion = Motion::Moving(Leg::new(self.undecided[0]));
                    return self.go_on(take);
                }
                *was_beyond = off_m > departure_m;
                if !*was_beyond {
                    *weight = (*weight + 1.0).min(PLACE_S / step_s).max(1.0);
                    self.place = self.place + (self.smoothed - self.place) * weight.recip();
                }
                // A tag that reports rarely needs its last two points, however old.
                while self.undecided.len() > 2 && is_overdue(&self.undecided) {
                    self.undecided.pop_front();
                }
            }
            Motion::Moving(_) if off_m > (PROGRESS * point.radius_m).max(least_m) => {
                self.go_on(take)
            }
            Motion::Moving(leg) if is_overdue(&self.undecided) => {
                self.place = self.smoothed;
                let since_ms = leg.end_at(self.place, EDGE * departure_m, take);
                self.motion = Motion::Resting {
                    since_ms,
                    weight: 1.0,
                    was_beyond: false,
                };
            }
            Motion::Moving(_) => {}
        }
    }

    fn smooth(&mut self, point: Sighting, step_s: f64) {
        let step = point.at - self.last.at;
        if let Some(last_step) = self.last_step.replace(step) {
            let is_rougher = length(step - last_step) > self.roughness_m;
            let factor = if is_rougher {
                ROUGHNESS_STEP
            } else {
                ROUGHNESS_STEP.recip()
            };
            // Beyond twice the radius it is the turns of a tag that reports rarely.
            self.roughness_m = (self.roughness_m * factor)
                .min(2.0 * point.radius_m)
                .max(LEAST_ROUGHNESS_M);
        }
        let gain = step_s / (step_s + SMOOTHING_S_PER_M * self.roughness_m);
        (self.smoothed, self.last) = (self.smoothed + (point.at - self.smoothed) * gain, point);
    }

    /// Makes all points so far a part of the leg.
    fn go_on(&mut self, take: &mut impl FnMut(Stretch)) {
        if let Motion::Moving(leg) = &mut self.motion {
            self.undecided
                .iter()
                .skip(1)
                .for_each(|&mark| leg.add(mark, take));
            self.undecided.drain(..self.undecided.len() - 1);
            self.place = self.smoothed;
        }
    }

    fn finish(mut self, take: &mut impl FnMut(Stretch)) {
        let since_ms = match &mut self.motion {
            Motion::Resting { since_ms, .. } => *since_ms,
            Motion::Moving(leg) => leg.end_at(self.last.at, 0.0, take),
        };
        take(rest(since_ms, self.reached_ms));
    }
}

fn rest(from_ms: i64, to_ms: i64) -> Stretch {
    Stretch {
        from_ms,
        to_ms,
        line: None,
        distance_m: 0.0,
    }
}

fn seconds(from_ms: i64, to_ms: i64) -> f64 {
    (to_ms - from_ms) as f64 / 1000.0
}
