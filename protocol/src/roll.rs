//! The roll call: which references share one clock.
//!
//! When a roll call begins, each reference knows only of itself. Every beacon carries a page of
//! what its sender knows, and listeners add it to their own. By the end, every node knows all the
//! references that it is linked to over any number of hops. One that is missing is dead, or cut off.

use crate::ReferenceId;

/// Bytes in a page, each bit of which stands for one id.
pub const PAGE_BYTES: usize = 16;
/// Pages in a roll.
pub const PAGES: usize = (ReferenceId::MAX as usize + 1) / (8 * PAGE_BYTES);

/// The part of a roll that fits into a beacon.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Page {
    /// Which page this is; only the lowest three bits count.
    pub number: u8,
    /// Bit `i % 8` of byte `i / 8` stands for the id `128 × number + i`.
    pub bits: [u8; PAGE_BYTES],
}

/// A set of references.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Roll(pub(crate) [[u8; PAGE_BYTES]; PAGES]);

impl Roll {
    /// Adds one reference.
    pub fn insert(&mut self, id: ReferenceId) {
        let bit = usize::from(id.get());
        self.0.as_flattened_mut()[bit / 8] |= 1 << (bit % 8);
    }

    /// Whether `id` answered.
    pub fn contains(&self, id: ReferenceId) -> bool {
        let bit = usize::from(id.get());
        self.0.as_flattened()[bit / 8] & (1 << (bit % 8)) != 0
    }

    /// The references that answered, in ascending order.
    pub fn iter(&self) -> impl Iterator<Item = ReferenceId> {
        (1..=ReferenceId::MAX)
            .filter_map(ReferenceId::new)
            .filter(|&id| self.contains(id))
    }

    /// Adds the references on `page`.
    pub fn merge(&mut self, page: &Page) {
        let own = &mut self.0[usize::from(page.number) % PAGES];
        own.iter_mut()
            .zip(&page.bits)
            .for_each(|(own, heard)| *own |= heard);
    }

    /// One of the pages that are not empty; random values of `choice` give each its turn.
    pub fn page(&self, choice: u32) -> Page {
        let used = || (0..PAGES).filter(|&number| self.0[number].iter().any(|&bits| bits != 0));
        let number = used()
            .nth(choice as usize % used().count().max(1))
            .unwrap_or(0);
        Page {
            number: number as u8,
            bits: self.0[number],
        }
    }
}
