//! Builds the archives from which Plils is installed without Rust.
//!
//! The binaries are linked against musl, because a static glibc cannot look up host names.

use std::env;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use flate2::write::GzEncoder;

use crate::{firmware, workspace};

const TARGETS: [&str; 2] = ["x86_64-unknown-linux-musl", "aarch64-unknown-linux-musl"];
/// Files that go from the checkout to the top of each archive.
const FILES: [&str; 5] = [
    "CHANGELOG.md",
    "LICENSE-APACHE",
    "LICENSE-MIT",
    "README.md",
    "reader-host/systemd/plils@.service",
];

#[derive(clap::Args)]
pub struct Args {
    /// Build only for this target
    #[arg(long, value_parser = TARGETS, default_values = TARGETS)]
    target: Vec<String>,
    /// Hardly optimise, and write to target/dist-quick. Such archives are only fit for tests
    #[arg(long)]
    quick: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let (profile, folder) = match args.quick {
        true => ("quick", "target/dist-quick"),
        false => ("release", "target/dist"),
    };
    let mut build = workspace::cargo("build --locked -p plils --target-dir target --profile");
    build.args([profile, "--config=profile.release.strip=true"]);
    for target in &args.target {
        check_tools(target)?;
        // Rust brings this linker and musl itself, so the host needs no cross linker.
        let linker = format!("--config=target.{target}.linker='rust-lld'");
        build.args(["--target", target, &linker]);
    }
    firmware::run()?;
    ensure!(build.status()?.success(), "the reader does not build");
    for target in &args.target {
        let name = format!("plils-{target}");
        let bytes = archive(
            &format!("target/{target}/{profile}/plils"),
            Path::new(&name),
        )?;
        workspace::write_atomically(&workspace::path(folder), &format!("{name}.tar.gz"), &bytes)?;
        println!("Wrote {folder}/{name}.tar.gz, {} bytes", bytes.len());
    }
    Ok(())
}

/// Says what is missing now, rather than minutes into the build.
fn check_tools(target: &str) -> Result<()> {
    let libraries = Command::new("rustc")
        .args(["--print", "target-libdir", "--target", target])
        .output()?;
    ensure!(
        Path::new(str::from_utf8(&libraries.stdout)?.trim_end()).is_dir(),
        "Rust has no standard library for {target}; run `rustup target add {target}`"
    );
    // The `cc` crate, which compiles SQLite, ring and mimalloc, looks in the same two places.
    let variable = format!("CC_{}", target.replace('-', "_"));
    let compiler = format!("{}-gcc", target.replace("-unknown", ""));
    let found = Command::new(&compiler).arg("--version").output();
    ensure!(
        env::var_os(&variable).is_some() || found.is_ok_and(|it| it.status.success()),
        "the C compiler {compiler} is missing; install it (on Debian, `bash .ci/ensure-dist-tools` \
         does), name another for musl in {variable}, or choose the other archive with --target"
    );
    Ok(())
}

/// A gzipped tar file with `binary` and all that goes with it, in the folder `top`.
fn archive(binary: &str, top: &Path) -> Result<Vec<u8>> {
    let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
    // Leaves out the builder's user, umask and times.
    tar.mode(tar::HeaderMode::Deterministic);
    let mut add = |source: &str, folder: &str| {
        let name = Path::new(source).file_name().unwrap_or_default();
        tar.append_path_with_name(workspace::path(source), top.join(folder).join(name))
            .with_context(|| format!("cannot archive {source}"))
    };
    add(binary, "")?;
    for image in firmware::shipped() {
        add(&format!("target/firmware/{image}.uf2"), "firmware")?;
    }
    for file in FILES {
        add(file, "")?;
    }
    tar.append_dir_all(top.join("docs"), workspace::path("docs"))?;
    Ok(tar.into_inner()?.finish()?)
}
