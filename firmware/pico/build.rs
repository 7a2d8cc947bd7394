//! Lays out memory. Bare images are linked into that of a small microcontroller, and `cargo xtask
//! firmware` holds each to its own budget. Full images have the room to run from RAM.

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let full = env::var_os("CARGO_FEATURE_FULL").is_some();
    // The last 8K of the Pico's 2048K hold the settings.
    let (flash, ram) = if full {
        ("2040K", "256K")
    } else {
        ("32K", "4K")
    };
    let mut script = include_str!("memory.x.in")
        .replace("@FLASH@", flash)
        .replace("@RAM@", ram);
    if full {
        script += include_str!("code-in-ram.x");
    }
    let folder = PathBuf::from(env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?);
    fs::write(folder.join("memory.x"), script)?;
    println!("cargo::rerun-if-changed=memory.x.in");
    println!("cargo::rerun-if-changed=code-in-ram.x");
    println!("cargo::rustc-link-search={}", folder.display());
    println!("cargo::rustc-link-arg=--nmagic");
    println!("cargo::rustc-link-arg=-Tlink.x");
    if full {
        println!("cargo::rustc-link-arg=-Tdefmt.x");
    } else {
        println!("cargo::rustc-link-arg=--icf=all");
    }
    Ok(())
}
