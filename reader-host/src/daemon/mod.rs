//! The reader as a service: `plils run` and `plils demo`.
//!
//! One thread, the pipeline, turns observations into fixes and crossings. It never waits for a
//! disk, a client or a broker: each of those is served from a bounded queue by a thread or task of
//! its own. They all meet in the [`Reader`].

mod anchor_log;
mod claim;
mod deployment;
mod event_log;
mod health;
pub mod http;
mod journal;
mod mismatch;
mod mqtt;
mod pipeline;
mod printer;
mod reader;
mod recorder;
mod reload;
mod reports;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use tokio::runtime::Runtime;
use tracing::info;

use self::claim::Claim;
pub use self::claim::running_at;
pub use self::deployment::{Deployment, InputArgs, Overrides};
pub use self::health::Health;
use self::journal::Writer;
use self::pipeline::Pipeline;
pub use self::reader::{Observed, Part, Reader, Update};
use self::recorder::{Recorder, Recording};
pub use self::reports::{FixReport, Place, TagReport};
use crate::inputs::Line;

/// How long a stuck broker or standard output may delay the end.
const FAREWELL: Duration = Duration::from_secs(2);
/// How long a disk may. systemd kills a service that takes 90 s to stop.
const LAST_WRITES: Duration = Duration::from_secs(20);

/// The command-line options that `run` and `demo` share.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Outputs {
    /// Serve the page and the API here; any address but loopback needs a token [default: 127.0.0.1:7545]
    #[arg(long, value_name = "ADDR", value_parser = http::parse_address)]
    pub listen: Option<SocketAddr>,
    /// Add every observation to this CSV file, which `plils locate` replays
    #[arg(long, value_name = "FILE")]
    pub record: Option<PathBuf>,
    /// Print each fix as a line of JSON
    #[arg(long)]
    pub json: bool,
}

/// A running reader.
pub struct Daemon {
    /// Its state.
    pub reader: Arc<Reader>,
    /// Where its page and API are.
    pub address: SocketAddr,
    /// The other ends of its [`Source::Memory`](crate::inputs::Source::Memory) inputs, in order.
    pub lines: Vec<Line>,
    runtime: Runtime,
    stop_signal: StopSignal,
    pipeline: JoinHandle<()>,
    /// The threads that write history and the recording.
    writers: Vec<JoinHandle<()>>,
    farewells: Vec<tokio::task::JoinHandle<()>>,
    _claim: Claim,
}

impl Daemon {
    /// Starts reading, positioning and serving.
    pub fn start(deployment: Deployment, outputs: &Outputs) -> Result<Self> {
        log_to_stderr();
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(2)
            .enable_all()
            .build()?;
        let _in_runtime = runtime.enter();
        let stop_signal = StopSignal::listen()?;
        let server = http::Server::bind(outputs.listen, &deployment.site)?;
        let address = server.address();
        let record = |path| Recording::open(path, deployment.device.kind());
        let recording = outputs.record.as_deref().map(record).transpose()?;

        let claim = Claim::take(&deployment.site.folder, address);
        let reader = Arc::new(Reader::new(deployment, address, claim.history_path()));
        if let Some(rival) = claim.rival() {
            reader.set_problem(
                Part::History,
                Some(format!("{rival}; this one keeps no history")),
            );
        }
        let journal = Writer::start(reader.clone())?;
        let mut farewells = vec![tokio::spawn(mqtt::serve(reader.clone()))];
        if outputs.json {
            farewells.push(printer::start(reader.clone()));
        }
        let (recorder, recording) = recording.map(|it| Recorder::start(it, &reader)).unzip();
        let mut pipeline = Pipeline::new(reader.clone(), recorder)?;
        let lines = pipeline.take_lines();
        tokio::spawn(server.serve(reader.clone()));
        tokio::spawn(reload::watch(reader.clone()));
        info!(
            "{}; the map is at http://{address}/",
            reader.deployment().summary()
        );
        Ok(Self {
            address,
            lines,
            stop_signal,
            pipeline: spawn(&reader, move || pipeline.run()),
            writers: [spawn(&reader, move || journal.run())]
                .into_iter()
                .chain(recording)
                .collect(),
            farewells,
            reader,
            runtime,
            _claim: claim,
        })
    }

    /// Waits for SIGTERM, Ctrl-C or [`Reader::stop`], then writes out what is pending.
    pub fn wait(mut self) -> Result<()> {
        let reader = self.reader;
        self.runtime.block_on(async {
            tokio::select! {
                () = self.stop_signal.received() => reader.stop(),
                () = reader.stopping() => {}
            }
        });
        let pipeline = self.pipeline.join();
        reader.journal.close();
        let deadline = Instant::now() + LAST_WRITES;
        while !self.writers.iter().all(JoinHandle::is_finished) && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(5));
        }
        reader.publish(Update::End);
        self.runtime.block_on(async {
            let all = futures_util::future::join_all(self.farewells);
            _ = tokio::time::timeout(FAREWELL, all).await;
        });
        self.runtime.shutdown_background();
        ensure!(
            self.writers.iter().all(JoinHandle::is_finished),
            "the disk does not answer, so the last of history or the recording is not written"
        );
        pipeline
            .and(self.writers.into_iter().try_for_each(JoinHandle::join))
            .map_err(|_| anyhow!("the reader stopped on an internal error"))
    }
}

/// A thread without which the reader must not go on, so that a supervisor can start it again.
fn spawn(reader: &Arc<Reader>, work: impl FnOnce() + Send + 'static) -> JoinHandle<()> {
    struct StopOnDrop(Arc<Reader>);
    impl Drop for StopOnDrop {
        fn drop(&mut self) {
            self.0.stop();
        }
    }
    let guard = StopOnDrop(reader.clone());
    thread::spawn(move || {
        let _guard = guard;
        work();
    })
}

/// Sends the log to standard error, unless it already goes somewhere.
pub fn log_to_stderr() {
    _ = tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .with_target(false)
        .log_internal_errors(false)
        .try_init();
}

/// SIGTERM or Ctrl-C, from the moment it is made.
pub struct StopSignal {
    #[cfg(unix)]
    signals: [tokio::signal::unix::Signal; 2],
}

impl StopSignal {
    /// Must be called in a runtime.
    pub fn listen() -> Result<Self> {
        #[cfg(unix)]
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self {
            #[cfg(unix)]
            signals: [
                signal(SignalKind::terminate())?,
                signal(SignalKind::interrupt())?,
            ],
        })
    }

    /// Waits for it.
    pub async fn received(&mut self) {
        #[cfg(unix)]
        {
            let [terminate, interrupt] = &mut self.signals;
            tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
        }
        #[cfg(not(unix))]
        let _ = tokio::signal::ctrl_c().await;
    }
}
