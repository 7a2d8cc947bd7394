//! Which zones one tag is in.
//!
//! No single threshold serves both a forklift that is inside a zone for one fix and a pallet that
//! stands by its border for a month. So the evidence that is asked for depends on what the tag is
//! doing, and is measured in the fix's own radius:
//!
//! - **Moving.** A tag is followed along the line between its fixes, and changes side as soon as it
//!   is [`MOVING_MARGIN`] past a border.
//! - **Coming to rest.** As soon as the mean of its fixes is steady, that decides, once. It places
//!   a tag which stopped just inside a door.
//! - **Resting.** A cumulative sum (Page's test) gathers how far past [`RESTING_MARGIN`] its fixes
//!   fall on the other side. The sum stops at zero, so a long rest does not delay the next change.
//! - **Beyond the outline.** A fix there may be only just past the wall, with a wide radius. Once
//!   such fixes have changed the tag's [`side`], it leaves its indoor zones with no margin.
//! - **On another floor.** The engine has weighed that already. So the tag at once leaves the zones of
//!   the floor before, and its first fix decides those of the new one.
//!
//! A fix weighs as much as the time since the one before, so that the rules hold at any rate.

mod side;

use std::ops::Range;
use std::time::Duration;

use plils_engine::{Bounds, Fix, FloorName, Point};
use plils_site::config::Zone;

use self::side::{Side, Verdict};
use super::Direction;

/// How far from its place of rest, in radii, two fixes in a row show that a tag has set off.
const DEPARTURE: f64 = 2.0;
/// How long a tag counts as moving after it last covered [`DEPARTURE`].
const STOPPING: Duration = Duration::from_secs(5);
/// How long the mean of a resting tag's fixes is gathered.
const SETTLING_S: Range<f64> = 8.0..60.0;
/// The standard error, in radii, at which that mean is steady.
const STEADY: f64 = 0.1;
/// Fixes this far apart are taken to have independent errors.
const INDEPENDENT_S: f64 = 4.0;
/// In radii. It is small, since a passing tag may be inside a zone for a single fix.
const MOVING_MARGIN: f64 = 0.25;
/// In radii. It is wider, since the errors of a resting tag have months in which to cross it.
const RESTING_MARGIN: f64 = 0.5;
/// The sum, in radii × seconds, at which a resting tag changes side.
const CUSUM_THRESHOLD: f64 = 2.5;
/// While fixes come often, one stray fix changes nothing, however far off it is.
const MOST_FROM_ONE_FIX: f64 = 0.6 * CUSUM_THRESHOLD;
/// After a gap this long a fix is believed alone: to wait for the next would miss whole visits.
const SPARSE: Duration = Duration::from_secs(3);
/// The greatest weight of a sparse fix. With it, one decides if its whole circle is past a border.
const MOST_WEIGHT_S: f64 = CUSUM_THRESHOLD / (1.0 - RESTING_MARGIN);
/// Borders are not drawn more finely than this, whatever the method claims.
const LEAST_RADIUS_M: f64 = 0.15;
/// No zone is so narrow that margins scale with less than this, unless the radius is less.
const NARROWEST_M: f64 = 1.5;
/// Past either limit, the line between two fixes says nothing of the way that the tag took.
const LONGEST_STRIDE: Duration = Duration::from_secs(4);
const FASTEST_M_S: f64 = 10.0;
/// That line is sampled this finely, so that it misses no zone that a tag can stand in.
const PATH_STEP_M: f64 = 0.25;

/// A zone that the tag is in, or may be entering.
#[derive(Clone, Debug)]
struct Membership {
    zone: usize,
    inside: bool,
    /// Evidence that `inside` is wrong.
    cusum: f64,
    /// Whether the tag has been in the zone while beyond the outline, so that the zone is there too.
    outdoors: bool,
}

/// The place where the tag has been since it last moved.
#[derive(Clone, Debug)]
struct Stay {
    centre: Point,
    /// Whether the tag was seen to come here, rather than first heard here.
    arrived: bool,
    lasted: Duration,
    /// Until the tag has settled.
    settling: Option<Scatter>,
    strayed: bool,
}

/// The mean and spread of some fixes, by Welford's method.
#[derive(Clone, Debug, Default)]
struct Scatter {
    count: f64,
    span_s: f64,
    mean: Point,
    squares_m2: f64,
}

impl Scatter {
    /// Gives the mean once it is steady.
    fn add(&mut self, position: Point, radius_m: f64, elapsed: Duration) -> Option<Point> {
        let surprise = position - self.mean;
        let before_m = position.distance_m(self.mean);
        self.count += 1.0;
        self.span_s += elapsed.as_secs_f64();
        self.mean = self.mean + surprise * self.count.recip();
        self.squares_m2 += before_m * position.distance_m(self.mean);
        let variance_per_axis_m2 = self.squares_m2 / (2.0 * self.count);
        let error_m = (variance_per_axis_m2 * INDEPENDENT_S / self.span_s).sqrt();
        let steady = self.span_s >= SETTLING_S.start && error_m < STEADY * radius_m;
        (steady || self.span_s >= SETTLING_S.end).then_some(self.mean)
    }
}

/// What a fix says that the tag is doing.
#[derive(Clone, Copy)]
enum Motion {
    /// It is here, and that is the best that will be known for now.
    Placed(Point),
    Moving,
    Resting,
}

impl Stay {
    fn at(centre: Point, arrived: bool) -> Self {
        Self {
            centre,
            arrived,
            lasted: Duration::ZERO,
            settling: Some(Scatter::default()),
            strayed: false,
        }
    }

    fn motion(&self) -> Motion {
        if self.arrived && self.lasted < STOPPING {
            Motion::Moving
        } else {
            Motion::Resting
        }
    }

    fn is_left(&self, position: Point, radius_m: f64) -> bool {
        position.distance_m(self.centre) > DEPARTURE * radius_m
    }

    fn update(&mut self, position: Point, radius_m: f64, elapsed: Duration) -> Motion {
        if self.is_left(position, radius_m) {
            if self.strayed || elapsed >= SPARSE || matches!(self.motion(), Motion::Moving) {
                *self = Self::at(position, true);
            } else {
                self.strayed = true;
            }
            return self.motion();
        }
        self.strayed = false;
        self.lasted += elapsed;
        let (settling, elapsed) = (self.settling.as_mut(), elapsed.min(LONGEST_STRIDE));
        if let Some(mean) = settling.and_then(|scatter| scatter.add(position, radius_m, elapsed)) {
            (self.centre, self.settling) = (mean, None);
            return Motion::Placed(mean);
        }
        self.motion()
    }
}

/// The zones that one tag is in, as indices into the site's list.
#[derive(Clone, Debug, Default)]
pub struct Occupancy {
    /// In the order of the zones.
    watches: Vec<Membership>,
    stay: Option<Stay>,
    side: Side,
    previous: Option<(Point, Duration)>,
    floor: FloorName,
}

impl Occupancy {
    /// A tag that was resting at `fix`, inside these zones, before a restart.
    pub fn resumed(fix: Fix, inside: impl IntoIterator<Item = usize>) -> Self {
        let watch = |zone| Membership::new(zone, true);
        let mut watches: Vec<_> = inside.into_iter().map(watch).collect();
        watches.sort_by_key(|watch| watch.zone);
        Self {
            watches,
            stay: Some(Stay {
                settling: None,
                ..Stay::at(fix.position, false)
            }),
            floor: fix.floor,
            ..Self::default()
        }
    }

    /// The zones that the tag is in.
    pub fn inside(&self) -> impl Iterator<Item = usize> {
        let inside = self.watches.iter().filter(|watch| watch.inside);
        inside.map(|watch| watch.zone)
    }

    /// Follows a change to the list of zones. A resting tag is placed afresh if `redrawn`.
    pub fn renumber(&mut self, new_index: impl Fn(usize) -> Option<usize>, redrawn: bool) {
        self.watches
            .retain_mut(|watch| new_index(watch.zone).map(|new| watch.zone = new).is_some());
        self.watches.sort_by_key(|watch| watch.zone);
        if let (true, Some(stay)) = (redrawn, &mut self.stay) {
            stay.settling.get_or_insert_default();
        }
    }

    /// Takes the fix measured at `uptime`, and gives the borders crossed, in order.
    pub fn update(
        &mut self,
        zones: &[Zone],
        fix: Fix,
        uptime: Duration,
    ) -> Vec<(Direction, usize)> {
        let (position, radius_m) = (fix.position, margin_scale_m(zones, fix));
        let (from, then) = self.previous.unwrap_or((position, uptime));
        // Nobody knows for how long a tag that was resumed has been where it is.
        let unwatched = self.previous.is_none() && self.stay.is_some();
        let elapsed = if unwatched {
            SPARSE
        } else {
            uptime.saturating_sub(then)
        };
        let has_climbed = self.follow_floor(fix);
        let motion = match has_climbed {
            true => Some(Motion::Moving),
            false => self.motion(fix, radius_m, elapsed),
        };
        let Some(motion) = motion else {
            self.previous = Some((from, uptime));
            return Vec::new();
        };
        self.previous = Some((position, uptime));
        let path = match motion {
            Motion::Placed(place) => vec![place],
            Motion::Moving if !has_climbed => path(from, position, elapsed),
            Motion::Moving | Motion::Resting => vec![position],
        };
        let has_left = fix.outside && self.side.outside;

        let mut crossings = Vec::new();
        let mut watched = std::mem::take(&mut self.watches).into_iter().peekable();
        let reach = Bounds::around(path.iter().copied());
        for (index, zone) in zones.iter().enumerate() {
            let mut watch = match watched.next_if(|watch| watch.zone == index) {
                Some(watch) => watch,
                None if reach.is_some_and(|reach| overlap(reach, zone.area.bounds())) => {
                    Membership::new(index, false)
                }
                None => continue,
            };
            watch.outdoors |= fix.outside && zone.area.depth_m(position) > LEAST_RADIUS_M;
            if !zone.is_on(fix.floor) || has_left && !watch.outdoors {
                crossings.extend(watch.inside.then_some((0, Direction::Exit, index)));
                continue;
            }
            // A zone that reaches through the floors goes on with its margin.
            let is_new = has_climbed && !zone.floor.is_empty();
            let motion = if is_new {
                Motion::Placed(position)
            } else {
                motion
            };
            for (step, &point) in path.iter().enumerate() {
                let depth = zone.area.depth_m(point) / radius_m;
                if let Some(direction) = watch.judge(depth, motion, elapsed) {
                    crossings.push((step, direction, index));
                }
            }
            if watch.inside || watch.cusum > 0.0 {
                self.watches.push(watch);
            }
        }
        // Fixes from before a crossing must not vote the tag back.
        if let Some(Stay {
            settling: Some(scatter),
            ..
        }) = &mut self.stay
            && !crossings.is_empty()
        {
            *scatter = Scatter::default();
        }
        crossings.sort_unstable();
        let without_step = |(_, direction, zone)| (direction, zone);
        crossings.into_iter().map(without_step).collect()
    }

    /// Whether the tag has changed floor. Where it rested before then says nothing.
    fn follow_floor(&mut self, fix: Fix) -> bool {
        let before = std::mem::replace(&mut self.floor, fix.floor).given();
        let has_climbed = before.zip(fix.floor.given()).is_some_and(|(a, b)| a != b);
        if has_climbed {
            let outside = self.side.outside && fix.outside;
            (self.stay, self.side) = (Some(Stay::at(fix.position, true)), Side::default());
            self.side.outside = outside;
        }
        has_climbed
    }

    /// What the tag is doing, unless the fix is to be passed over.
    fn motion(&mut self, fix: Fix, radius_m: f64, elapsed: Duration) -> Option<Motion> {
        let Some(stay) = &mut self.stay else {
            (self.stay, self.side.outside) = (Some(Stay::at(fix.position, false)), fix.outside);
            return Some(Motion::Placed(fix.position));
        };
        let stands_alone = elapsed >= SPARSE && stay.is_left(fix.position, radius_m);
        match self.side.update(fix.outside, elapsed) {
            Verdict::Stray if !stands_alone => None,
            Verdict::Stray | Verdict::Stays => Some(stay.update(fix.position, radius_m, elapsed)),
            Verdict::Changes => {
                *stay = Stay::at(fix.position, false);
                Some(Motion::Placed(fix.position))
            }
        }
    }
}

impl Membership {
    fn new(zone: usize, inside: bool) -> Self {
        Self {
            zone,
            inside,
            cusum: 0.0,
            outdoors: false,
        }
    }

    /// Weighs a point that is `depth` radii inside the zone.
    fn judge(&mut self, depth: f64, motion: Motion, elapsed: Duration) -> Option<Direction> {
        let against = if self.inside { -depth } else { depth };
        self.cusum = match motion {
            Motion::Resting if elapsed >= SPARSE => {
                let weight_s = elapsed.as_secs_f64().min(MOST_WEIGHT_S);
                (self.cusum + (against - RESTING_MARGIN) * weight_s).max(0.0)
            }
            Motion::Resting => {
                let evidence = (against - RESTING_MARGIN) * elapsed.as_secs_f64();
                (self.cusum + evidence.min(MOST_FROM_ONE_FIX)).max(0.0)
            }
            Motion::Placed(_) | Motion::Moving => 0.0,
        };
        let convinced = match motion {
            // A fix may lie on the site's outline, which a zone's border may share.
            Motion::Placed(_) => self.inside != (depth > -1e-6),
            Motion::Moving => against > MOVING_MARGIN,
            Motion::Resting => self.cusum >= CUSUM_THRESHOLD,
        };
        if !convinced {
            return None;
        }
        (self.inside, self.cusum) = (!self.inside, 0.0);
        Some(if self.inside {
            Direction::Entry
        } else {
            Direction::Exit
        })
    }
}

/// Points along the way that a moving tag took.
fn path(from: Point, to: Point, elapsed: Duration) -> Vec<Point> {
    let length_m = from.distance_m(to);
    if elapsed > LONGEST_STRIDE || length_m > FASTEST_M_S * elapsed.as_secs_f64().max(1.0) {
        return vec![to];
    }
    let steps = (length_m / PATH_STEP_M).ceil().max(1.0) as u32;
    (0..=steps)
        .map(|step| from + (to - from) * (f64::from(step) / f64::from(steps)))
        .collect()
}

/// The fix's radius, but at most half the breadth of a zone that it is in. With no survey a radius
/// may span a room, and a resting tag would then never be placed in one.
fn margin_scale_m(zones: &[Zone], fix: Fix) -> f64 {
    let bounds = zones
        .iter()
        .filter(|zone| zone.is_on(fix.floor))
        .map(|zone| zone.area.bounds());
    let limits_m = bounds
        .filter(|it| it.contains(fix.position))
        .map(|it| NARROWEST_M.max(it.breadth_m() / 2.0));
    limits_m.fold(fix.radius_m, f64::min).max(LEAST_RADIUS_M)
}

fn overlap(a: Bounds, b: Bounds) -> bool {
    a.min.x_m <= b.max.x_m
        && b.min.x_m <= a.max.x_m
        && a.min.y_m <= b.max.y_m
        && b.min.y_m <= a.max.y_m
}

#[cfg(test)]
pub(super) mod tests;
