//! The full simulation: every board of a room runs the real firmware, on virtual time.
//!
//! ```
//! use plils_sim::{Inbox, Network, Room, Scenario};
//!
//! let mut network = Network::new(&Room::new(&Scenario::built_in("paper-room")?, 1)?)?;
//! let mut inbox = Inbox::default();
//! inbox.listen(&mut network, 9.0);
//! assert!(inbox.frames.len() >= 9);
//! # Ok::<(), plils_sim::ScenarioError>(())
//! ```
//!
//! Every board drives a model of an nRF24L01+. One with an nRF52 differs in its levels and in what it
//! hears, but not in its timing or its currents. A [guest](Network::host_guest) has the real thing.

mod air;
mod board;
mod chip;
mod guest;
mod probes;
mod time;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::{Range, RangeInclusive};

use plils_protocol::packet::{Header, Kind, Packet};
use plils_protocol::settings::{Identity, Pace, RoleKind, Settings};
use plils_protocol::{Key, ReferenceId, TagId};
use rand::RngExt;

use self::air::{Air, Outcome};
use self::board::Board;
pub use self::chip::Fault;
use self::chip::{Listening, Signal};
pub use self::guest::Arrived;
use self::guest::Guest;
use self::time::{MICROSECOND, Nanos, SECOND};
use crate::random::{Purpose, stream};
use crate::{Point, Room, Route, ScenarioError, SimRng};

/// The most boards in one simulation; links grow with its square.
pub const MAX_BOARDS: usize = 2500;
/// Crystals are drawn evenly from within this of nominal, and two references sit at the limits.
const CRYSTAL_PPM: f64 = 60.0;
/// Boards are switched on at random moments within this.
const START_WITHIN: Nanos = SECOND;
/// From the end of a packet to the IRQ line falling.
const IRQ_DELAY: Nanos = 8200;
/// From an interrupt or an alarm to the processor reading the time.
const WAKE_DELAY: Nanos = 4 * MICROSECOND;

/// A board's number: the references in the room's order, then the receivers, then the targets.
pub type BoardId = usize;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    PacketEnds,
    /// An intruder's packet reaches the board.
    Intrusion,
    PowerOn,
    Alarm,
    /// The IRQ line or USB wakes the processor.
    Interrupt,
}

/// What a board's radio has done.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Traffic {
    /// Packets sent.
    pub sent: u64,
    /// Those of them that were beacons.
    pub beacons: u64,
    /// Those beacons that shared their channel with another packet, however far away.
    pub overlapped: u64,
    /// Beacons that reached it intact.
    pub heard: u64,
    /// Beacons that it would have heard, but for a collision.
    pub collided: u64,
}

/// A packet that was on the air.
#[derive(Clone, Copy, Debug)]
pub struct Recorded {
    /// When it ended.
    pub time_s: f64,
    /// Who sent it.
    pub sender: BoardId,
    /// Its channel.
    pub channel: u8,
    /// Its bytes.
    pub packet: Packet,
}

/// What the event loop keeps for each board.
#[derive(Clone, Copy, Default)]
struct BoardState {
    /// When the firmware wants to run.
    alarm: Option<Nanos>,
    /// The earliest alarm in the queue. An alarm that is only put off is not queued again.
    queued_alarm: Option<Nanos>,
    interrupt_is_queued: bool,
    traffic: Traffic,
    last_beacon: Option<Signal>,
}

/// A room's boards, set up and about to be switched on.
pub struct Network {
    air: Air,
    boards: Vec<Board>,
    states: Vec<BoardState>,
    /// Kept apart from the boards, because every packet looks at all of them.
    listening: Vec<Option<Listening>>,
    events: BinaryHeap<Reverse<(Nanos, Event, BoardId)>>,
    now: Nanos,
    /// Gives each start of a board its seed.
    noise: SimRng,
    recording: Option<Vec<Recorded>>,
    guest: Option<Guest>,
}

impl Network {
    /// A board for each anchor, receiver and tag of `room`. Tag ids count from 1.
    pub fn new(room: &Room) -> Result<Self, ScenarioError> {
        let mut rng = stream(room.seed(), Purpose::Boards, 0);
        let identities = identities(room)?;
        let mut events = BinaryHeap::new();
        let mut boards = Vec::new();
        for (id, identity) in identities.into_iter().enumerate() {
            let settings = Settings {
                serial: rng.random(),
                identity,
                plan: room.schedule().plan().clone(),
                revision: 0,
            };
            let crystal_ppm = rng.random_range(-CRYSTAL_PPM..CRYSTAL_PPM);
            boards.push(Board::new(settings, crystal_ppm, rng.random()));
            let start = rng.random_range(0..START_WITHIN);
            events.push(Reverse((start, Event::PowerOn, id)));
        }
        for (board, tag) in boards
            .iter_mut()
            .rev()
            .zip(room.scenario().tags.iter().rev())
        {
            board.drain_v_per_h = tag.drain_v_per_h;
        }
        for limit_ppm in [-CRYSTAL_PPM, CRYSTAL_PPM] {
            let references = boards[..room.anchors().len()].iter_mut();
            let distance = |board: &Board| (board.crystal_ppm - limit_ppm).abs();
            if let Some(nearest) = references.min_by(|a, b| distance(a).total_cmp(&distance(b))) {
                nearest.crystal_ppm = limit_ppm;
            }
        }
        Ok(Self {
            air: Air::new(room.clone()),
            states: vec![BoardState::default(); boards.len()],
            listening: vec![None; boards.len()],
            boards,
            events,
            now: 0,
            noise: rng,
            recording: None,
            guest: None,
        })
    }

    /// The room that the boards are in.
    pub fn room(&self) -> &Room {
        &self.air.room
    }

    /// Seconds since the simulation began.
    pub fn time_s(&self) -> f64 {
        self.now as f64 / SECOND as f64
    }

    /// All boards.
    pub fn boards(&self) -> Range<BoardId> {
        0..self.boards.len()
    }

    /// The boards of one role, in the scenario's order.
    pub fn boards_of(&self, role: RoleKind) -> Range<BoardId> {
        let has_role = |board: &Board| board.role == role;
        let start = self.boards.iter().position(has_role).unwrap_or(0);
        start..start + self.boards[start..].partition_point(has_role)
    }

    /// Lets time pass up to `time_s`.
    pub fn run_until(&mut self, time_s: f64) {
        let end = (time_s * SECOND as f64).round() as Nanos;
        while let Some(&Reverse((at, event, board))) =
            self.events.peek().filter(|next| next.0.0 <= end)
        {
            self.events.pop();
            self.now = at;
            match event {
                Event::PacketEnds => self.end_packet(board),
                Event::Intrusion => {
                    self.boards[board].chip.borrow_mut().take_arrival(at);
                    self.sync_radio(board);
                }
                Event::PowerOn => self.power_on(board),
                Event::Alarm => self.fire_alarm(board),
                Event::Interrupt => {
                    self.states[board].interrupt_is_queued = false;
                    self.run_firmware(board);
                }
            }
        }
        self.now = self.now.max(end);
    }

    /// Takes the bytes that `board` has sent over USB.
    pub fn read(&mut self, board: BoardId) -> Vec<u8> {
        std::mem::take(&mut self.boards[board].serial.to_reader)
    }

    /// Sends `bytes` to `board` over USB.
    pub fn write(&mut self, board: BoardId, bytes: &[u8]) {
        self.boards[board].serial.to_board.extend_from_slice(bytes);
        self.interrupt(board, self.now);
    }

    /// Makes the host stop or resume reading from `board`.
    pub fn set_host_reading(&mut self, board: BoardId, reading: bool) {
        self.boards[board].serial.is_read = reading;
    }

    /// Makes every board's microsecond counter wrap at about `time_s`. Call it before any is on.
    pub fn wrap_counters_at(&mut self, time_s: f64) {
        for board in &mut self.boards {
            board.counter_start_us = ((time_s * 1e6) as u32).wrapping_neg();
        }
    }

    /// Switches `board` on, or off and on again.
    pub fn power_on(&mut self, board: BoardId) {
        self.boards[board].power_on(self.now, self.noise.random());
        self.states[board].last_beacon = None;
        self.run_firmware(board);
    }

    /// Puts `key` into `board`'s flash. If that is news and the board is on, it restarts.
    pub fn rekey(&mut self, board: BoardId, key: Key) {
        if let Some((settings, _)) = self.settings(board).filter(|(_, old)| *old != key) {
            self.boards[board].store(settings, key);
            if self.activity(board).is_some() {
                self.power_on(board);
            }
        }
    }

    /// Switches `board` off.
    pub fn power_off(&mut self, board: BoardId) {
        self.boards[board].power_off(self.now);
        self.sync_radio(board);
    }

    /// Dips the supply of `board`'s radio, but not that of its processor.
    pub fn brown_out(&mut self, board: BoardId) {
        self.boards[board].chip.borrow_mut().brown_out(self.now);
        self.sync_radio(board);
    }

    /// Breaks or mends `board`'s radio.
    pub fn set_fault(&mut self, board: BoardId, fault: Option<Fault>) {
        self.boards[board].chip.borrow_mut().fault = fault;
        self.sync_radio(board);
    }

    /// Gives `board` a module that sends queued packets back to back, with no settling between.
    pub fn make_gapless(&mut self, board: BoardId) {
        self.boards[board].chip.borrow_mut().gapless = true;
    }

    /// Makes each byte on `board`'s SPI bus take this long.
    pub fn slow_bus(&mut self, board: BoardId, byte_ns: u64) {
        self.boards[board].chip.borrow_mut().extra_byte_time =
            byte_ns.saturating_sub(board::SPI_BYTE);
    }

    /// How many packets wait in `board`'s radio.
    pub fn unread_packets(&self, board: BoardId) -> usize {
        self.boards[board].chip.borrow().unread_packets()
    }

    /// Destroys every packet on these channels, as a saturated Wi-Fi network next door would.
    pub fn jam(&mut self, channels: Option<RangeInclusive<u8>>) {
        self.air.jammed = channels;
    }

    /// Takes the scenario's walls away.
    pub fn remove_walls(&mut self) {
        self.air.remove_walls();
    }

    /// Carries `board`, a target, to `at` and leaves it there.
    pub fn put(&mut self, board: BoardId, at: Point) {
        self.air.set_route(board, Route::rest(at), self.now);
    }

    /// Where `board` is at `time_s`, if it keeps to its present route.
    pub fn position(&self, board: BoardId, time_s: f64) -> Point {
        self.air.route(board).position(time_s)
    }

    /// `board`'s present route.
    pub fn route(&self, board: BoardId) -> &Route {
        self.air.route(board)
    }

    /// Gives every packet sent since the last call, and goes on recording if `keep_on`.
    pub fn record(&mut self, keep_on: bool) -> Vec<Recorded> {
        std::mem::replace(&mut self.recording, keep_on.then(Vec::new)).unwrap_or_default()
    }

    /// Puts `packet` into `board`'s radio in `after_us`, whatever that is tuned to or hearing then,
    /// and even between two of its processor's commands. No real intruder is so well placed.
    pub fn inject(&mut self, board: BoardId, packet: Packet, after_us: u32) {
        let at = self.now + Nanos::from(after_us) * MICROSECOND;
        let mut chip = self.boards[board].chip.borrow_mut();
        chip.take_arrival(Nanos::MAX);
        chip.arriving = Some((at, packet));
        self.events.push(Reverse((at, Event::Intrusion, board)));
    }

    /// Sends `packet` on `channel` now, from a transmitter that every board hears.
    pub fn broadcast(&mut self, channel: u8, packet: Packet) {
        for board in self.boards() {
            if self.listening[board].is_some_and(|it| it.channel == channel) {
                self.inject(board, packet, 0);
            }
        }
    }

    fn interrupt(&mut self, board: BoardId, at: Nanos) {
        if !std::mem::replace(&mut self.states[board].interrupt_is_queued, true) {
            let at = at.max(self.boards[board].busy_until()) + WAKE_DELAY;
            self.events.push(Reverse((at, Event::Interrupt, board)));
        }
    }

    fn queue_alarm(&mut self, board: BoardId) {
        let state = &mut self.states[board];
        if let Some(alarm) = state.alarm
            && state.queued_alarm.is_none_or(|queued| alarm < queued)
        {
            state.queued_alarm = Some(alarm);
            self.events.push(Reverse((alarm, Event::Alarm, board)));
        }
    }

    fn fire_alarm(&mut self, board: BoardId) {
        let state = &mut self.states[board];
        if state.queued_alarm != Some(self.now) {
            return;
        }
        state.queued_alarm = None;
        if state.alarm.is_some_and(|alarm| alarm <= self.now) {
            self.run_firmware(board);
        } else {
            self.queue_alarm(board);
        }
    }

    fn run_firmware(&mut self, id: BoardId) {
        let board = &mut self.boards[id];
        if self.now < board.busy_until() {
            return self.interrupt(id, self.now);
        }
        let alarm = board.run(self.now);
        self.states[id].alarm = alarm.map(|alarm| alarm.max(board.busy_until()) + WAKE_DELAY);
        self.queue_alarm(id);
        self.sync_radio(id);
    }

    /// Acts on whatever has changed in `board`'s radio.
    fn sync_radio(&mut self, board: BoardId) {
        let mut chip = self.boards[board].chip.borrow_mut();
        self.listening[board] = chip.listening();
        if let Some(signal) = chip.start_sending() {
            self.air.add(board, signal, self.now);
            self.events
                .push(Reverse((signal.end, Event::PacketEnds, board)));
        }
        drop(chip);
        if self.boards[board].is_interrupted() {
            self.interrupt(board, self.now + IRQ_DELAY);
        }
    }

    fn end_packet(&mut self, sender: BoardId) {
        let signal = match &mut self.guest {
            Some(guest) if guest.board == sender => guest.sending.pop_front(),
            _ => self.boards[sender]
                .chip
                .borrow_mut()
                .finish_sending(self.now),
        };
        let Some(signal) = signal else {
            return;
        };
        let interferers = self.air.interferers(sender, &signal);
        let state = &mut self.states[sender];
        let is_beacon = matches!(Header::of(&signal.payload).kind, Kind::Beacon(..));
        state.traffic.sent += 1;
        if is_beacon {
            state.last_beacon = Some(signal);
            state.traffic.beacons += 1;
            state.traffic.overlapped +=
                u64::from(interferers.iter().any(|it| it.1 == signal.channel));
        }
        if let Some(recording) = &mut self.recording {
            recording.push(Recorded {
                time_s: self.now as f64 / SECOND as f64,
                sender,
                channel: signal.channel,
                packet: signal.payload,
            });
        }
        self.carry_to_guest(sender, &signal, &interferers);
        for listener in self.boards() {
            let tuned = |it: Listening| it.channel == signal.channel && it.since <= signal.start;
            if !self.listening[listener].is_some_and(tuned) {
                continue;
            }
            match self
                .air
                .carry(sender, (listener, false), &signal, &interferers)
            {
                Outcome::Faded => {}
                Outcome::Collided => self.states[listener].traffic.collided += u64::from(is_beacon),
                Outcome::Heard { .. } => {
                    self.states[listener].traffic.heard += u64::from(is_beacon);
                    self.boards[listener].chip.borrow_mut().receive(&signal);
                    self.sync_radio(listener);
                }
            }
        }
        self.sync_radio(sender);
    }
}

/// Each board's identity, in the order of [`BoardId`].
fn identities(room: &Room) -> Result<Vec<Identity>, ScenarioError> {
    let scenario = room.scenario();
    let (receivers, tags) = (scenario.all_receivers().len(), scenario.tags.len());
    let refuse = |problem| ScenarioError::Value {
        scenario: scenario.name.clone(),
        key: "tags".to_owned(),
        problem,
    };
    if room.anchors().len() + receivers + tags > MAX_BOARDS {
        return Err(refuse(format!(
            "with anchors and receivers comes to over {MAX_BOARDS} boards"
        )));
    }
    let references = room.anchors().iter().filter_map(|anchor| {
        Some(Identity::Reference {
            id: ReferenceId::new(anchor.node_id)?,
            slot: anchor.slot,
        })
    });
    let receivers = (1..=receivers as u16).map(|id| Identity::Receiver { id });
    let targets = (1..).zip(&scenario.tags).map(|(id, tag)| Identity::Target {
        id: TagId(id),
        pace: Pace {
            report_every: tag.report_every.map_or(1, u8::from),
            ..Pace::FULL
        },
    });
    Ok(references.chain(receivers).chain(targets).collect())
}
