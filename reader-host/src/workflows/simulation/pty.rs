//! A pseudo-terminal that acts like a USB serial port.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use serialport::{SerialPort, TTYPort};

/// Chunks that may wait for a slow reader; later ones are dropped, as a board would drop them.
const QUEUED_CHUNKS: usize = 100;
const WRITE_TIMEOUT: Duration = Duration::from_secs(1);

/// The device's end of a pseudo-terminal, with a symbolic link to the reader's end.
pub struct Pty {
    port: TTYPort,
    outgoing: SyncSender<Vec<u8>>,
    link: PathBuf,
    terminal: PathBuf,
}

impl Pty {
    /// Makes the terminal and the link, which replaces only an earlier link to a terminal.
    pub fn create(link: &Path) -> Result<Self> {
        // With the other end closed, writes fail until a reader opens it, so none gets old bytes.
        let (mut port, reader_end) = TTYPort::pair().context("cannot make a pseudo-terminal")?;
        let terminal = PathBuf::from(reader_end.name().context("the terminal has no name")?);
        drop(reader_end);
        if link.symlink_metadata().is_ok() {
            let is_ours = link
                .read_link()
                .is_ok_and(|to| to.parent() == terminal.parent());
            ensure!(
                is_ours,
                "{} exists, and is not a link to a pseudo-terminal",
                link.display()
            );
            fs::remove_file(link).with_context(|| format!("cannot replace {}", link.display()))?;
        }
        std::os::unix::fs::symlink(&terminal, link)
            .with_context(|| format!("cannot make the link {}", link.display()))?;

        let mut writer = port.try_clone_native()?;
        writer.set_timeout(WRITE_TIMEOUT)?;
        port.set_timeout(Duration::ZERO)?;
        let (outgoing, chunks) = sync_channel::<Vec<u8>>(QUEUED_CHUNKS);
        thread::spawn(move || chunks.iter().for_each(|chunk| _ = writer.write_all(&chunk)));
        Ok(Self {
            port,
            outgoing,
            link: link.to_owned(),
            terminal,
        })
    }

    /// Sends `bytes` to the reader, if there is one. It never waits.
    pub fn send(&self, bytes: Vec<u8>) {
        if !bytes.is_empty() {
            _ = self.outgoing.try_send(bytes);
        }
    }

    /// What the reader has written. It never waits.
    pub fn receive(&mut self) -> Vec<u8> {
        let mut buffer = [0; 4096];
        let length = self.port.read(&mut buffer).unwrap_or(0);
        buffer[..length].to_vec()
    }
}

impl Drop for Pty {
    /// The system reuses terminals' names, so a link left behind could lead to someone's shell.
    fn drop(&mut self) {
        if self.link.read_link().is_ok_and(|to| to == self.terminal) {
            _ = fs::remove_file(&self.link);
        }
    }
}
