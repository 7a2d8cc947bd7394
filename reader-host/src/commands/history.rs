//! `plils history`

use std::io::{self, StdoutLock};
use std::net::SocketAddr;
use std::ops::ControlFlow;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use ureq::http::Method;

use super::running_reader;
use crate::daemon;
use crate::files::Site;
use crate::files::spreadsheet::escape;
use crate::history::{FILE_NAME, Filter, History, LastPlace, StoredFix};
use crate::time::Utc;

const FIX_COLUMNS: [&str; 5] = ["time", "tag", "x_m", "y_m", "radius_m"];
const EVENTS_AT_ONCE: usize = 10_000;

type Csv = csv::Writer<StdoutLock<'static>>;

/// Ask where tags have been, as CSV; it works while `plils run` does
#[derive(clap::Args)]
#[command(after_help = "Examples:
  plils history my-site last
  plils history my-site track forklift-3 --from 2h --step-s 10
  plils history my-site dwell --zone dock --from 2026-03-01 --to 2026-03-08
  plils history my-site export --events > events.csv
  plils history my-site erase visitor-7")]
pub struct Args {
    /// The site's folder
    site: PathBuf,
    #[command(subcommand)]
    question: Question,
}

#[derive(clap::Subcommand)]
enum Question {
    /// Each tag's last known place and zones
    Last {
        #[command(flatten)]
        tag: TagArg,
    },
    /// One tag's fixes
    Track {
        #[command(flatten)]
        tag: TagArg,
        #[command(flatten)]
        period: Period,
        /// Keep one fix in each stretch of this many seconds
        #[arg(long, default_value_t = 0)]
        step_s: u32,
    },
    /// The time that each tag spent in each zone
    Dwell {
        #[command(flatten)]
        tag: TagArg,
        /// Only this zone
        #[arg(long)]
        zone: Option<String>,
        #[command(flatten)]
        period: Period,
    },
    /// All fixes, or all events
    Export {
        #[command(flatten)]
        tag: TagArg,
        /// Entries and exits instead of fixes
        #[arg(long)]
        events: bool,
        #[command(flatten)]
        period: Period,
    },
    /// Delete all that is stored about one tag, for good
    Erase {
        #[command(flatten)]
        tag: TagArg,
    },
}

#[derive(clap::Args)]
struct TagArg {
    /// A tag's id, or its name in site.toml
    #[arg(value_name = "TAG")]
    plain: Option<String>,
    /// The same as TAG
    #[arg(long, conflicts_with = "plain")]
    tag: Option<String>,
}

#[derive(clap::Args)]
struct Period {
    /// From this time on: 2026-03-01T14:05:00Z, 2026-03-01 (midnight UTC) or 8h (that long ago)
    #[arg(long, value_name = "TIME")]
    from: Option<Utc>,
    /// Up to this time
    #[arg(long, value_name = "TIME")]
    to: Option<Utc>,
}

pub fn run(args: Args) -> Result<()> {
    let mut history = History::open(&args.site.join(FILE_NAME))?;
    let id_of = |tag: TagArg| -> Result<Option<String>> {
        let Some(given) = tag.plain.or(tag.tag) else {
            return Ok(None);
        };
        if history.knows(&given)? {
            return Ok(Some(given));
        }
        let tags = Site::open(&args.site)?.config.tags;
        let named: Vec<_> = tags.iter().filter(|tag| tag.name == given).collect();
        ensure!(
            named.len() < 2,
            "several tags are called `{given}`; give an id"
        );
        let id = named.first().map_or(given.as_str(), |tag| &tag.id);
        ensure!(
            history.knows(id)?,
            "history has no tag `{given}`; `last` lists those it has"
        );
        Ok(Some(id.to_owned()))
    };
    let filter = |tag, Period { from, to }| {
        ensure!(
            from.zip(to).is_none_or(|(from, to)| from <= to),
            "--from is later than --to"
        );
        Ok(Filter {
            tag: id_of(tag)?,
            zone: None,
            from,
            to,
        })
    };
    let mut csv = csv::Writer::from_writer(io::stdout().lock());
    match args.question {
        Question::Last { tag } => write_last(&history, id_of(tag)?.as_deref(), &mut csv)?,
        Question::Track {
            tag,
            period,
            step_s,
        } => {
            let filter = filter(tag, period)?;
            ensure!(
                filter.tag.is_some(),
                "name the tag to track; `export` gives all tags"
            );
            write_fixes(&history, &filter, step_s, &mut csv)?;
        }
        Question::Dwell { tag, zone, period } => {
            write_dwell(
                &history,
                &Filter {
                    zone,
                    ..filter(tag, period)?
                },
                &mut csv,
            )?;
        }
        Question::Export {
            tag,
            events: true,
            period,
        } => write_events(&history, &filter(tag, period)?, &mut csv)?,
        Question::Export { tag, period, .. } => {
            write_fixes(&history, &filter(tag, period)?, 0, &mut csv)?
        }
        Question::Erase { tag } => {
            let Some(id) = id_of(tag)? else {
                anyhow::bail!("name the tag to erase");
            };
            let (fixes, events) = match daemon::running_at(&args.site) {
                Some(address) => erase_through_reader(&Site::open(&args.site)?, address, &id)
                    .with_context(|| format!("the reader at {address} did not erase `{id}`"))?,
                None => history.erase(&id)?,
            };
            eprintln!("erased `{id}`: {fixes} fixes and {events} events");
        }
    }
    Ok(csv.flush()?)
}

/// The reader must forget the tag's zones too, or history would never learn of them again.
fn erase_through_reader(site: &Site, address: SocketAddr, tag: &str) -> Result<(usize, usize)> {
    #[derive(Deserialize)]
    struct Erased {
        fixes: usize,
        events: usize,
    }
    let path = format!(
        "/api/v1/tags/{}",
        utf8_percent_encode(tag, NON_ALPHANUMERIC)
    );
    let answer = running_reader::ask(site, address, Method::DELETE, &path)?;
    let Erased { fixes, events } = serde_json::from_reader(answer.into_reader())?;
    Ok((fixes, events))
}

fn cells(fix: &StoredFix) -> [String; 5] {
    let [x_m, y_m, radius_m] =
        [fix.x_m, fix.y_m, fix.radius_m].map(|length_m| format!("{length_m:.3}"));
    [
        fix.time.to_string(),
        escape(&fix.tag).into_owned(),
        x_m,
        y_m,
        radius_m,
    ]
}

fn write_last(history: &History, tag: Option<&str>, csv: &mut Csv) -> Result<()> {
    csv.write_record(FIX_COLUMNS.into_iter().chain(["zones"]))?;
    let mut known = history.last_known(tag, usize::MAX)?;
    known.sort_by(|a, b| a.tag.cmp(&b.tag));
    for LastPlace { fix, zones } in known.into_iter().map(LastPlace::from) {
        csv.write_record(
            cells(&fix)
                .into_iter()
                .chain([escape(&zones.join(" | ")).into_owned()]),
        )?;
    }
    Ok(())
}

fn write_fixes(history: &History, filter: &Filter, step_s: u32, csv: &mut Csv) -> Result<()> {
    csv.write_record(FIX_COLUMNS)?;
    let write = |fix| match csv.write_record(cells(&fix)) {
        Ok(()) => ControlFlow::Continue(()),
        Err(error) => ControlFlow::Break(error),
    };
    let failure = history.fixes(filter, i64::from(step_s) * 1000, write)?;
    failure.map_or(Ok(()), |error| Err(error.into()))
}

fn write_dwell(history: &History, filter: &Filter, csv: &mut Csv) -> Result<()> {
    csv.write_record(["tag", "zone", "visits", "time_s"])?;
    for row in history.dwell(filter, usize::MAX)? {
        let (visits, time_s) = (row.visits.to_string(), format!("{:.1}", row.time_s));
        csv.write_record([&*escape(&row.tag), &escape(&row.zone), &visits, &time_s])?;
    }
    Ok(())
}

fn write_events(history: &History, filter: &Filter, csv: &mut Csv) -> Result<()> {
    csv.write_record(["id", "time", "tag", "zone", "type", "cause"])?;
    let mut after = 0;
    loop {
        let events = history.events(filter, after, EVENTS_AT_ONCE)?;
        for event in &events {
            let crossing = &event.crossing;
            csv.write_record([
                event.id.to_string().as_str(),
                &crossing.time.to_string(),
                &escape(&crossing.tag),
                &escape(&crossing.zone),
                crossing.direction.into(),
                crossing.cause.into(),
            ])?;
            after = event.id;
        }
        if events.len() < EVENTS_AT_ONCE {
            return Ok(());
        }
    }
}
