//! Inputs that come through a broker: staying connected, and listening to scanners.

use std::convert::Infallible;

use anyhow::{Result, ensure};
use rumqttc::{Event, Packet, QoS, SubscribeReasonCode};
use tokio::sync::mpsc;
use tokio::time::sleep;

use super::{Fault, InputState, Line, QUEUED_REPLIES, Signal};
use crate::ingest::broker::{Broker, RETRY, unique_role};
use crate::ingest::devices::{Publication, Scanner};

/// Serves `line` for as long as it is wanted, with one `session` after another. Each is given the
/// way to report, and the replies to pass on.
pub(super) fn keep_listening(
    mut line: Line,
    mut session: impl AsyncFnMut(&dyn Fn(Signal), &mut mpsc::Receiver<Vec<u8>>) -> Result<Infallible>,
) {
    let failed =
        |error: anyhow::Error| Signal::Failed(Fault::new(InputState::Failed, format!("{error:#}")));
    let runtime = match tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
    {
        Ok(runtime) => runtime,
        Err(error) => return line.report(failed(error.into())),
    };
    let Line { report, replies } = &mut line;
    let (outbox, mut outgoing) = mpsc::channel(QUEUED_REPLIES);
    let while_wanted = async {
        while let Some(reply) = replies.recv().await {
            _ = outbox.try_send(reply);
        }
    };
    let listening = async {
        loop {
            let Err(error) = session(report, &mut outgoing).await;
            report(failed(error));
            sleep(RETRY).await;
        }
    };
    runtime.block_on(async {
        tokio::select! { () = while_wanted => {}, () = listening => {} }
    });
    runtime.shutdown_background();
}

/// The topics of some scanners on a broker.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subscription {
    /// What they run.
    pub firmware: Scanner,
    /// What their topics start with.
    pub base: String,
    /// Where they publish.
    pub broker: Broker,
}

impl Subscription {
    pub(super) fn serve(&self, line: Line) {
        keep_listening(line, async |report, _| self.listen(report).await);
    }

    /// The session is clean, so the broker keeps no reports for later, which would carry no date.
    async fn listen(&self, report: &dyn Fn(Signal)) -> Result<Infallible> {
        let (broker, base) = (&self.broker, format!("{}/", self.base));
        let (client, mut connection) = broker.connect(&unique_role("scanners"), None).await?;
        for filter in self.firmware.filters() {
            (client.subscribe(base.clone() + filter, QoS::AtMostOnce)).await?;
        }
        report(Signal::Opened);
        loop {
            match connection.poll().await? {
                Event::Incoming(Packet::SubAck(answer)) => ensure!(
                    !answer.return_codes.contains(&SubscribeReasonCode::Failure),
                    "{broker} refused the subscription; its ACL must let this login read `{base}#`"
                ),
                Event::Incoming(Packet::Publish(message)) => {
                    report(Signal::Published(Publication {
                        topic: message.topic.strip_prefix(&base).unwrap_or("").to_owned(),
                        payload: message.payload.into(),
                        is_retained: message.retain,
                    }));
                }
                _ => {}
            }
        }
    }
}
