//! Publishes fixes, events, alerts and tag states to the broker of `[mqtt]`.
//!
//! A dead or slow broker holds up only this task. Fixes that it misses are gone, states are sent
//! afresh, and events go on from the last one that it acknowledged.

mod echoes;
mod home_assistant;
mod retained;
mod session;
mod states;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;
use plils_site::config::Mqtt;
use rumqttc::{LastWill, QoS};
use tokio::time::sleep;
use tracing::info;

use self::retained::TagTopics;
pub use self::retained::erase_retained;
use self::session::Session;
use self::states::States;
use crate::ingest::broker::{Broker, RETRY};
use crate::service::problems::Part;
use crate::service::reader::Reader;

const ONLINE: &str = "online";
const OFFLINE: &str = "offline";

/// A message that the broker keeps for later subscribers. An empty one clears its topic.
#[derive(Debug, PartialEq)]
struct Retained {
    topic: String,
    payload: String,
}

impl Retained {
    fn clearing(topic: String) -> Self {
        let payload = String::new();
        Self { topic, payload }
    }
}

/// What outlasts a connection.
struct Progress {
    acknowledged_id: Mutex<i64>,
    states: Mutex<States>,
    working: AtomicBool,
}

impl Progress {
    /// Tells health how the broker is doing, and the log when that changes.
    fn report(&self, reader: &Reader, broker: &Broker, problem: Option<String>) {
        if !self.working.swap(problem.is_none(), Relaxed) && problem.is_none() {
            info!("publishing to {broker}");
        }
        reader.problems.set(Part::Mqtt, problem);
    }
}

/// Serves whichever broker the site names, until the reader ends.
pub async fn serve(reader: Arc<Reader>) {
    let mut last_id = reader.journal.notices().base_id();
    while !reader.shutdown.is_requested() {
        let deployment = reader.deployment.get();
        if let (Some(broker), Some(config)) = (&deployment.broker, &deployment.site.config.mqtt) {
            last_id = keep_connected(&reader, broker, config, last_id).await;
        } else {
            reader.problems.set(Part::Mqtt, None);
            tokio::select! {
                () = settings_change(&reader, None) => last_id = *reader.journal.notices().newest().borrow(),
                () = reader.shutdown.requested() => {}
            }
        }
    }
}

async fn settings_change(reader: &Reader, from: Option<&Mqtt>) {
    let mut deployments = reader.deployment.subscribe();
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
    let progress = Progress {
        acknowledged_id: Mutex::new(after_id),
        states: Mutex::new(States::new(TagTopics::of(config))),
        working: AtomicBool::new(false),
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
            () = reader.shutdown.requested() => break,
        };
        let outcome = async {
            let (client, connection) = connected?;
            let session = Session::new(reader, broker, config, client, &progress);
            session.run(connection).await
        };
        match outcome.await {
            Ok(()) => break,
            Err(error) => progress.report(reader, broker, Some(format!("{error:#}"))),
        }
    }
    progress.acknowledged_id.into_inner()
}
