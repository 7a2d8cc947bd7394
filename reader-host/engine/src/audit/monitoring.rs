//! How a running locator keeps evidence on its anchors, and how often it judges that.

use std::collections::VecDeque;

use super::suspicion::Suspicion;

/// Adds `latest` to evidence that is kept oldest first. It takes the place of one piece from the
/// same place, or of the oldest if `most` are held. So a tag at rest pushes nothing else out.
pub(crate) fn keep_latest<T>(
    kept: &mut VecDeque<T>,
    latest: T,
    is_from_same_place: impl Fn(&T) -> bool,
    most: usize,
) {
    let replaced = kept.iter().rposition(is_from_same_place);
    if let Some(index) = replaced.or((kept.len() >= most).then_some(0)) {
        kept.remove(index);
    }
    kept.push_back(latest);
}

/// Spaces out a running locator's diagnoses, each of which costs as much as thousands of fixes.
pub(crate) struct Backoff {
    /// The pieces of evidence that have come since the last diagnosis, and that the next waits for.
    gathered: usize,
    wanted: usize,
    /// When the first of them came.
    since_s: f64,
}

impl Backoff {
    /// The first wait, and the wait after the suspects have changed. It is short, so that a fault
    /// is named early.
    const SHORTEST: usize = 8;
    /// The longest wait, for which one tag takes a few minutes.
    const LONGEST: usize = 256;
    /// Each piece is taken to need this long, so that a crowd of tags costs no more than a few.
    const LEAST_GAP_S: f64 = 0.5;

    pub fn new() -> Self {
        Self {
            gathered: 0,
            wanted: Self::SHORTEST,
            since_s: 0.0,
        }
    }

    /// How much evidence the next diagnosis waits for, which grows while the suspects stay the
    /// same.
    pub fn wait(&self) -> usize {
        self.wanted
    }

    /// Counts one piece of evidence, and says whether a diagnosis is due.
    pub fn is_due(&mut self, time_s: f64) -> bool {
        if self.gathered == 0 {
            self.since_s = time_s;
        }
        self.gathered += 1;
        let waited_s = (time_s - self.since_s).abs();
        self.gathered >= self.wanted && waited_s >= Self::LEAST_GAP_S * self.wanted as f64
    }

    /// Replaces `held` by what a diagnosis `found`, and waits longer if it names the same anchors.
    pub fn conclude(&mut self, held: &mut Vec<Suspicion>, found: Vec<Suspicion>) {
        let suspects =
            |all: &[Suspicion]| -> Vec<_> { all.iter().map(|it| it.suspects(1)).collect() };
        self.gathered = 0;
        self.wanted = if suspects(held) == suspects(&found) {
            (self.wanted * 3 / 2).min(Self::LONGEST)
        } else {
            Self::SHORTEST
        };
        *held = found;
    }
}

/// Counts the times that an anchor was missed.
#[derive(Clone, Copy, Default)]
pub(crate) struct Misses {
    pub count: u8,
    /// When the last of them was counted.
    counted_s: Option<f64>,
}

impl Misses {
    /// Misses closer than `gap_s` count as one, so that a crowd of tags judges no faster than one.
    pub fn add(&mut self, time_s: f64, gap_s: f64) {
        if (self.counted_s).is_none_or(|last_s| (time_s - last_s).abs() >= gap_s) {
            (self.count, self.counted_s) = (self.count.saturating_add(1), Some(time_s));
        }
    }
}

/// Notices that a suspected fault has been put right. Tags at rest replace none of the evidence
/// from other places, so without this the old evidence would keep a suspicion alive.
#[derive(Default)]
pub(crate) struct Recovery(u32);

impl Recovery {
    /// How many more observations must favour the listed anchors than the suspected ones.
    const NEEDED: u32 = 20;
    /// One that favours the suspected ones undoes this many, so that luck cannot clear a real
    /// fault.
    const SETBACK: u32 = 4;

    /// Counts an observation that tells the listed anchors from the suspected ones, and says
    /// whether the old evidence is to be dropped.
    pub fn is_complete(&mut self, favours_listed: bool) -> bool {
        self.0 = if favours_listed {
            self.0 + 1
        } else {
            self.0.saturating_sub(Self::SETBACK)
        };
        self.0 >= Self::NEEDED
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crowd_of_tags_brings_no_more_diagnoses_than_two_do() {
        let diagnoses_in_an_hour = |per_second: u32| {
            let mut backoff = Backoff::new();
            let is_held = |&piece: &u32| {
                let is_due = backoff.is_due(f64::from(piece) / f64::from(per_second));
                if is_due {
                    backoff.conclude(&mut Vec::new(), Vec::new());
                }
                is_due
            };
            (0..3600 * per_second).filter(is_held).count()
        };
        assert!(diagnoses_in_an_hour(1000) <= diagnoses_in_an_hour(2) + 1);
        assert!(diagnoses_in_an_hour(2) < 40);
    }

    #[test]
    fn a_resting_tag_pushes_out_no_other_place() {
        let mut kept = VecDeque::new();
        for place in [1, 2, 3, 4, 4, 4, 4] {
            keep_latest(&mut kept, place, |&old| old == place, 3);
        }
        assert_eq!(kept, [2, 3, 4]);
    }
}
