//! The link between a thread that moves a port's bytes and whoever wants them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

use crate::ingest::devices::{Delay, Publication};

/// How an input is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum InputState {
    /// It has only just been opened.
    Starting,
    /// It brings messages that are understood.
    Working,
    /// Its device answers, and says that it cannot hear tags.
    Deaf,
    /// It is open, and brings nothing.
    Silent,
    /// It brings bytes, and none are understood.
    WrongProtocol,
    /// There is no such port, or its forwarder is not connected.
    Absent,
    /// This user may not open it.
    NoPermission,
    /// Another program has it open.
    Busy,
    /// Anything else.
    #[serde(other)]
    Failed,
}

/// Why a port cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fault {
    /// What kind of trouble it is.
    pub state: InputState,
    /// What to do about it.
    pub advice: String,
}

impl Fault {
    pub(super) fn new(state: InputState, advice: impl Into<String>) -> Self {
        let advice = advice.into();
        Self { state, advice }
    }
}

/// What happens at a port.
#[derive(Clone, Debug, PartialEq)]
pub enum Signal {
    /// It is open, perhaps in the middle of a message.
    Opened,
    /// It brought these bytes, that long ago.
    Bytes(Vec<u8>, Delay),
    /// It is a subscription, and brought this message just now.
    Published(Publication),
    /// Some of its bytes will never come, for this reason.
    Lost(String),
    /// It is closed, and will be tried again.
    Failed(Fault),
}

/// A port's end of the link.
pub struct Line {
    pub(super) report: Box<dyn Fn(Signal) + Send>,
    /// Bytes to write to the port. It closes when the port is no longer wanted.
    pub replies: mpsc::Receiver<Vec<u8>>,
}

impl Line {
    pub(super) fn new(
        report: impl Fn(Signal) + Send + 'static,
        replies: mpsc::Receiver<Vec<u8>>,
    ) -> Self {
        let report = Box::new(report);
        Self { report, replies }
    }

    /// Passes a signal on, and waits if the other end is far behind.
    pub fn report(&self, signal: Signal) {
        (self.report)(signal);
    }

    /// Whether anyone still listens.
    pub fn is_wanted(&self) -> bool {
        !self.replies.is_closed()
    }
}
