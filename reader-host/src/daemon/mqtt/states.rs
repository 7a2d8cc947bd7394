//! Each tag's retained state, which is quiet enough for Home Assistant to record.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use plils_engine::Tag;
use serde_json::json;

use super::{Retained, home_assistant};
use crate::broker::topic_key;
use crate::daemon::TagReport;
use crate::tracking::Presence;

/// A change of zone or presence goes at once, and any other change no more often than this.
const REFRESH: Duration = Duration::from_secs(60);
/// Beyond this many, only tags named in site.toml get a state.
const MOST_TAGS: usize = 2000;

/// What cannot wait.
#[derive(Clone, PartialEq)]
struct News {
    name: Option<String>,
    presence: &'static str,
    zones: Vec<Arc<str>>,
}

impl News {
    fn of(tag: &TagReport) -> Self {
        Self {
            name: tag.name.clone(),
            // A resting tag in a weak spot goes stale and back all day.
            presence: match tag.presence {
                Presence::Live | Presence::Stale => "present",
                Presence::Away => "away",
                Presence::Unknown => "unknown",
            },
            zones: tag.zones.clone(),
        }
    }
}

struct Sent {
    news: News,
    payload: String,
    uptime: Duration,
}

pub(super) struct States {
    prefix: String,
    discovery_prefix: Option<String>,
    /// Every tag with retained topics, and what they hold if the broker still has it.
    sent: HashMap<Tag, Option<Sent>>,
}

impl States {
    pub fn new(prefix: &str, discovery_prefix: Option<String>) -> Self {
        Self {
            prefix: prefix.to_owned(),
            discovery_prefix,
            sent: HashMap::new(),
        }
    }

    pub fn send_again(&mut self) {
        self.sent.values_mut().for_each(|sent| *sent = None);
    }

    /// The messages that bring the broker up to date with `tags`, which are in order of id.
    pub fn due(&mut self, tags: &[TagReport], uptime: Duration) -> Vec<Retained> {
        let mut due = Vec::new();
        let is_gone = |id: &Tag, _: &mut _| tags.binary_search_by(|tag| tag.tag.cmp(id)).is_err();
        for (id, _) in self.sent.extract_if(is_gone).collect::<Vec<_>>() {
            let topics = self
                .discovery_topic(&id)
                .into_iter()
                .chain([self.state_topic(&id)]);
            due.extend(topics.map(|topic| Retained {
                topic,
                payload: String::new(),
            }));
        }
        for tag in tags {
            let known = self.sent.get(&tag.tag);
            if known.is_none() && tag.name.is_none() && self.sent.len() >= MOST_TAGS {
                continue;
            }
            let (sent, news) = (known.and_then(Option::as_ref), News::of(tag));
            if sent.is_some_and(|sent| sent.news == news && uptime < sent.uptime + REFRESH) {
                continue;
            }
            let (topic, payload) = (self.state_topic(&tag.tag), state(tag, &news));
            if sent.is_none_or(|sent| sent.news.name != news.name)
                && let Some(discovery_topic) = self.discovery_topic(&tag.tag)
            {
                let payload = home_assistant::device(&self.prefix, tag, &topic).to_string();
                due.push(Retained {
                    topic: discovery_topic,
                    payload,
                });
            }
            if sent.is_none_or(|sent| sent.payload != payload) {
                due.push(Retained {
                    topic,
                    payload: payload.clone(),
                });
            }
            self.sent.insert(
                tag.tag.clone(),
                Some(Sent {
                    news,
                    payload,
                    uptime,
                }),
            );
        }
        due
    }

    fn state_topic(&self, tag: &str) -> String {
        format!("{}/tags/{}/state", self.prefix, topic_key(tag))
    }

    fn discovery_topic(&self, tag: &str) -> Option<String> {
        let id = home_assistant::device_id(&self.prefix, tag);
        Some(format!(
            "{}/device/{id}/config",
            self.discovery_prefix.as_ref()?
        ))
    }
}

fn state(tag: &TagReport, news: &News) -> String {
    let zone = match (tag.presence, tag.zones.first()) {
        (Presence::Away, _) => "away",
        (Presence::Unknown, _) => "unknown",
        (_, Some(smallest)) => smallest,
        (_, None) => "elsewhere",
    };
    let state = json!({
        "tag": tag.tag,
        "name": tag.name,
        "presence": news.presence,
        "zone": zone,
        "zones": tag.zones,
        "time": tag.time,
        "x_m": tag.place.x_m,
        "y_m": tag.place.y_m,
        "radius_m": tag.place.radius_m,
        "battery_v": tag.battery_v,
    });
    state.to_string()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::daemon::Place;

    fn keys(second: u64, presence: Presence, zone: &str) -> [TagReport; 1] {
        [TagReport {
            tag: "keys/1".into(),
            name: None,
            presence,
            zones: vec![zone.into()],
            time: None,
            place: Place {
                x_m: Some(second as f64 / 1e4),
                y_m: Some(0.0),
                radius_m: Some(0.7),
            },
            status: "ok",
            last_heard: None,
            input: None,
            battery_v: Some(3.0),
            loss: None,
        }]
    }

    fn due(states: &mut States, tags: &[TagReport], second: u64) -> Vec<Retained> {
        states.due(tags, Duration::from_secs(second))
    }

    #[test]
    fn a_resting_tag_sends_one_message_a_minute_and_a_new_zone_goes_at_once() {
        let mut states = States::new("plils", Some("ha".into()));
        assert_eq!(
            due(&mut states, &keys(0, Presence::Live, "hall"), 0).len(),
            2
        );
        let sent_at: Vec<_> = (1..3600)
            .filter(|&second| {
                let presence = [Presence::Live, Presence::Stale][second as usize / 20 % 2];
                !due(&mut states, &keys(second, presence, "hall"), second).is_empty()
            })
            .collect();
        assert_eq!(sent_at, (60..3600).step_by(60).collect::<Vec<_>>());
        let moved = due(&mut states, &keys(3541, Presence::Live, "kitchen"), 3541);
        assert!(moved[0].payload.contains(r#""zone":"kitchen""#));
    }

    #[test]
    fn config_precedes_state_and_a_forgotten_tag_is_cleared() {
        let topics = [
            "ha/device/plils__keys_2f1/config",
            "plils/tags/keys_2f1/state",
        ];
        let (mut states, tags) = (
            States::new("plils", Some("ha".into())),
            keys(0, Presence::Live, "hall"),
        );
        for _ in 0..2 {
            states.send_again();
            assert!(
                due(&mut states, &tags, 0)
                    .iter()
                    .map(|message| &message.topic)
                    .eq(topics)
            );
        }
        let cleared = topics.map(|topic| Retained {
            topic: topic.into(),
            payload: String::new(),
        });
        assert_eq!(due(&mut states, &[], 1), cleared);
    }
}
