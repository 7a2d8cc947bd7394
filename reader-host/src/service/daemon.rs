//! Starts the reader's threads and tasks, and ends them.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use plils_site::observations::kind_of_header;
use tokio::runtime::Runtime;
use tracing::info;

use super::claim::Claim;
use super::deployment::{self, Deployment};
use super::feed::Update;
use super::http::Server;
use super::outputs::recorder::{Recorder, Recording};
use super::outputs::{baseline, mqtt, printer, webhooks};
use super::pipeline::{Driver, Pipeline};
use super::problems::Part;
use super::reader::Reader;
use super::shutdown::{Shutdown, StopSignal};
use crate::ingest::inputs::Line;
use crate::ingest::time::Clock;

/// How long a stuck broker or standard output may delay the end.
const OUTPUT_GRACE: Duration = Duration::from_secs(2);
/// How long a disk may. systemd kills a service that takes 90 s to stop.
const DISK_GRACE: Duration = Duration::from_secs(20);

/// What a command asks for beyond the site's own settings.
#[derive(Clone, Debug, Default)]
pub struct Outputs {
    /// Where to serve the page and the API.
    pub listen: Option<SocketAddr>,
    /// The file to which every observation is added.
    pub record: Option<PathBuf>,
    /// Whether each fix is printed as a line of JSON.
    pub json: bool,
}

/// A running reader.
pub struct Daemon {
    /// Its parts.
    pub reader: Arc<Reader>,
    /// The other ends of the inputs that this program feeds itself, in order.
    pub lines: Vec<Line>,
    runtime: Runtime,
    stop_signal: StopSignal,
    pipeline: JoinHandle<Result<()>>,
    pipeline_ended: Shutdown,
    /// The threads that write history and the recording.
    writers: Vec<JoinHandle<()>>,
    /// The tasks that have something to send at the end.
    outputs: Vec<tokio::task::JoinHandle<()>>,
    _claim: Claim,
}

impl Daemon {
    /// Starts reading, positioning and serving.
    pub fn start(deployment: Deployment, wanted: &Outputs) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(2)
            .enable_all()
            .build()?;
        let _in_runtime = runtime.enter();
        let stop_signal = StopSignal::listen()?;
        let server = Server::bind(wanted.listen, &deployment.site)?;
        let address = server.address();
        let record = |path| {
            let so_far = deployment.is_kind_open.then(|| kind_of_header(path));
            Recording::open(path, so_far.flatten().unwrap_or(deployment.device.kind()))
        };
        let recording = wanted.record.as_deref().map(record).transpose()?;

        let (claim, clock) = (
            Claim::take(&deployment.site.folder, address),
            Clock::start(),
        );
        let (reader, writer) = Reader::new(
            deployment,
            address,
            claim.history_path(),
            clock,
            clock.now(),
        )?;
        let reader = Arc::new(reader);
        if let Some(rival) = claim.rival() {
            let problem = format!("{rival}; this one keeps no history");
            reader.problems.set(Part::History, Some(problem));
        }
        tokio::spawn(webhooks::serve(reader.clone()));
        let pipeline_ended = Shutdown::default();
        let mut outputs = vec![
            tokio::spawn(mqtt::serve(reader.clone())),
            tokio::spawn(baseline::keep(&reader, pipeline_ended.clone())),
        ];
        if wanted.json {
            outputs.push(printer::start(&reader.feed, reader.shutdown.clone()));
        }
        let record = |recording| Recorder::start(recording, reader.problems.clone());
        let (recorder, recording) = recording.map(record).unzip();
        let mut driver = Driver::open(Pipeline::new(&reader, recorder, clock.now()), clock)?;
        tokio::spawn(server.serve(reader.clone()));
        tokio::spawn(deployment::watch(reader.deployment.clone()));
        let summary = reader.deployment.get().summary();
        info!("{summary}; the map is at http://{address}/");

        let (driven, writer) = (
            reader.clone(),
            spawn(&reader.shutdown, move || writer.run()),
        );
        Ok(Self {
            lines: driver.take_lines(),
            pipeline: spawn(&reader.shutdown, move || driver.run(&driven)),
            pipeline_ended,
            writers: [writer].into_iter().chain(recording).collect(),
            stop_signal,
            outputs,
            reader,
            runtime,
            _claim: claim,
        })
    }

    /// Waits for SIGTERM, Ctrl-C or [`Shutdown::request`], then writes out what is pending.
    pub fn wait(mut self) -> Result<()> {
        let reader = self.reader;
        self.runtime.block_on(async {
            tokio::select! {
                () = self.stop_signal.received() => reader.shutdown.request(),
                () = reader.shutdown.requested() => {}
            }
        });
        let pipeline = self.pipeline.join();
        self.pipeline_ended.request();
        reader.archive.close();
        let deadline = Instant::now() + DISK_GRACE;
        while !self.writers.iter().all(JoinHandle::is_finished) && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(5));
        }
        reader.feed.publish(Update::End);
        self.runtime.block_on(async {
            let all = futures_util::future::join_all(self.outputs);
            _ = tokio::time::timeout(OUTPUT_GRACE, all).await;
        });
        self.runtime.shutdown_background();
        ensure!(
            self.writers.iter().all(JoinHandle::is_finished),
            "the disk does not answer, so the last of history or the recording is not written"
        );
        (self.writers.into_iter().try_for_each(JoinHandle::join))
            .and(pipeline)
            .map_err(|_| anyhow!("the reader stopped on an internal error"))?
    }
}

/// A thread without which the reader must not go on, so that a supervisor can start it again.
fn spawn<T: Send + 'static>(
    shutdown: &Shutdown,
    work: impl FnOnce() -> T + Send + 'static,
) -> JoinHandle<T> {
    struct StopOnDrop(Shutdown);
    impl Drop for StopOnDrop {
        fn drop(&mut self) {
            self.0.request();
        }
    }
    let guard = StopOnDrop(shutdown.clone());
    thread::spawn(move || {
        let _guard = guard;
        work()
    })
}
