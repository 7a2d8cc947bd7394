//! Forms rounds from lines that each hold a part of one.
//!
//! Where the parts carry their round's number, that decides. Otherwise a round is told by the order
//! of its anchors, which arduino-dw1000 prints in the order that it met them.

use plils_engine::MIN_RANGES;

use super::Round;

/// A round is over when no range has come for this long.
const QUIET_S: f64 = 0.5;
/// The most anchors that a tag is taken to range with. The kits' own limits are 4 to 8.
const MAX_PEERS: usize = 64;

/// A round, with the time of its last line that had one.
type Timed = (Round, Option<f64>);

pub(super) struct Gatherer {
    site_anchors: usize,
    /// The anchors in the order that they were first heard.
    peers: Vec<u16>,
    pending: Option<Timed>,
}

impl Gatherer {
    pub fn new(site_anchors: usize) -> Self {
        Self {
            site_anchors,
            peers: Vec::new(),
            pending: None,
        }
    }

    /// Takes a part, and gives the round that it ends and the round that it completes.
    pub fn push(&mut self, part: Round, is_last: bool, time_s: Option<f64>) -> [Option<Timed>; 2] {
        let is_crowded = self.peers.len() >= MAX_PEERS;
        let ended = if is_crowded || self.starts_another_round(&part) {
            self.finish()
        } else {
            time_s.and_then(|time_s| self.expire(time_s))
        };
        if is_crowded {
            self.peers.clear();
        }
        for (id, _) in &part.readings {
            if !self.peers.contains(id) {
                self.peers.push(*id);
            }
        }
        let (round, latest_s) = match self.pending.take() {
            None => (part, time_s),
            Some((mut round, latest_s)) => {
                round.readings.extend(part.readings);
                (round, time_s.or(latest_s))
            }
        };
        let expected = self.site_anchors.max(self.peers.len()).max(MIN_RANGES);
        let is_full = round.sequence.is_none() && round.readings.len() >= expected;
        self.pending = Some((round, latest_s));
        [ended, self.pending.take_if(|_| is_last || is_full)]
    }

    fn starts_another_round(&self, part: &Round) -> bool {
        let Some((pending, _)) = &self.pending else {
            return false;
        };
        let rank = |id| self.peers.iter().position(|&peer| peer == id);
        let goes_back = |id| {
            let last = pending.readings.last().and_then(|last| rank(last.0));
            pending.sequence.is_none()
                && pending.readings.len() >= MIN_RANGES
                && rank(id).is_some_and(|rank| Some(rank) < last)
        };
        let comes_again = |id| pending.readings.iter().any(|reading| reading.0 == id);
        part.sequence.is_some() && (part.tag, part.sequence) != (pending.tag, pending.sequence)
            || (part.readings.iter()).any(|&(id, _)| comes_again(id) || goes_back(id))
    }

    /// The pending round, if nothing has been added to it for a while.
    pub fn expire(&mut self, now_s: f64) -> Option<Timed> {
        // A log's times may be whole seconds, and a round may span two of them.
        let is_over = |gap_s: f64| gap_s > QUIET_S && gap_s != 1.0;
        (self.pending).take_if(|(_, latest_s)| latest_s.is_some_and(|it| is_over(now_s - it)))
    }

    /// The pending round, if there is one.
    pub fn finish(&mut self) -> Option<Timed> {
        self.pending.take()
    }
}
