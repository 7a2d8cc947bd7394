//! Independent, portable random streams from one seed.

use rand::SeedableRng;

/// The simulator's generator, which gives the same numbers on every platform.
pub type SimRng = rand_chacha::ChaCha8Rng;

/// What a stream is for. Separate streams keep, say, a longer survey from changing the room.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    AnchorField,
    Survey,
    Resting,
    Walking,
    Caller,
    ReceiverField,
    Boards,
    Air,
    LiveRoute,
    Channel,
    AnchorModule,
    /// The modules of receivers and live tags, and where those tags face at rest.
    Station,
    Wearer,
    ScannerClock,
    Advertiser,
}

pub(crate) fn stream(seed: u64, purpose: Purpose, index: u64) -> SimRng {
    let mut key = [0; 32];
    key[..8].copy_from_slice(&seed.to_le_bytes());
    key[8..16].copy_from_slice(&index.to_le_bytes());
    key[16] = purpose as u8;
    SimRng::from_seed(key)
}
