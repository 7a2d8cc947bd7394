//! From serial ports, near or forwarded, and from scanners on a broker, to observations.
//!
//! Each input has a thread that only moves bytes and retries for ever. One [`Intake`] decodes them
//! all, so that copies from several receivers merge.

mod backlog;
pub mod forwarding;
mod line;
mod merge;
mod monitor;
mod posted;
mod selection;
mod serial;
mod stamp;
mod subscription;

use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::Result;
use plils_engine::Observation;
use tokio::sync::mpsc;
use tracing::warn;

pub use self::line::{Fault, InputState, Line, Signal};
use self::merge::Merge;
use self::monitor::{Advice, Monitor};
pub use self::monitor::{InputHealth, Working};
pub use self::posted::{Post, Posted};
pub use self::selection::{Input, Selection, Source};
pub use self::serial::{SerialPort, is_same_port};
pub use self::subscription::Subscription;
use crate::ingest::devices::nrf24::NetworkView;
use crate::ingest::devices::scanners::NearbyDevice;
use crate::ingest::devices::{ByPort, Decoded, Decoder, Instruction, PortId, Setup};
use crate::ingest::time::{Calendar, Clock, ClockStep, Moment};

/// When this many chunks wait, the ports are not read until there is room.
const QUEUED_CHUNKS: usize = 1024;
/// Further replies to a port that takes none are dropped.
const QUEUED_REPLIES: usize = 64;
/// Decoders ask to be told the time at least ten times a second.
const TICK: Duration = Duration::from_millis(50);
/// A port that speaks only when its tag does is silent once this many periods have passed.
const SILENT_PERIODS: f64 = 1.5;

/// An observation, and what came with it.
#[derive(Clone, Debug)]
pub struct Heard {
    /// Its anchor ids are those of the [`Setup`]'s layout. Its time is `measured` in Unix
    /// seconds, except that it does not follow the system clock back.
    pub observation: Observation,
    /// How it arrived.
    pub receipt: Receipt,
}

/// All that is known of an observation besides its readings.
#[derive(Clone, Debug)]
pub struct Receipt {
    /// When it was measured, however late it came.
    pub measured: Moment,
    /// When the tag had finished measuring.
    pub sent: Moment,
    /// The input that completed it.
    pub input: Arc<str>,
    /// The time for which that input had worked by then.
    pub input_working: Working,
    /// The tag's battery, if it says.
    pub battery_v: Option<f64>,
    /// How many of the tag's observations went missing just before.
    pub missed: u32,
    /// The time until the tag's next observation, or zero if that is not known.
    pub period: Duration,
}

/// What one [`Intake::poll`] found.
#[derive(Debug, Default)]
pub struct Batch {
    /// A step of the system clock, which the dates in `heard` already follow.
    pub clock_step: Option<ClockStep>,
    /// In order of arrival.
    pub heard: Vec<Heard>,
    /// What anchors have measured of each other, in order of arrival.
    pub links: Vec<Observation>,
    /// Anchors that were heard and are not in the site.
    pub unknown_anchors: Vec<String>,
}

type Arrival = (PortId, Duration, Signal);

struct Port {
    monitor: Monitor,
    /// Dropping it ends the port's thread.
    replies: mpsc::Sender<Vec<u8>>,
}

/// Waits for threads when dropped, so that their ports are free again.
struct Threads(Vec<JoinHandle<()>>);

impl Drop for Threads {
    fn drop(&mut self) {
        for thread in self.0.drain(..) {
            _ = thread.join();
        }
    }
}

/// Open inputs and their decoder. Their troubles are logged and shown by [`Intake::health`].
pub struct Intake {
    clock: Clock,
    calendar: Calendar,
    /// The latest uptime that the decoder has been told.
    uptime: Duration,
    next_tick: Duration,
    silence_limit: Duration,
    decoder: ByPort,
    /// The decoder's, as last logged.
    troubles: Vec<String>,
    memory_lines: Vec<Line>,
    arrivals: Receiver<Arrival>,
    /// Keeps `arrivals` waiting, rather than failing at once, when there are no inputs.
    _arrivals_open: SyncSender<Arrival>,
    merge: Merge,
    ports: Vec<Port>,
    /// Last, since the threads end only when the fields above are gone.
    _threads: Threads,
}

impl Intake {
    /// Starts to read `inputs`. One that brings nothing for `silence_limit` counts as silent.
    pub fn open(
        inputs: &[Input],
        setup: &Setup,
        clock: Clock,
        silence_limit: Duration,
    ) -> Result<Self> {
        let decoder = ByPort::new(setup, inputs.iter().map(|input| input.device))?;
        let (sender, arrivals) = sync_channel(QUEUED_CHUNKS);
        let now = clock.now();
        let (mut ports, mut threads, mut memory_lines) = (Vec::new(), Vec::new(), Vec::new());
        for (index, Input { source, .. }) in inputs.iter().cloned().enumerate() {
            let (replies, reply_queue) = mpsc::channel(QUEUED_REPLIES);
            let sender = sender.clone();
            let report = move |signal| _ = sender.send((PortId(index), clock.now().uptime, signal));
            let line = Line::new(report, reply_queue);
            let monitor = Monitor::new(source.name().into(), Advice::of(&source), now.uptime);
            ports.push(Port { monitor, replies });
            match source {
                Source::Serial(port) => threads.push(thread::spawn(move || port.serve(line))),
                Source::Forwarded(name, broker) => {
                    threads.push(thread::spawn(move || {
                        forwarding::receive(&name, &broker, line)
                    }));
                }
                Source::Scanners(subscription) => {
                    threads.push(thread::spawn(move || subscription.serve(line)));
                }
                Source::Memory(_) => {
                    line.report(Signal::Opened);
                    memory_lines.push(line);
                }
            }
        }
        Ok(Self {
            clock,
            calendar: Calendar::new(now),
            uptime: now.uptime,
            next_tick: now.uptime,
            silence_limit,
            decoder,
            troubles: Vec::new(),
            memory_lines,
            arrivals,
            _arrivals_open: sender,
            merge: Merge::new(
                inputs
                    .iter()
                    .map(|it| matches!(it.source, Source::Forwarded(..))),
            ),
            ports,
            _threads: Threads(threads),
        })
    }

    /// The other ends of the [`Source::Memory`] inputs, in order.
    pub fn take_lines(&mut self) -> Vec<Line> {
        std::mem::take(&mut self.memory_lines)
    }

    /// Goes on with other devices or another setup at the same sources, which stay open.
    pub fn restart_decoding(&mut self, inputs: &[Input], setup: &Setup) -> Result<()> {
        let is_same =
            |(index, input): (usize, &Input)| self.decoder.device(PortId(index)) == input.device;
        if inputs.iter().enumerate().all(is_same) && self.decoder.adopt(setup) {
            return Ok(());
        }
        let new = ByPort::new(setup, inputs.iter().map(|input| input.device))?;
        let old = std::mem::replace(&mut self.decoder, new);
        let (mut found, now_s) = (Vec::new(), self.now_s());
        for (index, Port { monitor, .. }) in self.ports.iter_mut().enumerate() {
            monitor.restart(old.device(PortId(index)) == inputs[index].device);
            if monitor.is_open() {
                self.decoder
                    .opened(PortId(index), &monitor.name, now_s, &mut found);
            }
        }
        self.sort_out(found);
        Ok(())
    }

    /// Changes how long an input may bring nothing.
    pub fn set_silence_limit(&mut self, silence_limit: Duration) {
        self.silence_limit = silence_limit;
    }

    /// Waits up to 50 ms for bytes, and decodes them.
    pub fn poll(&mut self) -> Batch {
        let mut found = Vec::new();
        let arrival = self.next_arrival();
        let clock_step = self.calendar.follow(self.clock.now());
        let (now, now_s) = (self.now(), self.now_s());
        if let Some((id, at, signal)) = arrival {
            let monitor = &mut self.ports[id.0].monitor;
            match signal {
                Signal::Opened => {
                    monitor.opened(now.uptime);
                    self.decoder.opened(id, &monitor.name, now_s, &mut found);
                }
                // A backlog counts even if its port has since failed.
                Signal::Bytes(bytes, delay) => {
                    let delay = delay.plus(self.uptime.saturating_sub(at));
                    (self.decoder).receive(id, &bytes, delay, now_s, &mut found);
                    let (counters, outage) = (self.decoder.counters(id), self.decoder.outage(id));
                    let read = self.calendar.moment(now_s - delay.least_s);
                    monitor.carried(bytes.len(), counters, outage, read, now.uptime);
                }
                Signal::Published(message) => {
                    (self.decoder).receive_publication(id, &message, now_s, &mut found);
                    let (counters, outage) = (self.decoder.counters(id), self.decoder.outage(id));
                    monitor.carried(message.payload.len(), counters, outage, now, now.uptime);
                }
                Signal::Lost(text) => monitor.notice(text, now.uptime),
                Signal::Failed(fault) => monitor.failed(fault),
            }
        }
        if now.uptime >= self.next_tick {
            self.next_tick = now.uptime + TICK;
            self.decoder.tick(now_s, &mut found);
            self.review();
        }
        Batch {
            clock_step,
            ..self.sort_out(found)
        }
    }

    fn next_arrival(&mut self) -> Option<Arrival> {
        self.merge.pop(self.uptime).or_else(|| {
            let wait = self.next_tick.saturating_sub(self.clock.now().uptime);
            let arrival = self.arrivals.recv_timeout(wait).ok();
            // While chunks queue up, time is theirs: a delay here must not look like a silent port.
            let uptime = (arrival.as_ref()).map_or_else(|| self.clock.now().uptime, |it| it.1);
            self.uptime = self.uptime.max(uptime);
            arrival.into_iter().for_each(|it| self.merge.push(it));
            self.merge.pop(self.uptime)
        })
    }

    fn review(&mut self) {
        for (index, port) in self.ports.iter_mut().enumerate() {
            if self.decoder.is_vouched_for(PortId(index)) {
                (port.monitor).vouch(self.decoder.outage(PortId(index)), self.uptime);
            }
            let period_s = self.decoder.message_period_s(PortId(index));
            let usual = Duration::from_secs_f64(SILENT_PERIODS * period_s.unwrap_or(0.0));
            port.monitor
                .review(self.uptime, self.silence_limit.max(usual));
        }
        let troubles = self.decoder.troubles();
        if troubles != self.troubles {
            for trouble in troubles.iter().filter(|it| !self.troubles.contains(it)) {
                warn!("{trouble}");
            }
            self.troubles = troubles;
        }
    }

    /// What is wrong with the network as a whole.
    pub fn troubles(&self) -> &[String] {
        &self.troubles
    }

    /// The references and receivers, if any input is an nRF24 one.
    pub fn network(&self) -> Option<NetworkView> {
        self.decoder.network()
    }

    /// The devices that are heard and not followed, if any input is from scanners.
    pub fn nearby(&self) -> Option<Vec<NearbyDevice>> {
        self.decoder.nearby()
    }

    /// Has the boards behind the inputs do something.
    pub fn instruct(&mut self, instruction: &Instruction) {
        self.decoder.instruct(instruction);
    }

    /// How each input is doing.
    pub fn health(&self) -> Vec<InputHealth> {
        self.ports
            .iter()
            .map(|port| port.monitor.health())
            .collect()
    }

    /// The time up to which everything that arrived has been decoded.
    pub fn now(&self) -> Moment {
        self.calendar.moment(self.now_s())
    }

    fn now_s(&self) -> f64 {
        self.uptime.as_millis() as f64 / 1000.0
    }

    fn sort_out(&mut self, found: Vec<Decoded>) -> Batch {
        let mut batch = Batch::default();
        for decoded in found {
            match decoded {
                Decoded::Observation {
                    mut observation,
                    sent_s,
                    port,
                    battery_v,
                    missed,
                    period_s,
                } => {
                    let measured_s = observation.time_s.unwrap_or(sent_s);
                    observation.time_s = Some(self.calendar.rising_s(measured_s));
                    let (monitor, sent) =
                        (&self.ports[port.0].monitor, self.calendar.moment(sent_s));
                    let receipt = Receipt {
                        measured: self.calendar.moment(measured_s),
                        sent,
                        input: monitor.name.clone(),
                        input_working: Working {
                            until: sent.uptime,
                            ..monitor.working
                        },
                        battery_v,
                        missed,
                        period: Duration::from_secs_f64(period_s.unwrap_or(0.0)),
                    };
                    batch.heard.push(Heard {
                        observation,
                        receipt,
                    });
                }
                Decoded::Links(links) => batch.links.push(links),
                Decoded::Reply(port, bytes) => _ = self.ports[port.0].replies.try_send(bytes),
                Decoded::UnknownAnchor(name) => batch.unknown_anchors.push(name),
                Decoded::Notice(port, text) => self.ports[port.0].monitor.notice(text, self.uptime),
            }
        }
        batch
    }
}
