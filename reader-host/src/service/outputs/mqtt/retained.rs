//! The topics on which the broker keeps something of a tag, and erasing them.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Context, Result};
use plils_site::Site;
use plils_site::config::Mqtt;
use rumqttc::{Event, Packet, QoS};
use tokio::time::timeout;

use crate::ingest::broker::{Broker, topic_key, unique_role};

/// A broker passes a message on within this time of taking it, unless its ACL forbids that.
pub const ECHO_WITHIN: Duration = Duration::from_secs(3);

/// Names the retained topics of a site's tags.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TagTopics {
    /// What the site's own topics start with.
    pub prefix: String,
    /// What Home Assistant's start with.
    pub discovery_prefix: String,
    /// Whether tags are announced there.
    pub announces: bool,
}

impl TagTopics {
    /// Those of a site's `[mqtt]` table.
    pub fn of(config: &Mqtt) -> Self {
        Self {
            prefix: config.url.prefix.clone(),
            discovery_prefix: config.discovery_prefix.clone(),
            announces: config.home_assistant,
        }
    }

    /// A tag's state.
    pub fn state(&self, tag: &str) -> String {
        format!("{}/tags/{}/state", self.prefix, topic_key(tag))
    }

    /// The filter for every tag's state.
    pub fn all_states(&self) -> String {
        format!("{}/tags/+/state", self.prefix)
    }

    /// A tag's id in Home Assistant. It is made of ids alone, so renaming a tag keeps its entities.
    pub fn device_id(&self, tag: &str) -> String {
        format!("{}__{}", topic_key(&self.prefix), topic_key(tag))
    }

    /// A tag's discovery message.
    pub fn device(&self, tag: &str) -> String {
        let id = self.device_id(tag);
        format!("{}/device/{id}/config", self.discovery_prefix)
    }

    /// The filter for every device's discovery message, other programs' and sites' included.
    pub fn all_devices(&self) -> String {
        format!("{}/device/+/config", self.discovery_prefix)
    }

    /// Whether a topic that one of the filters matches is about a tag of this site.
    pub fn is_own(&self, topic: &str) -> bool {
        // No key has two underscores in a row, so no other site's ids start like this.
        let devices = format!("{}/device/{}", self.discovery_prefix, self.device_id(""));
        topic.starts_with(&devices) || rumqttc::matches(topic, &self.all_states())
    }
}

/// Clears what the site's broker retains of a tag, and says whether there was anything. An
/// acknowledgement proves nothing, so it waits for the broker to pass each clearing on.
pub async fn erase_retained(site: &Site, tag: &str, keep_device: bool) -> Result<bool> {
    let Some(config) = &site.config.mqtt else {
        return Ok(false);
    };
    let (broker, topics) = (
        Broker::of_site(&site.folder, config)?,
        TagTopics::of(config),
    );
    let (state, device) = (topics.state(tag), topics.device(tag));
    let (client, mut connection) = broker.connect(&unique_role("erase"), None).await?;
    let clear = async |topic: &String| client.publish(topic, QoS::AtLeastOnce, true, "").await;
    client.subscribe(&state, QoS::AtMostOnce).await?;
    let mut awaited = HashSet::new();
    if !keep_device {
        client.subscribe(&device, QoS::AtMostOnce).await?;
        // First, since a running reader announces a tag anew when its state is cleared.
        if topics.announces {
            clear(&device).await?;
            awaited.insert(device);
        }
    }
    clear(&state).await?;
    awaited.insert(state);

    let mut found = false;
    let confirmed = async {
        while !awaited.is_empty() {
            let Event::Incoming(Packet::Publish(message)) = connection.poll().await? else {
                continue;
            };
            if message.payload.is_empty() {
                awaited.remove(&message.topic);
            } else if message.retain {
                found = true;
                if awaited.insert(message.topic.clone()) {
                    clear(&message.topic).await?;
                }
            }
        }
        anyhow::Ok(())
    };
    timeout(ECHO_WITHIN, confirmed)
        .await
        .ok()
        .with_context(|| {
            let topics = Vec::from_iter(awaited).join("` and `");
            format!(
                "{broker} did not confirm it; its ACL must let this login read and write `{topics}`"
            )
        })??;
    _ = client.disconnect().await;
    _ = connection.poll().await;
    Ok(found)
}
