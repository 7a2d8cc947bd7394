//! An nRF24L01+ at the level of its registers, with the ways in which modules fail.
//!
//! Acknowledgements, dynamic lengths and pipes other than 0 are left out, since Plils uses none.

use std::collections::VecDeque;

use plils_protocol::Level;
use plils_protocol::packet::{PACKET_BYTES, Packet};

use super::time::{MICROSECOND, MILLISECOND, Nanos};

const SETTLING: Nanos = 130 * MICROSECOND;
const WARM_UP: Nanos = 1500 * MICROSECOND;
const POWER_ON_RESET: Nanos = 100 * MILLISECOND;
const CE_TO_CSN: Nanos = 4 * MICROSECOND;
const LONGEST_SENDING: Nanos = 4 * MILLISECOND;
const FIFO_DEPTH: usize = 3;

const CONFIG: usize = 0x00;
const EN_AA: usize = 0x01;
const EN_RXADDR: usize = 0x02;
const SETUP_AW: usize = 0x03;
const SETUP_RETR: usize = 0x04;
const RF_CH: usize = 0x05;
const RF_SETUP: usize = 0x06;
const STATUS: usize = 0x07;
const RX_ADDR_P0: usize = 0x0a;
const TX_ADDR: usize = 0x10;
const RX_PW_P0: usize = 0x11;
const FIFO_STATUS: usize = 0x17;
const RESET_VALUES: [u8; 7] = [0x08, 0x3f, 0x03, 0x03, 0x03, 0x02, 0x0e];

const PRIM_RX: u8 = 0x01;
const PWR_UP: u8 = 0x02;
const TX_DS: u8 = 0x20;
const RX_DR: u8 = 0x40;
const SECOND_BANK: u8 = 0x80;

// Supply currents from the datasheet.
const POWER_DOWN_MA: f64 = 0.0009;
const STANDBY_MA: f64 = 0.026;
const STANDBY_WITH_CE_MA: f64 = 0.32;
const RECEIVING_MA: f64 = 13.1;
const SENDING_MA: [f64; 4] = [7.0, 7.5, 9.0, 11.3];

/// Something wrong with a module or its wires.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// No module: MISO idles high.
    Unplugged,
    /// Long wires: some bits read back wrong.
    NoisyBus,
    /// CE does not reach the module.
    LooseCe,
    /// The IRQ line stays high.
    LooseIrq,
    /// The IRQ line stays low.
    ShortedIrq,
    /// Sending never completes. Assumed to clear on power-down.
    StuckSending,
    /// The receive queue never empties. Assumed to clear on power-down.
    EndlessData,
    /// The module is a Beken clone, with a second bank of registers.
    Beken,
}

/// What two radios must agree on to hear each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Format {
    address: [u8; 5],
    address_width: u8,
    rate: u8,
    crc: u8,
    /// Nine, unless both acknowledgements and retries are off.
    control_bits: u8,
}

/// A packet on the air.
#[derive(Clone, Copy, Debug)]
pub(super) struct Signal {
    pub(super) start: Nanos,
    pub(super) end: Nanos,
    pub(super) channel: u8,
    pub(super) level: Level,
    pub(super) payload: Packet,
    format: Format,
    packet_id: u8,
}

/// A receiver that is on.
#[derive(Clone, Copy, Debug)]
pub(super) struct Listening {
    pub(super) channel: u8,
    pub(super) since: Nanos,
}

struct Queued {
    payload: Packet,
    packet_id: u8,
    loaded: Nanos,
}

#[derive(Default)]
pub(super) struct Chip {
    /// The time of the processor that drives the chip, which runs ahead of the air during a poll.
    pub(super) now: Nanos,
    pub(super) fault: Option<Fault>,
    /// Whether queued packets leave back to back. Otherwise the chip settles before each.
    pub(super) gapless: bool,
    /// What a slow bus adds to each byte.
    pub(super) extra_byte_time: Nanos,
    /// Uses that the datasheet forbids.
    pub(super) misuses: u64,
    registers: [u8; 32],
    rx_address: [u8; 5],
    tx_address: [u8; 5],
    flags: u8,
    /// A packet that will have arrived by this time, which may fall between two commands.
    pub(super) arriving: Option<(Nanos, Packet)>,
    tx_fifo: VecDeque<Queued>,
    rx_fifo: VecDeque<Packet>,
    next_packet_id: u8,
    last_received: Option<(u8, Packet)>,
    ce_high_since: Option<Nanos>,
    answers_from: Nanos,
    warm_from: Nanos,
    sending: Option<Signal>,
    /// The start of the present run of back-to-back packets, and the end of its latest.
    burst: (Nanos, Nanos),
    charge_ma_ns: f64,
    accounted_until: Nanos,
}

impl Chip {
    /// A module whose supply comes up at `now`.
    pub(super) fn new(now: Nanos) -> Self {
        let mut registers = [0; 32];
        registers[..RESET_VALUES.len()].copy_from_slice(&RESET_VALUES);
        Self {
            now,
            registers,
            rx_address: [0xe7; 5],
            tx_address: [0xe7; 5],
            // Just inside the datasheet's limit.
            answers_from: now + POWER_ON_RESET * 9 / 10,
            warm_from: now,
            accounted_until: now,
            ..Self::default()
        }
    }

    /// The supply dips, and everything in the chip is lost.
    pub(super) fn brown_out(&mut self, now: Nanos) {
        self.account(now);
        *self = Self {
            fault: self.fault,
            gapless: self.gapless,
            extra_byte_time: self.extra_byte_time,
            misuses: self.misuses,
            ce_high_since: self.ce_high_since,
            charge_ma_ns: self.charge_ma_ns,
            ..Self::new(now)
        };
    }

    /// The charge drawn up to `now`, in mA·s.
    pub(super) fn charge_mas(&mut self, now: Nanos) -> f64 {
        self.account(now);
        self.charge_ma_ns * 1e-9
    }

    pub(super) fn set_ce(&mut self, high: bool) {
        self.account(self.now);
        let high = high && self.fault != Some(Fault::LooseCe);
        self.ce_high_since = high.then(|| self.ce_high_since.unwrap_or(self.now));
    }

    pub(super) fn irq_is_low(&self) -> bool {
        match self.fault {
            Some(Fault::Unplugged | Fault::LooseIrq) => false,
            Some(Fault::ShortedIrq) => true,
            _ => self.status() & !self.registers[CONFIG] & (RX_DR | TX_DS) != 0,
        }
    }

    /// One SPI command, from CSN falling at `began` to its rising now.
    pub(super) fn command(&mut self, began: Nanos, bytes: &mut [u8]) {
        if self.fault == Some(Fault::Unplugged) {
            return bytes.fill(0xff);
        }
        if began < self.answers_from {
            return bytes.fill(0);
        }
        self.misuses += u64::from(
            self.ce_high_since
                .is_some_and(|rose| began < rose + CE_TO_CSN),
        );
        self.take_arrival(began);
        let status = self.status();
        let Some((command, data)) = bytes.split_first_mut() else {
            return;
        };
        match std::mem::replace(command, status) {
            read @ 0x00..=0x1f => self.read(read.into(), data),
            write @ 0x20..=0x3f => self.write((write & 0x1f).into(), data),
            0x50 if data == [0x53] && self.fault == Some(Fault::Beken) => self.flags ^= SECOND_BANK,
            0x61 => fill(data, &self.rx_fifo.pop_front().unwrap_or_default()),
            0xa0 => self.load(data),
            0xe1 => self.tx_fifo.clear(),
            0xe2 => self.rx_fifo.clear(),
            _ => data.fill(0),
        }
        if self.fault == Some(Fault::NoisyBus) && (self.now / MICROSECOND).is_multiple_of(3) {
            data.iter_mut().for_each(|byte| *byte ^= 0x10);
        }
    }

    pub(super) fn listening(&self) -> Option<Listening> {
        let since = self.active_since(PRIM_RX)? + SETTLING;
        Some(Listening {
            channel: self.registers[RF_CH],
            since,
        })
    }

    /// Takes a packet that arrived intact, unless it is another's, a duplicate or one too many.
    pub(super) fn receive(&mut self, signal: &Signal) {
        let identity = Some((signal.packet_id, signal.payload));
        if signal.format == self.format(self.rx_address)
            && self.registers[EN_RXADDR] & 1 != 0
            && usize::from(self.registers[RX_PW_P0]) == PACKET_BYTES
            && (self.last_received != identity || signal.format.control_bits == 0)
        {
            self.last_received = identity;
            self.accept(signal.payload);
        }
    }

    pub(super) fn unread_packets(&self) -> usize {
        self.rx_fifo.len()
    }

    /// Takes the packet that is arriving, if it has by `now`.
    pub(super) fn take_arrival(&mut self, now: Nanos) {
        if let Some((_, payload)) = self.arriving.take_if(|(at, _)| *at <= now) {
            self.accept(payload);
        }
    }

    pub(super) fn accept(&mut self, payload: Packet) {
        if self.rx_fifo.len() < FIFO_DEPTH {
            self.rx_fifo.push_back(payload);
            self.flags |= RX_DR;
        }
    }

    /// The next packet to leave, if the chip is ready to send one.
    pub(super) fn start_sending(&mut self) -> Option<Signal> {
        if self.sending.is_some() || self.fault == Some(Fault::StuckSending) {
            return None;
        }
        let queued = self.tx_fifo.front()?;
        let ready = self.active_since(0)?.max(queued.loaded);
        let runs_on = self.gapless && ready <= self.burst.1;
        let settling = if runs_on { 0 } else { SETTLING };
        let start = ready.max(self.burst.1) + settling;
        let format = self.format(self.tx_address);
        if !runs_on {
            self.burst.0 = start;
        }
        self.burst.1 = start + format.air_time();
        self.misuses += u64::from(self.burst.1 - self.burst.0 > LONGEST_SENDING);
        let level = Level::from_bits(self.registers[RF_SETUP] >> 1);
        // Settling is charged like sending, which is within 3 mA of it.
        let powered = settling + format.air_time();
        self.charge_ma_ns += (SENDING_MA[level.index()] - STANDBY_WITH_CE_MA) * powered as f64;
        self.sending = Some(Signal {
            start,
            end: self.burst.1,
            channel: self.registers[RF_CH],
            level,
            payload: queued.payload,
            format,
            packet_id: queued.packet_id,
        });
        self.sending
    }

    /// A packet that another radio sends with this one's settings.
    pub(super) fn imitated(
        &self,
        start: Nanos,
        (channel, level): (u8, Level),
        payload: Packet,
    ) -> Signal {
        let format = self.format(self.tx_address);
        Signal {
            start,
            end: start + format.air_time(),
            channel,
            level,
            payload,
            format,
            packet_id: 0,
        }
    }

    /// The packet that ends at `now`, unless a brown-out cut it short.
    pub(super) fn finish_sending(&mut self, now: Nanos) -> Option<Signal> {
        let signal = self.sending.take_if(|signal| signal.end == now)?;
        self.tx_fifo.pop_front();
        self.flags |= TX_DS;
        Some(signal)
    }

    /// Since when the chip has been powered, with CE high, and with `direction` as its PRIM_RX.
    fn active_since(&self, direction: u8) -> Option<Nanos> {
        let active = self.registers[CONFIG] & (PWR_UP | PRIM_RX) == PWR_UP | direction
            && self.fault != Some(Fault::Unplugged);
        Some(self.ce_high_since.filter(|_| active)?.max(self.warm_from))
    }

    fn format(&self, address: [u8; 5]) -> Format {
        Format {
            address,
            address_width: self.registers[SETUP_AW],
            rate: self.registers[RF_SETUP] & 0x28,
            crc: self.registers[CONFIG] & 0x0c,
            control_bits: match (self.registers[EN_AA], self.registers[SETUP_RETR] & 0x0f) {
                (0, 0) => 0,
                _ => 9,
            },
        }
    }

    fn status(&self) -> u8 {
        let tx_full = u8::from(self.tx_fifo.len() == FIFO_DEPTH);
        if self.fault == Some(Fault::EndlessData) {
            return self.flags | RX_DR | tx_full;
        }
        self.flags | if self.rx_fifo.is_empty() { 0x0e } else { 0 } | tx_full
    }

    fn read(&self, register: usize, data: &mut [u8]) {
        let level = |queued: usize| u8::from(queued == 0) | u8::from(queued == FIFO_DEPTH) << 1;
        match register {
            RX_ADDR_P0 => fill(data, &self.rx_address),
            TX_ADDR => fill(data, &self.tx_address),
            STATUS => data.fill(self.status()),
            FIFO_STATUS if self.fault == Some(Fault::EndlessData) => {
                data.fill(level(self.tx_fifo.len()) << 4);
            }
            FIFO_STATUS => data.fill(level(self.tx_fifo.len()) << 4 | level(self.rx_fifo.len())),
            _ => data.fill(self.registers[register]),
        }
    }

    fn write(&mut self, register: usize, data: &[u8]) {
        let Some(&value) = data.first() else { return };
        match register {
            STATUS => self.flags &= !(value & (RX_DR | TX_DS)),
            _ if self.listening().is_some() || self.sending.is_some() => self.misuses += 1,
            RX_ADDR_P0 => fill(&mut self.rx_address, data),
            TX_ADDR => fill(&mut self.tx_address, data),
            CONFIG => {
                self.account(self.now);
                if value & PWR_UP == 0 {
                    self.fault
                        .take_if(|it| matches!(it, Fault::StuckSending | Fault::EndlessData));
                } else if self.registers[CONFIG] & PWR_UP == 0 {
                    self.warm_from = self.now + WARM_UP;
                }
                self.registers[CONFIG] = value;
            }
            _ => self.registers[register] = value,
        }
    }

    fn load(&mut self, data: &[u8]) {
        match Packet::try_from(data) {
            Ok(payload) if self.tx_fifo.len() < FIFO_DEPTH => {
                self.next_packet_id = (self.next_packet_id + 1) % 4;
                let (packet_id, loaded) = (self.next_packet_id, self.now);
                self.tx_fifo.push_back(Queued {
                    payload,
                    packet_id,
                    loaded,
                });
            }
            _ => self.misuses += 1,
        }
    }

    /// Adds up the charge for the state that the chip has been in.
    fn account(&mut self, now: Nanos) {
        let current_ma = match (
            self.registers[CONFIG] & (PWR_UP | PRIM_RX),
            self.ce_high_since,
        ) {
            (0 | PRIM_RX, _) => POWER_DOWN_MA,
            (_, None) => STANDBY_MA,
            (PWR_UP, Some(_)) => STANDBY_WITH_CE_MA,
            (_, Some(_)) => RECEIVING_MA,
        };
        self.charge_ma_ns += current_ma * now.saturating_sub(self.accounted_until) as f64;
        self.accounted_until = self.accounted_until.max(now);
    }
}

impl Format {
    fn air_time(&self) -> Nanos {
        let crc_bytes = [0, 0, 1, 2][usize::from(self.crc >> 2)];
        let bytes = 1 + Nanos::from(self.address_width + 2) + PACKET_BYTES as Nanos + crc_bytes;
        let bit_time = match self.rate {
            0x00 => 1000,
            0x08 => 500,
            _ => 4000,
        };
        (8 * bytes + Nanos::from(self.control_bits)) * bit_time
    }
}

fn fill(place: &mut [u8], bytes: &[u8]) {
    let length = place.len().min(bytes.len());
    place[..length].copy_from_slice(&bytes[..length]);
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A chip at 1 Mbit/s with `config`, warm, and with CE raised at 200 ms.
    fn chip(config: u8) -> Chip {
        let mut chip = Chip::new(0);
        chip.now = POWER_ON_RESET;
        for mut write in [[0x20, config], [0x26, 0x04], [0x31, 32]] {
            chip.command(chip.now, &mut write);
        }
        chip.now = 200 * MILLISECOND;
        chip
    }

    fn send(chip: &mut Chip, payloads: &[u8]) -> Vec<Signal> {
        for &byte in payloads {
            chip.command(chip.now, &mut [[0xa0].as_slice(), &[byte; 32]].concat());
        }
        chip.set_ce(true);
        std::iter::from_fn(|| {
            let end = chip.start_sending()?.end;
            chip.finish_sending(end)
        })
        .collect()
    }

    #[test]
    fn three_packets_fit_and_leave_after_settling() {
        for (gapless, expected_us) in [(false, [459, 918, 1377]), (true, [459, 788, 1117])] {
            let mut sender = chip(0x0e);
            sender.gapless = gapless;
            let signals = send(&mut sender, &[1, 2, 3, 4]);
            let ends_us: Vec<_> = signals
                .iter()
                .map(|it| it.end / MICROSECOND - 200_000)
                .collect();
            assert_eq!((ends_us, sender.misuses), (expected_us.to_vec(), 1));
            assert_eq!(signals[0].level, Level::Minus6);
        }
    }

    #[test]
    fn a_receiver_drops_duplicates_strangers_and_overflow() {
        let signals = send(&mut chip(0x0e), &[1, 2, 3]);
        let mut stranger = signals[2];
        stranger.format.address[0] ^= 1;
        let mut receiver = chip(0x0f);
        for signal in [
            signals[0], signals[0], stranger, signals[1], signals[0], signals[2],
        ] {
            receiver.receive(&signal);
        }
        assert!(receiver.irq_is_low());
        assert_eq!(receiver.rx_fifo, [[1; 32], [2; 32], [1; 32]]);
    }

    #[test]
    fn listening_draws_the_datasheets_current_until_a_brown_out() {
        let mut receiver = chip(0x0f);
        receiver.set_ce(true);
        receiver.brown_out(1200 * MILLISECOND);
        assert!(receiver.listening().is_none());
        assert!((receiver.charge_mas(5000 * MILLISECOND) - 13.1).abs() < 0.01);
    }
}
