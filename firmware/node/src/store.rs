//! Settings in flash, safe against a power loss at any moment.
//!
//! Two sectors each hold a checksummed [`Record`]. A write replaces the older, so the newer is
//! still there if the write is cut short.

use plils_protocol::settings::{RECORD_BYTES, Record, Settings};

/// Two sectors of flash, numbered 0 and 1, that firmware updates leave alone.
pub trait Flash {
    /// The start of `sector`.
    fn read(&self, sector: usize) -> [u8; RECORD_BYTES];

    /// Erases `sector` and writes `bytes` at its start.
    fn replace(&mut self, sector: usize, bytes: &[u8; RECORD_BYTES]);
}

/// The settings last saved in full.
pub fn load(flash: &impl Flash) -> Option<Settings> {
    newest(flash)?.1.settings
}

/// Saves `settings`, or that there are none.
pub fn save(flash: &mut impl Flash, settings: Option<Settings>) {
    let (sector, generation) = match newest(flash) {
        Some((_, record)) if record.settings == settings => return,
        Some((sector, record)) => (1 - sector, record.generation.wrapping_add(1)),
        None => (0, 0),
    };
    let record = Record {
        generation,
        settings,
    };
    if let Ok(bytes) = record.encode() {
        flash.replace(sector, &bytes);
    }
}

fn newest(flash: &impl Flash) -> Option<(usize, Record)> {
    let records = (0..2).filter_map(|sector| Some((sector, Record::decode(&flash.read(sector))?)));
    records.max_by_key(|(_, record)| record.generation)
}

#[cfg(test)]
mod tests {
    use plils_protocol::settings::Identity;

    use super::*;
    use crate::member::tests::schedule;

    /// Flash that loses power after writing `survives` bytes.
    #[derive(Clone)]
    struct Fragile {
        sectors: [[u8; RECORD_BYTES]; 2],
        survives: usize,
    }

    impl Flash for Fragile {
        fn read(&self, sector: usize) -> [u8; RECORD_BYTES] {
            self.sectors[sector]
        }

        fn replace(&mut self, sector: usize, bytes: &[u8; RECORD_BYTES]) {
            self.sectors[sector] = [0xff; RECORD_BYTES];
            self.sectors[sector][..self.survives].copy_from_slice(&bytes[..self.survives]);
        }
    }

    fn settings(id: u16) -> Option<Settings> {
        Some(Settings {
            serial: 1,
            identity: Identity::Receiver { id },
            plan: schedule().plan().clone(),
        })
    }

    #[test]
    fn a_write_cut_at_any_byte_leaves_the_settings_before_it() {
        let mut flash = Fragile {
            sectors: [[0xff; RECORD_BYTES]; 2],
            survives: RECORD_BYTES,
        };
        for next in [settings(1), settings(2), None, settings(3)] {
            for survives in 0..RECORD_BYTES {
                let mut cut = Fragile {
                    survives,
                    ..flash.clone()
                };
                save(&mut cut, next.clone());
                assert_eq!(load(&cut), load(&flash));
            }
            save(&mut flash, next.clone());
            assert_eq!(load(&flash), next);
        }
    }
}
