//! From a window's counts to what they say about each link.
//!
//! A sweep of the four levels has five outcomes: heard at none, at the top one only, and so on up
//! to all four. That assumes that what is heard at a low level is heard at all higher ones. Real
//! counts break this nesting, so they are first replaced by the nearest counts that keep it.

use crate::{AnchorId, LEVELS, LinkCounts, Window};

/// How many outcomes a sweep has.
pub const OUTCOMES: usize = LEVELS + 1;

/// Packets on one channel fade together, so however many are sent they are worth at most this
/// many independent ones. What that misses is taken up by [`Noise::window_db`](super::noise::Noise).
const MOST_DRAWS: f32 = 24.0;

/// How many sweeps were heard at exactly 0, 1, 2, 3 and 4 levels.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Outcomes(pub [f32; OUTCOMES]);

impl Outcomes {
    pub fn silence(sent: f32) -> Self {
        Self([sent, 0.0, 0.0, 0.0, 0.0])
    }

    fn of(heard: [u16; LEVELS], sent: f32) -> Self {
        let [m18, m12, m6, full] = nested(heard.map(|count| f32::from(count).min(sent)));
        Self([sent - full, full - m6, m6 - m12, m12 - m18, m18])
    }

    pub fn add(&mut self, other: Self) {
        for (total, count) in self.0.iter_mut().zip(other.0) {
            *total += count;
        }
    }

    pub fn sent(self) -> f32 {
        self.0.iter().sum()
    }

    pub fn is_silent(self) -> bool {
        self.0[1..].iter().all(|&count| count == 0.0)
    }

    /// The same shares, as a number of independent draws.
    pub fn draws(self) -> [f32; OUTCOMES] {
        let worth = 1.0 / (1.0 + (self.sent() - 1.0).max(0.0) / MOST_DRAWS);
        self.0.map(|count| count * worth)
    }
}

/// The rising sequence nearest to `counts` (isotonic regression, by its min-max formula).
fn nested(counts: [f32; LEVELS]) -> [f32; LEVELS] {
    if counts.is_sorted() {
        return counts;
    }
    let mean =
        |from: usize, to: usize| counts[from..=to].iter().sum::<f32>() / (to - from + 1) as f32;
    std::array::from_fn(|level| {
        let least_from = |from| {
            (level..LEVELS)
                .map(|to| mean(from, to))
                .fold(f32::MAX, f32::min)
        };
        (0..=level).map(least_from).fold(0.0, f32::max)
    })
}

/// What a window says about every anchor.
#[derive(Clone)]
pub struct Hearing {
    /// The anchors that were heard.
    pub heard: Vec<(AnchorId, Outcomes)>,
    /// The outcomes of every other anchor, unless the frame was cut and they are unknown.
    pub others: Option<Outcomes>,
    /// The anchors that were not listened for, or do not count.
    pub unknown: Vec<AnchorId>,
}

impl Hearing {
    pub fn of(window: &Window) -> Self {
        let heard = || window.links.iter().filter(|link| link.mrpl().is_some());
        let clear = clear_share(heard());
        let sent = |link: &LinkCounts| f32::from(link.sent) * clear;
        Self {
            heard: heard()
                .map(|link| (link.anchor, Outcomes::of(link.heard, sent(link))))
                .collect(),
            others: (heard().map(sent).reduce(f32::max))
                .filter(|_| !window.cut)
                .map(Outcomes::silence),
            unknown: (window.links.iter().filter(|link| link.sent == 0))
                .map(|link| link.anchor)
                .collect(),
        }
    }

    /// How many sweeps the tag listened to.
    pub fn sweeps(&self) -> f64 {
        self.heard
            .iter()
            .map(|(_, outcomes)| outcomes.sent())
            .fold(0.0, f32::max)
            .into()
    }

    /// The outcomes of an anchor, if they are known.
    pub fn of_anchor(&self, anchor: AnchorId) -> Option<Outcomes> {
        let heard = self.heard.iter().find(|(heard, _)| *heard == anchor);
        let others = self.others.filter(|_| !self.unknown.contains(&anchor));
        heard.map(|&(_, outcomes)| outcomes).or(others)
    }

    /// The same window with two anchors' names exchanged.
    pub fn swapped(&self, a: AnchorId, b: AnchorId) -> Self {
        let mut swapped = self.clone();
        let heard = swapped.heard.iter_mut().map(|(anchor, _)| anchor);
        for anchor in heard.chain(&mut swapped.unknown) {
            if *anchor == a || *anchor == b {
                *anchor = if *anchor == a { b } else { a };
            }
        }
        swapped
    }

    /// The same window without the silence of the `silent` anchors, and with nothing of the
    /// `distrusted` ones unless only they were heard.
    pub fn without(&self, silent: &[AnchorId], distrusted: &[AnchorId]) -> Self {
        let mut rest = self.clone();
        if self
            .heard
            .iter()
            .any(|(anchor, _)| !distrusted.contains(anchor))
        {
            rest.heard
                .retain(|(anchor, _)| !distrusted.contains(anchor));
        }
        rest.unknown.extend([silent, distrusted].concat());
        rest
    }
}

/// The share of packets that could be heard at all. An anchor with 12 dB to spare loses nothing to
/// distance, so what even the best link lost went to interference, which hit all links alike.
fn clear_share<'a>(links: impl Iterator<Item = &'a LinkCounts> + Clone) -> f32 {
    let most = |link: &LinkCounts| link.heard.into_iter().max().unwrap_or_default();
    let is_strong = |link: &LinkCounts| link.heard[1] > most(link) / 2;
    if !links.clone().any(is_strong) {
        return 1.0;
    }
    let share = |link: &LinkCounts| f32::from(most(link)) / f32::from(link.sent.max(most(link)));
    links.map(share).fold(0.0, f32::max)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hearing(heard: &[[u16; LEVELS]], cut: bool) -> Hearing {
        let link = |(id, &heard)| LinkCounts {
            anchor: AnchorId(id),
            sent: 40,
            heard,
        };
        let links = (0..).zip(heard).map(link).collect();
        Hearing::of(&Window { links, cut })
    }

    #[test]
    fn counts_that_break_the_nesting_are_pooled() {
        assert_eq!(nested([2.0, 0.0, 36.0, 30.0]), [1.0, 1.0, 33.0, 33.0]);
        let hearing = hearing(&[[0, 4, 36, 30], [0; 4]], false);
        assert_eq!(
            hearing.heard,
            [(AnchorId(0), Outcomes([7.0, 0.0, 29.0, 4.0, 0.0]))]
        );
        assert_eq!(hearing.others, Some(Outcomes::silence(40.0)));
    }

    #[test]
    fn a_jammed_channel_is_not_taken_for_distance() {
        let hearing = hearing(&[[30; 4], [0, 0, 15, 30]], true);
        assert_eq!(hearing.heard[1].1, Outcomes([0.0, 15.0, 15.0, 0.0, 0.0]));
        assert_eq!(hearing.others, None);
    }
}
