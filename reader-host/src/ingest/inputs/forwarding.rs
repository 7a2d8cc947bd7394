//! A distant receiver's port, carried through an MQTT broker. Both ends are here.
//!
//! Bytes travel as they are, so that the reader alone needs the site and the decoders. They are
//! never retained, and each message of them follows a [`Stamp`] by which the reader dates it.
//! What an outage swallows, the reader asks for again from the forwarder's [`Backlog`].

use std::convert::Infallible;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::thread;
use std::time::Instant;

use anyhow::Result;
use parking_lot::Mutex;
use plils_protocol::link::{Deframer, ToBoard};
use rumqttc::{Event, LastWill, Packet, QoS};
use tokio::sync::{Notify, mpsc, watch};
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use super::backlog::Backlog;
use super::stamp::{IDLE_STAMP_EVERY, Stamps};
use super::subscription::keep_listening;
use super::{Fault, InputState, Line, QUEUED_REPLIES, SerialPort, Signal};
use crate::ingest::broker::{Broker, RETRY, SETTLED, topic_key, unique_role};
use crate::ingest::devices::nrf24::request_bytes;

/// The status of a port that is open. Any other status is a [`Fault`] as JSON.
const OPEN: &[u8] = br#"{"state":"open"}"#;

struct Topics {
    /// Retained, and the forwarder's last will.
    status: String,
    clock: String,
    bytes: String,
    replies: String,
    resend: String,
}

impl Topics {
    fn new(name: &str, broker: &Broker) -> Self {
        let topic = |leaf| broker.topic(format_args!("receivers/{}/{leaf}", topic_key(name)));
        Self {
            status: topic("status"),
            clock: topic("clock"),
            bytes: topic("bytes"),
            replies: topic("replies"),
            resend: topic("resend"),
        }
    }
}

fn no_forwarder() -> Fault {
    let advice = "no `plils forward` of this name is connected to the broker, or the broker's ACL \
        denies its topics";
    Fault::new(InputState::Absent, advice)
}

fn encode(message: &impl serde::Serialize) -> Vec<u8> {
    serde_json::to_vec(message).unwrap_or_default()
}

/// What to write to the port for a `reply` from the broker, if anything.
///
/// A board trusts its cable with its settings, and anyone may write to the broker. So of the messages
/// of a Plils board, which end with a zero, only those pass that it checks itself or that change
/// nothing. A kit's commands are plain text, in which no message can be smuggled, since each has a
/// control character as its version.
fn admit(reply: &[u8]) -> Option<Vec<u8>> {
    if (reply.iter()).all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace()) {
        return Some(reply.to_vec());
    }
    let mut deframer = Deframer::default();
    let request = reply.iter().find_map(|&byte| deframer.push(byte)?.ok())?;
    matches!(request, ToBoard::Command(_) | ToBoard::Prove(_)).then(|| request_bytes(&request))
}

/// The forwarder's end: relays `port` under `name` for ever.
pub async fn send(port: SerialPort, name: &str, broker: &Broker) -> Infallible {
    let backlog = Backlog::new(RandomState::new().hash_one(name) as u32);
    let (backlog, has_more) = (Arc::new(Mutex::new(backlog)), Arc::new(Notify::new()));
    let (filled, wake) = (backlog.clone(), has_more.clone());
    let (replies, reply_queue) = mpsc::channel(QUEUED_REPLIES);
    let (status_sender, mut status) = watch::channel(encode(&no_forwarder()));
    let (path, started) = (port.path.clone(), Instant::now());
    let report = move |signal| match signal {
        Signal::Bytes(bytes, delay) => {
            filled.lock().add(bytes, delay, started.elapsed());
            wake.notify_one();
        }
        Signal::Opened => {
            if status_sender.send_replace(OPEN.to_vec()) != OPEN {
                info!("{path} is open");
            }
        }
        Signal::Published(_) | Signal::Lost(_) => {}
        Signal::Failed(fault) if *status_sender.borrow() == encode(&fault) => {}
        Signal::Failed(fault) => {
            warn!("{path}: {}", fault.advice);
            status_sender.send_replace(encode(&fault));
        }
    };
    thread::spawn(move || port.serve(Line::new(report, reply_queue)));

    let (topics, role) = (
        Topics::new(name, broker),
        format!("forward-{}", topic_key(name)),
    );
    if let Some(problem) = broker.unused_password() {
        warn!("{problem}");
    }
    let (mut last_complaint, mut was_dropped) = (String::new(), false);
    loop {
        let mut logged_in = None;
        let session = async {
            // After a login that the broker soon dropped, the reader is told why, and gets no bytes
            // until one holds: two forwarders of one name would take turns, and look like one.
            let doubt = was_dropped.then(|| Fault::new(InputState::Failed, &last_complaint));
            let last_words = encode(doubt.as_ref().unwrap_or(&no_forwarder()));
            let will = LastWill::new(&topics.status, last_words, QoS::AtLeastOnce, true);
            let (client, mut connection) = broker.connect(&role, Some(will)).await?;
            logged_in = Some(Instant::now());
            if doubt.is_some() {
                let held = async {
                    loop {
                        connection.poll().await?;
                    }
                };
                // It has held. The next login has the usual last will again.
                return timeout(SETTLED, held).await.unwrap_or(Ok(()));
            }
            info!("forwarding as `{name}` to {broker}");
            last_complaint.clear();
            client.subscribe(&topics.replies, QoS::AtMostOnce).await?;
            client.subscribe(&topics.resend, QoS::AtMostOnce).await?;
            backlog.lock().skip_to_present();
            status.mark_changed();
            let upwards = async {
                loop {
                    let is_idle = tokio::select! {
                        biased;
                        Ok(()) = status.changed() => {
                            let status = status.borrow_and_update().clone();
                            client.publish(&topics.status, QoS::AtLeastOnce, true, status).await?;
                            continue;
                        }
                        () = has_more.notified() => false,
                        () = sleep(IDLE_STAMP_EVERY) => true,
                    };
                    let (stamp, bytes) = backlog.lock().take(started.elapsed());
                    let publish =
                        |topic, payload| client.publish(topic, QoS::AtMostOnce, false, payload);
                    if is_idle || !bytes.is_empty() {
                        publish(&topics.clock, encode(&stamp)).await?;
                    }
                    if !bytes.is_empty() {
                        publish(&topics.bytes, bytes).await?;
                        has_more.notify_one();
                    }
                }
            };
            let downwards = async {
                loop {
                    let event = connection.poll().await?;
                    if let Event::Incoming(Packet::Publish(message)) = event
                        && !message.retain
                    {
                        if message.topic == topics.replies {
                            _ = admit(&message.payload).map(|reply| replies.try_send(reply));
                        } else if let Ok(position) = serde_json::from_slice(&message.payload) {
                            backlog.lock().rewind(position);
                            has_more.notify_one();
                        }
                    }
                }
            };
            tokio::select! { failed = upwards => failed, failed = downwards => failed }
        };
        let outcome: Result<()> = session.await;
        was_dropped = outcome.is_err() && logged_in.is_some_and(|then| then.elapsed() < SETTLED);
        let Err(error) = outcome else {
            continue;
        };
        if last_complaint != format!("{error:#}") {
            last_complaint = format!("{error:#}");
            warn!("{last_complaint}; trying again");
        }
        sleep(RETRY).await;
    }
}

/// The reader's end: serves `line` from the forwarder called `name`, for as long as it is wanted.
pub(super) fn receive(name: &str, broker: &Broker, line: Line) {
    let (mut stamps, started) = (Stamps::new(), Instant::now());
    keep_listening(line, async |report, outgoing| {
        listen(name, broker, report, outgoing, &mut stamps, started).await
    });
}

async fn listen(
    name: &str,
    broker: &Broker,
    report: &dyn Fn(Signal),
    outgoing: &mut mpsc::Receiver<Vec<u8>>,
    stamps: &mut Stamps,
    started: Instant,
) -> Result<Infallible> {
    let topics = Topics::new(name, broker);
    // Several readers may listen to one forwarder.
    let role = unique_role(&format!("input-{}", topic_key(name)));
    let (client, mut connection) = broker.connect(&role, None).await?;
    report(Signal::Failed(no_forwarder()));
    // First, since a decoder takes bytes only from a port that it knows to have been opened.
    client.subscribe(&topics.status, QoS::AtLeastOnce).await?;
    client.subscribe(&topics.clock, QoS::AtMostOnce).await?;
    client.subscribe(&topics.bytes, QoS::AtMostOnce).await?;
    let downwards = async {
        loop {
            if let Some(reply) = outgoing.recv().await {
                client
                    .publish(&topics.replies, QoS::AtMostOnce, false, reply)
                    .await?;
            }
        }
    };
    let upwards = async {
        loop {
            let event = connection.poll().await?;
            let Event::Incoming(Packet::Publish(message)) = event else {
                continue;
            };
            let now_s = started.elapsed().as_secs_f64();
            if message.topic == topics.clock {
                if let (Ok(stamp), false) =
                    (serde_json::from_slice(&message.payload), message.retain)
                {
                    stamps.take(stamp, now_s);
                }
            } else if message.topic == topics.bytes {
                if !message.retain
                    && let Some(delay) = stamps.admit(message.payload.len(), now_s)
                {
                    report(Signal::Bytes(message.payload.to_vec(), delay));
                }
            } else if message.payload == OPEN {
                report(Signal::Opened);
            } else {
                let fault = serde_json::from_slice(&message.payload).ok();
                report(Signal::Failed(fault.unwrap_or_else(no_forwarder)));
            }
            if let Some(position) = stamps.request(now_s) {
                _ = client.try_publish(&topics.resend, QoS::AtMostOnce, false, encode(&position));
            }
            if let Some(cause) = stamps.loss.take() {
                report(Signal::Lost(cause.to_owned()));
            }
        }
    };
    tokio::select! { failed = upwards => failed, failed = downwards => failed }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_broker_cannot_erase_a_receivers_settings_even_in_pieces() {
        let (forget, prove) = (
            request_bytes(&ToBoard::Forget),
            request_bytes(&ToBoard::Prove([7; 8])),
        );
        let as_text = &forget[1..forget.len() - 1];
        let replies = [
            &forget,
            as_text,
            &[0],
            as_text,
            &prove,
            &[&prove[..], &forget].concat(),
        ];
        let mut board = Deframer::default();
        let written = replies.into_iter().filter_map(admit).flatten();
        let taken: Vec<ToBoard> = written.filter_map(|byte| board.push(byte)?.ok()).collect();
        assert_eq!(taken, [ToBoard::Prove([7; 8]), ToBoard::Prove([7; 8])]);
        assert_eq!(admit(&forget[1..forget.len() - 1]), None);
        assert_eq!(admit(b"les\r").as_deref(), Some(&b"les\r"[..]));
    }
}
