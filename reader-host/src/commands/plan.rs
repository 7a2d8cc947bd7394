//! `plils plan`

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::value_parser;
use plils_engine::Grid;
use plils_site::{Device, Site, anchors};

use crate::ingest::time::Utc;
use crate::workflows::floor::Raster;
use crate::workflows::planning::{
    CAVEAT, Finding, MAX_ANCHORS, MIN_ANCHORS, Place, Plan, PlannedAnchor, PlannedFloor,
    Requirements, TagGroup,
};
use crate::workflows::report::{self, Subject};
use crate::workflows::survey;

/// The terminal's heat map fits this many square cells each way. A cell is two characters wide.
const MAP_CELLS: [f64; 2] = [36.0, 16.0];
const SHADES: [&str; 5] = ["··", "░░", "▒▒", "▓▓", "██"];
/// Longer lists of positions are left to `--out`, `--json` and `--report`.
const MOST_LISTED: usize = 24;

/// The groups of one `--tags`. Spelt as a `Vec`, clap would take each for a value of its own.
type TagList = Vec<TagGroup>;

/// Predict a site's error, and list its receivers, battery life, price and survey
#[derive(clap::Args)]
#[command(after_help = "Examples:
  plils plan my-site
  plils plan my-site --anchors 12 --tags 30 --report plan.html
  plils plan my-site --tags 28@1s,150@60s --listen-ms 480
  plils plan my-site --anchors 12 --out my-site/anchors.csv")]
pub struct Args {
    /// The site's folder, with an outline in site.toml or anchors in anchors.csv
    site: PathBuf,
    /// Propose a layout for this many anchors, on all floors together [default: judge those in anchors.csv, if any]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(i64::from(MIN_ANCHORS)..=i64::from(MAX_ANCHORS)))]
    anchors: Option<u16>,
    /// How many things will be tracked: a number that report in every window, or groups such as
    /// 28@1s,150@60s. A period is in ms, s or min, and is 1 to 255 whole windows and at most 600 s
    #[arg(long, value_name = "N[@PERIOD]", default_value = "1", value_parser = TagGroup::parse_list)]
    tags: Vec<TagList>,
    /// How long each tag listens for a frame [default: as long as a window allows]
    #[arg(long, value_name = "MS")]
    listen_ms: Option<u32>,
    /// The hardware [default: the site's]
    #[arg(long, value_parser = super::options::device())]
    device: Option<Device>,
    /// Metres between survey points [default: 1.5, or 2 with scanners, or about five points with UWB]
    #[arg(long, value_name = "METRES", value_parser = survey::parse_spacing_m)]
    spacing: Option<f64>,
    /// What an amplifier or antenna adds to each receiver
    #[arg(long, value_name = "DB", default_value_t = 0, value_parser = value_parser!(u8).range(..=30))]
    receiver_gain: u8,
    /// Write the anchors to this file, which must not have any yet
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Write the plan and its heat map as one HTML file
    #[arg(long, value_name = "HTML")]
    report: Option<PathBuf>,
    /// Print the plan as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<()> {
    let site = Site::open(&args.site)?;
    if let Some(path) = args.out.as_deref().filter(|path| path.exists()) {
        ensure!(
            anchors::read(path)?.is_empty(),
            "{} already has anchors; move it away, or name another file",
            path.display()
        );
    }
    let wanted = Requirements {
        device: args
            .device
            .or(site.config.main_device())
            .unwrap_or_default(),
        anchors: args.anchors,
        tags: args.tags.concat(),
        listen_ms: args.listen_ms,
        spacing_m: args.spacing,
        receiver_gain_db: args.receiver_gain.into(),
    };
    let plan = Plan::new(&site, &wanted)?;
    if let Some(path) = &args.out {
        anchors::write(
            path,
            &Vec::from_iter(plan.anchors.iter().map(PlannedAnchor::row)),
        )?;
    }
    if let Some(path) = &args.report {
        let (site, date) = (&site.title(), Utc::now());
        report::write(path, report::plan(Subject { site, date }, &plan))?;
    }
    let mut out = io::stdout().lock();
    if args.json {
        writeln!(out, "{}", serde_json::to_string(&plan)?)?;
    } else {
        for floor in &plan.floors {
            write_map(&mut out, &plan, floor)?;
            if plan.floors.len() > 1 {
                write_findings(&mut out, plan.findings_of(floor))?;
                writeln!(out)?;
            }
        }
        write_findings(&mut out, plan.findings())?;
        write_boards(&mut out, &plan)?;
    }
    Ok(())
}

fn write_map(out: &mut impl Write, plan: &Plan, floor: &PlannedFloor) -> io::Result<()> {
    let bounds = floor.outline.bounds();
    let cell_m = (bounds.size().x_m / MAP_CELLS[0]).max(bounds.size().y_m / MAP_CELLS[1]);
    let grid = Grid::new(
        bounds,
        cell_m.max(floor.error.error_m.grid.step().x_m * 1.5),
        usize::MAX,
    );
    let error_m = Raster::averaged(grid, floor.error.error_m.iter());
    let values = || error_m.iter().map(|(_, error_m)| error_m);
    let (least_m, most_m) = (
        values().fold(f64::MAX, f64::min),
        values().fold(0.0, f64::max),
    );
    let band_m = ((most_m - least_m) / SHADES.len() as f64).max(0.01);
    let shade =
        |error_m: f64| SHADES[(((error_m - least_m) / band_m) as usize).min(SHADES.len() - 1)];
    let mut cells: Vec<_> = error_m
        .values
        .iter()
        .map(|value| value.map_or("  ", shade))
        .collect();

    let (anchors, receivers) = (plan.anchors_on(floor.name), plan.receivers_on(floor.name));
    let marked = anchors.len() <= MOST_LISTED;
    let receivers = receivers.into_iter().map(|at| (at, "R "));
    let anchors = anchors.into_iter().map(|(_, at)| (at, "A "));
    for (at, mark) in receivers.chain(anchors).filter(|_| marked) {
        if let Some(cell) = grid.cell_at(at) {
            cells[cell] = mark;
        }
    }
    if let Some(name) = floor.name.given() {
        writeln!(out, "{name}")?;
    }
    for (index, row) in cells.chunks(grid.columns()).enumerate().rev() {
        let label = match index {
            0 => format!("{:.1}", bounds.min.y_m),
            _ if index + 1 == grid.rows() => format!("y {:.1}", bounds.max.y_m),
            _ => String::new(),
        };
        writeln!(out, "{label:>7} {}", row.concat().trim_end())?;
    }
    let (left, right) = (
        format!("{:.1}", bounds.min.x_m),
        format!("x {:.1}", bounds.max.x_m),
    );
    let width = (2 * grid.columns()).saturating_sub(left.len() + 1);
    writeln!(out, "        {left} {right:>width$}")?;
    let marks = match (marked, plan.network()) {
        (false, _) => "",
        (true, None) => "; A anchor",
        (true, Some(_)) => "; A anchor, R receiver",
    };
    writeln!(
        out,
        "        Predicted error: {least_m:.2} m {} {most_m:.2} m{marks}\n",
        SHADES.concat()
    )
}

fn write_findings(out: &mut impl Write, findings: Vec<Finding>) -> io::Result<()> {
    (findings.iter()).try_for_each(|it| writeln!(out, "{:14} {}", it.heading, it.text))
}

fn write_boards(out: &mut impl Write, plan: &Plan) -> io::Result<()> {
    let written = |place: Place| match place.floor.given() {
        Some(floor) => format!("{}  {floor}", place.position),
        None => place.position.to_string(),
    };
    if plan.proposed && plan.anchors.len() <= MOST_LISTED {
        writeln!(out, "\nAnchors")?;
        for anchor in &plan.anchors {
            writeln!(out, "{:>6}  {}", anchor.anchor, written(anchor.place))?;
        }
    }
    if (1..=MOST_LISTED).contains(&plan.receivers().len()) {
        writeln!(out, "\nReceivers")?;
        for (&place, number) in plan.receivers().iter().zip(1..) {
            writeln!(out, "{number:6}  {}", written(place))?;
        }
    }
    writeln!(out, "\nParts")?;
    for (count, part) in plan.parts() {
        writeln!(out, "{count:6} × {part}")?;
    }
    writeln!(out, "\n{CAVEAT}")
}
