//! `plils locate`

use std::io::{self, BufRead, Read, StdoutLock, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use indicatif::ProgressIterator;
use plils_engine::{Filtering, Fix, Layout, Locator, Model, NoFix, Observation};
use plils_site::model::ModelFile;
use plils_site::observations::{Assembler, LineReader, Part, Scope};
use plils_site::{Site, spreadsheet};
use serde::Serialize;

use super::kit_log::LogArgs;
use super::options::FilterArgs;
use super::progress;
use crate::service::{Place, describe_gain};

const COLUMNS: [&str; 7] = ["time_s", "tag", "x_m", "y_m", "radius_m", "status", "floor"];
/// Room for the names of the most anchors that a site can have.
const MOST_LINE_BYTES: u64 = 4_000_000;

/// Locate every observation of a file, and print the fixes as CSV
#[derive(clap::Args)]
#[command(after_help = "Examples:
  plils locate --model my-site/model.plils recording.csv > fixes.csv
  plils locate --model my-site/model.plils tag.log --device dwm1001 --rate 5
  my-scanner | plils locate --model my-site/model.plils --json -")]
pub struct Args {
    /// A model from `plils train`
    #[arg(long)]
    model: PathBuf,
    /// The observations, or `-` to locate those of standard input as they come
    file: PathBuf,
    /// Print each fix as a line of JSON, with its velocity and height where they are known
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    log: LogArgs,
    #[command(flatten)]
    filter: FilterArgs,
}

pub fn run(args: Args) -> Result<()> {
    let model = ModelFile::read(&args.model)?.model;
    let scope = Site::scope_of_model(&args.model, &model);
    let mut job = Job::begin(&model, &args);
    if args.file == Path::new("-") {
        ensure!(
            !args.log.is_log(),
            "standard input takes only CSV; save a kit's log to a file"
        );
        locate_input(&mut job, scope)?;
    } else {
        let observations = args.log.read(&args.file, scope)?;
        let bar = progress::bar("locating", observations.len());
        for observation in observations.iter().progress_with(bar) {
            job.locate(&args.file, observation)?;
        }
    }
    job.finish()
}

/// Locates observations, and prints their fixes.
struct Job<'a> {
    model: &'a Model,
    filtering: Filtering,
    /// It is made for the kind of the first observation.
    locator: Option<Locator>,
    output: Output,
}

impl<'a> Job<'a> {
    fn begin(model: &'a Model, args: &Args) -> Self {
        Self {
            model,
            filtering: args.filter.filtering(),
            locator: None,
            output: Output::new(args.json, model.layout()),
        }
    }

    fn locate(&mut self, origin: &Path, observation: &Observation) -> Result<()> {
        let locator = match &mut self.locator {
            Some(locator) => locator,
            None => {
                let model = self.model.clone().for_kind(observation.readings.kind());
                check_kind(&model, origin, Some(observation))?;
                self.output.print_header()?;
                self.locator.insert(model.locator(self.filtering))
            }
        };
        (locator.take(observation))
            .map_or(Ok(()), |outcome| self.output.print(observation, outcome))
    }

    fn finish(mut self) -> Result<()> {
        match &mut self.locator {
            Some(locator) => {
                self.output.flush()?;
                report_troubles(locator, self.model.layout());
                Ok(())
            }
            None => self
                .output
                .print_header()
                .and_then(|()| self.output.flush()),
        }
    }
}

/// Prints each fix before it waits for another line.
fn locate_input(job: &mut Job, scope: Scope) -> Result<()> {
    let origin = Path::new("standard input");
    let mut lines = LineReader::new(origin, scope, |kind| job.model.method().accepts(kind));
    let mut assembler = Assembler::default();
    let mut locate = |parts: Vec<Part>, is_at_end: bool| {
        let mut complete = Vec::new();
        for part in parts {
            assembler.push(part, &mut complete);
        }
        if is_at_end {
            assembler.close_all(&mut complete);
        }
        for observation in complete.iter().map(|sample| &sample.observation) {
            job.locate(origin, observation)?;
        }
        job.output.flush()
    };
    let (mut input, mut line) = (io::stdin().lock(), String::new());
    for number in 1.. {
        line.clear();
        let place = || format!("{}, line {number}", origin.display());
        let read = input.by_ref().take(MOST_LINE_BYTES).read_line(&mut line);
        match read.with_context(place)? as u64 {
            0 => break,
            MOST_LINE_BYTES => bail!("{}: a line has under {MOST_LINE_BYTES} bytes", place()),
            _ => locate(lines.read(number, &line)?, line.trim().is_empty())?,
        }
    }
    let (last, notes) = lines.finish()?;
    notes.iter().for_each(|note| tracing::warn!("{note}"));
    locate(last, true)
}

/// A fix as `--json` prints it.
#[derive(Serialize)]
struct JsonFix<'a> {
    time_s: Option<f64>,
    tag: &'a str,
    #[serde(flatten)]
    place: Place,
    status: &'static str,
}

/// Where fixes are printed.
enum Output {
    /// With so many of the [`COLUMNS`].
    Csv(Box<csv::Writer<StdoutLock<'static>>>, usize),
    Json(io::BufWriter<StdoutLock<'static>>),
}

impl Output {
    fn new(is_json: bool, layout: &Layout) -> Self {
        let stdout = io::stdout().lock();
        if is_json {
            return Self::Json(io::BufWriter::new(stdout));
        }
        let width = COLUMNS.len() - usize::from(!layout.has_floors());
        Self::Csv(csv::Writer::from_writer(stdout).into(), width)
    }

    fn print_header(&mut self) -> Result<()> {
        match self {
            Self::Csv(csv, width) => Ok(csv.write_record(&COLUMNS[..*width])?),
            Self::Json(_) => Ok(()),
        }
    }

    fn print(&mut self, observation: &Observation, outcome: Result<Fix, NoFix>) -> Result<()> {
        let (fix, status) = (
            outcome.ok(),
            outcome.map_or_else(NoFix::status, Fix::status),
        );
        let (time_s, tag) = (observation.time_s, &*observation.tag);
        match self {
            Self::Csv(csv, width) => {
                let lengths_m = fix.map(|fix| [fix.position.x_m, fix.position.y_m, fix.radius_m]);
                let lengths = lengths_m.map(|all| all.map(|length_m| format!("{length_m:.3}")));
                let [x_m, y_m, radius_m] = &lengths.unwrap_or_default();
                let time_s = time_s.map(|it| it.to_string()).unwrap_or_default();
                let floor = fix.map(|fix| fix.floor).unwrap_or_default();
                let [tag, floor] = [tag, &floor].map(spreadsheet::escape);
                let cells = [&time_s, &*tag, x_m, y_m, radius_m, status, &*floor];
                csv.write_record(&cells[..*width])?;
            }
            Self::Json(output) => {
                let fix = JsonFix {
                    time_s,
                    tag,
                    place: fix.into(),
                    status,
                };
                writeln!(output, "{}", serde_json::to_string(&fix)?)?;
            }
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        Ok(match self {
            Self::Csv(csv, _) => csv.flush(),
            Self::Json(output) => output.flush(),
        }?)
    }
}

/// Says what a locator has found wrong with the anchors and their readings.
pub(super) fn report_troubles(locator: &mut Locator, layout: &Layout) {
    for anchor in locator.silent_anchors() {
        eprintln!(
            "warning: anchor `{}` has fallen silent",
            layout.name(anchor)
        );
    }
    for suspicion in locator.suspicions() {
        eprintln!("warning: {}", suspicion.describe(layout));
    }
    for (anchor, gain_db) in locator.gains_db() {
        eprintln!("{}", describe_gain(layout.name(anchor), gain_db));
    }
    match locator.take_wild_ranges() {
        0 => {}
        count => eprintln!("dropped {count} wild range(s), which no kit can have measured"),
    }
}

/// Refuses a file whose first observation, and so every one, is of no use to the model.
pub(super) fn check_kind(model: &Model, file: &Path, first: Option<&Observation>) -> Result<()> {
    match first.map(|observation| observation.readings.kind()) {
        Some(kind) if !model.accepts(kind) => bail!(
            "{} holds {kind}, which this `{}` model cannot use",
            file.display(),
            model.method()
        ),
        _ => Ok(()),
    }
}
