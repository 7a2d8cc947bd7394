//! Reports: single HTML files with inline SVG, no scripts and nothing to fetch.

mod chart;
mod evaluation;
mod map;
mod plan;
mod usage;

use std::path::Path;

use anyhow::{Result, ensure};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use plils_site::{holds_other_than, write_atomically};

pub use self::evaluation::{Evaluation, evaluation};
pub use self::plan::plan;
pub use self::usage::{UsageReport, write_usage_csv};
use crate::ingest::time::Utc;

/// Writes a report to `path`, where it replaces nothing but a page.
pub fn write(path: &Path, report: Markup) -> Result<()> {
    ensure!(
        !holds_other_than(path, DOCTYPE.0.as_bytes())?,
        "{} exists and is not a report; choose another name",
        path.display()
    );
    write_atomically(path, |file| Ok(file.write_all(report.0.as_bytes())?))
}

/// What a report is about, and when it was made.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    /// The site's name, or else its folder's.
    pub site: &'a str,
    /// When.
    pub date: Utc,
}

/// `terms` are the report's words that need explaining, each with its meaning.
fn document(kind: &str, subject: Subject, body: Markup, terms: &[(&str, &str)]) -> Markup {
    let title = format!("{kind} for {}", subject.site);
    let date = subject.date.to_string();
    let (day, minute) = (date.get(..10), date.get(11..16));
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) }
                style { (PreEscaped(include_str!("report.css"))) }
            }
            body {
                h1 { (title) }
                p { "Made on " time datetime=(date) { (day.unwrap_or_default()) " at " (minute.unwrap_or_default()) " UTC" } "." }
                (body)
                h2 { "Terms" }
                dl { @for (term, meaning) in terms { dt { (term) } dd { (meaning) } } }
            }
        }
    }
}
