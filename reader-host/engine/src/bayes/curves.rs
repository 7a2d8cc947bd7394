//! One window's evidence about each link: a log-likelihood for every margin that the map may hold.

use std::mem;

use nalgebra::Vector3;
use wide::f32x8;

use super::likelihood::Likelihood;
use super::link::{LinkReading, Scan};
use super::margin::{ByStep, STEP_DB, STEPS, highest};
use crate::AnchorId;

/// How many steps a tag's gain may shift the margins, either way: 28 dB covers amplified modules.
const MOST_SHIFT: usize = 56;
/// The steps between the gains at which a cell is scored. Over 3 dB a score is nearly a parabola.
pub const GAIN_STRIDE: usize = 6;
const PADDING: usize = MOST_SHIFT + GAIN_STRIDE;
/// No one heard link may count for more against a cell than these odds, since its anchor may have
/// been moved.
const LEAST_ODDS: f32 = 1e-4;
/// The chance that an anchor is silent because it is off or blocked, before anyone has noticed.
const UNNOTICED_DEATH: f32 = 0.003;

/// How far a tag's radio is from nominal, in the map's steps.
#[derive(Clone, Copy, PartialEq)]
pub struct Shift(isize);

impl Shift {
    pub fn nearest(gain_db: f64) -> Self {
        Self(
            ((gain_db / STEP_DB).round() as isize)
                .clamp(-(MOST_SHIFT as isize), MOST_SHIFT as isize),
        )
    }

    pub fn gain_db(self) -> f64 {
        self.0 as f64 * STEP_DB
    }
}

/// A link's log-likelihood by margin, which is 0 at its peak.
#[derive(Clone)]
pub struct Curve {
    padded: [f32; STEPS + 2 * PADDING],
    peak: usize,
    log_scale: f32,
}

impl Curve {
    /// `weight` is what the link counts for.
    fn new(chances: &ByStep, floor: f32, weight: f32) -> Self {
        let most = highest(chances);
        let scale = (1.0 - floor) / most;
        let mut padded = [0.0; STEPS + 2 * PADDING];
        let (below, rest) = padded.split_at_mut(PADDING);
        let (logs, above) = rest.split_at_mut(STEPS);
        for (logs, &chance) in logs.as_chunks_mut().0.iter_mut().zip(chances) {
            *logs = ((chance * scale + f32x8::splat(floor)).ln() * weight).to_array();
        }
        below.fill(logs[0]);
        above.fill(logs[STEPS - 1]);
        let peak = PADDING
            + logs
                .iter()
                .position(|&log| log > -1e-4 * weight)
                .unwrap_or_default();
        Self {
            padded,
            peak,
            log_scale: weight * most.ln(),
        }
    }

    fn index(step: u8, shift: Shift) -> usize {
        (PADDING + usize::from(step)).wrapping_add_signed(shift.0)
    }

    /// The log-likelihood where the map says `step`.
    pub fn at(&self, step: u8, shift: Shift) -> f32 {
        self.padded[Self::index(step, shift)]
    }

    /// The highest log-likelihood where the map says `least` to `most`, for each third of the gains
    /// within a stride of `shift`.
    #[inline]
    pub fn best_by_third(&self, least: u8, most: u8, shift: Shift) -> Vector3<f32> {
        const THIRD: usize = 2 * GAIN_STRIDE / 3;
        let first = |step| Self::index(step, shift) - GAIN_STRIDE;
        let (least, most) = (first(least), first(most));
        let best = |from| self.padded[self.peak.max(least + from).min(most + from + THIRD)];
        Vector3::new(best(0), best(THIRD), best(2 * THIRD))
    }

    /// The curve at the map's margins: with a stride less gain than `shift`, with `shift`, and
    /// more.
    pub fn around(&self, shift: Shift) -> [&[f32; STEPS]; 3] {
        let middle = Self::index(0, shift);
        [middle - GAIN_STRIDE, middle, middle + GAIN_STRIDE].map(|start| {
            self.padded[start..]
                .first_chunk()
                .expect("the padding exceeds any shift")
        })
    }
}

/// Which curve an anchor has.
#[derive(Clone, Copy)]
enum Role {
    Silent,
    Heard(u16),
    Ignored,
}

/// What a window says about one anchor.
pub struct LinkCurve<'a> {
    pub curve: &'a Curve,
    /// The curve's place in [`Curves::all`].
    pub number: usize,
    pub heard: bool,
}

/// Every anchor's curve for one window. It is reused, so that a window costs nothing per anchor
/// of the site.
pub struct Curves {
    roles: Vec<Role>,
    heard: Vec<(AnchorId, Curve)>,
    silent: Option<Curve>,
    unknown: Vec<AnchorId>,
}

impl Curves {
    pub fn new(anchors: usize) -> Self {
        Self {
            roles: vec![Role::Silent; anchors],
            heard: Vec::new(),
            silent: None,
            unknown: Vec::new(),
        }
    }

    /// Turns to the next window.
    pub fn load<R: LinkReading>(&mut self, scan: &Scan<R>, likelihood: &Likelihood<R>) {
        let heard = self.heard.drain(..).map(|(anchor, _)| anchor);
        for anchor in heard.chain(self.unknown.drain(..)) {
            self.roles[anchor.index()] = Role::Silent;
        }
        let weight = scan.link_weight() as f32;
        self.unknown.extend(&scan.unknown);
        for anchor in &self.unknown {
            self.roles[anchor.index()] = Role::Ignored;
        }
        for (index, &(anchor, reading)) in (0..).zip(&scan.heard) {
            self.roles[anchor.index()] = Role::Heard(index);
            let curve = Curve::new(&likelihood.by_step(reading), LEAST_ODDS, weight);
            self.heard.push((anchor, curve));
        }
        self.silent = (scan.others)
            .map(|silence| Curve::new(&likelihood.by_step(silence), UNNOTICED_DEATH, weight));
    }

    /// Every curve, in the order that [`Self::of`] numbers them.
    pub fn all(&self) -> impl Iterator<Item = &Curve> {
        let heard = self.heard.iter().map(|(_, curve)| curve);
        heard.chain(&self.silent)
    }

    /// What `judge` makes of the window with one anchor left out.
    pub fn without<T>(&mut self, anchor: AnchorId, judge: impl FnOnce(&Self) -> T) -> T {
        let role = mem::replace(&mut self.roles[anchor.index()], Role::Ignored);
        let judgement = judge(self);
        self.roles[anchor.index()] = role;
        judgement
    }

    /// The log of the factor by which the curves were scaled to peak at 0.
    pub fn log_scale(&self) -> f64 {
        let curves = self.heard.iter().map(|(_, curve)| curve);
        curves.map(|curve| f64::from(curve.log_scale)).sum()
    }

    /// The curves of the heard anchors that count, each with its place in [`Self::all`].
    pub fn counted(&self) -> impl Iterator<Item = (usize, &Curve)> {
        let heard = self.heard.iter().enumerate();
        let counted = heard.filter(|(_, (anchor, _))| self.of(*anchor).is_some());
        counted.map(|(number, (_, curve))| (number, curve))
    }

    /// The anchor's curve, if the window says anything about it.
    pub fn of(&self, anchor: AnchorId) -> Option<LinkCurve<'_>> {
        let (curve, number) = match self.roles[anchor.index()] {
            Role::Heard(index) => (&self.heard[usize::from(index)].1, index.into()),
            Role::Silent => (self.silent.as_ref()?, self.heard.len()),
            Role::Ignored => return None,
        };
        Some(LinkCurve {
            curve,
            number,
            heard: number < self.heard.len(),
        })
    }

    /// The heard anchors, strongest first.
    pub fn strongest(&self) -> Vec<AnchorId> {
        let peak = |(number, curve): (usize, &Curve)| (curve.peak, self.heard[number].0);
        let mut peaks: Vec<_> = self.counted().map(peak).collect();
        peaks.sort_unstable_by(|a, b| b.cmp(a));
        peaks.into_iter().map(|(_, anchor)| anchor).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::super::link::Noise;
    use super::super::tests::scan;
    use super::*;
    use crate::Point;
    use crate::tests::{ROOM, World};

    #[test]
    fn a_bound_is_the_highest_value_in_its_range() {
        let mut curves = Curves::new(ROOM.len());
        let scan = scan(&mut World::new(&ROOM, 1), Point::new(1.0, 1.0), 0.0);
        curves.load(&scan, &Likelihood::new(Noise::default()));
        for curve in curves.all() {
            for (least, most) in [(0, 127), (10, 30), (50, 52), (60, 90), (120, 127)] {
                let bounds = curve.best_by_third(least, most, Shift(0));
                for (third, from) in [-6, -2, 2].into_iter().enumerate() {
                    let values = (from..=from + 4).flat_map(|shift| {
                        (least..=most).map(move |step| curve.at(step, Shift(shift)))
                    });
                    assert!((values.fold(f32::MIN, f32::max) - bounds[third]).abs() < 1e-3);
                }
            }
        }
    }

    #[test]
    fn a_new_window_leaves_nothing_of_the_last() {
        let (mut curves, likelihood) = (Curves::new(ROOM.len()), Likelihood::new(Noise::default()));
        let mut scan = scan(&mut World::new(&ROOM, 1), Point::new(4.0, 3.0), 0.0);
        curves.load(&scan.without(&[], &[AnchorId(1)]), &likelihood);
        assert!(curves.of(AnchorId(1)).is_none() && curves.of(AnchorId(2)).unwrap().heard);
        scan.heard.truncate(1);
        curves.load(&scan, &likelihood);
        assert!(
            [1, 2]
                .iter()
                .all(|&id| !curves.of(AnchorId(id)).unwrap().heard)
        );
    }
}
