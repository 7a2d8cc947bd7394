//! The nRF24L01+, used in the one way that its clones agree on: fixed 32-byte packets at 1 Mbit/s
//! with no acknowledgements.
//!
//! No call waits for the chip. Each does its SPI traffic and returns, and the caller keeps the
//! deadlines. Those with buffers are kept out of line, so that they share a small stack.

use embedded_hal::delay::DelayNs;
use embedded_hal::digital::OutputPin;
use embedded_hal::spi::SpiDevice;
use plils_protocol::Level;
use plils_protocol::link::RadioFault;
use plils_protocol::packet::{PACKET_BYTES, Packet};

use crate::Instant;

/// From power-down to standby. The datasheet says 1.5 ms; modules with a slow crystal take longer.
pub(crate) const WARM_UP_US: u32 = 5000;

const CONFIG: u8 = 0x00;
const EN_AA: u8 = 0x01;
const EN_RXADDR: u8 = 0x02;
const SETUP_AW: u8 = 0x03;
const SETUP_RETR: u8 = 0x04;
const RF_CH: u8 = 0x05;
const RF_SETUP: u8 = 0x06;
const STATUS: u8 = 0x07;
const RX_ADDR_P0: u8 = 0x0a;
const TX_ADDR: u8 = 0x10;
const RX_PW_P0: u8 = 0x11;
const FIFO_STATUS: u8 = 0x17;
const DYNPD: u8 = 0x1c;
const FEATURE: u8 = 0x1d;

const W_REGISTER: u8 = 0x20;
const R_RX_PAYLOAD: u8 = 0x61;
const W_TX_PAYLOAD: u8 = 0xa0;
const ACTIVATE: u8 = 0x50;
const FLUSH_TX: u8 = 0xe1;
const FLUSH_RX: u8 = 0xe2;

// CONFIG
const PRIM_RX: u8 = 0x01;
const PWR_UP: u8 = 0x02;
const TWO_BYTE_CRC: u8 = 0x0c;
const MASK_MAX_RT: u8 = 0x10;
const MASK_TX_DS: u8 = 0x20;
const ASLEEP: u8 = TWO_BYTE_CRC | MASK_MAX_RT | MASK_TX_DS;
const AWAKE: u8 = ASLEEP | PWR_UP;
// STATUS
const NO_PIPE: u8 = 0x0e;
const TX_DS: u8 = 0x20;
const RX_DR: u8 = 0x40;
const ALL_FLAGS: u8 = 0x70;
/// Always clear, except on a Beken chip while its second bank of registers is selected.
const SECOND_BANK: u8 = 0x80;
// FIFO_STATUS
const RX_EMPTY: u8 = 0x01;
const TX_EMPTY: u8 = 0x10;
const TX_FULL: u8 = 0x20;

/// Written once and never again, so a difference means that the chip has lost them.
const FIXED: [(u8, u8); 7] = [
    (RX_PW_P0, PACKET_BYTES as u8),
    (EN_AA, 0),
    (EN_RXADDR, 1),
    (SETUP_AW, 3),
    // Never used without acknowledgements, but at zero the chip would fall back to its older,
    // shorter framing, and the clocks rely on the length of a packet.
    (SETUP_RETR, 1),
    (DYNPD, 0),
    (FEATURE, 0),
];
/// The datasheet's least time from raising CE to the next SPI command.
const CE_TO_CSN_US: u32 = 4;
/// Packets come slower than they are read, so this many without a pause are not real.
const MAX_PACKETS_AT_ONCE: u8 = 16;
/// The IRQ line and the status register are read at different times, so they may differ now and then.
const MAX_IRQ_MISMATCHES: u8 = 3;

/// How a board is connected to its module. The IRQ line stays with the board, which sleeps on it.
pub trait Wiring {
    /// The bus in mode 0 at up to 10 MHz, with CSN as its chip select.
    type Spi: SpiDevice;
    /// The CE line.
    type Ce: OutputPin;
    /// For waits of a few microseconds.
    type Delay: DelayNs;
}

/// What a board reads each time it wakes.
#[derive(Clone, Copy, Debug)]
pub struct Inputs {
    /// Whether the IRQ line is low. Sample it before `now`, so that no time stamp is early.
    pub interrupt: bool,
    /// The time.
    pub now: Instant,
    /// The supply voltage, or 0 if the board cannot measure it.
    pub battery_mv: u16,
}

/// When a packet ended.
#[derive(Clone, Copy)]
pub(crate) struct Arrival {
    pub(crate) at: Instant,
    /// Whether it is known to have ended no later than `at`. Only then may it set a clock.
    pub(crate) certain: bool,
}

/// An nRF24L01+ module.
pub struct Radio<W: Wiring> {
    spi: W::Spi,
    ce: W::Ce,
    delay: W::Delay,
    address: [u8; 5],
    config: u8,
    channel: u8,
    irq_mismatches: u8,
}

impl<W: Wiring> Radio<W> {
    /// Takes the wires, without yet touching the module.
    pub fn new(spi: W::Spi, ce: W::Ce, delay: W::Delay) -> Self {
        Self {
            spi,
            ce,
            delay,
            address: [0; 5],
            config: 0,
            channel: 0,
            irq_mismatches: 0,
        }
    }

    /// Writes every register, whatever state the chip was left in, and reads them back.
    #[inline(never)]
    pub(crate) fn reset(&mut self, address: [u8; 5]) -> Result<(), RadioFault> {
        (self.address, self.config, self.irq_mismatches) = (address, 0, 0);
        self.set_mode(ASLEEP)?;
        if self.toggle_bank()? != self.toggle_bank()? {
            return Err(RadioFault::Beken);
        }
        if matches!(self.read(CONFIG)?, 0x00 | 0xff) {
            return Err(RadioFault::Missing);
        }
        for &(register, value) in &FIXED {
            self.write(register, value)?;
        }
        self.set_level(Level::Minus18)?;
        self.set_channel(2)?;
        for &register in &[RX_ADDR_P0, TX_ADDR] {
            self.exchange_address(W_REGISTER | register)?;
        }
        self.transfer(&mut [FLUSH_TX])?;
        self.transfer(&mut [FLUSH_RX])?;
        self.write(STATUS, ALL_FLAGS)?;
        self.verify_registers().map_err(|_| RadioFault::Garbled)
    }

    /// Checks that the registers still hold what was written, and that no packet waits unannounced.
    pub(crate) fn check(&mut self, interrupt: bool) -> Result<(), RadioFault> {
        self.verify_registers()?;
        if self.read(STATUS)? & RX_DR != 0 && !interrupt {
            self.note_irq_mismatch()?;
        }
        Ok(())
    }

    pub(crate) fn power_down(&mut self) -> Result<(), RadioFault> {
        self.set_mode(ASLEEP)
    }

    pub(crate) fn is_off(&self) -> bool {
        self.config == ASLEEP
    }

    pub(crate) fn stand_by(&mut self) -> Result<(), RadioFault> {
        self.set_mode(AWAKE)
    }

    /// Saves power so as to be in standby at `ready`, and says when to be called again.
    pub(crate) fn rest(&mut self, now: Instant, ready: Instant) -> Result<Instant, RadioFault> {
        if now.has_reached(ready - 2 * WARM_UP_US) {
            self.stand_by().map(|()| ready)
        } else {
            self.power_down().map(|()| ready - WARM_UP_US)
        }
    }

    /// Listens on `channel`, without a break if it already does.
    pub(crate) fn listen(&mut self, channel: u8) -> Result<(), RadioFault> {
        if (self.config, self.channel) == (AWAKE | PRIM_RX, channel) {
            return Ok(());
        }
        self.set_mode(AWAKE | PRIM_RX)?;
        self.set_channel(channel)?;
        self.enable()
    }

    /// Hands over every waiting packet, which releases the IRQ line.
    pub(crate) fn drain(
        &mut self,
        inputs: Inputs,
        mut take: impl FnMut(&Packet, Arrival),
    ) -> Result<(), RadioFault> {
        if !inputs.interrupt {
            return Ok(());
        }
        for taken in 0..MAX_PACKETS_AT_ONCE {
            // In the datasheet's order. A packet that arrives between any two of these steps is
            // either seen in the last, or pulls the IRQ line low again.
            let mut bytes = [R_RX_PAYLOAD; 1 + PACKET_BYTES];
            self.transfer(&mut bytes)?;
            self.write(STATUS, RX_DR)?;
            let is_last = self.read(FIFO_STATUS)? & RX_EMPTY != 0;

            let [status, packet @ ..] = &bytes;
            if status & NO_PIPE == NO_PIPE {
                self.note_irq_mismatch()?;
            } else {
                self.irq_mismatches = 0;
                let (at, certain) = (inputs.now, taken == 0);
                take(packet, Arrival { at, certain });
            }
            if is_last {
                return Ok(());
            }
        }
        Err(RadioFault::EndlessData)
    }

    /// Stops listening and gets ready for [`Radio::load`] and [`Radio::enable`].
    pub(crate) fn prepare_to_send(&mut self, channel: u8, level: Level) -> Result<(), RadioFault> {
        // After a brown-out the chip would send retries across other nodes' slots.
        self.verify(FIXED[0])?;
        self.stand_by()?;
        self.set_channel(channel)?;
        self.set_level(level)?;
        self.transfer(&mut [FLUSH_TX])
    }

    /// Sends one faint, meaningless packet that ends by pulling the IRQ line low.
    pub(crate) fn send_probe(&mut self, channel: u8) -> Result<(), RadioFault> {
        self.prepare_to_send(channel, Level::Minus18)?;
        self.set_mode(AWAKE & !MASK_TX_DS)?;
        // Its header is of a reserved kind, so that nobody takes it for a forged beacon.
        self.load(&[0xa9; PACKET_BYTES])?;
        self.enable()
    }

    /// Clears the flag that the probe has left, and masks it again.
    pub(crate) fn end_probe(&mut self) -> Result<(), RadioFault> {
        self.stand_by()?;
        self.write(STATUS, TX_DS)
    }

    /// The channel that it is tuned to.
    pub(crate) fn channel(&self) -> u8 {
        self.channel
    }

    /// Queues a packet; there is room for three.
    #[inline(never)]
    pub(crate) fn load(&mut self, packet: &Packet) -> Result<(), RadioFault> {
        let mut bytes = [W_TX_PAYLOAD; 1 + PACKET_BYTES];
        bytes[1..].copy_from_slice(packet);
        self.transfer(&mut bytes)
    }

    /// Raises CE, so that queued packets leave one after another.
    pub(crate) fn enable(&mut self) -> Result<(), RadioFault> {
        self.ce.set_high().map_err(|_| RadioFault::NeverSends)?;
        self.delay.delay_us(CE_TO_CSN_US);
        Ok(())
    }

    pub(crate) fn has_room(&mut self) -> Result<bool, RadioFault> {
        Ok(self.read(FIFO_STATUS)? & TX_FULL == 0)
    }

    pub(crate) fn has_sent_all(&mut self) -> Result<bool, RadioFault> {
        Ok(self.read(FIFO_STATUS)? & TX_EMPTY != 0)
    }

    /// Switches a Beken chip to its other bank, and says which is selected. Others ignore it.
    fn toggle_bank(&mut self) -> Result<bool, RadioFault> {
        self.transfer(&mut [ACTIVATE, 0x53])?;
        Ok(self.read(STATUS)? & SECOND_BANK != 0)
    }

    fn note_irq_mismatch(&mut self) -> Result<(), RadioFault> {
        self.irq_mismatches += 1;
        if self.irq_mismatches < MAX_IRQ_MISMATCHES {
            Ok(())
        } else {
            Err(RadioFault::Interrupt)
        }
    }

    fn verify_registers(&mut self) -> Result<(), RadioFault> {
        for &expected in &FIXED {
            self.verify(expected)?;
        }
        self.verify((CONFIG, self.config))?;
        self.verify((RF_CH, self.channel))?;
        for &register in &[RX_ADDR_P0, TX_ADDR] {
            if self.exchange_address(register)? != self.address {
                return Err(RadioFault::LostSettings);
            }
        }
        Ok(())
    }

    fn verify(&mut self, (register, value): (u8, u8)) -> Result<(), RadioFault> {
        if self.read(register)? == value {
            Ok(())
        } else {
            Err(RadioFault::LostSettings)
        }
    }

    /// Lowers CE first, because registers may be written only in standby.
    fn set_mode(&mut self, config: u8) -> Result<(), RadioFault> {
        self.ce.set_low().map_err(|_| RadioFault::NeverSends)?;
        if self.config != config {
            self.config = config;
            self.write(CONFIG, config)?;
        }
        Ok(())
    }

    fn set_channel(&mut self, channel: u8) -> Result<(), RadioFault> {
        self.channel = channel;
        self.write(RF_CH, channel)
    }

    /// Bit 0 stays clear: it does nothing on the nRF24L01+ and gives an Si24R1 its wider span.
    fn set_level(&mut self, level: Level) -> Result<(), RadioFault> {
        self.write(RF_SETUP, (level as u8) << 1)
    }

    fn exchange_address(&mut self, command: u8) -> Result<[u8; 5], RadioFault> {
        let mut bytes = [command; 6];
        bytes[1..].copy_from_slice(&self.address);
        self.transfer(&mut bytes)?;
        let [_, address @ ..] = bytes;
        Ok(address)
    }

    fn read(&mut self, register: u8) -> Result<u8, RadioFault> {
        let mut bytes = [register, 0];
        self.transfer(&mut bytes).map(|()| bytes[1])
    }

    fn write(&mut self, register: u8, value: u8) -> Result<(), RadioFault> {
        self.transfer(&mut [W_REGISTER | register, value])
    }

    fn transfer(&mut self, bytes: &mut [u8]) -> Result<(), RadioFault> {
        self.spi
            .transfer_in_place(bytes)
            .map_err(|_| RadioFault::Missing)
    }
}
