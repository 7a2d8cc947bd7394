//! `plils history usage`

use std::io;
use std::path::PathBuf;

use anyhow::Result;
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::tables::NamedHistory;
use super::{Period, TagArg};
use crate::ingest::time::Utc;
use crate::tracking::usage::{Question, Usage};
use crate::workflows::report::{self, Subject, UsageReport, write_usage_csv};
use crate::workflows::shift::{Shift, time_zone};

#[derive(clap::Args)]
#[group(id = "usage")]
pub struct Args {
    #[command(flatten)]
    tag: TagArg,
    #[command(flatten)]
    period: Period,
    /// One day by the local clocks: 2026-03-01, today or yesterday
    #[arg(long, value_parser = day, conflicts_with_all = ["from", "to"])]
    day: Option<Day>,
    /// The hours of that day, such as 06:00-14:00; 22:00-06:00 ends on the next
    #[arg(long, requires = "day")]
    shift: Option<Shift>,
    /// The time zone of the day and the report, such as Europe/Berlin [default: this computer's]
    #[arg(long, value_name = "ZONE", value_parser = time_zone)]
    time_zone: Option<TimeZone>,
    /// Also write a report with a heat map and the paths, as one HTML file
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
}

#[derive(Clone, Copy)]
enum Day {
    Today,
    Yesterday,
    Date(Date),
}

fn day(text: &str) -> Result<Day, &'static str> {
    match text {
        "today" => Ok(Day::Today),
        "yesterday" => Ok(Day::Yesterday),
        date => {
            (Date::strptime("%Y-%m-%d", date).map(Day::Date)).or(Err("write it like 2026-03-01"))
        }
    }
}

pub fn run(stored: &NamedHistory, args: &Args) -> Result<()> {
    let time_zone = args.time_zone.clone().unwrap_or_else(TimeZone::system);
    let (now, mut period) = (Timestamp::now(), args.period);
    if let Some(day) = args.day {
        let today = time_zone.to_datetime(now).date();
        let date = match day {
            Day::Today => today,
            Day::Yesterday => today.yesterday()?,
            Day::Date(date) => date,
        };
        let hours = args.shift.unwrap_or_default().on(date, &time_zone)?;
        (period.from, period.to) = (Some(hours.start), Some(hours.end));
    }
    let (site, layout) = (&stored.site, &stored.site.layout());
    let question = Question {
        config: &site.config,
        floors: &stored.floors,
        filter: &stored.filter(args.tag.given(), None, period)?,
        floor: stored.only,
        now: Utc::from(now),
        layout,
    };
    let usage = Usage::measure(&stored.history, question)?;
    if let Some(path) = &args.report {
        let report = UsageReport {
            usage: &usage,
            zones: &site.config.zones,
            selection: [
                args.tag.given(),
                stored.group.as_deref(),
                stored.only.as_deref(),
            ],
            time_zone: &time_zone,
            layout,
        };
        report::write(
            path,
            report.render(Subject {
                site: &site.title(),
                date: question.now,
            }),
        )?;
    }
    write_usage_csv(&usage, !stored.floors.is_empty(), io::stdout().lock())
}
