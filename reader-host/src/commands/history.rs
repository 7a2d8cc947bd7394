//! `plils history`

mod erase;

use std::collections::HashMap;
use std::io::{self, StdoutLock};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use plils_engine::FloorName;
use plils_site::config::Config;
use plils_site::spreadsheet::escape;
use plils_site::{Site, anchors};

use crate::ingest::time::Utc;
use crate::tracking::history::{FILE_NAME, Filter, Floors, History, LastPlace, Search, StoredFix};

const FIX_COLUMNS: [&str; 5] = ["time", "tag", "x_m", "y_m", "radius_m"];
const EVENTS_AT_ONCE: usize = 10_000;

/// Ask where tags have been, as CSV; it works while `plils run` does
#[derive(clap::Args)]
#[command(after_help = "Examples:
  plils history my-site last
  plils history my-site track forklift-3 --from 2h --step-s 10
  plils history my-site dwell --zone dock --from 2026-03-01 --to 2026-03-08
  plils history my-site export --floor upstairs > upstairs.csv
  plils history my-site export --events > events.csv
  plils history my-site erase visitor-7")]
pub struct Args {
    /// The site's folder
    site: PathBuf,
    /// Only the fixes on this floor, or the zones on it
    #[arg(long, global = true)]
    floor: Option<String>,
    #[command(subcommand)]
    query: Query,
}

#[derive(clap::Subcommand)]
enum Query {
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
    /// Delete all that history and the broker hold on one tag, for good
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

impl TagArg {
    fn given(self) -> Option<String> {
        self.plain.or(self.tag)
    }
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
    let open = || NamedHistory::open(&args.site, args.floor.as_deref());
    match args.query {
        Query::Last { tag } => {
            let stored = open()?;
            stored.write_last(stored.tag_id(tag)?.as_deref())
        }
        Query::Track {
            tag,
            period,
            step_s,
        } => {
            let stored = open()?;
            let filter = stored.filter(tag, None, period)?;
            ensure!(
                filter.tag.is_some(),
                "name the tag to track; `export` gives all tags"
            );
            stored.write_fixes(&filter, step_s)
        }
        Query::Dwell { tag, zone, period } => {
            let stored = open()?;
            stored.write_dwell(&stored.filter(tag, zone, period)?)
        }
        Query::Export {
            tag,
            events,
            period,
        } => {
            let stored = open()?;
            let filter = stored.filter(tag, None, period)?;
            if events {
                stored.write_events(filter)
            } else {
                stored.write_fixes(&filter, 0)
            }
        }
        Query::Erase { tag } => {
            ensure!(
                args.floor.is_none(),
                "a tag is erased from all floors; leave --floor out"
            );
            erase::run(&args.site, &tag.given().context("name the tag to erase")?)
        }
    }
}

/// A site's history, with the names that site.toml gives.
struct NamedHistory {
    history: History,
    config: Config,
    floors: Floors,
    /// The floor that is asked for.
    only: Option<FloorName>,
}

impl NamedHistory {
    /// A mistake in site.toml does not keep anybody from history.
    fn open(folder: &Path, floor: Option<&str>) -> Result<Self> {
        let history = History::open(&folder.join(FILE_NAME))?;
        let site = Site::without_anchors(folder)
            .inspect_err(|error| eprintln!("note: tags have no names here, since {error:#}"));
        let mut site = site.unwrap_or_default();
        // Without [[floors]], the anchors tell the floors.
        let anchors = site.existing(Site::ANCHORS).map(|it| anchors::read(&it));
        site.anchors = anchors.and_then(Result::ok).unwrap_or_default();
        let floors = Floors::new(&site.layout(), &site.config.zones, history.floors()?);
        Ok(Self {
            only: floor.map(|given| floors.named(given)).transpose()?,
            config: site.config,
            history,
            floors,
        })
    }

    fn tag_id(&self, tag: TagArg) -> Result<Option<String>> {
        let Some(given) = tag.given() else {
            return Ok(None);
        };
        let is_id = self.history.knows(&given)?;
        let id = self.config.tag_id(&given, || is_id)?;
        ensure!(
            self.history.knows(id)?,
            "history has no tag `{given}`; `last` lists those it has"
        );
        Ok(Some(id.to_owned()))
    }

    fn filter(&self, tag: TagArg, zone: Option<String>, period: Period) -> Result<Filter> {
        let Period { from, to } = period;
        ensure!(
            from.zip(to).is_none_or(|(from, to)| from <= to),
            "--from is later than --to"
        );
        let ever = Filter {
            zone,
            ..Filter::default()
        };
        // A zone that has been removed still has its past.
        if let Some(Err(unknown)) = ever.zone.as_ref().map(|zone| self.config.check_zone(zone)) {
            ensure!(!self.history.dwell(&ever, 1)?.is_empty(), unknown);
        }
        Ok(Filter {
            tag: self.tag_id(tag)?,
            from,
            to,
            ..ever
        })
    }

    fn table(&self, columns: &[&str]) -> Result<Table<'_>> {
        let mut csv = csv::Writer::from_writer(io::stdout().lock());
        let has_floor = !self.floors.is_empty();
        let last = has_floor.then_some(&"floor");
        csv.write_record(columns.iter().chain(&["name"]).chain(last))?;
        let tags = self.config.tags.iter();
        Ok(Table {
            csv,
            has_floor,
            names: tags.map(|tag| (&*tag.id, &*tag.name)).collect(),
        })
    }

    fn write_last(&self, tag: Option<&str>) -> Result<()> {
        let mut table = self.table(&[&FIX_COLUMNS[..], &["zones", "status"]].concat())?;
        let mut known = self.history.last_known(tag, usize::MAX)?;
        known.sort_by(|a, b| a.tag.cmp(&b.tag));
        let places = known.into_iter().map(LastPlace::from);
        for LastPlace { fix, zones } in places.filter(|it| it.fix.is_on(&self.floors, self.only)) {
            let zones = escape(&zones.join(" | ")).into_owned();
            table.add(
                &fix.tag,
                fix.floor,
                cells(&fix)
                    .into_iter()
                    .chain([zones, fix.status.to_owned()]),
            )?;
        }
        table.finish()
    }

    fn write_fixes(&self, filter: &Filter, step_s: u32) -> Result<()> {
        let mut table = self.table(&[&FIX_COLUMNS[..], &["status"]].concat())?;
        let write = |fix: StoredFix| {
            if !fix.is_on(&self.floors, self.only) {
                return ControlFlow::Continue(());
            }
            let cells = cells(&fix).into_iter().chain([fix.status.to_owned()]);
            match table.add(&fix.tag, fix.floor, cells) {
                Ok(()) => ControlFlow::Continue(()),
                Err(error) => ControlFlow::Break(error),
            }
        };
        let failure = self
            .history
            .fixes(filter, i64::from(step_s) * 1000, write)?;
        failure.map_or_else(|| table.finish(), Err)
    }

    fn write_dwell(&self, filter: &Filter) -> Result<()> {
        let mut table = self.table(&["tag", "zone", "visits", "time_s"])?;
        for row in (self.history).dwell_on(&self.floors, self.only, filter, usize::MAX)? {
            let (visits, time_s) = (row.visits.to_string(), format!("{:.1}", row.time_s));
            let cells = [&*escape(&row.tag), &escape(&row.zone), &visits, &time_s];
            table.add(&row.tag, row.floor, cells)?;
        }
        table.finish()
    }

    fn write_events(&self, mut filter: Filter) -> Result<()> {
        filter.search = self
            .only
            .map(|it| Search::default().within(self.floors.zones_on(it)));
        let mut table = self.table(&["id", "time", "tag", "zone", "type", "cause"])?;
        let mut after = 0;
        loop {
            let events = self.history.events(&filter, after, EVENTS_AT_ONCE)?;
            for event in &events {
                let (id, crossing) = (event.id.to_string(), &event.crossing);
                let cells = [
                    id.as_str(),
                    &crossing.time.to_string(),
                    &escape(&crossing.tag),
                    &escape(&crossing.zone),
                    crossing.direction.into(),
                    crossing.cause.into(),
                ];
                table.add(&crossing.tag, self.floors.of_zone(&crossing.zone), cells)?;
                after = event.id;
            }
            if events.len() < EVENTS_AT_ONCE {
                return table.finish();
            }
        }
    }
}

/// CSV on standard output, whose rows end with their tag's name and, if there are several, a floor.
struct Table<'a> {
    csv: csv::Writer<StdoutLock<'static>>,
    names: HashMap<&'a str, &'a str>,
    has_floor: bool,
}

impl Table<'_> {
    fn add(
        &mut self,
        tag: &str,
        floor: Option<FloorName>,
        cells: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<()> {
        for cell in cells {
            self.csv.write_field(cell)?;
        }
        let name = self.names.get(tag).copied().unwrap_or_default();
        self.csv.write_field(&*escape(name))?;
        let floor = self
            .has_floor
            .then(|| escape(&floor.unwrap_or_default()).into_owned());
        Ok(self.csv.write_record(floor)?)
    }

    fn finish(mut self) -> Result<()> {
        Ok(self.csv.flush()?)
    }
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
