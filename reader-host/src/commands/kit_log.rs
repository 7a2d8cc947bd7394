//! The options with which `plils locate` and `plils place` read a saved log of a UWB kit.

use std::fs::File;
use std::io::Read;
use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use plils_engine::{Anchor, Layout, MAX_ANCHORS, Observation};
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
        match self.device {
            Some(device) => Ok(self
                .replay(device, path, &mut scope.layout.clone(), false)?
                .observations),
            None => observations::read_observations(path, scope)
                .map_err(|error| with_kit_advice(error, path)),
        }
    }

    /// The same with the ranges between anchors, where the file may name more anchors than `known`. They
    /// refer to the layout that has those too.
    pub fn read_walk(&self, path: &Path, known: &Layout) -> Result<(Layout, Vec<Observation>)> {
        let Some(device) = self.device else {
            return observations::read_observations_and_anchors(path, known)
                .map_err(|error| with_kit_advice(error, path));
        };
        let mut layout = known.clone();
        let replay = self.replay(device, path, &mut layout, true)?;
        Ok((
            layout,
            replay
                .observations
                .into_iter()
                .chain(replay.links)
                .collect(),
        ))
    }

    /// Reads a kit's log. If `layout` `is_open`, the anchors that it lacks are added to it.
    fn replay(
        &self,
        device: Device,
        path: &Path,
        layout: &mut Layout,
        is_open: bool,
    ) -> Result<Replay> {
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
        let read = |layout: &Layout| {
            Replay::read(kit, layout, log.as_bytes(), &own_tag, self.rate)
                .with_context(|| path.display().to_string())
        };
        let mut replay = read(layout)?;
        if is_open && !replay.unknown_anchors.is_empty() {
            layout.anchors.extend(
                replay
                    .unknown_anchors
                    .into_iter()
                    .map(|name| Anchor::new(name, None)),
            );
            ensure!(
                layout.anchors.len() <= MAX_ANCHORS,
                "{}: a site has at most {MAX_ANCHORS} anchors",
                path.display()
            );
            replay = read(layout)?;
        }
        self.report(&replay, kit, path)?;
        Ok(replay)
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

fn with_kit_advice(error: anyhow::Error, path: &Path) -> anyhow::Error {
    match kit_advice(path) {
        Some(advice) => anyhow!("{error:#}; {advice}"),
        None => error,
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
