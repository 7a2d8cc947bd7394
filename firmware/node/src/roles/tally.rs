//! A target's counts for one window.

use heapless::Vec;
use plils_protocol::ReferenceId;
use plils_protocol::beacon::{Beacon, HALVES};
use plils_protocol::frame::Entry;

/// More than a frame holds, so that the strongest can be chosen at the end.
const CAPACITY: usize = 36;
/// Packets in one reference's sweep. A tag that hears more than this on most channels does not
/// lose all of them to fading on another.
const PACKETS_PER_SWEEP: u32 = 4 * HALVES as u32;

#[derive(Default)]
pub(super) struct Tally {
    entries: Vec<Entry, CAPACITY>,
    board_marks: Vec<u8, CAPACITY>,
    /// One bit for each hop on which anything was heard.
    live_hops: u8,
    /// Packets listened for at each level; set by [`Tally::close`].
    pub(super) sent: u8,
    pub(super) cut: bool,
    pub(super) clash: Option<ReferenceId>,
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

    /// Counts one packet of `beacon`, heard on `hop`.
    pub(super) fn count(&mut self, beacon: &Beacon, hop: u8) {
        self.live_hops |= 1 << hop;
        let known = self
            .entries
            .iter()
            .position(|entry| entry.reference == beacon.reference);
        let Some(place) = known.or_else(|| self.admit(beacon)) else {
            return;
        };
        if self.board_marks[place] != beacon.board_mark {
            self.clash = Some(beacon.reference);
        }
        let count = &mut self.entries[place].heard[beacon.level.index()];
        *count = count.saturating_add(1);
    }

    /// Finds a place for a new reference. In a full table it takes that of one heard only once.
    fn admit(&mut self, beacon: &Beacon) -> Option<usize> {
        let entry = Entry {
            reference: beacon.reference,
            heard: [0; 4],
        };
        if self.entries.push(entry).is_ok() && self.board_marks.push(beacon.board_mark).is_ok() {
            return Some(self.entries.len() - 1);
        }
        self.cut = true;
        let place = self
            .entries
            .iter()
            .position(|entry| entry.total() <= HALVES.into())?;
        (self.entries[place], self.board_marks[place]) = (entry, beacon.board_mark);
        Some(place)
    }

    /// Ends a count of `sweeps` sweeps over `channels` channels, keeping the `capacity` strongest.
    ///
    /// A channel that was silent while the others were busy is jammed. Its sweeps are left out of
    /// `sent`, or every reference would seem further away than it is.
    pub(super) fn close(&mut self, sweeps: u8, channels: u8, capacity: usize) {
        let heard: u32 = self
            .entries
            .iter()
            .map(|entry| u32::from(entry.total()))
            .sum();
        let live_sweeps = sweeps / channels * self.live_hops.count_ones() as u8;
        let busy = live_sweeps > 0 && heard > PACKETS_PER_SWEEP * u32::from(live_sweeps);
        self.sent = HALVES * if busy { live_sweeps } else { sweeps };

        // An insertion sort: the library's would take a tenth of the flash budget.
        for sorted in 1..self.entries.len() {
            let (mut place, total) = (sorted, self.entries[sorted].total());
            while place > 0 && self.entries[place - 1].total() < total {
                self.entries.swap(place - 1, place);
                place -= 1;
            }
        }
        self.cut |= self.entries.len() > capacity;
        self.entries.truncate(capacity);
        // Two boards with one id can be heard more often than one sends.
        for entry in &mut self.entries {
            entry.heard = entry.heard.map(|count| count.min(self.sent));
        }
    }
}

#[cfg(test)]
mod tests {
    use plils_protocol::Level;
    use plils_protocol::roll::Page;
    use plils_protocol::schedule::Tick;

    use super::*;

    fn hear(tally: &mut Tally, id: u16, levels: &[Level], hop: u8) {
        for &level in levels.iter().chain(levels) {
            let reference = ReferenceId::new(id).unwrap();
            let beacon = Beacon {
                network: 1,
                reference,
                level,
                tick: Tick(0),
                plan_mark: 0,
                board_mark: 0,
                roll: Page::default(),
            };
            tally.count(&beacon, hop);
        }
    }

    #[test]
    fn a_strong_latecomer_gets_into_a_full_table() {
        let mut tally = Tally::default();
        (1..=60).for_each(|id| hear(&mut tally, id, &[Level::Zero], 0));
        hear(&mut tally, 99, &Level::ALL, 0);
        tally.close(1, 1, 26);
        assert_eq!((tally.entries().len(), tally.cut), (26, true));
        assert_eq!(
            (tally.entries()[0].reference.get(), tally.entries()[0].heard),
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
            tally.close(8, 8, 26);
            tally.sent
        };
        assert_eq!([sent(0), sent(1), sent(5)], [16, 16, 12]);
    }
}
