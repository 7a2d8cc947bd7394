//! Lays out memory, so that an image cannot reach the boot loader, a SoftDevice or the settings.

use std::path::PathBuf;
use std::{env, fs, io};

use plils_protocol::nrf52::IMAGE;

fn main() -> io::Result<()> {
    // The boot loader keeps the first eight bytes of RAM.
    let script = format!(
        "MEMORY {{
            FLASH : ORIGIN = {}, LENGTH = {}
            RAM   : ORIGIN = 0x20000008, LENGTH = 256K - 8
        }}",
        IMAGE.start,
        IMAGE.len()
    );
    let folder = PathBuf::from(env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?);
    fs::write(folder.join("memory.x"), script)?;
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-link-search={}", folder.display());
    println!("cargo::rustc-link-arg=--nmagic");
    println!("cargo::rustc-link-arg=-Tlink.x");
    Ok(())
}
