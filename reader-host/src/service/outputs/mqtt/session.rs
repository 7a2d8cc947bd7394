//! One connection to the broker, from the login to the last words.

use std::collections::VecDeque;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use plils_site::config::Mqtt;
use rumqttc::{AsyncClient, Event, Outgoing, Packet, Publish, QoS};
use serde::Deserialize;
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::{Notify, watch};
use tokio::time::{MissedTickBehavior, interval, sleep};
use tracing::warn;

use super::echoes::Echoes;
use super::retained::TagTopics;
use super::{OFFLINE, ONLINE, Progress, Retained, settings_change};
use crate::ingest::broker::{Broker, Connection, SETTLED, topic_key};
use crate::service::feed::Update;
use crate::service::reader::Reader;
use crate::tracking::Notice;

/// Each review walks all tags, and a change of zone waits no longer than this.
const STATES_EVERY: Duration = Duration::from_millis(500);
/// While messages are denied, all is sent again this often, to notice when the ACL is put right.
const RESEND_EVERY: Duration = Duration::from_secs(10);
const EVENTS_AT_ONCE: usize = 200;
const EVENTS: &str = "events";
const ALERTS: &str = "alerts";

/// A message that awaits its acknowledgement.
struct InFlight {
    topic: String,
    event_id: Option<i64>,
}

pub(super) struct Session<'a> {
    reader: &'a Arc<Reader>,
    broker: &'a Broker,
    config: &'a Mqtt,
    topics: TagTopics,
    client: AsyncClient,
    progress: &'a Progress,
    began: Duration,
    in_flight: Mutex<VecDeque<InFlight>>,
    echoes: Mutex<Echoes>,
    /// The last event that came back.
    echoed_id: Mutex<i64>,
    /// Tells after which event to start again, once a denial has ended.
    rewind: watch::Sender<i64>,
    birth: Notify,
}

impl<'a> Session<'a> {
    pub fn new(
        reader: &'a Arc<Reader>,
        broker: &'a Broker,
        config: &'a Mqtt,
        client: AsyncClient,
        progress: &'a Progress,
    ) -> Self {
        let topics = TagTopics::of(config);
        Self {
            echoes: Mutex::new(Echoes::new(own_filters(broker, &topics))),
            began: reader.clock.now().uptime,
            in_flight: Mutex::default(),
            echoed_id: Mutex::new(*progress.acknowledged_id.lock()),
            rewind: watch::Sender::default(),
            birth: Notify::new(),
            reader,
            broker,
            config,
            topics,
            client,
            progress,
        }
    }

    /// Returns when the settings change or the reader ends.
    pub async fn run(self, connection: Connection) -> Result<()> {
        tokio::try_join!(self.publish_all(), self.listen(connection)).map(drop)
    }

    fn uptime(&self) -> Duration {
        self.reader.clock.now().uptime
    }

    fn birth_topic(&self) -> String {
        format!("{}/status", self.config.discovery_prefix)
    }

    async fn listen(&self, mut connection: Connection) -> Result<()> {
        loop {
            match connection.poll().await? {
                Event::Incoming(Packet::PubAck(_)) => self.take_acknowledgement(),
                Event::Incoming(Packet::Publish(message)) => self.take_message(message),
                Event::Outgoing(Outgoing::Disconnect) => return Ok(()),
                _ => {}
            }
        }
    }

    fn take_acknowledgement(&self) {
        let Some(InFlight { topic, event_id }) = self.in_flight.lock().pop_front() else {
            return;
        };
        self.echoes.lock().acknowledged(&topic, self.uptime());
        if let Some(id) = event_id {
            *self.progress.acknowledged_id.lock() = id;
        }
    }

    /// Only what the broker held before the subscription is marked as retained.
    fn take_message(&self, message: Publish) {
        if message.retain {
            return self.progress.states.lock().find(message.topic);
        }
        self.take_echo(&message);
        if message.payload.is_empty() {
            return self.progress.states.lock().lose(message.topic);
        }
        self.progress.states.lock().regain(&message.topic);
        if message.payload == ONLINE
            && self.config.home_assistant
            && message.topic == self.birth_topic()
        {
            self.birth.notify_one();
        }
    }

    /// Denied events are sent again only when the ACL has shown a change: a broker that merely
    /// forbids reading has passed them on to others.
    fn take_echo(&self, message: &Publish) {
        #[derive(Deserialize)]
        struct Numbered {
            id: i64,
        }
        let (logs, uptime) = (
            [EVENTS, ALERTS].map(|it| self.broker.topic(it)),
            self.uptime(),
        );
        let (mut echoes, mut echoed_id) = (self.echoes.lock(), self.echoed_id.lock());
        let is_denied = |topic: &String| echoes.is_denied(topic, uptime);
        if is_denied(&message.topic) && logs.iter().any(is_denied) {
            logs.iter().for_each(|topic| echoes.heard(topic));
            self.rewind.send_replace(*echoed_id);
        } else if logs.contains(&message.topic)
            && let Ok(Numbered { id }) = serde_json::from_slice(&message.payload)
        {
            *echoed_id = id;
        }
        echoes.heard(&message.topic);
    }

    async fn publish_all(&self) -> Result<()> {
        let (mut updates, mut newest_id) = (
            self.reader.feed.updates(),
            self.reader.journal.notices().newest(),
        );
        let mut last_id = *self.progress.acknowledged_id.lock();
        let mut rewind = self.rewind.subscribe();
        let [mut states_due, mut resend] = [STATES_EVERY, RESEND_EVERY].map(interval);
        states_due.set_missed_tick_behavior(MissedTickBehavior::Delay);
        resend.set_missed_tick_behavior(MissedTickBehavior::Delay);
        resend.reset();
        self.subscribe().await?;
        self.announce().await?;
        let mut settings_change = pin!(settings_change(self.reader, Some(self.config)));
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
                _ = rewind.changed() => last_id = *rewind.borrow(),
                _ = states_due.tick() => self.review().await?,
                _ = resend.tick() => if self.denial().is_some() {
                    self.subscribe().await?;
                    self.announce().await?;
                },
                () = self.birth.notified() => self.announce().await?,
                () = &mut settings_change => break,
            }
        }
        if *newest_id.borrow() != last_id {
            self.send_events(last_id).await?;
        }
        self.disconnect().await
    }

    async fn subscribe(&self) -> Result<()> {
        let birth = self.config.home_assistant.then(|| self.birth_topic());
        for filter in own_filters(self.broker, &self.topics)
            .into_iter()
            .chain(birth)
        {
            self.client.subscribe(filter, QoS::AtMostOnce).await?;
        }
        Ok(())
    }

    /// Everything that a broker or Home Assistant forgets when it restarts.
    async fn announce(&self) -> Result<()> {
        self.progress.states.lock().send_again();
        self.send_states().await?;
        self.send_status(ONLINE).await
    }

    async fn review(&self) -> Result<()> {
        self.send_states().await?;
        // Until then this may be one of two readers that displace each other, and the tags that are
        // still there may not have been heard yet.
        if self.uptime() < self.began + SETTLED {
            return Ok(());
        }
        let problem = self.denial().or_else(|| self.broker.unused_password());
        self.progress.report(self.reader, self.broker, problem);
        let leftovers = self.progress.states.lock().leftovers();
        if !leftovers.is_empty() {
            self.send_retained(leftovers).await?;
            // A broker drops some when it has thousands to hand over.
            if self.denial().is_none() {
                self.subscribe().await?;
            }
        }
        Ok(())
    }

    fn denial(&self) -> Option<String> {
        let (echoes, devices) = (self.echoes.lock(), self.topics.all_devices());
        let root = |filter| match filter == devices {
            true => format!("`{}/#`", self.topics.discovery_prefix),
            false => format!("`{}/#`", self.topics.prefix),
        };
        let mut roots = Vec::from_iter(echoes.denied(self.uptime()).map(root));
        roots.dedup();
        (!roots.is_empty()).then(|| {
            format!(
                "{} does not pass on the reader's messages; its ACL must let this login read and \
                 write {}",
                self.broker,
                roots.join(" and ")
            )
        })
    }

    /// Clears the topics that the next settings leave behind, where no erasing would reach them.
    async fn disconnect(&self) -> Result<()> {
        self.send_states().await?;
        let deployment = self.reader.deployment.get();
        let next = deployment.site.config.mqtt.as_ref();
        let next = next.filter(|next| next.url.is_same_broker(&self.config.url));
        let abandoned = self
            .progress
            .states
            .lock()
            .abandoned(next.map(TagTopics::of));
        self.send_retained(abandoned).await?;
        self.send_status(OFFLINE).await?;
        // Closing with acknowledgements unread would reset the connection, and lose the last words.
        while !self.in_flight.lock().is_empty() {
            sleep(Duration::from_millis(10)).await;
        }
        Ok(self.client.disconnect().await?)
    }

    async fn send_status(&self, status: &str) -> Result<()> {
        self.send(self.broker.topic("status"), status.into(), true, None)
            .await
    }

    async fn send_states(&self) -> Result<()> {
        let tags = self.reader.tags.all();
        let has_floors = self.reader.deployment.get().layout.has_floors();
        let mut due = (self.progress.states.lock()).due(&tags, has_floors, self.uptime());
        if self.reader.erasing.try_write().is_ok() {
            due.extend(self.progress.states.lock().departed(&tags));
        }
        self.send_retained(due).await
    }

    async fn send_retained(&self, messages: Vec<Retained>) -> Result<()> {
        for Retained { topic, payload } in messages {
            self.send(topic, payload, true, None).await?;
        }
        Ok(())
    }

    async fn send_events(&self, after: i64) -> Result<i64> {
        let page = self
            .reader
            .archive
            .follow_notices(after, EVENTS_AT_ONCE)
            .await;
        if page.gap {
            warn!("some events expired before {} could take them", self.broker);
        }
        for notice in page.notices {
            let topic = self.broker.topic(match notice {
                Notice::Zone(_) => EVENTS,
                Notice::Alert(_) => ALERTS,
            });
            let payload = serde_json::to_string(&notice)?;
            self.send(topic, payload, false, Some(notice.id())).await?;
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
        self.echoes.lock().sent(&topic);
        self.in_flight.lock().push_back(InFlight {
            topic: topic.clone(),
            event_id,
        });
        Ok(self
            .client
            .publish(topic, QoS::AtLeastOnce, retain, payload)
            .await?)
    }
}

/// All that the reader publishes, but for the fixes.
fn own_filters(broker: &Broker, topics: &TagTopics) -> [String; 5] {
    [
        broker.topic("status"),
        broker.topic(EVENTS),
        broker.topic(ALERTS),
        topics.all_states(),
        topics.all_devices(),
    ]
}
