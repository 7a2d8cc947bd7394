//! The site's key, and the code by which its boards know each other's packets.

use core::fmt;
use core::hash::Hasher;

use serde::{Deserialize, Serialize};
use siphasher::sip::SipHasher24;

use crate::tick::Epoch;

/// The size of a [`Mac`]. A forger who sends without a pause needs 3,000 years for one lucky guess.
pub(crate) const MAC_BYTES: usize = 6;

/// The secret that a site's boards and its reader share. It cannot be printed.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Key(pub [u8; 16]);

/// A message authentication code: the first bytes of a SipHash-2-4.
#[derive(Clone, Copy, Debug, Default, Eq)]
pub struct Mac(pub(crate) [u8; MAC_BYTES]);

/// What is authenticated. It opens the hashed bytes, so that no code serves for two purposes.
#[derive(Clone, Copy)]
pub(crate) enum Context {
    /// A packet that stands alone.
    Packet,
    /// A message whose tick is in this epoch.
    Message(Epoch),
    /// The answer to the message with this code.
    Ack(Mac),
    /// Nothing: the code serves as a checksum.
    Check,
}

impl Key {
    /// The key of simulated boards. It is public, so a site that has set up a board never uses it.
    pub const SIMULATED: Self = Self(*b"plils simulation");

    /// A number that tells whether two keys are the same, and reveals nothing else.
    pub fn check(&self) -> u32 {
        let [a, b, c, d, ..] = self.mac(Context::Check, &[]).0;
        u32::from_le_bytes([a, b, c, d])
    }

    /// Kept out of line, so that the hash is linked once.
    #[inline(never)]
    pub(crate) fn mac(&self, context: Context, bytes: &[u8]) -> Mac {
        let mut opening = [0; 8];
        match context {
            Context::Packet => opening[0] = 1,
            Context::Message(Epoch(epoch)) => {
                opening[0] = 2;
                opening[1..5].copy_from_slice(&epoch.to_le_bytes());
            }
            Context::Ack(Mac(message)) => {
                opening[0] = 3;
                opening[1..=MAC_BYTES].copy_from_slice(&message);
            }
            Context::Check => opening[0] = 4,
        }
        let mut hasher = SipHasher24::new_with_key(&self.0);
        for piece in [&opening, bytes] {
            hasher.write(piece);
        }
        let [mac @ .., _, _] = hasher.finish().to_le_bytes();
        Mac(mac)
    }
}

/// A guard against accidents. It borrows the hash, so that a small board needs no CRC besides.
pub(crate) fn checksum(bytes: &[u8]) -> u16 {
    let [low, high, ..] = Key([0; 16]).mac(Context::Check, bytes).0;
    u16::from_le_bytes([low, high])
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Key(..)")
    }
}

impl PartialEq for Mac {
    /// It looks at every byte, so that its time does not tell a forger how many were right.
    fn eq(&self, other: &Self) -> bool {
        let bytes = self.0.iter().zip(&other.0);
        bytes.fold(0, |differences, (a, b)| differences | (a ^ b)) == 0
    }
}
