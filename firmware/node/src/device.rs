//! A whole board: a node with its serial link, its settings and its LED.

use plils_protocol::Key;
use plils_protocol::link::{Deframer, Status, ToBoard, ToReader};
use plils_protocol::settings::{Amendment, RoleKind, Settings};

use crate::led::Pattern;
use crate::outbox::Outbox;
use crate::rng::Rng;
use crate::store::{self, Flash};
use crate::{Commission, FIRMWARE, Inputs, Instant, Node, Outlet, Radio, Role};

const IDENTIFY_US: u32 = 10_000_000;
/// How often a receiver sends its status unasked.
const HEARTBEAT_US: u32 = 1_000_000;

/// What the role has asked for, and what it may ask about.
#[derive(Default)]
struct Requests {
    outbox: Outbox,
    amendment: Option<Amendment>,
    blink: bool,
    is_moving: bool,
    sleeps_without_crystal: bool,
}

impl Outlet for Requests {
    fn amend(&mut self, amendment: Amendment) {
        self.amendment = Some(amendment);
    }

    fn post(&mut self, message: &ToReader, now: Instant) {
        self.outbox.post(message, now);
    }

    fn is_read(&self) -> bool {
        !self.outbox.is_stalled
    }

    fn blink(&mut self) {
        self.blink = true;
    }

    fn is_moving(&self) -> bool {
        self.is_moving
    }

    fn sleeps_without_crystal(&self) -> bool {
        self.sleeps_without_crystal
    }
}

/// Everything that a board runs. One with no serial link never calls `receive` or `flush`.
pub struct Device<R, D: Radio, F> {
    node: Node<R, D>,
    flash: F,
    /// Seeds each start of the role.
    rng: Rng,
    settings: Option<Settings>,
    key_check: Option<u32>,
    deframer: Deframer,
    requests: Requests,
    next_heartbeat: Instant,
    identify_until: Option<Instant>,
    lit: bool,
    next_led_change: Instant,
}

impl<R: Role, D: Radio, F: Flash> Device<R, D, F> {
    /// A board that has just been powered, with the settings that are in `flash`. `seed` must be a
    /// new random number at every start.
    pub fn new(radio: D, flash: F, seed: u32, now: Instant) -> Self {
        let mut device = Self {
            node: Node::new(radio, now),
            flash,
            rng: Rng::new(seed),
            settings: None,
            key_check: None,
            deframer: Deframer::default(),
            requests: Requests::default(),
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
        let mut wake = self.node.poll(inputs, &mut self.requests);
        if let Some(amendment) = self.requests.amendment.take() {
            store::amend(&mut self.flash, &amendment);
            self.load_settings(now);
            wake = now;
        }
        if R::KIND == RoleKind::Receiver {
            if now.has_reached(self.next_heartbeat) {
                self.next_heartbeat = now + HEARTBEAT_US;
                self.post_status(now);
            }
            wake = wake.earliest(self.next_heartbeat);
        }
        if core::mem::take(&mut self.requests.blink) {
            (self.identify_until, self.next_led_change) = (Some(now + IDENTIFY_US), now);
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

    /// Tells a target whether it is being moved. Call [`Device::poll`] afterwards.
    pub fn set_moving(&mut self, is_moving: bool, now: Instant) {
        if is_moving && !self.requests.is_moving {
            self.node.rouse(now);
        }
        self.requests.is_moving = is_moving;
    }

    /// Tells a target that the board [sleeps without a crystal](Outlet::sleeps_without_crystal).
    pub fn allow_for_rc_oscillator(&mut self) {
        self.requests.sleeps_without_crystal = true;
    }

    /// Takes bytes from the reader. Call [`Device::poll`] afterwards.
    pub fn receive(&mut self, bytes: &[u8], now: Instant) {
        for &byte in bytes {
            if let Some(Ok(request)) = self.deframer.push(byte) {
                self.handle(request, now);
            }
        }
    }

    /// Offers waiting bytes to `write`, which must not block and says how many it took.
    pub fn flush(&mut self, now: Instant, write: impl FnMut(&[u8]) -> usize) {
        self.requests.outbox.flush(now, write);
    }

    /// The node, which tells what the board is doing and how deeply it may sleep.
    pub fn node(&self) -> &Node<R, D> {
        &self.node
    }

    /// The board's serial number, once it has been set up.
    pub fn serial(&self) -> Option<u32> {
        self.settings.as_ref().map(|settings| settings.serial)
    }

    /// Whether the status LED should be on.
    pub fn is_lit(&self) -> bool {
        self.lit
    }

    fn handle(&mut self, request: ToBoard, now: Instant) {
        match request {
            ToBoard::Describe => {}
            ToBoard::Identify => self.requests.blink(),
            ToBoard::Configure(settings, _) if !Self::accepts(&settings) => {}
            ToBoard::Configure(settings, key) => self.store(Some((settings, key)), now),
            ToBoard::Forget => self.store(None, now),
            ToBoard::Command(command) => {
                if let Some(role) = self.node.role() {
                    role.obey(&command, now, &mut self.requests);
                }
                return;
            }
            ToBoard::Prove(nonce) => {
                if let Some(role) = self.node.role() {
                    role.prove(nonce, now, &mut self.requests);
                }
                return;
            }
        }
        self.post_status(now);
    }

    fn store(&mut self, settings: Option<(Settings, Key)>, now: Instant) {
        store::save(&mut self.flash, settings);
        // Read back, so that the status shows what will survive a power loss.
        self.load_settings(now);
    }

    fn accepts(settings: &Settings) -> bool {
        settings.identity.role() == R::KIND && settings.schedule().is_ok()
    }

    fn load_settings(&mut self, now: Instant) {
        let stored = store::load(&self.flash).filter(|(settings, _)| Self::accepts(settings));
        let commission = (stored.as_ref()).and_then(|it| Commission::new(it, self.rng.next()));
        self.node.configure(commission.as_ref(), now);
        self.key_check = stored.as_ref().map(|(_, key)| key.check());
        self.settings = (stored.map(|(settings, _)| settings))
            .or_else(|| store::load_keyless(&self.flash).filter(Self::accepts));
        log!(info, "{} with settings {}", R::KIND, self.settings);
    }

    fn post_status(&mut self, now: Instant) {
        let status = Status {
            role: R::KIND,
            firmware: FIRMWARE,
            settings: self.settings.clone(),
            key_check: self.key_check,
            activity: self.node.activity(),
            recoveries: self.node.recoveries(),
            dropped: self.requests.outbox.dropped,
            suspects: self.node.role().map(R::take_suspects).unwrap_or_default(),
            receiver: self.node.role().and_then(|it| it.take_receiver_status(now)),
        };
        self.requests.post(&ToReader::Status(status), now);
    }
}
