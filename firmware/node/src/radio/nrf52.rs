//! The radio of an nRF52840, made to pass for an nRF24L01+.
//!
//! It has no queues, but reads and writes one packet at a time in RAM. Two buffers take turns while
//! it listens, so that it is ready for the next packet before the last has been read. While it sends,
//! the interrupt at the end of each packet brings the poll that starts the next.
//!
//! The board must keep the 32 MHz crystal running unless the radio [is off](Radio::is_off).
//! `docs/nrf52.md` compares each register with the libraries that talk to real nRF24 chips.

use core::sync::atomic::{AtomicU32, Ordering, compiler_fence};

use heapless::Deque;
use nrf_pac::RADIO;
use nrf_pac::common::{RW, Reg};
use nrf_pac::radio::vals::{Endian, Len, Mode, Plen, Ru, Skipaddr, State, Txpower};
use plils_protocol::hop::MAX_PARTS;
use plils_protocol::link::RadioFault;
use plils_protocol::packet::{Header, PACKET_BYTES, Packet};
use plils_protocol::{Level, RadioKind};

use super::{Arrival, Inputs, PROBE, Radio};

/// x¹⁶ + x¹² + x⁵ + 1.
const CRC_POLYNOMIAL: u32 = 0x1_1021;
const CRC_START: u32 = 0xffff;
/// The radio changes state within 140 µs, and this many readings of it take over a millisecond.
const MOST_POLLS: u32 = 20_000;

/// The radio reaches these behind the compiler's back, which atomics allow for.
static BUFFERS: [Buffer; 2] = [const { Buffer([const { AtomicU32::new(0) }; _]) }; 2];

struct Buffer([AtomicU32; PACKET_BYTES / 4]);

impl Buffer {
    /// Makes it the one for the next packet that starts.
    fn offer(&self) {
        compiler_fence(Ordering::Release);
        RADIO.packetptr().write_value(self.0.as_ptr() as u32);
    }

    fn read(&self) -> Packet {
        compiler_fence(Ordering::Acquire);
        let mut packet = [0; PACKET_BYTES];
        for (bytes, word) in packet.as_chunks_mut().0.iter_mut().zip(&self.0) {
            *bytes = word.load(Ordering::Relaxed).to_ne_bytes();
        }
        packet
    }

    fn write(&self, packet: &Packet) {
        for (bytes, word) in packet.as_chunks().0.iter().zip(&self.0) {
            word.store(u32::from_ne_bytes(*bytes), Ordering::Relaxed);
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Activity {
    #[default]
    Off,
    StandingBy,
    /// With the buffer that is being filled.
    Listening(usize),
    Sending,
}

/// The chip's one radio, so a board makes only one of these.
#[derive(Default)]
pub struct Nrf52 {
    activity: Activity,
    channel: u8,
    outgoing: Deque<Packet, { MAX_PARTS as usize }>,
    /// A packet waits here if the radio is retuned between its end and the next drain.
    incoming: Deque<Packet, 3>,
}

impl Nrf52 {
    /// Whether the radio's interrupt is active, for [`Inputs::interrupt`].
    pub fn is_interrupting() -> bool {
        RADIO.events_end().read() != 0
    }

    /// Ends whatever the radio is doing, and keeps what it has heard.
    fn stop(&mut self, next: Activity) -> Result<(), RadioFault> {
        if matches!(self.activity, Activity::Listening(_) | Activity::Sending) {
            RADIO.shorts().write(|_| {});
            RADIO.tasks_disable().write_value(1);
            wait_for(State::Disabled)?;
            self.collect();
        }
        self.activity = next;
        Ok(())
    }

    fn tune(&mut self, channel: u8) {
        self.channel = channel;
        RADIO.frequency().write(|w| w.set_frequency(channel));
    }

    /// Takes the packet that has ended, if one has, and frees its buffer for the next but one.
    fn collect(&mut self) {
        let Activity::Listening(filled) = self.activity else {
            return;
        };
        // If it comes a whole packet late, both may be set, and either may be that of this buffer.
        let [is_intact, is_damaged] =
            [RADIO.events_crcok(), RADIO.events_crcerror()].map(take_event);
        if !is_intact && !is_damaged {
            return;
        }
        let dbm = -(RADIO.rssisample().read().rssisample() as i8);
        let packet = BUFFERS[filled].read();
        BUFFERS[filled].offer();
        self.activity = Activity::Listening(1 - filled);
        let is_too_faint = dbm < RadioKind::FAINTEST_DBM && Header::of(&packet).kind.shows_reach();
        if !is_damaged && !is_too_faint {
            // Like an nRF24, it loses a packet that finds the queue full.
            let _ = self.incoming.push_back(packet);
        }
    }

    /// Starts the next packet if the last has left, and says whether one is on its way.
    fn send_on(&mut self, ramp_up: Ru) -> Result<bool, RadioFault> {
        if self.activity != Activity::Sending {
            return Ok(false);
        }
        if !matches!(state(), State::TxDisable | State::Disabled) {
            return Ok(true);
        }
        let Some(packet) = self.outgoing.pop_front() else {
            return Ok(false);
        };
        BUFFERS[0].write(&packet);
        BUFFERS[0].offer();
        wait_for(State::Disabled)?;
        RADIO.modecnf0().modify(|w| w.set_ru(ramp_up));
        RADIO.tasks_txen().write_value(1);
        wait_for(State::TxRu).map(|()| true)
    }
}

impl Radio for Nrf52 {
    fn reset(&mut self, [prefix, base @ ..]: [u8; 5]) -> Result<(), RadioFault> {
        *self = Self::default();
        // This gives every register its first value again.
        RADIO.power().write(|w| w.set_power(false));
        RADIO.power().write(|w| w.set_power(true));
        RADIO.mode().write(|w| w.set_mode(Mode::Nrf1mbit));
        // No length or other field comes between the address and the payload.
        RADIO.pcnf0().write(|w| w.set_plen(Plen::_8bit));
        RADIO.pcnf1().write(|w| {
            w.set_balen(base.len() as u8);
            w.set_statlen(PACKET_BYTES as u8);
            w.set_maxlen(PACKET_BYTES as u8);
            w.set_endian(Endian::Big);
            w.set_whiteen(false);
        });
        // An nRF24 sends its address from the last byte's highest bit down. This radio sends the base
        // and then the prefix, each from its lowest bit up.
        let base = u32::from_le_bytes(base).reverse_bits();
        RADIO.base0().write_value(base);
        RADIO.prefix0().write(|w| w.set_ap0(prefix.reverse_bits()));
        RADIO.txaddress().write(|w| w.set_txaddress(0));
        RADIO.rxaddresses().write(|w| w.set_addr0(true));
        RADIO.crccnf().write(|w| {
            w.set_len(Len::Two);
            w.set_skipaddr(Skipaddr::Include);
        });
        RADIO.crcpoly().write(|w| w.set_crcpoly(CRC_POLYNOMIAL));
        RADIO.crcinit().write(|w| w.set_crcinit(CRC_START));
        RADIO.intenset().write(|w| w.set_end(true));
        Ok(())
    }

    /// It shares the processor's supply and has no wires, so it can only have stopped listening.
    fn check(&mut self, _interrupt: bool) -> Result<(), RadioFault> {
        match self.activity {
            Activity::Listening(_) => wait_for(State::Rx),
            Activity::Off | Activity::StandingBy | Activity::Sending => Ok(()),
        }
    }

    fn power_down(&mut self) -> Result<(), RadioFault> {
        self.stop(Activity::Off)
    }

    fn is_off(&self) -> bool {
        self.activity == Activity::Off
    }

    fn stand_by(&mut self) -> Result<(), RadioFault> {
        self.stop(Activity::StandingBy)
    }

    fn listen(&mut self, channel: u8) -> Result<(), RadioFault> {
        if matches!(self.activity, Activity::Listening(_)) && self.channel == channel {
            return Ok(());
        }
        self.stop(Activity::Listening(0))?;
        self.tune(channel);
        RADIO.modecnf0().modify(|w| w.set_ru(Ru::Fast));
        RADIO.shorts().write(|w| {
            w.set_ready_start(true);
            w.set_address_rssistart(true);
            w.set_end_start(true);
        });
        BUFFERS[0].offer();
        RADIO.tasks_rxen().write_value(1);
        // After 40 µs it has taken the first buffer, and can be offered the second.
        wait_for(State::Rx)?;
        BUFFERS[1].offer();
        Ok(())
    }

    fn channel(&self) -> u8 {
        self.channel
    }

    fn drain(
        &mut self,
        inputs: Inputs,
        mut take: impl FnMut(&Packet, Arrival),
    ) -> Result<(), RadioFault> {
        if !inputs.interrupt {
            return Ok(());
        }
        // First, so that a packet which ends from here on raises the interrupt again.
        RADIO.events_end().write_value(0);
        self.send_on(Ru::Fast)?;
        self.collect();
        let (at, mut certain) = (inputs.now, true);
        while let Some(packet) = self.incoming.pop_front() {
            take(&packet, Arrival { at, certain });
            certain = false;
        }
        Ok(())
    }

    fn prepare_to_send(&mut self, channel: u8, level: Level) -> Result<(), RadioFault> {
        self.stand_by()?;
        self.tune(channel);
        // The register holds dBm, in two's complement.
        let power = Txpower::from_bits(RadioKind::Nrf52.dbm(level) as u8);
        RADIO.txpower().write(|w| w.set_txpower(power));
        RADIO.shorts().write(|w| {
            w.set_ready_start(true);
            w.set_end_disable(true);
        });
        self.outgoing.clear();
        Ok(())
    }

    fn load(&mut self, packet: &Packet) -> Result<(), RadioFault> {
        (self.outgoing.push_back(*packet)).map_err(|_| RadioFault::NeverSends)?;
        self.send_on(Ru::Fast).map(drop)
    }

    /// The slow ramp-up takes as long as an nRF24 settles, and the others' clocks rely on that.
    fn enable(&mut self) -> Result<(), RadioFault> {
        self.activity = Activity::Sending;
        self.send_on(Ru::Default).map(drop)
    }

    fn has_room(&mut self) -> Result<bool, RadioFault> {
        Ok(!self.outgoing.is_full())
    }

    fn has_sent_all(&mut self) -> Result<bool, RadioFault> {
        self.send_on(Ru::Fast).map(|is_sending| !is_sending)
    }

    fn send_probe(&mut self, channel: u8) -> Result<(), RadioFault> {
        self.prepare_to_send(channel, Level::Minus18)?;
        self.load(&PROBE)?;
        self.enable()
    }

    fn end_probe(&mut self) -> Result<(), RadioFault> {
        RADIO.events_end().write_value(0);
        self.stand_by()
    }
}

fn state() -> State {
    RADIO.state().read().state()
}

fn wait_for(wanted: State) -> Result<(), RadioFault> {
    let is_reached = (0..MOST_POLLS).any(|_| state() == wanted);
    is_reached.then_some(()).ok_or(RadioFault::Missing)
}

/// Whether `event` has happened since the last call.
fn take_event(event: Reg<u32, RW>) -> bool {
    let has_happened = event.read() != 0;
    if has_happened {
        event.write_value(0);
    }
    has_happened
}
