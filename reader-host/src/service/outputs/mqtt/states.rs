//! Each tag's retained state, which is quiet enough for Home Assistant to record.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use plils_engine::{FloorName, Tag};
use serde_json::json;

use super::home_assistant::FloorSensor;
use super::retained::TagTopics;
use super::{Retained, home_assistant};
use crate::service::reports::TagReport;
use crate::tracking::Presence;

/// A change of zone, floor or presence goes at once, and any other change no more often than this.
const REFRESH: Duration = Duration::from_secs(60);
/// Beyond this many, only tags named in site.toml get a state.
const MOST_TAGS: usize = 2000;

/// What cannot wait.
#[derive(Clone, PartialEq)]
struct Urgent {
    name: Option<String>,
    presence: &'static str,
    zones: Vec<Arc<str>>,
    /// On a site with floors, that of its last fix. It is empty if there is none.
    floor: Option<FloorName>,
    /// Whether its last fix is beyond the outline, if it has had one since it was erased.
    outside: Option<bool>,
}

impl Urgent {
    fn of(tag: &TagReport, has_floors: bool, before: Option<&Self>) -> Self {
        Self {
            name: tag.name.clone(),
            // A resting tag in a weak spot goes stale and back all day.
            presence: match tag.presence {
                Presence::Live | Presence::Stale => "present",
                Presence::Away => "away",
                Presence::Unknown => "unknown",
            },
            zones: tag.zones.clone(),
            floor: has_floors.then(|| tag.place.floor.unwrap_or_default()),
            outside: tag.time.map(|_| match tag.status {
                "ok" => false,
                "outside" => true,
                // Beyond the outline, many a report gives no fix.
                _ => before.is_some_and(|before| before.outside == Some(true)),
            }),
        }
    }
}

struct Sent {
    urgent: Urgent,
    payload: String,
    uptime: Duration,
}

pub(super) struct States {
    topics: TagTopics,
    /// Every tag with retained topics, and what they hold if the broker still has it.
    sent: HashMap<Tag, Option<Sent>>,
    /// Topics of this site that the broker held already, perhaps from an earlier run.
    found: HashSet<String>,
    /// Topics that somebody has cleared.
    lost: HashSet<String>,
}

impl States {
    pub fn new(topics: TagTopics) -> Self {
        Self {
            topics,
            sent: HashMap::new(),
            found: HashSet::new(),
            lost: HashSet::new(),
        }
    }

    pub fn send_again(&mut self) {
        self.sent.values_mut().for_each(|sent| *sent = None);
    }

    /// Notes that the broker retains something on `topic`.
    pub fn find(&mut self, topic: String) {
        if self.topics.is_own(&topic) {
            self.found.insert(topic);
        }
    }

    /// Notes that it no longer does.
    pub fn lose(&mut self, topic: String) {
        self.found.remove(&topic);
        self.lost.insert(topic);
    }

    /// Notes that it does again.
    pub fn regain(&mut self, topic: &str) {
        self.lost.remove(topic);
    }

    /// The messages that clear the tags that are not among `tags`, which are in order of id. Home
    /// Assistant complains of a device that is cleared twice, so what is cleared already is left.
    pub fn departed(&mut self, tags: &[TagReport]) -> Vec<Retained> {
        let lost = std::mem::take(&mut self.lost);
        let is_gone = |id: &Tag, _: &mut _| tags.binary_search_by(|tag| tag.tag.cmp(id)).is_err();
        (self.sent.extract_if(is_gone))
            .flat_map(|(id, _)| topics_of(&self.topics, &id))
            .filter(|topic| !lost.contains(topic))
            .map(Retained::clearing)
            .collect()
    }

    /// The messages that bring the broker up to date with `tags`. They go before [`Self::departed`].
    pub fn due(&mut self, tags: &[TagReport], has_floors: bool, uptime: Duration) -> Vec<Retained> {
        let (topics, mut due) = (&self.topics, Vec::new());
        for tag in tags {
            let known = self.sent.get(&tag.tag);
            if known.is_none() && tag.name.is_none() && self.sent.len() >= MOST_TAGS {
                continue;
            }
            let sent = known.and_then(Option::as_ref);
            let urgent = Urgent::of(tag, has_floors, sent.map(|sent| &sent.urgent));
            let is_lost = !self.lost.is_empty() && self.lost.remove(&topics.state(&tag.tag));
            let sent = sent.filter(|_| !is_lost);
            if sent.is_some_and(|sent| sent.urgent == urgent && uptime < sent.uptime + REFRESH) {
                continue;
            }
            let had_floors = sent.map(|sent| sent.urgent.floor.is_some());
            let is_announced = had_floors == Some(has_floors)
                && sent.is_some_and(|sent| sent.urgent.name == urgent.name);
            if topics.announces && !is_announced {
                let floor_sensors: &[_] = match (had_floors, has_floors) {
                    (_, true) => &[FloorSensor::Present],
                    (Some(true), false) => &[FloorSensor::Withdrawn, FloorSensor::Absent],
                    (_, false) => &[FloorSensor::Absent],
                };
                due.extend(floor_sensors.iter().map(|&floor| Retained {
                    topic: topics.device(&tag.tag),
                    payload: home_assistant::device(topics, tag, floor).to_string(),
                }));
            }
            let payload = state(tag, &urgent);
            if sent.is_none_or(|sent| sent.payload != payload) {
                due.push(Retained {
                    topic: topics.state(&tag.tag),
                    payload: payload.clone(),
                });
            }
            self.sent.insert(
                tag.tag.clone(),
                Some(Sent {
                    urgent,
                    payload,
                    uptime,
                }),
            );
        }
        due
    }

    /// The messages that clear what was found and belongs to no present tag.
    pub fn leftovers(&mut self) -> Vec<Retained> {
        let mut found = std::mem::take(&mut self.found);
        if !found.is_empty() {
            for topic in self.in_use(&self.topics) {
                found.remove(&topic);
            }
        }
        found.into_iter().map(Retained::clearing).collect()
    }

    /// The messages that clear the topics for which `next` has no use.
    pub fn abandoned(&self, next: Option<TagTopics>) -> Vec<Retained> {
        let kept: HashSet<_> = next.iter().flat_map(|next| self.in_use(next)).collect();
        let topics = self.in_use(&self.topics);
        let abandoned = topics.filter(|topic| !kept.contains(topic));
        abandoned.map(Retained::clearing).collect()
    }

    fn in_use(&self, topics: &TagTopics) -> impl Iterator<Item = String> {
        self.sent.keys().flat_map(|tag| topics_of(topics, tag))
    }
}

fn topics_of(topics: &TagTopics, tag: &str) -> impl Iterator<Item = String> + use<> {
    let device = topics.announces.then(|| topics.device(tag));
    device.into_iter().chain([topics.state(tag)])
}

fn state(tag: &TagReport, urgent: &Urgent) -> String {
    let zone = match (tag.presence, tag.zones.first()) {
        (Presence::Away, _) => "away",
        (Presence::Unknown, _) => "unknown",
        (_, Some(smallest)) => smallest,
        (_, None) if urgent.outside == Some(true) => "outside",
        (_, None) => "elsewhere",
    };
    let mut state = json!({
        "tag": tag.tag,
        "name": tag.name,
        "presence": urgent.presence,
        "zone": zone,
        "zones": tag.zones,
        "time": tag.time,
        "x_m": tag.place.x_m,
        "y_m": tag.place.y_m,
        "radius_m": tag.place.radius_m,
        "status": tag.status,
        "battery_v": tag.battery_v,
    });
    if let Some(floor) = urgent.floor {
        state["floor"] = json!(floor.given());
    }
    state.to_string()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ingest::time::Utc;
    use crate::service::reports::Place;

    fn keys(second: u64, presence: Presence, zone: &str) -> [TagReport; 1] {
        [TagReport {
            tag: "keys/1".into(),
            name: None,
            group: None,
            presence,
            zones: vec![zone.into()],
            time: Some(Utc { unix_ms: 0 }),
            place: Place {
                x_m: Some(second as f64 / 1e4),
                y_m: Some(0.0),
                radius_m: Some(0.7),
                ..Place::from(None)
            },
            status: "ok",
            last_heard: None,
            input: None,
            battery_v: Some(3.0),
            loss: None,
        }]
    }

    fn topics_with(announces: bool) -> TagTopics {
        TagTopics {
            prefix: "plils".into(),
            discovery_prefix: "ha".into(),
            announces,
        }
    }

    fn due(states: &mut States, tags: &[TagReport], second: u64) -> Vec<Retained> {
        let mut due = states.due(tags, false, Duration::from_secs(second));
        due.extend(states.departed(tags));
        due
    }

    #[test]
    fn a_resting_tag_sends_one_message_a_minute_and_a_new_zone_goes_at_once() {
        let mut states = States::new(topics_with(true));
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
    fn a_change_of_floor_goes_at_once_and_its_sensor_goes_with_the_floors() {
        let mut states = States::new(topics_with(true));
        let mut due_on = |floor: &str| {
            let mut tags = keys(0, Presence::Live, "stairs");
            tags[0].place.floor = floor.parse::<FloorName>().unwrap().given();
            let due = states
                .due(&tags, !floor.is_empty(), Duration::ZERO)
                .into_iter();
            Vec::from_iter(due.map(|it| it.payload.parse::<serde_json::Value>().unwrap()))
        };
        assert_eq!(due_on("ground")[0]["components"]["floor"]["name"], "Floor");
        assert!(matches!(&due_on("upper")[..], [only] if only["floor"] == "upper"));
        let [withdrawal, device, state] = due_on("").try_into().unwrap();
        assert_eq!(
            withdrawal["components"]["floor"],
            json!({ "platform": "sensor" })
        );
        assert_eq!(
            device["components"].get("floor").or(state.get("floor")),
            None
        );
    }

    #[test]
    fn config_precedes_state_and_a_forgotten_tag_is_cleared() {
        let topics = [
            "ha/device/plils__keys_2f1/config",
            "plils/tags/keys_2f1/state",
        ];
        let (mut states, tags) = (
            States::new(topics_with(true)),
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
        let cleared = topics.map(|topic| Retained::clearing(topic.into()));
        assert_eq!(due(&mut states, &[], 1), cleared);
    }

    #[test]
    fn an_erased_tag_is_cleared_again_only_where_a_later_message_overtook_that() {
        let (device, state) = (
            "ha/device/plils__keys_2f1/config",
            "plils/tags/keys_2f1/state",
        );
        let mut states = States::new(topics_with(true));
        due(&mut states, &keys(0, Presence::Live, "hall"), 0);
        states.lose(device.into());
        states.lose(state.into());
        states.regain(state);
        assert_eq!(due(&mut states, &[], 1), [Retained::clearing(state.into())]);
    }

    #[test]
    fn only_this_sites_topics_that_no_tag_uses_are_left_over() {
        let mut states = States::new(topics_with(false));
        due(&mut states, &keys(0, Presence::Live, "hall"), 0);
        let left_over = ["ha/device/plils__keys_2f1/config", "plils/tags/8/state"];
        let others = [
            "plils/tags/keys_2f1/state",
            "plils/status",
            "ha/device/lamp/config",
            "ha/device/plils_2fhall__8/config",
        ];
        for topic in left_over.into_iter().chain(others) {
            states.find(topic.into());
        }
        let mut cleared = states.leftovers();
        cleared.sort_by(|a, b| a.topic.cmp(&b.topic));
        assert_eq!(cleared, left_over.map(|it| Retained::clearing(it.into())));
    }

    #[test]
    fn new_settings_clear_what_they_leave_behind_and_a_cleared_state_is_sent_again() {
        let (mut states, tags) = (
            States::new(topics_with(true)),
            keys(0, Presence::Live, "hall"),
        );
        due(&mut states, &tags, 0);
        let counts = [Some(true), Some(false), None]
            .map(|announces| states.abandoned(announces.map(topics_with)).len());
        assert_eq!(counts, [0, 1, 2]);
        states.lose("plils/tags/keys_2f1/state".into());
        assert_eq!(due(&mut states, &tags, 1).len(), 2);
    }

    #[test]
    fn a_tag_is_outside_at_once_and_until_a_fix_says_otherwise() {
        let mut states = States::new(topics_with(false));
        let mut tags = keys(0, Presence::Live, "hall");
        tags[0].zones.clear();
        for (status, zone) in [
            ("ok", Some("elsewhere")),
            ("outside", Some("outside")),
            ("too_few_ranges", None),
            ("ok", Some("elsewhere")),
        ] {
            tags[0].status = status;
            let state = due(&mut states, &tags, 0).pop();
            let state = state.map(|it| it.payload.parse::<serde_json::Value>().unwrap());
            assert_eq!(state.as_ref().and_then(|it| it["zone"].as_str()), zone);
        }
    }
}
