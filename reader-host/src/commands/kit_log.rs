//! The options with which `plils locate` reads a saved log of a UWB kit.

use std::fs::File;
use std::io::Read;
use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use plils_engine::Observation;
use plils_site::observations::{self, Scope};
use plils_site::{Device, read_bytes, wording};

use super::options::{device, number_within};
use crate::ingest::devices::Family;
use crate::ingest::devices::uwb::{Kit, Replay, Sniffer};

const MAX_LOG_MB: u64 = 1000;
const RATES_HZ: RangeInclusive<f64> = 0.001..=500.0;
/// How much of a file that is no table is searched for a kit's lines.
const SNIFFED_BYTES: u64 = 65_536;

#[derive(clap::Args)]
pub struct LogArgs {
    /// The file is a saved log of this UWB kit's lines, not CSV
    #[arg(long, value_parser = device())]
    device: Option<Device>,
    /// Each tag's rounds a second in that log [default: the log's own times, or else the kit's
    /// usual rate]
    #[arg(long, value_name = "HZ", value_parser = number_within(RATES_HZ), requires = "device")]
    rate: Option<f64>,
}

impl LogArgs {
    /// Whether the file is a kit's log.
    pub fn is_log(&self) -> bool {
        self.device.is_some()
    }

    /// The observations of the file, which is CSV unless a device is given.
    pub fn read<'a>(&self, path: &Path, scope: impl Into<Scope<'a>>) -> Result<Vec<Observation>> {
        let scope = scope.into();
        let Some(device) = self.device else {
            let with_advice = |error| match kit_advice(path) {
                Some(advice) => anyhow!("{error:#}; {advice}"),
                None => error,
            };
            return observations::read_observations(path, scope).map_err(with_advice);
        };
        let kit = match Family::of(device) {
            Family::Uwb(kit) => kit,
            Family::Nrf24 | Family::Scanners(_) => bail!(
                "only a UWB kit's log can be replayed; for others, record with `plils run --record` \
                 and leave out --device"
            ),
        };
        let bytes = read_bytes(path, MAX_LOG_MB)?;
        // A log may hold line noise, so bytes that are not text spoil only their own line.
        let (log, ..) = encoding_rs::UTF_8.decode(&bytes);
        let own_tag = path.file_stem().unwrap_or_default().to_string_lossy();
        let replay = Replay::read(kit, scope.layout, log.as_bytes(), &own_tag, self.rate)
            .with_context(|| path.display().to_string())?;
        self.report(&replay, kit, path)?;
        Ok(replay.observations)
    }

    /// Says what the log held, and fails if that is of no use.
    fn report(&self, replay: &Replay, kit: Kit, path: &Path) -> Result<()> {
        let (path, rounds, lines) = (path.display(), &replay.observations, replay.counters);
        let notices: String = replay.notices.iter().map(|it| format!("; {it}")).collect();
        let broken =
            (replay.first_broken.as_ref()).map(|it| format!("; the first broken one is {it}"));
        if rounds.is_empty() {
            let other = || Some(format!("; one is {}", replay.unknown.as_ref()?));
            bail!(
                "{path} has no ranges from `{}` among its {} broken and {} other lines{notices}{}",
                kit.device(),
                lines.damaged,
                lines.ignored,
                broken.or_else(other).unwrap_or_default()
            );
        }
        eprintln!(
            "{path}: {} rounds; skipped {} repeated, {} broken and {} other lines{notices}{}",
            rounds.len(),
            lines.repeated,
            lines.damaged,
            lines.ignored,
            broken.unwrap_or_default()
        );
        if replay.paced > 0 && self.rate.is_none() {
            eprintln!(
                "{path}: rounds with no time are replayed at {} Hz; --rate sets another",
                kit.usual_rate_hz()
            );
        }
        let unknown = wording::list(&replay.unknown_anchors);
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

/// What to tell the user, if the file is a kit's log.
fn kit_advice(path: &Path) -> Option<String> {
    // A pipe cannot be read again.
    let file = File::open(Some(path).filter(|path| path.is_file())?).ok()?;
    let mut start = Vec::new();
    file.take(SNIFFED_BYTES).read_to_end(&mut start).ok()?;
    Sniffer::default().advice(&start)
}
