//! `plils history`

mod erase;
mod tables;
mod usage;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use self::tables::NamedHistory;
use crate::ingest::time::Utc;

/// Ask where tags have been, as CSV; it works while `plils run` does
#[derive(clap::Args)]
#[command(after_help = "Examples:
  plils history my-site last
  plils history my-site track forklift-3 --from 2h --step-s 10
  plils history my-site dwell --zone dock --from 2026-03-01 --to 2026-03-08
  plils history my-site usage --group forklifts --day 2026-03-02 --shift 06:00-14:00 --report early.html
  plils history my-site export --floor upstairs > upstairs.csv
  plils history my-site export --events > events.csv
  plils history my-site erase visitor-7")]
pub struct Args {
    /// The site's folder
    site: PathBuf,
    /// Only the fixes on this floor, or the zones on it
    #[arg(long, global = true)]
    floor: Option<String>,
    /// Only the tags that are now in this group
    #[arg(long, global = true)]
    group: Option<String>,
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
    /// The distance, moving and idle time, visits and occupancy of each tag and zone
    Usage(usage::Args),
    /// All fixes, events or alerts
    Export {
        #[command(flatten)]
        tag: TagArg,
        /// Entries and exits instead of fixes
        #[arg(long)]
        events: bool,
        /// The raising and clearing of alerts instead of fixes
        #[arg(long, conflicts_with = "events")]
        alerts: bool,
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
    fn given(&self) -> Option<&str> {
        self.plain.as_deref().or(self.tag.as_deref())
    }
}

#[derive(Clone, Copy, Default, clap::Args)]
struct Period {
    /// From this time on: 2026-03-01T14:05:00Z, 2026-03-01 (midnight UTC) or 8h (that long ago)
    #[arg(long, value_name = "TIME")]
    from: Option<Utc>,
    /// Up to this time
    #[arg(long, value_name = "TIME")]
    to: Option<Utc>,
}

pub fn run(args: Args) -> Result<()> {
    let open = || NamedHistory::open(&args.site, args.floor.as_deref(), args.group.clone());
    match args.query {
        Query::Last { tag } => {
            let stored = open()?;
            stored.write_last(&stored.filter(tag.given(), None, Period::default())?)
        }
        Query::Track {
            tag,
            period,
            step_s,
        } => {
            let stored = open()?;
            let filter = stored.filter(tag.given(), None, period)?;
            ensure!(
                filter.tags.is_some(),
                "name the tag or the group to track; `export` gives all tags"
            );
            stored.write_fixes(&filter, step_s)
        }
        Query::Dwell { tag, zone, period } => {
            let stored = open()?;
            stored.write_dwell(&stored.filter(tag.given(), zone, period)?)
        }
        Query::Usage(ref wanted) => usage::run(&open()?, wanted),
        Query::Export {
            tag,
            events,
            alerts,
            period,
        } => {
            let stored = open()?;
            let filter = stored.filter(tag.given(), None, period)?;
            match (events, alerts) {
                (true, _) => stored.write_events(filter),
                (_, true) => stored.write_alerts(filter),
                _ => stored.write_fixes(&filter, 0),
            }
        }
        Query::Erase { tag } => {
            ensure!(
                args.floor.is_none(),
                "a tag is erased from all floors; leave --floor out"
            );
            ensure!(
                args.group.is_none(),
                "tags are erased one at a time; leave --group out"
            );
            erase::run(&args.site, tag.given().context("name the tag to erase")?)
        }
    }
}
