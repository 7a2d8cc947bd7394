//! Whether the broker passes on what it is sent.
//!
//! In MQTT 3.1.1 a broker acknowledges a message that its ACL forbids, and drops it. So the reader
//! subscribes to its own topics, and expects each kind of message to come back. Where one does
//! not, the login may only be unable to read, and the broker is asked which it is.

use std::time::Duration;

use super::Retained;
use crate::broker::ECHO_WITHIN;

#[derive(Clone, Copy, PartialEq)]
enum Echo {
    Heard,
    /// A broker that has not even acknowledged it is slow, which is another matter.
    Sent,
    AcknowledgedAt(Duration),
    /// The broker has confirmed that it takes these messages, though none comes back.
    Unreadable,
}

impl Echo {
    fn is_overdue(self, uptime: Duration) -> bool {
        matches!(self, Self::AcknowledgedAt(then) if uptime > then + ECHO_WITHIN)
    }
}

struct Filter {
    filter: String,
    echo: Echo,
    /// The latest of its retained messages, which it does no harm to send again.
    latest: Option<Retained>,
}

/// The state of each topic filter.
pub(super) struct Echoes(Vec<Filter>);

impl Echoes {
    pub fn new(filters: impl IntoIterator<Item = String>) -> Self {
        let new = |filter| Filter {
            filter,
            echo: Echo::Heard,
            latest: None,
        };
        Self(filters.into_iter().map(new).collect())
    }

    pub fn retain(&mut self, message: &Retained) {
        if let Some(filter) = self.filter_of(&message.topic) {
            filter.latest = Some(message.clone());
        }
    }

    /// Gives, once, a message of each filter that seems denied, for the broker to confirm.
    pub fn doubts(&mut self, uptime: Duration) -> Vec<Retained> {
        let denied = self.0.iter_mut().filter(|it| it.echo.is_overdue(uptime));
        denied.filter_map(|it| it.latest.take()).collect()
    }

    pub fn confirmed(&mut self, topic: &str) {
        if let Some(echo) = self.of(topic) {
            *echo = Echo::Unreadable;
        }
    }

    pub fn sent(&mut self, topic: &str) {
        if let Some(echo @ Echo::Heard) = self.of(topic) {
            *echo = Echo::Sent;
        }
    }

    pub fn acknowledged(&mut self, topic: &str, uptime: Duration) {
        if let Some(echo @ Echo::Sent) = self.of(topic) {
            *echo = Echo::AcknowledgedAt(uptime);
        }
    }

    pub fn heard(&mut self, topic: &str) {
        if let Some(echo) = self.of(topic) {
            *echo = Echo::Heard;
        }
    }

    /// Whether messages on `topic` do not come back.
    pub fn is_denied(&self, topic: &str, uptime: Duration) -> bool {
        self.denied(uptime)
            .any(|filter| rumqttc::matches(topic, filter))
    }

    /// The filters whose messages do not come back.
    pub fn denied(&self, uptime: Duration) -> impl Iterator<Item = &str> {
        let denied = self.0.iter().filter(move |it| it.echo.is_overdue(uptime));
        denied.map(|it| it.filter.as_str())
    }

    fn of(&mut self, topic: &str) -> Option<&mut Echo> {
        Some(&mut self.filter_of(topic)?.echo)
    }

    fn filter_of(&mut self, topic: &str) -> Option<&mut Filter> {
        (self.0.iter_mut()).find(|it| rumqttc::matches(topic, &it.filter))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_acknowledged_and_never_comes_back_is_denied() {
        let mut echoes = Echoes::new(["early/+", "slow/+", "denied/+"].map(str::to_owned));
        for topic in ["early/1", "slow/1", "denied/1"] {
            echoes.sent(topic);
        }
        echoes.heard("early/1");
        for topic in ["early/1", "denied/1"] {
            echoes.acknowledged(topic, Duration::ZERO);
        }
        echoes.sent("denied/2");
        assert_eq!(echoes.denied(ECHO_WITHIN).count(), 0);
        assert!(echoes.denied(2 * ECHO_WITHIN).eq(["denied/+"]));
        echoes.heard("denied/3");
        assert_eq!(echoes.denied(2 * ECHO_WITHIN).count(), 0);
    }
}
