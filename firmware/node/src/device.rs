//! A whole board: a node with its serial link, its settings and its LED.

use plils_protocol::link::{Deframer, Status, ToBoard, ToReader};
use plils_protocol::settings::{RoleKind, Settings};

use crate::led::Pattern;
use crate::outbox::Outbox;
use crate::store::{self, Flash};
use crate::{Inputs, Instant, Node, Outlet, Radio, Role, Wiring};

const FIRMWARE: [u8; 3] = [
    version_part(env!("CARGO_PKG_VERSION_MAJOR")),
    version_part(env!("CARGO_PKG_VERSION_MINOR")),
    version_part(env!("CARGO_PKG_VERSION_PATCH")),
];
const IDENTIFY_US: u32 = 10_000_000;
/// How often a receiver sends its status unasked.
const HEARTBEAT_US: u32 = 1_000_000;

const fn version_part(text: &str) -> u8 {
    match u8::from_str_radix(text, 10) {
        Ok(number) => number,
        Err(_) => panic!("each part of the version must fit a byte"),
    }
}

/// Everything that a board with a serial link runs.
pub struct Device<R, W: Wiring, F> {
    node: Node<R, W>,
    flash: F,
    settings: Option<Settings>,
    deframer: Deframer,
    outbox: Outbox,
    next_heartbeat: Instant,
    identify_until: Option<Instant>,
    lit: bool,
    next_led_change: Instant,
}

impl<R: Role, W: Wiring, F: Flash> Device<R, W, F> {
    /// A board that has just been powered, with the settings that are in `flash`.
    pub fn new(radio: Radio<W>, flash: F, now: Instant) -> Self {
        let mut device = Self {
            node: Node::new(radio, now),
            flash,
            settings: None,
            deframer: Deframer::default(),
            outbox: Outbox::default(),
            next_heartbeat: now + HEARTBEAT_US,
            identify_until: None,
            lit: false,
            next_led_change: now,
        };
        device.load_settings(now);
        device
    }

    /// Does what is due, and says when to be called next. Call [`Device::flush`] afterwards.
    pub fn poll(&mut self, inputs: Inputs) -> Instant {
        let now = inputs.now;
        let mut wake = self.node.poll(inputs, &mut self.outbox);
        if R::KIND == RoleKind::Receiver {
            if now.has_reached(self.next_heartbeat) {
                self.next_heartbeat = now + HEARTBEAT_US;
                self.post_status(now);
            }
            wake = wake.earliest(self.next_heartbeat);
        }
        if now.has_reached(self.next_led_change) {
            self.identify_until.take_if(|until| now.has_reached(*until));
            let pattern = self
                .identify_until
                .map_or(Pattern::of(self.node.activity()), |_| Pattern::FLICKER);
            (self.lit, self.next_led_change) = pattern.at(now);
        }
        wake.earliest(self.next_led_change)
    }

    /// Takes bytes from the reader. Call [`Device::poll`] afterwards.
    pub fn receive(&mut self, bytes: &[u8], now: Instant) {
        for &byte in bytes {
            if let Some(Ok(request)) = self.deframer.push(byte) {
                self.handle(request, now);
                self.post_status(now);
            }
        }
    }

    /// Offers waiting bytes to `write`, which must not block and says how many it took.
    pub fn flush(&mut self, now: Instant, write: impl FnMut(&[u8]) -> usize) {
        self.outbox.flush(now, write);
    }

    /// The node, which tells what the board is doing and how deeply it may sleep.
    pub fn node(&self) -> &Node<R, W> {
        &self.node
    }

    /// Whether the status LED should be on.
    pub fn is_lit(&self) -> bool {
        self.lit
    }

    fn handle(&mut self, request: ToBoard, now: Instant) {
        let settings = match request {
            ToBoard::Describe => return,
            ToBoard::Identify => {
                (self.identify_until, self.next_led_change) = (Some(now + IDENTIFY_US), now);
                return;
            }
            ToBoard::Configure(settings) if !Self::accepts(&settings) => return,
            ToBoard::Configure(settings) => Some(settings),
            ToBoard::Forget => None,
        };
        store::save(&mut self.flash, settings);
        // Read back, so that the status shows what will survive a power loss.
        self.load_settings(now);
    }

    fn accepts(settings: &Settings) -> bool {
        settings.identity.role() == R::KIND && settings.schedule().is_ok()
    }

    fn load_settings(&mut self, now: Instant) {
        self.settings = store::load(&self.flash).filter(Self::accepts);
        log!(info, "{} with settings {}", R::KIND, self.settings);
        self.node.configure(self.settings.as_ref(), now);
    }

    fn post_status(&mut self, now: Instant) {
        let status = Status {
            role: R::KIND,
            firmware: FIRMWARE,
            settings: self.settings.clone(),
            activity: self.node.activity(),
            recoveries: self.node.recoveries(),
            dropped: self.outbox.dropped,
            suspects: self.node.take_suspects(),
        };
        self.outbox.post(&ToReader::Status(status), now);
    }
}
