//! What a link's reading says about its margin: all that `bayes` knows of a kind of radio.
//!
//! In one window a link's margin lies off the map's by an error that all its packets share. How
//! that margin becomes a reading is up to a [`LinkReading`]. The rest of the method is generic in
//! it, or sees only the [`Curves`](super::curves::Curves) that are made from it.

use std::fmt::Debug;
use std::ops::AddAssign;

use plils_protocol::RadioKind;

use super::hardware::Hardware;
use super::margin::ByNode;
use crate::{AnchorId, Readings};

/// What a tag measured of one anchor. Adding readings pools their windows, and the default is that
/// of no window.
pub trait LinkReading: Copy + Debug + Default + AddAssign + Send + Sync + 'static {
    /// How packets vary within a window. The default serves a site with no survey.
    type Fading: Copy + Debug + Default + Send + Sync;
    /// A [`Self::Fading`], prepared so that [`Self::log_likelihood`] is quick.
    type Table: Send + Sync;
    /// The margins that readings tell apart. Beyond them an anchor is just silent, or saturated.
    const RESOLVED_DB: (f64, f64);

    /// What is usual for such radios.
    const HARDWARE: Hardware;

    /// The readings of one window, or `None` if they are of another kind.
    fn scan(readings: &Readings, radio_of: impl Fn(AnchorId) -> RadioKind) -> Option<Scan<Self>>;

    /// The reading of an anchor that was listened for so many times, and never heard.
    fn silence(attempts: f32) -> Self;

    /// How many times the anchor was listened for.
    fn attempts(self) -> f32;

    /// Whether it was never heard.
    fn is_silent(self) -> bool;

    /// The fading from which to fit a survey that has these links.
    fn fading_for(_links: impl Iterator<Item = Self>) -> Self::Fading {
        Self::Fading::default()
    }

    fn tabulate(fading: Self::Fading) -> Self::Table;

    /// The log chance of this reading if the window's margin is that of each node. It may be off
    /// by a constant that depends on the reading, but not on the fading. It has one peak.
    fn log_likelihood(self, table: &Self::Table) -> ByNode;

    /// The margin below which a window as good as never holds the anchor.
    fn faintest_db(fading: Self::Fading) -> f64;

    /// The same fading, `factor` times as wide.
    fn widen(fading: Self::Fading, factor: f64) -> Self::Fading;

    /// The noise near `start` that has the least `cost`.
    fn fit(start: Noise<Self>, cost: impl Fn(Noise<Self>) -> f64) -> Noise<Self>;

    /// The same for the spacing of the radios' power levels, if they have any and it is clearly not the
    /// usual one.
    fn fit_levels(_start: Noise<Self>, _cost: impl Fn(Noise<Self>) -> f64) -> Option<Noise<Self>> {
        None
    }

    /// A sentence for the user, if the levels were found to be unevenly spaced.
    fn describe_levels(_fading: Self::Fading) -> Option<String> {
        None
    }
}

/// The site's noise, shared by all links.
#[derive(Clone, Copy, Debug)]
pub struct Noise<R: LinkReading> {
    pub fading: R::Fading,
    /// The standard deviation of a window's margin about the map.
    pub window_db: f64,
}

impl<R: LinkReading> Default for Noise<R> {
    /// Indoor values, to start a fit from.
    fn default() -> Self {
        Self {
            fading: R::Fading::default(),
            window_db: 3.0,
        }
    }
}

/// What one window says about every anchor.
#[derive(Clone)]
pub struct Scan<R> {
    /// The anchors that were heard.
    pub heard: Vec<(AnchorId, R)>,
    /// The reading of every other anchor, unless their absence says nothing, as in a cut frame.
    pub others: Option<R>,
    /// The anchors that were not listened for, or do not count.
    pub unknown: Vec<AnchorId>,
    /// Whether readings are held from one window to the next, so that they repeat and lag.
    pub is_held: bool,
}

impl<R: LinkReading> Scan<R> {
    /// The most times that any anchor was listened for.
    pub fn attempts(&self) -> f32 {
        let each = self.heard.iter().map(|(_, reading)| reading.attempts());
        each.fold(0.0, f32::max)
    }

    /// What each link counts for, where one alone would count in full.
    pub fn link_weight(&self) -> f64 {
        (1.0 + R::HARDWARE.link_correlation * self.heard.len().saturating_sub(1) as f64).recip()
    }

    /// How many independent links those that were heard are worth.
    pub fn independent_links(&self) -> f64 {
        self.link_weight() * self.heard.len() as f64
    }

    /// The reading of an anchor, if they are known.
    pub fn of_anchor(&self, anchor: AnchorId) -> Option<R> {
        let heard = self.heard.iter().find(|(heard, _)| *heard == anchor);
        let others = self.others.filter(|_| !self.unknown.contains(&anchor));
        heard.map(|&(_, reading)| reading).or(others)
    }

    /// The same window with two anchors' names exchanged.
    pub fn swapped(&self, a: AnchorId, b: AnchorId) -> Self {
        let mut swapped = self.clone();
        let heard = swapped.heard.iter_mut().map(|(anchor, _)| anchor);
        for anchor in heard.chain(&mut swapped.unknown) {
            *anchor = anchor.exchanged(a, b);
        }
        swapped
    }

    /// The same window without the silence of the `silent` anchors, and with nothing of the
    /// `distrusted` ones unless only they were heard.
    pub fn without(&self, silent: &[AnchorId], distrusted: &[AnchorId]) -> Self {
        let mut rest = self.clone();
        let is_trusted = |(anchor, _): &(AnchorId, R)| !distrusted.contains(anchor);
        if self.heard.iter().any(is_trusted) {
            rest.heard.retain(is_trusted);
        }
        rest.unknown.extend([silent, distrusted].concat());
        rest
    }
}
