//! A board: the real firmware, its crystal, its flash and the wires to its module.

use std::cell::RefCell;
use std::convert::Infallible;
use std::rc::Rc;

use embedded_hal::delay::DelayNs;
use embedded_hal::digital::{self, OutputPin};
use embedded_hal::spi::{self, Operation, SpiDevice};
use plils_node::store::{self, Flash};
use plils_node::{Device, Inputs, Instant, Nrf24, Receiver, Reference, Role, Target, Wiring};
use plils_protocol::Key;
use plils_protocol::link::Activity;
use plils_protocol::settings::{RECORD_BYTES, RoleKind, Settings};

use super::chip::Chip;
use super::time::{MICROSECOND, Nanos, SECOND};

/// A byte at 4 MHz, with the pause that the RP2040 leaves after it.
pub(super) const SPI_BYTE: Nanos = 2500;
/// Computing is charged to the SPI commands between which it happens.
const SPI_OVERHEAD: Nanos = 6 * MICROSECOND;
/// Building or checking a packet, with its code.
const PACKET_WORK: Nanos = 60 * MICROSECOND;
/// From reading the time to the firmware's first action.
const POLL_OVERHEAD: Nanos = 10 * MICROSECOND;
/// The nominal voltage of a lithium cell.
const BATTERY_MV: u16 = 3700;

/// Every wire to one chip.
#[derive(Clone)]
struct Wires(Rc<RefCell<Chip>>);

impl Wiring for Wires {
    type Spi = Self;
    type Ce = Self;
    type Delay = Self;
}

impl spi::ErrorType for Wires {
    type Error = spi::ErrorKind;
}

impl SpiDevice for Wires {
    fn transaction(&mut self, operations: &mut [Operation<'_, u8>]) -> Result<(), Self::Error> {
        // The driver sends each command as one transfer, and no other use is modelled.
        let [Operation::TransferInPlace(bytes)] = operations else {
            return Err(spi::ErrorKind::Other);
        };
        let mut chip = self.0.borrow_mut();
        let began = chip.now;
        let work = if bytes.len() > 32 { PACKET_WORK } else { 0 };
        chip.now += SPI_OVERHEAD + (SPI_BYTE + chip.extra_byte_time) * bytes.len() as Nanos + work;
        chip.command(began, bytes);
        Ok(())
    }
}

impl digital::ErrorType for Wires {
    type Error = Infallible;
}

impl OutputPin for Wires {
    fn set_low(&mut self) -> Result<(), Infallible> {
        self.0.borrow_mut().set_ce(false);
        Ok(())
    }

    fn set_high(&mut self) -> Result<(), Infallible> {
        self.0.borrow_mut().set_ce(true);
        Ok(())
    }
}

impl DelayNs for Wires {
    fn delay_ns(&mut self, ns: u32) {
        self.0.borrow_mut().now += Nanos::from(ns);
    }
}

/// Flash, which outlasts the firmware that is running.
#[derive(Clone)]
struct Sectors(Rc<RefCell<[[u8; RECORD_BYTES]; 2]>>);

impl Flash for Sectors {
    fn read(&self, sector: usize) -> [u8; RECORD_BYTES] {
        self.0.borrow()[sector]
    }

    fn replace(&mut self, sector: usize, bytes: &[u8; RECORD_BYTES]) {
        self.0.borrow_mut()[sector] = *bytes;
    }
}

/// A [`Device`] of any role.
trait Firmware {
    /// One pass of a board's main loop.
    fn run(&mut self, inputs: Inputs, serial: &mut Serial) -> Instant;
    fn wants_interrupts(&self) -> bool;
    fn activity(&self) -> Activity;
    fn is_lit(&self) -> bool;
}

impl<R: Role> Firmware for Device<R, Nrf24<Wires>, Sectors> {
    fn run(&mut self, inputs: Inputs, serial: &mut Serial) -> Instant {
        self.receive(&serial.to_board, inputs.now);
        serial.to_board.clear();
        let wake = self.poll(inputs);
        self.flush(inputs.now, |bytes| {
            let taken = if serial.is_read { bytes } else { &[] };
            serial.to_reader.extend_from_slice(taken);
            taken.len()
        });
        wake
    }

    fn wants_interrupts(&self) -> bool {
        self.node().wants_interrupts()
    }

    fn activity(&self) -> Activity {
        self.node().activity()
    }

    fn is_lit(&self) -> bool {
        Device::is_lit(self)
    }
}

/// A board's USB cable.
pub(super) struct Serial {
    pub(super) to_board: Vec<u8>,
    pub(super) to_reader: Vec<u8>,
    pub(super) is_read: bool,
}

pub(super) struct Board {
    pub(super) role: RoleKind,
    pub(super) chip: Rc<RefCell<Chip>>,
    pub(super) serial: Serial,
    pub(super) crystal_ppm: f64,
    pub(super) drain_v_per_h: f64,
    /// Its counter at time 0, which differs so that wraps fall at all moments.
    pub(super) counter_start_us: u32,
    flash: Sectors,
    firmware: Option<Box<dyn Firmware>>,
}

impl Board {
    /// A board that is set up but not yet powered.
    pub(super) fn new(settings: Settings, crystal_ppm: f64, counter_start_us: u32) -> Self {
        let role = settings.identity.role();
        let mut flash = Sectors(Rc::new(RefCell::new([[0xff; RECORD_BYTES]; 2])));
        store::save(&mut flash, Some((settings, Key::SIMULATED)));
        Self {
            role,
            chip: Rc::new(RefCell::new(Chip::new(0))),
            serial: Serial {
                to_board: Vec::new(),
                to_reader: Vec::new(),
                is_read: true,
            },
            crystal_ppm,
            drain_v_per_h: 0.0,
            counter_start_us,
            flash,
            firmware: None,
        }
    }

    pub(super) fn settings(&self) -> Option<(Settings, Key)> {
        store::load(&self.flash)
    }

    pub(super) fn store(&mut self, settings: Settings, key: Key) {
        store::save(&mut self.flash, Some((settings, key)));
    }

    /// `seed` stands for the noise that a board draws its random numbers from.
    pub(super) fn power_on(&mut self, now: Nanos, seed: u32) {
        self.power_off(now);
        self.firmware = Some(match self.role {
            RoleKind::Reference => self.boot::<Reference>(now, seed),
            RoleKind::Target => self.boot::<Target>(now, seed),
            RoleKind::Receiver => self.boot::<Receiver>(now, seed),
        });
    }

    pub(super) fn power_off(&mut self, now: Nanos) {
        self.firmware = None;
        let mut chip = self.chip.borrow_mut();
        chip.set_ce(false);
        chip.brown_out(now);
    }

    pub(super) fn activity(&self) -> Option<Activity> {
        self.firmware.as_ref().map(|firmware| firmware.activity())
    }

    pub(super) fn is_lit(&self) -> bool {
        self.firmware.as_ref().is_some_and(|it| it.is_lit())
    }

    pub(super) fn is_interrupted(&self) -> bool {
        let firmware = self.firmware.as_ref();
        firmware.is_some_and(|it| it.wants_interrupts()) && self.chip.borrow().irq_is_low()
    }

    /// When the processor has finished its latest pass.
    pub(super) fn busy_until(&self) -> Nanos {
        self.chip.borrow().now
    }

    /// Runs one pass of the firmware, and gives the time for which it sets its alarm.
    pub(super) fn run(&mut self, now: Nanos) -> Option<Nanos> {
        let interrupt = self.chip.borrow().irq_is_low();
        let drained_mv = 1000.0 * self.drain_v_per_h * now as f64 / (3600 * SECOND) as f64;
        let inputs = Inputs {
            interrupt,
            now: self.counter(now),
            battery_mv: BATTERY_MV.saturating_sub(drained_mv as u16),
        };
        let firmware = self.firmware.as_mut()?;
        self.chip.borrow_mut().now = now + POLL_OVERHEAD;
        let wake = firmware.run(inputs, &mut self.serial);
        let sleep_us = f64::from(wake.since(inputs.now).max(0));
        Some(now + (sleep_us / self.counts_per_ns()).ceil() as Nanos)
    }

    fn boot<R: Role + 'static>(&self, now: Nanos, seed: u32) -> Box<dyn Firmware> {
        let wires = Wires(self.chip.clone());
        let radio = Nrf24::<Wires>::new(wires.clone(), wires.clone(), wires);
        let (flash, now) = (self.flash.clone(), self.counter(now));
        Box::new(Device::<R, _, _>::new(radio, flash, seed, now))
    }

    fn counts_per_ns(&self) -> f64 {
        1e-3 * (1.0 + 1e-6 * self.crystal_ppm)
    }

    fn counter(&self, now: Nanos) -> Instant {
        Instant(self.counter_start_us) + (now as f64 * self.counts_per_ns()) as u64 as u32
    }
}
