//! Whether an input works, judged by what it brings. Changes are logged once each.

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;
use tracing::{info, warn};

use super::Source;
use super::line::{Fault, InputState};
use crate::ingest::devices::Counters;
use crate::ingest::time::{Moment, Utc};

/// A board's start-up banner is over by then.
const BANNER_TIME: Duration = Duration::from_secs(3);
/// A decoder repeats a notice within this time for as long as it holds.
const NOTICE_LIFE: Duration = Duration::from_secs(11 * 60);
/// More would bury the other problems in health.
const MOST_NOTICES: usize = 8;

/// The uptimes through which an input has been shown to work, without a break.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Working {
    /// That of its last sign.
    pub until: Duration,
    /// That of its first.
    pub since: Duration,
}

/// One input, as health shows it.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[schemars(rename = "Input")]
pub struct InputHealth {
    /// Its path, its forwarder's name, its scanners' topic, or `api`.
    pub name: Arc<str>,
    /// How it is doing.
    pub state: InputState,
    /// What to do, unless it is starting or working.
    pub advice: Option<String>,
    /// What the decoder has lately remarked on it or its network, oldest first.
    pub notices: Vec<String>,
    /// When it last brought a message that was understood.
    pub last_heard: Option<Utc>,
    /// All that it has brought.
    pub bytes: u64,
    /// What those were.
    pub messages: Counters,
    /// For how long it has brought messages, while it works.
    #[serde(skip)]
    pub working: Option<Working>,
}

/// What to do about an input that is open and of no use.
#[derive(Default)]
pub(super) struct Advice {
    if_silent: String,
    if_garbled: &'static str,
}

impl Advice {
    pub fn of(source: &Source) -> Self {
        const SILENT_PORT: &str = "it is open but silent; check that the board has power and is \
            set up to report, and that this is its port";
        const GARBLED_PORT: &str = "it sends bytes that are not this device's protocol; check \
            --device or this input's `device`, the baud rate and the board's firmware";
        let (if_silent, if_garbled) = match source {
            Source::Serial(_) | Source::Memory(_) => (SILENT_PORT.to_owned(), GARBLED_PORT),
            Source::Forwarded(..) => (
                format!("{SILENT_PORT}, and that neither its forwarder nor the broker hangs"),
                GARBLED_PORT,
            ),
            Source::Scanners(it) => (
                format!(
                    "no scanner publishes to `{}/{}`; check that they use this broker, that this \
                     input's `topic` is theirs, and that the broker's ACL lets this login read it",
                    it.base,
                    it.firmware.filters()[1]
                ),
                "its messages are not this device's reports; check this input's `device` and `topic`",
            ),
        };
        Self {
            if_silent,
            if_garbled,
        }
    }
}

pub(super) struct Monitor {
    pub name: Arc<str>,
    usual_advice: Advice,
    /// The latest unbroken run of messages, by when they were read. So a backlog mends an outage.
    pub working: Working,
    open: bool,
    state: InputState,
    advice: Option<String>,
    /// Each with the uptime at which it was last given.
    notices: Vec<(String, Duration)>,
    bytes: u64,
    counters: Counters,
    understood: Option<Moment>,
    /// The uptime of the last bytes, or of the opening if that is later.
    quiet_since: Duration,
    /// The uptime of the first bytes since any were understood.
    garbled_since: Option<Duration>,
    silence_limit: Duration,
}

impl Monitor {
    pub fn new(name: Arc<str>, usual_advice: Advice, uptime: Duration) -> Self {
        Self {
            name,
            usual_advice,
            working: Working::default(),
            open: false,
            state: InputState::Starting,
            advice: None,
            notices: Vec::new(),
            bytes: 0,
            counters: Counters::default(),
            understood: None,
            quiet_since: uptime,
            garbled_since: None,
            silence_limit: Duration::ZERO,
        }
    }

    pub fn is_open(&self) -> bool {
        self.open
    }

    /// Opening a silent port again is no news.
    pub fn opened(&mut self, uptime: Duration) {
        if !self.open {
            (self.open, self.quiet_since, self.garbled_since) = (true, uptime, None);
            self.enter(InputState::Starting, None);
        }
    }

    pub fn failed(&mut self, fault: Fault) {
        self.open = false;
        self.enter(fault.state, Some(&fault.advice));
    }

    /// Goes on with a new decoder. What was remarked on another device no longer holds.
    pub fn restart(&mut self, is_same_device: bool) {
        self.counters = Counters::default();
        self.notices.retain(|_| is_same_device);
    }

    /// `counters` and `outage` are the decoder's, after it has taken bytes that were `read` then.
    pub fn carried(
        &mut self,
        bytes: usize,
        counters: Counters,
        outage: Option<&str>,
        read: Moment,
        uptime: Duration,
    ) {
        let understood = |counters: Counters| counters.accepted + counters.repeated;
        if understood(counters) > understood(self.counters) {
            self.understood = Some(read);
            self.show_working(outage, read.uptime);
        } else {
            self.garbled_since.get_or_insert(uptime);
        }
        self.bytes += bytes as u64;
        (self.counters, self.quiet_since) = (counters, uptime);
    }

    /// Takes the decoder's word that its device is as it last said, although it has been silent.
    pub fn vouch(&mut self, outage: Option<&str>, uptime: Duration) {
        if self.open {
            self.quiet_since = uptime;
            self.show_working(outage, uptime);
        }
    }

    fn show_working(&mut self, outage: Option<&str>, uptime: Duration) {
        self.garbled_since = None;
        if outage.is_some() || uptime > self.working.until + self.silence_limit {
            self.working.since = uptime;
        }
        self.working.until = self.working.until.max(uptime);
        if self.state == InputState::WrongProtocol {
            self.notices.clear();
        }
        if self.open {
            let state = outage.map_or(InputState::Working, |_| InputState::Deaf);
            self.enter(state, outage);
        }
    }

    pub fn notice(&mut self, text: String, uptime: Duration) {
        if self
            .notices
            .extract_if(.., |(known, _)| *known == text)
            .count()
            == 0
        {
            warn!("input {}: {text}", self.name);
        }
        if self.notices.len() == MOST_NOTICES {
            self.notices.remove(0);
        }
        self.notices.push((text, uptime));
    }

    pub fn review(&mut self, uptime: Duration, silence_limit: Duration) {
        self.silence_limit = silence_limit;
        self.notices
            .retain(|&(_, given)| uptime < given + NOTICE_LIFE);
        let garbled_for = self.garbled_since.map(|since| self.quiet_since - since);
        let tolerated = match self.state {
            InputState::Working | InputState::Deaf => silence_limit,
            _ => silence_limit.min(BANNER_TIME),
        };
        if !self.open {
            return;
        }
        if uptime.saturating_sub(self.quiet_since) >= silence_limit {
            self.garbled_since = None;
            let advice = self.usual_advice.if_silent.clone();
            self.enter(InputState::Silent, Some(&advice));
        } else if garbled_for >= Some(tolerated) {
            let advice = self.usual_advice.if_garbled;
            self.enter(InputState::WrongProtocol, Some(advice));
        }
    }

    pub fn health(&self) -> InputHealth {
        InputHealth {
            name: self.name.clone(),
            state: self.state,
            advice: self.advice.clone(),
            notices: self.notices.iter().map(|(text, _)| text.clone()).collect(),
            last_heard: self.understood.map(|moment| moment.utc),
            bytes: self.bytes,
            messages: self.counters,
            working: (self.state == InputState::Working).then_some(self.working),
        }
    }

    fn enter(&mut self, state: InputState, advice: Option<&str>) {
        if (state, advice) == (self.state, self.advice.as_deref()) {
            return;
        }
        (self.state, self.advice) = (state, advice.map(str::to_owned));
        match (state, advice) {
            (_, Some(advice)) => warn!("input {}: {advice}", self.name),
            (InputState::Working, None) => info!("input {} works", self.name),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::InputState::*;
    use super::*;

    /// The state after each second of a script: `+` a message, `x` noise, `o` reopened, `.` nothing.
    fn states(script: &str) -> Vec<InputState> {
        let mut monitor = Monitor::new("port".into(), Advice::default(), Duration::ZERO);
        let mut counters = Counters::default();
        monitor.opened(Duration::ZERO);
        let step = |(second, what): (u32, char)| {
            let now = Moment::at(second.into());
            counters.accepted += u64::from(what == '+');
            match what {
                '+' | 'x' => monitor.carried(40, counters, None, now, now.uptime),
                'o' => monitor.opened(now.uptime),
                _ => {}
            }
            monitor.review(now.uptime, Duration::from_secs(10));
            monitor.state
        };
        let mut states: Vec<_> = (1..).zip(script.chars()).map(step).collect();
        states.dedup();
        states
    }

    #[test]
    fn silence_noise_and_banners_are_told_apart() {
        assert_eq!(states("xx++xxxx+"), [Starting, Working]);
        assert_eq!(states("xx..........."), [Starting, Silent]);
        assert_eq!(states("xxxxx+"), [Starting, WrongProtocol, Working]);
        assert_eq!(states("+xxxxxxxxxxx"), [Working, WrongProtocol]);
        assert_eq!(states("+...........o..+"), [Working, Silent, Working]);
    }
}
