//! What travels whole from one end of the network to the other.
//!
//! A message is its kind, its origin, a tick, a body and a code. The code also covers the epoch,
//! which is not sent. Every station checks the code and the tick, so that neither a forgery nor a
//! recording gets past the first. It reads no further, so a later version can add kinds.

use heapless::Vec;
use serde::{Deserialize, Serialize};

use crate::advert::Advert;
use crate::bits::{BitReader, BitWriter};
use crate::key::{Context, MAC_BYTES};
use crate::order::{Order, Posting};
use crate::packet::PacketError;
use crate::schedule::Plan;
use crate::tick::{Epoch, Stamp, Tick};
use crate::{Key, Mac};

/// The longest message. The fullest frame takes 194 bytes.
pub const MAX_MESSAGE_BYTES: usize = 196;
/// A message is carried for no longer than this, and a command is obeyed for no longer.
pub const MAX_AGE_TICKS: u32 = 4000;

const LABEL_BYTES: usize = 7;

/// What a message's body is. Stations carry kinds that they do not know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind(pub u8);

impl Kind {
    /// A random number. Its acknowledgement proves that a clock is live and not a recording.
    pub const CHALLENGE: Self = Self(0);
    /// A target's [`Frame`](crate::frame::Frame).
    pub const FRAME: Self = Self(1);
    /// A reference's [`Report`](crate::report::Report).
    pub const REPORT: Self = Self(2);
    const ORDER: Self = Self(3);
    const PLAN: Self = Self(4);
    /// A receiver's [`Proof`].
    pub const PROOF: Self = Self(5);
}

/// All that a station needs to know of a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label {
    /// What it is.
    pub kind: Kind,
    /// The id of the board that made it, among those of its role.
    pub origin: u16,
    /// When it was made.
    pub tick: Tick,
    /// Its code, which also tells it from every other.
    pub mac: Mac,
}

/// The bytes of a message, which may yet be forged.
#[derive(Clone, Copy, Debug)]
pub struct Unchecked<'a> {
    label: Label,
    sealed: &'a [u8],
}

impl<'a> Unchecked<'a> {
    /// Takes bytes that are long enough to be a message.
    pub fn new(bytes: &'a [u8]) -> Result<Self, PacketError> {
        let too_short = PacketError::Field("length");
        let (sealed, mac) = bytes.split_last_chunk().ok_or(too_short)?;
        let &[kind, low, high, tick @ ..] = sealed.first_chunk::<LABEL_BYTES>().ok_or(too_short)?;
        let label = Label {
            kind: Kind(kind),
            origin: u16::from_le_bytes([low, high]),
            tick: Tick(u32::from_le_bytes(tick)),
            mac: Mac(*mac),
        };
        Ok(Self { label, sealed })
    }

    /// What it claims to be. Its epoch follows from its tick.
    pub fn label(&self) -> Label {
        self.label
    }

    /// Checks its code.
    pub fn open(self, epoch: Epoch, key: &Key) -> Result<Opened<'a>, PacketError> {
        if key.mac(Context::Message(epoch), self.sealed) != self.label.mac {
            return Err(PacketError::Unauthentic);
        }
        Ok(Opened {
            label: self.label,
            body: &self.sealed[LABEL_BYTES..],
        })
    }
}

/// A message that a board or the reader of this site has made.
#[derive(Clone, Copy, Debug)]
pub struct Opened<'a> {
    /// What it is.
    pub label: Label,
    body: &'a [u8],
}

impl<'a> Opened<'a> {
    pub(crate) fn body(&self, kind: Kind) -> Result<BitReader<'a>, PacketError> {
        if self.label.kind == kind {
            Ok(BitReader::new(self.body))
        } else {
            Err(PacketError::Field("kind"))
        }
    }
}

/// Room for one message.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message(Vec<u8, MAX_MESSAGE_BYTES, u8>);

impl Message {
    /// A copy of `bytes`, unless they are too many.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        bytes.try_into().ok().map(Self)
    }

    /// Its bytes.
    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// Checks its code.
    pub fn open(&self, epoch: Epoch, key: &Key) -> Result<Opened<'_>, PacketError> {
        Unchecked::new(&self.0)?.open(epoch, key)
    }

    /// Becomes a message that lacks only its code. It is written in place, and sealed in a step of
    /// its own, since a small stack has no room for a copy or for both steps at once.
    pub(crate) fn draft(
        &mut self,
        (kind, origin, tick): (Kind, u16, Tick),
        body: impl FnOnce(&mut BitWriter),
    ) {
        self.0.clear();
        // It holds exactly this many.
        let _ = self.0.resize(MAX_MESSAGE_BYTES, 0);
        let mut writer = begin(&mut self.0, kind, origin, tick);
        body(&mut writer);
        let length = writer.len() + MAC_BYTES;
        self.0.truncate(length);
    }

    /// Gives a draft its code. `epoch` is that of its tick.
    pub fn seal(&mut self, epoch: Epoch, key: &Key) {
        seal(&mut self.0, epoch, key);
    }

    /// The sealed message that `draft` writes.
    pub fn sealed(epoch: Epoch, key: &Key, draft: impl FnOnce(&mut Self)) -> Self {
        let mut message = Self::default();
        draft(&mut message);
        message.seal(epoch, key);
        message
    }
}

/// The smallest message, which a board sends before it believes a clock.
#[derive(Clone, Copy, Debug, Default)]
pub struct Challenge([u8; LABEL_BYTES + 4 + MAC_BYTES]);

impl Challenge {
    /// `nonce` must be new, so that no recorded acknowledgement fits.
    pub fn seal(stamp: Stamp, nonce: u32, key: &Key) -> Self {
        let mut challenge = Self::default();
        begin(&mut challenge.0, Kind::CHALLENGE, 0, stamp.tick).put(nonce, 32);
        seal(&mut challenge.0, stamp.epoch, key);
        challenge
    }

    /// Its bytes.
    pub fn bytes(&self) -> &[u8] {
        &self.0
    }
}

/// A receiver's answer to the reader's random number, which shows the network's time to be later
/// than that number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Proof {
    /// The reader's number.
    pub nonce: [u8; 8],
}

impl Proof {
    /// The message of the receiver `id`, whose clock shows `stamp`.
    pub fn seal(&self, id: u16, stamp: Stamp, key: &Key) -> Message {
        let body = |writer: &mut BitWriter| writer.bytes(&self.nonce);
        Message::sealed(stamp.epoch, key, |it| {
            it.draft((Kind::PROOF, id, stamp.tick), body)
        })
    }

    /// Reads one.
    pub fn read(message: &Opened) -> Result<Self, PacketError> {
        let mut reader = message.body(Kind::PROOF)?;
        let nonce = reader.array();
        reader.finish().map(|()| Self { nonce })
    }
}

/// What the reader asks a receiver to pass on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Command {
    /// An order to post.
    Post(Posting),
    /// A new plan to advertise.
    Adopt(Advert),
}

impl Command {
    /// The message that posts `order`. `stamp` is the receiver's time, as it last told it.
    pub fn post(order: Order, stamp: Stamp, key: &Key) -> Message {
        let body = |writer: &mut BitWriter| writer.bytes(&order.to_bytes());
        Message::sealed(stamp.epoch, key, |it| {
            it.draft((Kind::ORDER, 0, stamp.tick), body)
        })
    }

    /// The message that spreads `advert`, in the same way.
    pub fn adopt(advert: &Advert, stamp: Stamp, key: &Key) -> Message {
        let body = |writer: &mut BitWriter| advert.write(writer);
        Message::sealed(stamp.epoch, key, |it| {
            it.draft((Kind::PLAN, 0, stamp.tick), body)
        })
    }

    /// Reads a message that a receiver with the plan `own` has been given.
    pub fn read(message: &Opened, own: &Plan) -> Result<Self, PacketError> {
        let mut reader = BitReader::new(message.body);
        let command = match message.label.kind {
            Kind::ORDER => Self::Post(Posting::of_bytes(reader.array(), message.label.tick)),
            Kind::PLAN => Self::Adopt(Advert::read(&mut reader, own)),
            _ => return Err(PacketError::Field("kind")),
        };
        reader.finish().map(|()| command)
    }
}

/// The code that ends the bytes of a message.
pub fn mac_of(message: &[u8]) -> Mac {
    Mac(message.last_chunk().copied().unwrap_or_default())
}

/// Writes a label into `bytes`, which are zeros, and goes on to the body.
#[inline(never)]
fn begin(bytes: &mut [u8], kind: Kind, origin: u16, tick: Tick) -> BitWriter<'_> {
    let mut writer = BitWriter::new(bytes);
    writer.put(u32::from(origin) << 8 | u32::from(kind.0), 24);
    writer.put(tick.0, 32);
    writer
}

#[inline(never)]
fn seal(bytes: &mut [u8], epoch: Epoch, key: &Key) {
    if let Some((sealed, mac)) = bytes.split_last_chunk_mut() {
        *mac = key.mac(Context::Message(epoch), sealed).0;
    }
}
