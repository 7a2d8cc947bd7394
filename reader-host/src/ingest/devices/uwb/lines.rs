//! Cuts a port's bytes into lines, in bounded memory.

use super::Kit;
use super::formats::unescape;

/// Three times the longest line of any kit: a DWM3001CDK's, with angles to eight anchors.
pub(super) const MAX_LINE_BYTES: usize = 4096;

/// A line that no kit prints.
pub(super) struct TooLong;

#[derive(Default)]
pub(super) struct Lines {
    /// The line so far. Once that is too long, it grows no further.
    partial: Vec<u8>,
    ended: u64,
    last_byte: u8,
}

impl Lines {
    /// The lines that `bytes` complete with their numbers, trimmed, and without the empty ones.
    pub fn split(&mut self, bytes: &[u8]) -> Vec<(u64, Result<String, TooLong>)> {
        let mut lines = Vec::new();
        for &byte in bytes {
            let is_too_long = self.partial.len() > MAX_LINE_BYTES;
            if matches!(byte, b'\r' | b'\n') {
                self.ended += u64::from([self.last_byte, byte] != *b"\r\n");
                match String::from_utf8_lossy(&self.partial).trim() {
                    "" if !is_too_long => {}
                    text if !is_too_long => lines.push((self.ended, Ok(text.to_owned()))),
                    _ => lines.push((self.ended, Err(TooLong))),
                }
                self.partial.clear();
            } else if !is_too_long {
                self.partial.push(byte);
            }
            self.last_byte = byte;
        }
        lines
    }
}

/// Recognises a UWB kit on a port where something else is expected.
#[derive(Default)]
pub struct Sniffer(Lines);

impl Sniffer {
    /// What to tell the user, if `bytes` complete a line of some kit.
    pub fn advice(&mut self, bytes: &[u8]) -> Option<String> {
        self.0.split(bytes).into_iter().find_map(|(_, text)| {
            let text = text.ok()?;
            let text = unescape(&text);
            Some(Kit::printing(&text)?.advice(&text))
        })
    }
}
