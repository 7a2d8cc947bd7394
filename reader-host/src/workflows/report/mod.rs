//! Reports: single HTML files with inline SVG, no scripts and nothing to fetch.

mod chart;
mod evaluation;
mod map;
mod plan;

use std::path::Path;

use anyhow::{Result, ensure};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use plils_site::{holds_other_than, write_atomically};

pub use self::evaluation::{Evaluation, evaluation};
pub use self::plan::plan;

/// Writes a report to `path`, where it replaces nothing but a page.
pub fn write(path: &Path, report: Markup) -> Result<()> {
    ensure!(
        !holds_other_than(path, DOCTYPE.0.as_bytes())?,
        "{} exists and is not a report; choose another name",
        path.display()
    );
    write_atomically(path, |file| Ok(file.write_all(report.0.as_bytes())?))
}

fn document(title: &str, summary: &str, body: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) }
                style { (PreEscaped(include_str!("report.css"))) }
            }
            body { h1 { (title) } p { (summary) } (body) }
        }
    }
}
