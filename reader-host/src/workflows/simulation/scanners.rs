//! Simulated Bluetooth scanners on a broker, and their site.

use anyhow::{Context, Result};
use plils_engine::Kind;
use plils_sim::scanners::{Firmware, Message, ScannerRoom, Scanners};
use plils_sim::{Point, Scenario};
use plils_site::Device;
use plils_site::anchors::AnchorRow;
use plils_site::observations::WINDOW_S;
use rumqttc::{AsyncClient, Event, Outgoing, QoS};
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use super::bench::{Pacer, STEP, Tags};
use super::convert::strengths;
use super::site_folder::{self, SiteFolder};
use crate::ingest::broker::{Broker, Connection, RETRY, unique_role};
use crate::ingest::devices::Scanner;

impl From<Scanner> for Firmware {
    fn from(scanner: Scanner) -> Self {
        match scanner {
            Scanner::Espresense => Self::Espresense,
            Scanner::OpenMqttGateway => Self::OpenMqttGateway,
        }
    }
}

/// A room with one kind of scanner in it.
pub struct ScannerSite {
    room: ScannerRoom,
    device: Device,
}

impl ScannerSite {
    pub(super) fn new(scenario: &Scenario, scanner: Scanner, seed: u64) -> Result<Self> {
        Ok(Self {
            room: ScannerRoom::new(scenario, scanner.into(), seed)?,
            device: scanner.device(),
        })
    }

    /// The site's files.
    pub fn folder(&self) -> SiteFolder<'_> {
        let (room, scenario) = (&self.room, self.room.room().scenario());
        let row = |anchor: plils_engine::Anchor| AnchorRow {
            name: anchor.name,
            position: anchor.position,
            floor: anchor.floor,
            ..AnchorRow::default()
        };
        let mut config = site_folder::config(scenario, |index| room.tag_id(index));
        config.insert("device".to_owned(), self.device.to_string().into());
        let period_s = room.report_period_s();
        let periods = scenario.sample_count(room.room().survey_points().len(), period_s);
        // Each scanner's report makes an observation, unless it falls into another's window.
        let step_s = WINDOW_S + period_s / room.names().len() as f64;
        let gathered = move |recording| strengths::gathered(room, &recording);
        SiteFolder {
            name: &scenario.name,
            samples: (periods as f64 * period_s / step_s) as usize,
            anchors: strengths::layout(room)
                .anchors
                .into_iter()
                .map(row)
                .collect(),
            config,
            kind: Kind::Strengths,
            survey: Box::new(room.survey().flat_map(gathered)),
            test: Box::new(room.test_set().flat_map(gathered)),
        }
    }

    /// Switches on the scanners.
    pub fn scanners(self) -> Scanners {
        Scanners::new(self.room)
    }
}

impl Tags for Scanners {
    fn scenario(&self) -> &Scenario {
        self.room().room().scenario()
    }

    fn put(&mut self, index: usize, at: Point) {
        Scanners::put(self, index, at);
    }

    fn tag_id(&self, index: usize) -> String {
        self.room().tag_id(index)
    }
}

/// One connection to a broker, which all the scanners publish through.
pub struct Uplink {
    broker: Broker,
    role: String,
    session: (AsyncClient, Connection),
}

impl Uplink {
    /// Logs in, or says why that failed.
    pub async fn connect(broker: Broker) -> Result<Self> {
        let role = unique_role("sim");
        let session = broker.connect(&role, None).await?;
        Ok(Self {
            broker,
            role,
            session,
        })
    }

    /// Publishes what `scanners` say at `speed` times real time, for ever, and calls `attend` at each
    /// step. While the broker is away, their time stands still.
    pub async fn publish(
        &mut self,
        scanners: &mut Scanners,
        speed: f64,
        mut attend: impl FnMut(&mut Scanners),
    ) -> ! {
        loop {
            let (client, connection) = &mut self.session;
            let publishing = async {
                send(client, scanners.greetings()).await?;
                let mut pacer = Pacer::new(speed);
                loop {
                    sleep(STEP).await;
                    attend(scanners);
                    let mut messages = scanners.advance(pacer.step_s());
                    messages.retain(|message| !message.is_retained);
                    send(client, messages).await?;
                }
            };
            let polling = async {
                loop {
                    connection.poll().await?;
                }
            };
            let Err(error): Result<std::convert::Infallible> =
                tokio::select! { it = publishing => it, it = polling => it };
            warn!("{error:#}");
            self.reconnect().await;
        }
    }

    async fn reconnect(&mut self) {
        self.session = loop {
            sleep(RETRY).await;
            if let Ok(session) = self.broker.connect(&self.role, None).await {
                break session;
            }
        };
        info!("{} is back", self.broker);
    }

    /// Leaves the scanners offline, as their last wills would, unless the broker is away.
    pub async fn close(self, scanners: &Scanners) {
        let (client, mut connection) = self.session;
        let sending = async {
            send(&client, scanners.last_wills()).await?;
            client.disconnect().await.context("cannot disconnect")
        };
        let polling = async {
            while connection.poll().await? != Event::Outgoing(Outgoing::Disconnect) {}
            Ok(())
        };
        _ = timeout(RETRY, async { tokio::try_join!(sending, polling) }).await;
    }
}

async fn send(client: &AsyncClient, messages: Vec<Message>) -> Result<()> {
    for it in messages {
        (client.publish(it.topic, QoS::AtMostOnce, it.is_retained, it.payload)).await?;
    }
    Ok(())
}
