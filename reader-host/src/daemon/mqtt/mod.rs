//! Publishes fixes, events and tag states to the broker of `[mqtt]`.
//!
//! A dead or slow broker holds up only this task. Fixes that it misses are gone, states are sent
//! afresh, and events go on from the last one that it acknowledged.

mod home_assistant;
mod states;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use rumqttc::{AsyncClient, Event, EventLoop, LastWill, Outgoing, Packet, QoS};
use tokio::sync::Notify;
use tokio::sync::broadcast::error::RecvError;
use tokio::time::{MissedTickBehavior, interval, sleep};
use tracing::{info, warn};

use self::states::States;
use super::{Part, Reader, Update};
use crate::broker::{Broker, RETRY, topic_key};
use crate::files::config::Mqtt;

const STATES_EVERY: Duration = Duration::from_millis(500);
const EVENTS_AT_ONCE: usize = 200;
const ONLINE: &str = "online";
const OFFLINE: &str = "offline";

/// A message that the broker keeps for later subscribers. An empty one clears its topic.
#[derive(Debug, PartialEq)]
struct Retained {
    topic: String,
    payload: String,
}

/// What outlasts a connection.
struct Progress {
    acknowledged_id: Mutex<i64>,
    states: Mutex<States>,
}

/// Serves whichever broker the site names, until the reader ends.
pub(super) async fn serve(reader: Arc<Reader>) {
    let mut last_id = reader.events.base_id();
    while !reader.is_stopping() {
        let deployment = reader.deployment();
        if let (Some(broker), Some(config)) = (&deployment.broker, &deployment.site.config.mqtt) {
            last_id = keep_connected(&reader, broker, config, last_id).await;
        } else {
            reader.set_problem(Part::Mqtt, None);
            tokio::select! {
                () = settings_change(&reader, None) => last_id = *reader.events.newest().borrow(),
                () = reader.stopping() => {}
            }
        }
    }
}

async fn settings_change(reader: &Reader, from: Option<&Mqtt>) {
    let mut deployments = reader.deployments();
    _ = deployments
        .wait_for(|new| new.site.config.mqtt.as_ref() != from)
        .await;
}

/// Returns when the settings change or the reader ends, with the last event delivered.
async fn keep_connected(
    reader: &Arc<Reader>,
    broker: &Broker,
    config: &Mqtt,
    after_id: i64,
) -> i64 {
    let discovery_prefix = config
        .home_assistant
        .then(|| config.discovery_prefix.clone());
    let progress = Progress {
        acknowledged_id: Mutex::new(after_id),
        states: Mutex::new(States::new(broker.prefix(), discovery_prefix)),
    };
    let mut pause = Duration::ZERO;
    loop {
        let will = LastWill::new(broker.topic("status"), OFFLINE, QoS::AtLeastOnce, true);
        let connect = async {
            sleep(std::mem::replace(&mut pause, RETRY)).await;
            broker.connect("reader", Some(will)).await
        };
        let connected = tokio::select! {
            connected = connect => connected,
            () = settings_change(reader, Some(config)) => break,
            () = reader.stopping() => break,
        };
        let outcome = async {
            let (client, connection) = connected?;
            info!("publishing to {broker}");
            reader.set_problem(Part::Mqtt, None);
            let session = Session {
                reader,
                broker,
                config,
                client,
                progress: &progress,
                unacknowledged: Mutex::default(),
                birth: Notify::new(),
            };
            tokio::try_join!(session.speak(), session.listen(connection))
        };
        match outcome.await {
            Ok(_) => break,
            Err(error) => reader.set_problem(Part::Mqtt, Some(format!("{error:#}"))),
        }
    }
    progress.acknowledged_id.into_inner()
}

struct Session<'a> {
    reader: &'a Arc<Reader>,
    broker: &'a Broker,
    config: &'a Mqtt,
    client: AsyncClient,
    progress: &'a Progress,
    /// For each message that awaits its acknowledgement, in order, its event's id if it has one.
    unacknowledged: Mutex<VecDeque<Option<i64>>>,
    birth: Notify,
}

impl Session<'_> {
    async fn listen(&self, mut connection: EventLoop) -> Result<()> {
        loop {
            match connection
                .poll()
                .await
                .map_err(|error| self.broker.explain(&error))?
            {
                Event::Incoming(Packet::PubAck(_)) => {
                    if let Some(Some(id)) = self.unacknowledged.lock().pop_front() {
                        *self.progress.acknowledged_id.lock() = id;
                    }
                }
                // Only Home Assistant's status is subscribed to.
                Event::Incoming(Packet::Publish(status))
                    if status.payload == ONLINE && !status.retain =>
                {
                    self.birth.notify_one();
                }
                Event::Outgoing(Outgoing::Disconnect) => return Ok(()),
                _ => {}
            }
        }
    }

    async fn speak(&self) -> Result<()> {
        let (mut updates, mut newest_id) = (self.reader.updates(), self.reader.events.newest());
        let mut last_id = *self.progress.acknowledged_id.lock();
        let mut states_due = interval(STATES_EVERY);
        states_due.set_missed_tick_behavior(MissedTickBehavior::Delay);
        if self.config.home_assistant {
            let topic = format!("{}/status", self.config.discovery_prefix);
            self.client.subscribe(topic, QoS::AtLeastOnce).await?;
        }
        self.introduce().await?;
        let mut settings_change = std::pin::pin!(settings_change(self.reader, Some(self.config)));
        loop {
            while *newest_id.borrow_and_update() != last_id {
                last_id = self.send_events(last_id).await?;
            }
            tokio::select! {
                update = updates.recv() => match update {
                    Ok(Update::Fix(fix)) if self.config.fixes => {
                        let topic = self.broker.topic(format_args!("tags/{}/fix", topic_key(&fix.tag)));
                        self.client.publish(topic, QoS::AtMostOnce, false, serde_json::to_vec(&*fix)?).await?;
                    }
                    Ok(Update::End) | Err(RecvError::Closed) => break,
                    Ok(_) => {}
                    Err(RecvError::Lagged(_)) => updates = updates.resubscribe(),
                },
                _ = newest_id.changed() => {}
                _ = states_due.tick() => self.send_states().await?,
                () = self.birth.notified() => self.introduce().await?,
                () = &mut settings_change => break,
            }
        }
        if *newest_id.borrow() != last_id {
            self.send_events(last_id).await?;
        }
        self.send(self.broker.topic("status"), OFFLINE.into(), true, None)
            .await?;
        // Closing with acknowledgements unread would reset the connection, and lose the last words.
        while !self.unacknowledged.lock().is_empty() {
            sleep(Duration::from_millis(10)).await;
        }
        Ok(self.client.disconnect().await?)
    }

    /// Everything that a broker or Home Assistant forgets when it restarts.
    async fn introduce(&self) -> Result<()> {
        self.progress.states.lock().send_again();
        self.send_states().await?;
        self.send(self.broker.topic("status"), ONLINE.into(), true, None)
            .await
    }

    async fn send_states(&self) -> Result<()> {
        let (tags, uptime) = (self.reader.tags(), self.reader.clock.now().uptime);
        let due = self.progress.states.lock().due(&tags, uptime);
        for Retained { topic, payload } in due {
            self.send(topic, payload, true, None).await?;
        }
        Ok(())
    }

    async fn send_events(&self, after: i64) -> Result<i64> {
        let page = self.reader.follow_events(after, EVENTS_AT_ONCE).await;
        if page.gap {
            warn!("some events expired before {} could take them", self.broker);
        }
        for event in page.events {
            let payload = serde_json::to_string(&event)?;
            self.send(self.broker.topic("events"), payload, false, Some(event.id))
                .await?;
        }
        Ok(page.last_id)
    }

    async fn send(
        &self,
        topic: String,
        payload: String,
        retain: bool,
        event_id: Option<i64>,
    ) -> Result<()> {
        self.unacknowledged.lock().push_back(event_id);
        Ok(self
            .client
            .publish(topic, QoS::AtLeastOnce, retain, payload)
            .await?)
    }
}
