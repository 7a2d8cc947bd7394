//! Tells an anchor that is dead from one that is far away.
//!
//! A dead anchor pushes the fix to where it would not be heard anyway, and there its silence is no
//! surprise. So a suspect is also tried by searching the window again without it.

use super::curves::{Curves, Shift};
use super::gain::Gain;
use super::map::RadioMap;
use super::search::search;
use crate::audit::Misses;
use crate::{AnchorId, Point};

/// A silence counts against an anchor if it is at least this surprising, in nats: odds of 1 in 33.
const LEAST_SURPRISE: f32 = 3.5;
/// So does one without which the window fits this much better, in nats.
const LEAST_IMPROVEMENT: f64 = 2.5;
/// An anchor is given up after this many such silences with no tag hearing it in between. One
/// may be a fade or a passer-by.
const STRIKES_UNTIL_DEAD: u8 = 5;
/// A trial costs a search, so an anchor is tried only after this many windows have missed it.
const MISSES_UNTIL_TRIAL: u8 = 4;
/// Misses closer than this count as one, or a crowd of tags would keep every anchor on trial.
const MISS_GAP_S: f64 = 0.5;

/// What is held against an anchor since a tag last heard it.
#[derive(Clone, Copy, Default)]
struct Record {
    /// Windows near it that missed it, since a trial last cleared it.
    misses: Misses,
    strikes: u8,
}

/// How a window was located.
pub struct Located {
    pub time_s: f64,
    pub position: Point,
    pub shift: Shift,
    /// What was known of the tag's gain beforehand.
    pub gain: Gain,
    pub misfit: f64,
}

pub struct Liveness {
    records: Vec<Record>,
    dead: Vec<AnchorId>,
}

impl Liveness {
    pub fn new(anchors: usize) -> Self {
        Self {
            records: vec![Record::default(); anchors],
            dead: Vec::new(),
        }
    }

    /// The anchors whose silence no longer counts.
    pub fn dead(&self) -> &[AnchorId] {
        &self.dead
    }

    /// Clears the anchors that a window heard.
    pub fn hear(&mut self, heard: impl Iterator<Item = AnchorId>) {
        for anchor in heard {
            self.records[anchor.index()] = Record::default();
        }
        (self.dead).retain(|anchor| self.records[anchor.index()].strikes > 0);
    }

    /// Weighs the silences of the window in `curves`.
    pub fn judge(&mut self, map: &RadioMap, curves: &mut Curves, found: Located) {
        let mut suspect = None;
        for (anchor, step) in map.steps_at(found.position) {
            let Some(silence) = curves.of(anchor).filter(|it| !it.heard) else {
                continue;
            };
            if silence.curve.at(step, found.shift) < -LEAST_SURPRISE {
                self.strike(anchor);
            } else {
                let record = &mut self.records[anchor.index()];
                record.misses.add(found.time_s, MISS_GAP_S);
                suspect = suspect.max(Some((record.misses.count, anchor)));
            }
        }
        if let Some((MISSES_UNTIL_TRIAL.., anchor)) = suspect {
            let misfit_without = curves.without(anchor, |it| search(map, it, found.gain).misfit);
            if found.misfit - misfit_without > LEAST_IMPROVEMENT {
                self.strike(anchor);
            } else {
                self.records[anchor.index()].misses.count = 0;
            }
        }
    }

    fn strike(&mut self, anchor: AnchorId) {
        let strikes = &mut self.records[anchor.index()].strikes;
        *strikes = strikes.saturating_add(1);
        if *strikes == STRIKES_UNTIL_DEAD {
            self.dead.push(anchor);
        }
    }
}
