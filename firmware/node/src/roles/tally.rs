//! The beacons that a target has counted in one window, or a reference in one link period.

use heapless::Vec;
use plils_protocol::ReferenceId;
use plils_protocol::beacon::{Beacon, HALVES};
use plils_protocol::counts::Entry;

/// More than a frame holds, so that the strongest can be chosen at the end.
const CAPACITY: usize = 34;
/// Packets in one reference's sweep. A tag that hears more than this on most channels does not
/// lose all of them to fading on another.
const PACKETS_PER_SWEEP: u32 = 4 * HALVES as u32;

#[derive(Default)]
pub(super) struct Tally {
    /// One bit for each hop on which anything was heard.
    live_hops: u8,
    pub(super) cut: bool,
    pub(super) clash: Option<ReferenceId>,
    board_marks: Vec<u8, CAPACITY, u8>,
    /// By rising id.
    entries: Vec<Entry, CAPACITY, u8>,
}

impl Tally {
    pub(super) fn clear(&mut self) {
        self.entries.clear();
        self.board_marks.clear();
        (self.live_hops, self.cut, self.clash) = (0, false, None);
    }

    pub(super) fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// Counts one packet of `beacon`, heard on `hop`, and gives its sender's total.
    pub(super) fn count(&mut self, beacon: &Beacon, hop: u8) -> Option<u16> {
        self.live_hops |= 1 << hop;
        let known = (self.entries.iter()).position(|entry| entry.reference == beacon.reference);
        let place = known.or_else(|| self.admit(beacon))?;
        if self.board_marks.get(place) != Some(&beacon.board_mark) {
            self.clash = Some(beacon.reference);
        }
        let entry = self.entries.get_mut(place)?;
        let count = &mut entry.heard[beacon.level.index()];
        *count = count.saturating_add(1);
        Some(entry.total())
    }

    /// Finds a place for a new reference. In a full table it takes that of one heard only once.
    fn admit(&mut self, beacon: &Beacon) -> Option<usize> {
        if self.entries.is_full() {
            self.drop_weakest(HALVES.into());
        }
        let (reference, heard) = (beacon.reference, [0; 4]);
        let mut place = self.entries.len();
        self.entries.push(Entry { reference, heard }).ok()?;
        self.board_marks.push(beacon.board_mark).ok()?;
        while (self.entries.get(place.wrapping_sub(1))).is_some_and(|it| it.reference > reference) {
            place -= 1;
            self.swap_with_next(place);
        }
        Some(place)
    }

    /// Drops the reference that was heard least, unless that was more than `most_packets` times.
    #[inline(never)]
    fn drop_weakest(&mut self, most_packets: u16) {
        self.cut = true;
        let (mut least_packets, mut weakest) = (most_packets, None);
        for (place, entry) in self.entries.iter().enumerate() {
            if entry.total() <= least_packets {
                (least_packets, weakest) = (entry.total(), Some(place));
            }
        }
        if let Some(weakest) = weakest {
            (weakest..self.entries.len()).for_each(|place| self.swap_with_next(place));
            let _ = (self.entries.pop(), self.board_marks.pop());
        }
    }

    /// The library's `insert` and `remove` would take a twentieth of the flash budget.
    #[inline(never)]
    fn swap_with_next(&mut self, place: usize) {
        if let Some([a, b, ..]) = self.entries.get_mut(place..)
            && let Some([a_mark, b_mark, ..]) = self.board_marks.get_mut(place..)
        {
            core::mem::swap(a, b);
            core::mem::swap(a_mark, b_mark);
        }
    }

    /// Keeps the `capacity` strongest references.
    pub(super) fn cut_to(&mut self, capacity: usize) {
        while self.entries.len() > capacity {
            self.drop_weakest(u16::MAX);
        }
    }

    /// The packets listened for at each level, in `sweeps` sweeps over `channels` channels.
    ///
    /// A channel that was silent while the others were busy is jammed. Its sweeps are left out, or
    /// every reference would seem further away than it is.
    pub(super) fn sent(&self, sweeps: u8, channels: u8) -> u8 {
        let heard: u32 = self.entries.iter().map(|it| u32::from(it.total())).sum();
        let live_sweeps = sweeps / channels * self.live_hops.count_ones() as u8;
        let busy = live_sweeps > 0 && heard > PACKETS_PER_SWEEP * u32::from(live_sweeps);
        HALVES * if busy { live_sweeps } else { sweeps }
    }
}

#[cfg(test)]
mod tests {
    use plils_protocol::Level;

    use super::*;
    use crate::member::tests::beacon;

    fn hear(tally: &mut Tally, id: u16, levels: &[Level], hop: u8) {
        for &level in levels.iter().chain(levels) {
            tally.count(&beacon(id, level), hop);
        }
    }

    #[test]
    fn a_strong_latecomer_gets_into_a_full_table() {
        let mut tally = Tally::default();
        (1..=60).for_each(|id| hear(&mut tally, id, &[Level::Zero], 0));
        hear(&mut tally, 99, &Level::ALL, 0);
        tally.cut_to(26);
        assert_eq!((tally.entries().len(), tally.cut), (26, true));
        assert_eq!(
            (
                tally.entries()[25].reference.get(),
                tally.entries()[25].heard
            ),
            (99, [2; 4])
        );
    }

    #[test]
    fn silent_channels_are_discounted_only_beside_busy_ones() {
        let sent = |references: u16| {
            let mut tally = Tally::default();
            for hop in 0..6 {
                (1..=references).for_each(|id| hear(&mut tally, id, &Level::ALL[2..], hop));
            }
            tally.sent(8, 8)
        };
        assert_eq!([sent(0), sent(1), sent(5)], [16, 16, 12]);
    }
}
