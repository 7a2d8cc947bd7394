//! What all roles do with a packet that may be a beacon, and how they look for the network.

use plils_protocol::beacon::Beacon;
use plils_protocol::link::{RadioFault, Suspects};
use plils_protocol::packet::Packet;
use plils_protocol::schedule::{Schedule, TICK_US, Tick};

use crate::clock::Clock;
use crate::{Instant, Radio, Wiring};

/// After this many dwells with no beacon the radio is tested. It is more than there are channels,
/// so that each has been tried.
const DWELLS_BEFORE_TEST: u8 = 10;

/// A node's place in a network.
pub(crate) struct Member {
    pub(crate) schedule: Schedule,
    pub(crate) suspects: Suspects,
    /// The sweep last listened to: its hop, and the tick after it.
    hop: u8,
    next_hop: Tick,
    search_hop: u8,
    empty_dwells: u8,
}

impl Member {
    pub(crate) fn new(schedule: Schedule, serial: u32) -> Self {
        Self {
            hop: 0,
            next_hop: Tick(schedule.plan().sweep_ticks()),
            schedule,
            suspects: Suspects::default(),
            search_hop: serial as u8,
            empty_dwells: 0,
        }
    }

    /// The beacon in `packet` and its sender's clock, if it belongs to this network and plan.
    pub(crate) fn beacon(&mut self, packet: &Packet, ended: Instant) -> Option<(Beacon, Clock)> {
        let (beacon, half) = Beacon::decode_half(packet).ok()?;
        if beacon.network != self.schedule.plan().network {
            return None;
        }
        if beacon.plan_mark != self.schedule.mark() || beacon.tick.0 >= self.schedule.period() {
            self.suspects.other_plan = Some(beacon.reference);
            return None;
        }
        self.empty_dwells = 0;
        let sender = Clock::of_sender(&self.schedule, beacon.tick, half, ended);
        Some((beacon, sender))
    }

    /// Listens `hops_off` hops ahead of the schedule, and says when the next hop is.
    pub(crate) fn follow_hops(
        &mut self,
        radio: &mut Radio<impl Wiring>,
        clock: &Clock,
        now: Instant,
        hops_off: u8,
    ) -> Result<Instant, RadioFault> {
        let (schedule, plan) = (&self.schedule, self.schedule.plan());
        let tick = clock.tick_to_hear(schedule, now);
        // Worked out once a sweep, to keep divisions away from the handling of each packet.
        if !(1..=plan.sweep_ticks() as i32).contains(&schedule.lead(self.next_hop, tick)) {
            self.next_hop = schedule.after(tick, schedule.until_hop(tick));
            self.hop = schedule.turn(tick).hop;
        }
        let mut hop = usize::from(self.hop + hops_off);
        if hop >= plan.channels.len() {
            hop -= plan.channels.len();
        }
        radio.listen(plan.channels[hop])?;
        Ok(clock.start_of(schedule, self.next_hop))
    }

    /// The length of a dwell: a wait on one channel that is sure to include a whole sweep there.
    pub(crate) fn dwell_us(&self) -> u32 {
        let plan = self.schedule.plan();
        (plan.cycle_ticks() + plan.sweep_ticks()) * TICK_US
    }

    /// Another channel to wait on, in case the last was jammed or faded.
    pub(crate) fn next_search_channel(&mut self) -> u8 {
        let channels = &self.schedule.plan().channels;
        // Neighbouring channels are jammed together, so stride where that still visits them all.
        let stride = if channels.len().is_multiple_of(3) {
            1
        } else {
            3
        };
        let hop = (usize::from(self.search_hop) + stride) % channels.len();
        self.search_hop = hop as u8;
        self.empty_dwells = self.empty_dwells.saturating_add(1);
        channels[hop]
    }

    /// Whether the radio is due for a test. It is true once for each long run of empty dwells.
    pub(crate) fn take_test_request(&mut self) -> bool {
        let is_due = self.empty_dwells >= DWELLS_BEFORE_TEST;
        if is_due {
            self.empty_dwells = 0;
        }
        is_due
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use plils_protocol::schedule::{DEFAULT_UPLINK_CHANNELS, Plan, spread_channels};

    use super::*;

    pub(crate) fn schedule() -> Schedule {
        Schedule::new(Plan {
            network: 1,
            slots: 10,
            channels: spread_channels(8),
            uplink_channels: DEFAULT_UPLINK_CHANNELS,
            window_ms: 1000,
            frame_parts: 3,
        })
        .unwrap()
    }
}
