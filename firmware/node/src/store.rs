//! Settings in flash, safe against a power loss at any moment.
//!
//! Two sectors each hold a checksummed [`Record`]. A write replaces the older, so the newer is
//! still there if the write is cut short.

use plils_protocol::Key;
use plils_protocol::settings::{Amendment, KeylessRecord, RECORD_BYTES, Record, Settings};

/// Two sectors of flash, numbered 0 and 1, that firmware updates leave alone.
pub trait Flash {
    /// The start of `sector`.
    fn read(&self, sector: usize) -> [u8; RECORD_BYTES];

    /// Erases `sector` and writes `bytes` at its start.
    fn replace(&mut self, sector: usize, bytes: &[u8; RECORD_BYTES]);
}

/// The settings and the key last saved in full.
pub fn load(flash: &impl Flash) -> Option<(Settings, Key)> {
    newest(flash)?.1.settings
}

/// The settings of a board that has not been set up since sites have keys.
pub fn load_keyless(flash: &impl Flash) -> Option<Settings> {
    let (_, record) = newest_keyless(flash).filter(|_| newest(flash).is_none())?;
    record.settings
}

/// Saves `settings`, or that there are none. Then no key is left in either sector.
pub fn save(flash: &mut impl Flash, settings: Option<(Settings, Key)>) {
    let (sector, generation) = match (newest(flash), newest_keyless(flash)) {
        (Some((_, record)), _) if settings.is_some() && record.settings == settings => return,
        (Some((sector, record)), _) => (1 - sector, record.generation.wrapping_add(1)),
        (None, keyless) => (keyless.map_or(0, |(sector, _)| 1 - sector), 0),
    };
    let record = Record {
        generation,
        settings,
    };
    flash.replace(sector, &record.encode());
    if record.settings.is_none() {
        flash.replace(1 - sector, &record.encode());
    }
}

/// Makes a change to the saved settings. The role that asks for it has checked that it can work.
pub fn amend(flash: &mut impl Flash, amendment: &Amendment) {
    if let Some((sector, mut record)) = newest(flash)
        && let Some((settings, _)) = &mut record.settings
    {
        settings.amend(amendment);
        record.generation = record.generation.wrapping_add(1);
        flash.replace(1 - sector, &record.encode());
    }
}

#[inline(never)]
fn newest(flash: &impl Flash) -> Option<(usize, Record)> {
    let generation = |sector| Record::decode(&flash.read(sector)).map(|it| it.generation);
    let sector = usize::from(generation(1) > generation(0));
    Some((sector, Record::decode(&flash.read(sector))?))
}

fn newest_keyless(flash: &impl Flash) -> Option<(usize, KeylessRecord)> {
    let read = |sector| Some((sector, KeylessRecord::decode(&flash.read(sector))?));
    let records = (0..2).filter_map(read);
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
        is_off: bool,
    }

    const ERASED: Fragile = Fragile {
        sectors: [[0xff; RECORD_BYTES]; 2],
        survives: RECORD_BYTES,
        is_off: false,
    };

    impl Flash for Fragile {
        fn read(&self, sector: usize) -> [u8; RECORD_BYTES] {
            self.sectors[sector]
        }

        fn replace(&mut self, sector: usize, bytes: &[u8; RECORD_BYTES]) {
            if self.is_off {
                return;
            }
            self.is_off = self.survives < RECORD_BYTES;
            self.sectors[sector] = [0xff; RECORD_BYTES];
            self.sectors[sector][..self.survives].copy_from_slice(&bytes[..self.survives]);
        }
    }

    fn settings(id: u16) -> Option<(Settings, Key)> {
        let settings = Settings {
            serial: 1,
            identity: Identity::Receiver { id },
            plan: schedule().plan().clone(),
            revision: 0,
        };
        Some((settings, Key([id as u8; 16])))
    }

    #[test]
    fn a_write_cut_at_any_byte_leaves_the_settings_before_it() {
        let mut flash = ERASED;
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

    #[test]
    fn a_board_that_forgets_keeps_no_key() {
        let mut flash = ERASED;
        for next in [settings(7), settings(9), None] {
            save(&mut flash, next);
        }
        let bytes = flash.sectors.as_flattened();
        assert!(!bytes.windows(16).any(|it| it == [7; 16] || it == [9; 16]));
    }

    #[test]
    fn a_new_plan_is_stored_whole_or_not_at_all() {
        let mut flash = ERASED;
        save(&mut flash, settings(1));
        let (mut expected, key) = settings(1).unwrap();
        (expected.revision, expected.plan.window_ms) = (5, 2000);
        for survives in 0..=RECORD_BYTES {
            let mut cut = Fragile {
                survives,
                ..flash.clone()
            };
            let (revision, plan) = (5, expected.plan.clone());
            amend(&mut cut, &Amendment::Plan { revision, plan });
            let whole = (survives == RECORD_BYTES).then(|| (expected.clone(), key));
            assert_eq!(load(&cut), whole.or(settings(1)));
        }
    }
}
