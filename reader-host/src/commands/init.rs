//! `plils init`

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use plils_site::{Change, Device, Site, anchors};

const TEMPLATE: &str = include_str!("init.toml");

/// Make a site folder to start from, with a commented site.toml
#[derive(clap::Args)]
#[command(after_help = "Examples:
  plils init my-site
  plils init hall --size 30x18.5 --device dwm1001")]
pub struct Args {
    /// The folder. Files that it already has are left alone
    site: PathBuf,
    /// The floor's width and depth in metres
    #[arg(long, value_name = "WxD", default_value = "6x4", value_parser = parse_size)]
    size: (f64, f64),
    /// The hardware
    #[arg(long, default_value = "nrf24", value_parser = super::options::device())]
    device: Device,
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
    let folder = args.site.display();
    fs::create_dir_all(&args.site).with_context(|| format!("cannot make {folder}"))?;
    let mut change = Change::begin(&args.site)?;
    let site = Site::unread(&args.site);
    if let Some(path) = site.existing(Site::CONFIG) {
        bail!("{} exists already", path.display());
    }
    let whole_path = args.site.canonicalize()?;
    let name = whole_path.file_name().unwrap_or_default().to_string_lossy();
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
