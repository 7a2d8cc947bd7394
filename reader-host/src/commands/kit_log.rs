//! The options with which `plils locate` reads a saved log of a UWB kit.

use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use plils_engine::{Layout, Observation};

use crate::devices::Device;
use crate::devices::uwb::{DEFAULT_RATE_HZ, Kit, Replay};
use crate::files::{observations, read_bytes};

const MAX_LOG_MB: u64 = 1000;
const RATES_HZ: RangeInclusive<f64> = 0.001..=500.0;
/// How many unknown anchors a message names.
const ANCHORS_NAMED: usize = 12;

#[derive(clap::Args)]
pub struct LogArgs {
    /// The file is a saved log of this UWB kit's lines, not CSV
    #[arg(long)]
    device: Option<Device>,
    /// Each tag's rounds a second in that log [default: the log's own times, or else 10]
    #[arg(long, value_name = "HZ", value_parser = rate_hz, requires = "device")]
    rate: Option<f64>,
}

fn rate_hz(text: &str) -> Result<f64, String> {
    let rate_hz = text.parse().ok().filter(|it| RATES_HZ.contains(it));
    let (low, high) = RATES_HZ.into_inner();
    rate_hz.ok_or(format!("expected a number from {low} to {high}"))
}

impl LogArgs {
    /// The observations of the file, which is CSV unless a device is given.
    pub fn read(&self, path: &Path, layout: &Layout) -> Result<Vec<Observation>> {
        let Some(device) = self.device else {
            return observations::read_observations(path, layout);
        };
        let kit = Kit::of(device).context(
            "only a UWB kit's log can be replayed; for nRF24, record with `plils run --record` \
             and leave out --device",
        )?;
        let bytes = read_bytes(path, MAX_LOG_MB)?;
        // A log may hold line noise, so bytes that are not text spoil only their own line.
        let (log, ..) = encoding_rs::UTF_8.decode(&bytes);
        let own_tag = path.file_stem().unwrap_or_default().to_string_lossy();
        let replay = Replay::read(kit, layout, log.as_bytes(), &own_tag, self.rate)?;
        self.report(&replay, device, path)?;
        Ok(replay.observations)
    }

    /// Says what the log held, and fails if that is of no use.
    fn report(&self, replay: &Replay, device: Device, path: &Path) -> Result<()> {
        let (path, rounds, lines) = (path.display(), &replay.observations, replay.counters);
        let notices: String = replay.notices.iter().map(|it| format!("; {it}")).collect();
        ensure!(
            !rounds.is_empty(),
            "{path} has no ranges from `{device}` among its {} broken and {} other lines{notices}",
            lines.damaged,
            lines.ignored
        );
        eprintln!(
            "{path}: {} rounds; skipped {} broken and {} other lines{notices}",
            rounds.len(),
            lines.damaged,
            lines.ignored + lines.repeated
        );
        if replay.paced > 0 && self.rate.is_none() {
            eprintln!(
                "{path}: rounds with no time are replayed at {DEFAULT_RATE_HZ} Hz; --rate sets another"
            );
        }
        let unknown = replay.unknown_anchors.iter().take(ANCHORS_NAMED);
        let unknown = unknown.cloned().collect::<Vec<_>>().join(", ");
        if !unknown.is_empty() {
            let problem = format!(
                "{path} has ranges to anchors that the model lacks ({unknown}); anchors.csv must \
                 name anchors by the ids that the kit prints"
            );
            let mut heard = rounds.iter().flat_map(|it| it.readings.anchors_heard());
            ensure!(heard.next().is_some(), problem);
            eprintln!("{problem}");
        }
        Ok(())
    }
}
