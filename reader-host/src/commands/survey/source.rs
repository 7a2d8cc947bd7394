//! Observations for a survey: from the ports, or from the reader that holds them.

use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use plils_site::{Device, Site, key};
use ureq::http::Method;

use crate::commands::running_reader;
use crate::ingest::devices::Setup;
use crate::ingest::inputs::{Intake, Selection, is_same_port};
use crate::ingest::time::Clock;
use crate::service::http::page::observations::{Message, PATH};
use crate::service::{self, Observed};

/// Further observations are dropped, as they are while nobody records.
const QUEUED: usize = 4096;
const WAIT: Duration = Duration::from_millis(50);

pub struct Source {
    pub device: Device,
    observed: Receiver<Observed>,
}

impl Source {
    pub fn open(site: &Site, selection: &Selection) -> Result<Self> {
        if let Some(address) = service::running_at(&site.folder) {
            let through = Self::through_reader(site, address, &selection.ports)
                .with_context(|| format!("cannot listen to the reader at {address}"))?;
            if let Some(source) = through {
                eprintln!("Listening through the reader at {address}");
                return Ok(source);
            }
        }
        let (inputs, device) = (selection.inputs(site)?, selection.main_device(site));
        ensure!(
            !inputs.is_empty(),
            "name a receiver with --port, or under [[inputs]] in {}",
            Site::CONFIG
        );
        let (layout, silence_limit) = (Arc::new(site.layout()), site.config.presence.stale_after());
        let setup = Setup::new(site, &layout, key::read(site)?);
        let mut intake = Intake::open(&inputs, &setup, Clock::start(), silence_limit)?;
        let (sender, observed) = sync_channel(QUEUED);
        thread::spawn(move || {
            loop {
                for heard in intake.poll().heard {
                    _ = sender.try_send(Observed::new(
                        &layout,
                        heard.observation,
                        heard.receipt.measured.utc,
                    ));
                }
            }
        });
        Ok(Self { device, observed })
    }

    /// `None` if the reader does not have all of `ports`.
    fn through_reader(site: &Site, address: SocketAddr, ports: &[String]) -> Result<Option<Self>> {
        let answer = running_reader::ask(site, address, Method::GET, PATH)?;
        let lines = BufReader::new(answer.into_reader()).lines();
        let mut messages = lines.map_while(|line| serde_json::from_str(&line.ok()?).ok());
        let Some(Message::Inputs { names, device }) = messages.next() else {
            bail!("it is another release of Plils");
        };
        let is_held = |port: &String| names.iter().any(|name| is_same_port(name, port));
        if !ports.iter().all(is_held) {
            return Ok(None);
        }
        let (sender, observed) = sync_channel(QUEUED);
        thread::spawn(move || {
            let mut layout = Arc::default();
            for message in messages {
                match message {
                    Message::Inputs { .. } => {}
                    Message::Layout(new) => layout = new,
                    Message::Observation(observation) => {
                        _ = sender.try_send(Observed {
                            layout: layout.clone(),
                            observation,
                        });
                    }
                }
            }
        });
        Ok(Some(Self { device, observed }))
    }

    /// Drops what arrived while nobody was recording.
    pub fn skip_to_now(&self) {
        self.observed.try_iter().for_each(drop);
    }

    /// The next observation, unless none comes in a moment.
    pub fn next(&self) -> Result<Option<Observed>> {
        match self.observed.recv_timeout(WAIT) {
            Err(RecvTimeoutError::Disconnected) => {
                bail!("the reader has stopped; start the survey again to resume")
            }
            outcome => Ok(outcome.ok()),
        }
    }
}
