//! `plils place`

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use plils_engine::{Anchor, AnchorName, FloorName, Layout, Point};
use plils_site::anchors::{self, AnchorRow};
use plils_site::wording::quoted_list;
use plils_site::{Change, Site};

use super::kit_log::LogArgs;
use super::options::number_within;
use crate::workflows::placing::{self, Choices, Found};
use crate::workflows::survey::find_floor;

/// Find the UWB anchors from the ranges of a walk
#[derive(clap::Args)]
#[command(
    after_help = "Positions in the site's anchors.csv count as rough guesses, and heights as measured.

Examples:
  plils place my-site walk.csv
  plils place my-site tag.log --device dwm1001 --pin 0A1F=0,0 --pin 4C02=8,0 --mirror"
)]
pub struct Args {
    /// The site's folder, with or without anchors.csv
    site: PathBuf,
    /// The ranges of a tag that was carried all over one floor, for about two minutes
    file: PathBuf,
    /// Where to write the anchors [default: SITE/anchors.csv, unless a survey or model rests on it]
    #[arg(long, value_name = "ANCHORS")]
    out: Option<PathBuf>,
    /// Given twice: the first anchor is put at its point, and the second in the direction of its own
    #[arg(long = "pin", value_name = "ANCHOR=X,Y", value_parser = pin)]
    pins: Vec<(AnchorName, Point)>,
    /// Give the mirror image of what the listed positions suggest, or of the usual one
    #[arg(long)]
    mirror: bool,
    /// How high the tag was carried, in metres
    #[arg(long, value_name = "METRES", value_parser = number_within(placing::HEIGHTS_M))]
    height: Option<f64>,
    /// The floor that was walked, on a site that has several
    #[arg(long, value_name = "NAME")]
    floor: Option<FloorName>,
    /// The id of the tag that was carried [default: all in the file]
    #[arg(long, value_name = "T")]
    tag: Option<String>,
    /// Print each anchor as a line of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    log: LogArgs,
}

fn pin(text: &str) -> Result<(AnchorName, Point), &'static str> {
    let read = || {
        let (name, at) = text.rsplit_once('=')?;
        let (x, y) = at.split_once(',')?;
        Some((
            name.trim().into(),
            Point::new(x.trim().parse().ok()?, y.trim().parse().ok()?),
        ))
    };
    read().ok_or("expected ANCHOR=X,Y in metres, such as door=0,2.5")
}

pub fn run(args: Args) -> Result<()> {
    let site = Site::open(&args.site)?;
    let floor = find_floor(&site.layout(), args.floor.unwrap_or_default())?;
    let (named, mut walk) = args.log.read_walk(&args.file, &site.layout())?;
    if let Some(tag) = &args.tag {
        walk.retain(|it| *it.tag == **tag || it.is_of_links());
        ensure!(
            walk.iter().any(|it| !it.is_of_links()),
            "{} has no tag `{tag}`",
            args.file.display()
        );
    }
    let is_here = |it: &&Anchor| it.floor == floor || it.floor.is_empty();
    let own = named.anchors.iter().filter(is_here).cloned().collect();
    let own = Layout::of_one_floor(own, named.outline(floor).cloned());
    let choices = Choices {
        pins: args.pins,
        is_mirrored: args.mirror,
        height_m: args.height,
    };
    let outcome = placing::place(&own, walk.iter().map(|it| (&named, it)), &choices)
        .with_context(|| args.file.display().to_string())?;

    print(&outcome.anchors, args.json)?;
    outcome.notes.iter().for_each(|note| eprintln!("{note}"));
    if let Some(fault) = outcome.fault {
        bail!("{fault}. Nothing was written");
    }
    let path = site.path(Site::ANCHORS);
    let is_surveyed = site.existing(Site::SURVEY).is_some();
    let is_placed = site
        .anchors
        .iter()
        .any(|it| it.position.is_some() && (it.floor == floor || floor.is_empty()));
    if args.out.is_none() && is_placed && (is_surveyed || site.existing(Site::MODEL).is_some()) {
        eprintln!(
            "Nothing was written, since the site's survey or model rests on the listed positions. \
             To replace them, give --out {}",
            path.display()
        );
        return Ok(());
    }
    if is_surveyed {
        eprintln!(
            "The site's survey holds only if its positions have the same origin and axes as these."
        );
    }
    write(
        &args.out.unwrap_or(path),
        site.anchors,
        &outcome.anchors,
        floor,
    )
}

fn print(anchors: &[Found], is_json: bool) -> Result<()> {
    let mut out = io::stdout().lock();
    if is_json {
        return (anchors.iter())
            .try_for_each(|it| Ok(writeln!(out, "{}", serde_json::to_string(it)?)?));
    }
    let width = (anchors.iter()).fold("anchor".len(), |most, it| {
        most.max(it.anchor.chars().count())
    });
    writeln!(
        out,
        "{:width$}       x_m       y_m     z_m  radius_m",
        "anchor"
    )?;
    for Found {
        anchor,
        position,
        z_m,
        radius_m,
        ..
    } in anchors
    {
        let (Point { x_m, y_m }, z_m) = (position, z_m.map_or("-".into(), |it| format!("{it:.2}")));
        writeln!(
            out,
            "{:width$}  {x_m:8.2}  {y_m:8.2}  {z_m:>6}  {radius_m:8.2}",
            &**anchor
        )?;
    }
    Ok(())
}

/// Writes the site's `rows` with the anchors that were found on `floor`, and keeps the file that was there.
fn write(path: &Path, mut rows: Vec<AnchorRow>, found: &[Found], floor: FloorName) -> Result<()> {
    let mut added = Vec::new();
    for Found {
        anchor,
        position,
        z_m,
        ..
    } in found
    {
        let index = rows
            .iter()
            .position(|row| row.name == *anchor)
            .unwrap_or_else(|| {
                added.push(anchor);
                rows.push(AnchorRow {
                    name: anchor.clone(),
                    ..AnchorRow::default()
                });
                rows.len() - 1
            });
        let row = &mut rows[index];
        (row.position, row.z_m, row.floor) =
            (Some(*position), *z_m, row.floor.given().unwrap_or(floor));
    }
    ensure!(
        path.is_file() || !path.exists(),
        "{} is not a file; choose another name",
        path.display()
    );
    let is_replaced = path.metadata().is_ok_and(|it| it.len() > 0);
    if is_replaced {
        anchors::read(path).with_context(|| {
            format!(
                "{} exists and is no list of anchors; choose another name",
                path.display()
            )
        })?;
    }
    let mut change = Change::beside(path)?;
    if is_replaced {
        change.keep_original(path)?;
    }
    anchors::stage(&mut change, path, &rows)?;
    change.commit()?;
    let new = (!added.is_empty()).then(|| format!(", which now lists {}", quoted_list(added)));
    let kept = if is_replaced {
        ". The old file is kept beside it"
    } else {
        ""
    };
    eprintln!("Wrote {}{}{kept}", path.display(), new.unwrap_or_default());
    Ok(())
}
