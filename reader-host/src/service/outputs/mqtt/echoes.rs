//! Whether the broker passes on what it is sent.
//!
//! In MQTT 3.1.1 a broker acknowledges a message that its ACL forbids, and drops it. So the reader
//! subscribes to its own topics, and expects each kind of message to come back.

use std::time::Duration;

use super::retained::ECHO_WITHIN;

#[derive(Clone, Copy, PartialEq)]
enum Echo {
    Heard,
    /// A broker that has not even acknowledged it is slow, which is another matter.
    Sent,
    AcknowledgedAt(Duration),
}

/// The state of each topic filter.
pub(super) struct Echoes(Vec<(String, Echo)>);

impl Echoes {
    pub fn new(filters: impl IntoIterator<Item = String>) -> Self {
        Self(filters.into_iter().map(|it| (it, Echo::Heard)).collect())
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
        self.0.iter().filter_map(move |(filter, echo)| {
            matches!(*echo, Echo::AcknowledgedAt(then) if uptime > then + ECHO_WITHIN)
                .then_some(filter.as_str())
        })
    }

    fn of(&mut self, topic: &str) -> Option<&mut Echo> {
        let mut all = self.0.iter_mut();
        let (_, echo) = all.find(|(filter, _)| rumqttc::matches(topic, filter))?;
        Some(echo)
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
