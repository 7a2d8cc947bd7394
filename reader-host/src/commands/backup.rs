//! `plils backup`

use std::path::PathBuf;

use anyhow::Result;

use crate::workflows::backup::{Contents, back_up};

/// Make a whole, consistent copy of a site with its history; it works while `plils run` does
#[derive(clap::Args)]
#[command(after_help = "Examples:
  plils backup my-site /media/stick/my-site-monday

The copy is a site. To restore it, stop the reader, and put the copy in the site's place.")]
pub struct Args {
    /// The site's folder
    site: PathBuf,
    /// A new or empty folder outside the site
    folder: PathBuf,
}

pub fn run(args: Args) -> Result<()> {
    let Contents { files, bytes } = back_up(&args.site, &args.folder)?;
    let (folder, megabytes) = (args.folder.display(), bytes as f64 / 1e6);
    eprintln!("copied {files} file(s) of {megabytes:.1} MB to {folder}");
    Ok(())
}
