//! What all roles do with a packet that may be a beacon, and how they look for the network.

use plils_protocol::Key;
use plils_protocol::advert::Advert;
use plils_protocol::beacon::Beacon;
use plils_protocol::link::{RadioFault, Suspects};
use plils_protocol::packet::{Header, Packet, PacketError};
use plils_protocol::schedule::{Schedule, TICK_US, Tick, UPLINK_CHANNELS};
use plils_protocol::settings::Settings;

use crate::clock::Clock;
use crate::rng::Rng;
use crate::{Instant, Radio};

/// After this many dwells with no beacon, the radio may be broken or the plan may have changed. A
/// board tests the radio, and listens for an advert after each further dwell.
const DWELLS_BEFORE_ADVERTS: u8 = 3;
/// After this many it is more likely out of range, and does so only after every tenth.
const DWELLS_WITH_ADVERTS: u8 = 12;
const DWELLS_PER_LATE_ADVERT: u8 = 10;
/// A test cuts a dwell short. This is more than there are channels, so that each is still tried.
const DWELLS_BETWEEN_TESTS: u8 = 10;
/// With a dwell more, this includes one of a few references' adverts about half of the time, and
/// nearly always just after a change.
const ADVERT_DWELL_US: u32 = 250_000;

/// A node's place in a network.
// In this order, because a Cortex-M0 needs more code to reach a field that lies far in.
#[derive(Clone)]
#[repr(C)]
pub(crate) struct Member {
    /// Dwells since the last beacon.
    lost_dwells: u8,
    dwells_until_test: u8,
    search_hop: u8,
    /// The sweep last listened to: its channel, and the tick after it.
    channel: u8,
    next_hop: Tick,
    pub(crate) suspects: Suspects,
    pub(crate) rng: Rng,
    pub(crate) revision: u32,
    pub(crate) schedule: Schedule,
    pub(crate) key: Key,
}

impl Member {
    /// Unless the settings cannot work.
    pub(crate) fn new(settings: &Settings, key: &Key, seed: u32) -> Option<Self> {
        Some(Self {
            schedule: settings.schedule().ok()?,
            revision: settings.revision,
            key: *key,
            rng: Rng::new(seed ^ settings.serial),
            suspects: Suspects::default(),
            channel: *settings.plan.channels.first()?,
            next_hop: Tick(settings.plan.sweep_ticks()),
            search_hop: settings.serial as u8,
            lost_dwells: 0,
            dwells_until_test: DWELLS_BETWEEN_TESTS,
        })
    }

    /// The beacon in `packet` and its sender's clock, if it belongs to this site and plan.
    pub(crate) fn beacon(&mut self, packet: &Packet, ended: Instant) -> Option<(Beacon, Clock)> {
        let beacon = match Beacon::open(packet, &self.key) {
            Ok(beacon) => beacon,
            Err(PacketError::Unauthentic) => {
                self.suspects.other_key = Header::of(packet).station.reference();
                return None;
            }
            Err(PacketError::Field(_)) => return None,
        };
        if beacon.plan_mark != self.schedule.mark() || beacon.stamp.tick.0 >= self.schedule.period()
        {
            self.suspects.other_plan = Some(beacon.reference);
            // However long it has been lost, an advert is now worth waiting for.
            self.lost_dwells = DWELLS_BEFORE_ADVERTS;
            return None;
        }
        self.dwells_until_test = DWELLS_BEFORE_ADVERTS;
        Some((beacon, Clock::of_sender(&self.schedule, &beacon, ended)))
    }

    /// Notes that a clock has proved to be live.
    pub(crate) fn found_network(&mut self) {
        self.lost_dwells = 0;
    }

    /// The advert in `packet`, if it is news.
    pub(crate) fn later_plan(&self, packet: &Packet) -> Option<Advert> {
        let advert = Advert::open(packet, self.schedule.plan(), &self.key).ok()?;
        self.is_later(&advert).then_some(advert)
    }

    /// Whether `advert` is of a later plan that can work.
    pub(crate) fn is_later(&self, advert: &Advert) -> bool {
        advert.revision > self.revision && advert.plan.check().is_ok()
    }

    /// Listens to the beacons, and says when the next hop is.
    pub(crate) fn follow_hops(
        &mut self,
        radio: &mut impl Radio,
        clock: &Clock,
        now: Instant,
    ) -> Result<Instant, RadioFault> {
        let (schedule, plan) = (&self.schedule, self.schedule.plan());
        let tick = clock.tick_to_hear(schedule, now);
        // Worked out once a sweep, to keep divisions away from the handling of each packet.
        if !(1..=plan.sweep_ticks() as i32).contains(&schedule.lead(self.next_hop, tick)) {
            self.next_hop = schedule.after(tick, schedule.until_hop(tick));
            self.channel = schedule.turn(tick).channel;
        }
        radio.listen(self.channel)?;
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
        self.dwells_until_test = self.dwells_until_test.saturating_sub(1);
        self.lost_dwells += 1;
        if self.lost_dwells == DWELLS_WITH_ADVERTS + DWELLS_PER_LATE_ADVERT {
            self.lost_dwells = DWELLS_WITH_ADVERTS;
        }
        channels[hop]
    }

    /// Where and for how long to wait for an advert after the last dwell, if that is due or `is_wanted`.
    #[inline(always)]
    pub(crate) fn advert_dwell(&mut self, is_wanted: bool) -> Option<(u8, u32)> {
        let channel = self.any_uplink_channel();
        let is_due = (DWELLS_BEFORE_ADVERTS..=DWELLS_WITH_ADVERTS).contains(&self.lost_dwells);
        (is_due || is_wanted).then_some((channel, ADVERT_DWELL_US + self.dwell_us()))
    }

    pub(crate) fn any_uplink_channel(&mut self) -> u8 {
        self.schedule.plan().uplink_channels[self.rng.next() as usize % UPLINK_CHANNELS]
    }

    /// Whether the radio is due for a test. It is true once for each long run of empty dwells.
    pub(crate) fn take_test_request(&mut self) -> bool {
        let is_due = self.dwells_until_test == 0;
        if is_due {
            self.dwells_until_test = DWELLS_BETWEEN_TESTS;
        }
        is_due
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use plils_protocol::beacon::Half;
    use plils_protocol::route::Route;
    use plils_protocol::schedule::{DEFAULT_UPLINK_CHANNELS, Plan, Stamp, spread_channels};
    use plils_protocol::{Level, ReferenceId};

    use super::*;

    pub(crate) fn beacon(id: u16, level: Level) -> Beacon {
        Beacon {
            reference: ReferenceId::new(id).unwrap(),
            level,
            half: Half::First,
            stamp: Stamp::default(),
            plan_mark: 0,
            board_mark: 0,
            is_served: true,
            route: Route::NONE,
            posting: None,
        }
    }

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
