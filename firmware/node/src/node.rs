//! Runs a role on a radio that may be missing, miswired or failing.

use plils_protocol::link::{Activity, RadioFault};
use plils_protocol::packet::address;
use plils_protocol::schedule::PACKET_SPAN_US;

use crate::radio::WARM_UP_US;
use crate::{Commission, Inputs, Instant, Outlet, Radio, Role};

/// The module's own reset after its supply comes up, also after a brown-out.
const POWER_ON_US: u32 = 100_000;
/// The wait between tries once a fault has lasted, and between tests of a board with no settings.
const SLOW_RETRY_US: u32 = 1_000_000;
/// The first tries come as soon as the module can have reset, so that a brown-out costs little.
const QUICK_RETRIES: u8 = 3;
/// Ample for the probe to leave.
const PROBE_US: u32 = 4 * PACKET_SPAN_US;
/// A module that has lost its registers is deaf without any sign, until this check finds it.
const CHECK_EVERY_US: u32 = 100_000;
/// The registers are checked only when the role has this long to spare.
const CHECK_NEEDS_US: u32 = 1000;

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Resetting,
    WarmingUp,
    Probing,
    Running,
}

/// A role with its radio: tested at the start, watched while running, and restarted on any fault.
// With the role last, because a Cortex-M0 needs more code to reach a field that lies far in.
#[repr(C)]
pub struct Node<R, D: Radio> {
    network: u16,
    probe_channel: u8,
    phase: Phase,
    wake: Instant,
    checked: Instant,
    /// The outcome of the latest test, once there has been one.
    health: Option<Result<(), RadioFault>>,
    failed_tries: u8,
    recoveries: u16,
    radio: D,
    /// `None` keeps the board off the air.
    role: Option<R>,
}

impl<R: Role, D: Radio> Node<R, D> {
    /// A node that has just been powered. It stays off the air until [`Node::configure`].
    pub fn new(radio: D, now: Instant) -> Self {
        Self {
            radio,
            role: None,
            network: 0,
            probe_channel: 0,
            phase: Phase::Resetting,
            wake: now + POWER_ON_US,
            checked: now,
            health: None,
            failed_tries: 0,
            recoveries: 0,
        }
    }

    /// Starts afresh with `commission`. With none, or another role's, it goes off the air.
    pub fn configure(&mut self, commission: Option<&Commission>, now: Instant) {
        self.role = commission.and_then(R::new);
        if let Some(commission) = commission {
            let plan = commission.member.schedule.plan();
            (self.network, self.probe_channel) = (plan.network, plan.uplink_channels[0]);
        }
        if self.health.take().is_some() || self.phase != Phase::Resetting {
            self.wake = now;
        }
        self.phase = Phase::Resetting;
    }

    /// Does what is due, and says when to be called next.
    pub fn poll(&mut self, inputs: Inputs, outlet: &mut impl Outlet) -> Instant {
        if inputs.now.has_reached(self.wake) || (inputs.interrupt && self.wants_interrupts()) {
            self.wake = match self.advance(inputs, outlet) {
                Ok(wake) => wake,
                Err(fault) => self.fail(fault, inputs.now),
            };
        }
        self.wake
    }

    /// Whether the radio's interrupt should wake the board. While the radio is faulty it may be stuck.
    pub fn wants_interrupts(&self) -> bool {
        self.phase == Phase::Running
    }

    /// Whether the radio is powered down. Waking a millisecond late then does no harm.
    pub fn is_radio_off(&self) -> bool {
        self.radio.is_off()
    }

    /// What the node is doing.
    pub fn activity(&self) -> Activity {
        match (self.health, &self.role) {
            (None, _) => Activity::Starting,
            (Some(Err(fault)), _) => Activity::Failed(fault),
            (Some(Ok(())), None) => Activity::NotSetUp,
            (Some(Ok(())), Some(role)) if role.is_in_step() => Activity::InStep,
            (Some(Ok(())), Some(_)) => Activity::Searching,
        }
    }

    /// How often the radio has failed while running, wrapping.
    pub fn recoveries(&self) -> u16 {
        self.recoveries
    }

    /// Gives the radio back, for another node to start afresh with.
    pub fn into_radio(self) -> D {
        self.radio
    }

    /// Has a running role polled at once, since it has news.
    pub(crate) fn rouse(&mut self, now: Instant) {
        if self.phase == Phase::Running {
            self.wake = now;
        }
    }

    /// The role, unless the node is off the air.
    pub(crate) fn role(&mut self) -> Option<&mut R> {
        self.role.as_mut()
    }

    fn advance(&mut self, inputs: Inputs, outlet: &mut impl Outlet) -> Result<Instant, RadioFault> {
        let (radio, now) = (&mut self.radio, inputs.now);
        match (self.phase, &mut self.role) {
            (Phase::Running, Some(role)) => {
                let wake = role.poll(radio, inputs, outlet)?;
                if role.stops_for_test() {
                    self.phase = Phase::Resetting;
                    return Ok(now);
                }
                let due = now.since(self.checked).unsigned_abs() >= CHECK_EVERY_US;
                if due && wake.has_reached(now + CHECK_NEEDS_US) {
                    self.checked = now;
                    radio.check(inputs.interrupt)?;
                }
                Ok(wake)
            }
            (Phase::Resetting | Phase::Running, _) => {
                radio.reset(address(self.network))?;
                radio.stand_by()?;
                self.phase = Phase::WarmingUp;
                Ok(now + WARM_UP_US)
            }
            (Phase::WarmingUp, _) if inputs.interrupt => Err(RadioFault::Interrupt),
            (Phase::WarmingUp | Phase::Probing, None) => {
                // CE can be tested only by sending, which a board with no settings must not do.
                radio.power_down()?;
                (self.phase, self.health) = (Phase::Resetting, Some(Ok(())));
                Ok(now + SLOW_RETRY_US)
            }
            (Phase::WarmingUp, Some(_)) => {
                radio.send_probe(self.probe_channel)?;
                self.phase = Phase::Probing;
                Ok(now + PROBE_US)
            }
            (Phase::Probing, Some(_)) => {
                if !radio.has_sent_all()? {
                    return Err(RadioFault::NeverSends);
                }
                if !inputs.interrupt {
                    return Err(RadioFault::Interrupt);
                }
                log!(info, "the radio works");
                radio.end_probe()?;
                (self.phase, self.health, self.failed_tries) = (Phase::Running, Some(Ok(())), 0);
                Ok(now)
            }
        }
    }

    /// Notes `fault`, and says when to try again.
    fn fail(&mut self, fault: RadioFault, now: Instant) -> Instant {
        log!(warn, "radio fault: {}", fault);
        if let (Phase::Running, Some(role)) = (self.phase, &mut self.role) {
            role.abandon();
            self.recoveries = self.recoveries.wrapping_add(1);
        }
        // If even this fails, the next try will say so.
        let _ = self.radio.power_down();
        (self.phase, self.health) = (Phase::Resetting, Some(Err(fault)));
        self.failed_tries = self.failed_tries.saturating_add(1);
        now + if self.failed_tries <= QUICK_RETRIES {
            POWER_ON_US
        } else {
            SLOW_RETRY_US
        }
    }
}
