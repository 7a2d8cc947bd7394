//! Lays out memory. Bare images are linked into the nRF24LE1's, so they cannot outgrow it.

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let full = env::var_os("CARGO_FEATURE_FULL").is_some();
    // The last 8K of the Pico's 2048K hold the settings.
    let (flash, ram) = if full {
        ("2040K", "256K")
    } else {
        ("16K", "1K")
    };
    let script = include_str!("memory.x.in")
        .replace("@FLASH@", flash)
        .replace("@RAM@", ram);
    let folder = PathBuf::from(env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?);
    fs::write(folder.join("memory.x"), script)?;
    println!("cargo::rerun-if-changed=memory.x.in");
    println!("cargo::rustc-link-search={}", folder.display());
    println!("cargo::rustc-link-arg=--nmagic");
    println!("cargo::rustc-link-arg=-Tlink.x");
    if full {
        println!("cargo::rustc-link-arg=-Tdefmt.x");
    }
    Ok(())
}
