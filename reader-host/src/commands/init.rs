//! `plils init`

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use plils_site::{Change, Device, Site, anchors};

use crate::workflows::companion::Import;

const TEMPLATE: &str = include_str!("init.toml");

/// Make a site folder to start from, with a commented site.toml
#[derive(clap::Args)]
#[command(after_help = "Examples:
  plils init my-site
  plils init hall --size 30x18.5 --device dwm1001
  plils init home --from config.yaml")]
pub struct Args {
    /// The folder. Files that it already has are left alone
    site: PathBuf,
    /// The floor's width and depth in metres
    #[arg(long, value_name = "WxD", default_value = "6x4", value_parser = parse_size)]
    size: (f64, f64),
    /// The hardware
    #[arg(long, default_value = "nrf24", value_parser = super::options::device())]
    device: Device,
    /// Import the floors, rooms, nodes, broker and devices of an ESPresense Companion's config.yaml
    #[arg(long, value_name = "FILE", conflicts_with_all = ["size", "device"])]
    from: Option<PathBuf>,
}

fn parse_size(text: &str) -> Result<(f64, f64), &'static str> {
    let side = |text: &str| {
        let side_m = text.trim().replace(',', ".").parse().ok();
        side_m.filter(|side_m| (0.5..=10_000.0).contains(side_m))
    };
    let sides = text.split_once(['x', 'X', '×']);
    sides
        .and_then(|(width, depth)| side(width).zip(side(depth)))
        .ok_or("write it as in 6x4.5, with sides of 0.5 to 10000 m")
}

pub fn run(args: Args) -> Result<()> {
    match &args.from {
        Some(file) => import(&args.site, file),
        None => from_template(&args),
    }
}

/// Makes the folder, unless it has settings already.
fn begin(folder: &Path) -> Result<(Site, Change)> {
    fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    let (site, change) = (Site::unread(folder), Change::begin(folder)?);
    if let Some(path) = site.existing(Site::CONFIG) {
        bail!("{} exists already", path.display());
    }
    Ok((site, change))
}

fn name_of(folder: &Path) -> Result<String> {
    let whole_path = folder
        .canonicalize()
        .or_else(|_| std::path::absolute(folder))?;
    Ok(whole_path
        .file_name()
        .unwrap_or_default()
        .display()
        .to_string())
}

fn import(folder: &Path, file: &Path) -> Result<()> {
    let import = Import::read(file, &name_of(folder)?)?;
    let (site, mut change) = begin(folder)?;
    let (settings, list) = (site.path(Site::CONFIG), site.path(Site::ANCHORS));
    ensure!(!list.exists(), "{} exists already", list.display());
    let staged = change.staged(&settings);
    change.write(&settings, |file| {
        if import.has_password {
            keep_from_others(&staged)?;
        }
        Ok(file.write_all(import.settings.as_bytes())?)
    })?;
    anchors::stage(&mut change, &list, &import.anchors)?;
    change.commit()?;
    drop(change);
    for note in &import.notes {
        eprintln!("note: {note}");
    }
    let site = Site::open(folder)?;
    writeln!(
        io::stdout(),
        "Wrote {} with {} floor(s), {} zone(s), {} scanner(s) and {} tag(s). Next:
  plils run {}     the map, on which you pick the devices to follow",
        settings.display(),
        site.layout().floors.len(),
        site.config.zones.len(),
        site.anchors.len(),
        site.config.tags.len(),
        folder.display()
    )?;
    Ok(())
}

#[cfg(unix)]
fn keep_from_others(path: &Path) -> io::Result<()> {
    use std::os::unix::fs::PermissionsExt;
    fs::set_permissions(path, fs::Permissions::from_mode(0o600))
}

#[cfg(not(unix))]
fn keep_from_others(_: &Path) -> io::Result<()> {
    Ok(())
}

fn from_template(args: &Args) -> Result<()> {
    let (site, mut change) = begin(&args.site)?;
    let (folder, name) = (args.site.display(), name_of(&args.site)?);
    let (width_m, depth_m) = args.size;
    // A made-up outline would confine the fixes of a site that has its anchors already.
    let has_anchors = site
        .existing(Site::ANCHORS)
        .or(site.existing(Site::SURVEY))
        .is_some();
    let outline = format!(
        "{}outline = [[0, 0], [{width_m}, 0], [{width_m}, {depth_m}], [0, {depth_m}]]",
        if has_anchors { "# " } else { "" }
    );
    let text = TEMPLATE
        .replace("{outline}", &outline)
        .replace("{device}", args.device.into())
        .replace("{name}", &toml_edit::Value::from(&*name).to_string());
    change.write(&site.path(Site::CONFIG), |file| {
        Ok(file.write_all(text.as_bytes())?)
    })?;
    if !has_anchors {
        anchors::stage(&mut change, &site.path(Site::ANCHORS), &[])?;
    }
    change.commit()?;
    writeln!(
        io::stdout(),
        "Wrote {}. Next:
  plils plan {folder}    what to buy, and the error to expect
  plils run {folder}     the map, on which you draw the floor and place the anchors",
        site.path(Site::CONFIG).display()
    )?;
    Ok(())
}
