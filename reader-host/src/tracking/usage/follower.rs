//! All that is gathered on one tag, fix by fix.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use plils_engine::Point;

use super::{Odometer, Sighting, Stretch, Travel, Visit};
use crate::tracking::Timeouts;
use crate::tracking::history::WATCHED_MS;

/// A floor, by its place in a list. Names are slow to compare.
pub(super) type Storey = usize;
/// A square of a floor, by its column and row.
type Cell = (Storey, [i32; 2]);

/// The time that tags spent in each square.
#[derive(Debug)]
pub(super) struct Heat {
    pub cell_m: f64,
    /// For each floor.
    pub times_ms: Vec<HashMap<[i32; 2], i64>>,
}

/// What a tag's stretches come to.
#[derive(Debug, Default)]
pub(super) struct Tally {
    pub has_fixes: bool,
    pub total: Travel,
    /// In order of their starts.
    pub visits: Vec<(Visit, Travel)>,
    /// How many of those have begun, and which go on.
    begun: usize,
    ongoing: Vec<usize>,
    /// The latest lines, each with its floor.
    pub lines: VecDeque<(Storey, [Point; 2])>,
    most_lines: usize,
    pub has_dropped_lines: bool,
}

impl Tally {
    fn add(&mut self, stretch: Stretch, floor: Storey) {
        self.total = self.total + Travel::within(&stretch, i64::MIN, i64::MAX);
        while (self.visits.get(self.begun)).is_some_and(|(it, _)| it.from_ms < stretch.to_ms) {
            self.ongoing.push(self.begun);
            self.begun += 1;
        }
        self.ongoing.retain(|&index| {
            let (visit, travel) = &mut self.visits[index];
            *travel = *travel + Travel::within(&stretch, visit.from_ms, visit.to_ms);
            visit.to_ms > stretch.to_ms
        });
        self.lines.extend(stretch.line.map(|line| (floor, line)));
        if self.lines.len() > self.most_lines {
            self.lines.pop_front();
            self.has_dropped_lines = true;
        }
    }
}

/// Where a tag was at its last fix.
#[derive(Debug)]
struct Last {
    time_ms: i64,
    /// The last two intervals between its fixes, the latest first.
    intervals_ms: [i64; 2],
    cell: Cell,
    /// Its time in that cell, which the heat map does not have yet.
    stay_ms: i64,
}

#[derive(Debug)]
pub(super) struct Follower {
    odometer: Odometer,
    /// After a longer silence it was away, and that time is neither moving nor idle.
    away_ms: i64,
    last: Option<Last>,
    pub tally: Tally,
}

impl Follower {
    pub fn new(
        timeouts: Timeouts,
        period: Duration,
        visits: Vec<Visit>,
        most_lines: usize,
    ) -> Self {
        let visits = visits
            .into_iter()
            .map(|it| (it, Travel::default()))
            .collect();
        Self {
            odometer: Odometer::default(),
            away_ms: timeouts.for_period(period).away.as_millis() as i64,
            last: None,
            tally: Tally {
                visits,
                most_lines,
                ..Tally::default()
            },
        }
    }

    pub fn add(&mut self, floor: Storey, fix: Sighting, heat: &mut Heat) {
        let square = [fix.at.x_m, fix.at.y_m].map(|metres| (metres / heat.cell_m).floor() as i32);
        let since = |last: &Last| (fix.time_ms - last.time_ms, last.intervals_ms);
        let (interval_ms, before_ms) = self.last.as_ref().map(since).unwrap_or_default();
        // History has only a tag's latest period. Two long intervals in a row tell of a longer one then.
        let longest_ms = self
            .away_ms
            .max(2 * before_ms[0].min(before_ms[1]))
            .min(WATCHED_MS);
        let goes_on = |last: &&mut Last| interval_ms <= longest_ms && last.cell.0 == floor;
        let intervals_ms = [interval_ms, before_ms[0]];
        match self.last.as_mut().filter(goes_on) {
            Some(last) => {
                (last.time_ms, last.intervals_ms) = (fix.time_ms, intervals_ms);
                last.stay_ms += interval_ms;
                if last.cell.1 != square {
                    last.leave_cell(heat);
                    last.cell.1 = square;
                }
            }
            None => {
                self.finish(heat);
                let (time_ms, cell) = (fix.time_ms, (floor, square));
                self.last = Some(Last {
                    time_ms,
                    intervals_ms,
                    cell,
                    stay_ms: 0,
                });
            }
        }
        self.odometer.add(fix, &mut |it| self.tally.add(it, floor));
    }

    /// Ends the present track.
    pub fn finish(&mut self, heat: &mut Heat) {
        let Some(mut last) = self.last.take() else {
            return;
        };
        last.leave_cell(heat);
        self.odometer
            .finish(&mut |it| self.tally.add(it, last.cell.0));
        self.tally.has_fixes = true;
    }
}

impl Last {
    fn leave_cell(&mut self, heat: &mut Heat) {
        let (floor, square) = self.cell;
        *heat.times_ms[floor].entry(square).or_default() += std::mem::take(&mut self.stay_ms);
    }
}
