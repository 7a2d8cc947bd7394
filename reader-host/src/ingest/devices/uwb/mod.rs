//! The UWB kits, which all print lines of text.
//!
//! Each kit's module gives the [`formats`] of its lines. A [`stream`] turns one port's bytes into rounds, which
//! the [`live`] decoder and the [`replay`] of a saved log then give their names and times.

mod arduino;
mod dwm1001;
mod dwm3001;
mod formats;
mod gatherer;
mod lines;
mod live;
mod mauwb;
mod replay;
mod shell;
mod stamps;
mod stream;
#[cfg(test)]
mod tests;
mod trek1000;

use std::collections::HashMap;
use std::ops;

use anyhow::{Result, bail};
use plils_engine::{AnchorId, Layout, Observation, Range, Readings};
use plils_site::{Device, anchors};
use strum::VariantArray;

use self::formats::Formats;
pub use self::lines::Sniffer;
pub use self::live::KitDecoder;
pub use self::replay::Replay;
pub use self::stream::Example;

/// A family of UWB kits with one format of lines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, VariantArray)]
pub enum Kit {
    /// The shell of Qorvo's PANS firmware.
    Dwm1001,
    /// The command-line firmware of Qorvo's QM33 SDK.
    Dwm3001,
    /// TREK1000 and its clones.
    Trek1000,
    /// The sketches of the arduino-dw1000 library.
    Arduino,
    /// Makerfabs' AT firmware.
    Mauwb,
}

impl Kit {
    /// The device that it is.
    pub fn device(self) -> Device {
        match self {
            Self::Dwm1001 => Device::Dwm1001,
            Self::Dwm3001 => Device::Dwm3001,
            Self::Trek1000 => Device::Trek1000,
            Self::Arduino => Device::ArduinoDw1000,
            Self::Mauwb => Device::Mauwb,
        }
    }

    /// How many rounds a second it makes as it comes from the factory, or is usually set to.
    pub fn usual_rate_hz(self) -> f64 {
        match self {
            Self::Dwm3001 => 5.0,
            Self::Dwm1001 | Self::Trek1000 | Self::Arduino | Self::Mauwb => 10.0,
        }
    }

    /// The kit whose ranges or positions `text` is a line of.
    fn printing(text: &str) -> Option<Self> {
        let is_data = |line| {
            !matches!(
                line,
                Line::Other | Line::Broken | Line::Idle | Line::Spans(_)
            )
        };
        (Self::VARIANTS.iter().copied())
            .find(|kit| kit.formats().mark(text) && is_data(kit.find(text).0))
    }

    /// The id of the anchor that has `name` in a site, if that name is one of this kit's ids.
    ///
    /// Letter case and leading zeros do not count, since spreadsheets change them.
    pub fn id_named(self, name: &str) -> Option<u16> {
        let name = anchors::plain_name(name.trim()).to_lowercase();
        match self {
            // A DWM1001's label is its id after `DW`.
            Self::Dwm1001 | Self::Dwm3001 | Self::Arduino => {
                hex_id(name.strip_prefix("dw").unwrap_or(&name))
            }
            Self::Trek1000 | Self::Mauwb => name.parse().ok(),
        }
    }

    /// An anchor's id as the kit prints it.
    pub fn spell_id(self, id: u16) -> String {
        match self {
            Self::Dwm1001 => format!("{id:04X}"),
            Self::Dwm3001 => format!("0x{id:04x}"),
            Self::Arduino => format!("{id:X}"),
            Self::Trek1000 | Self::Mauwb => id.to_string(),
        }
    }

    fn formats(self) -> &'static Formats {
        match self {
            Self::Dwm1001 => &dwm1001::FORMATS,
            Self::Dwm3001 => &dwm3001::FORMATS,
            Self::Trek1000 => &trek1000::FORMATS,
            Self::Arduino => &arduino::FORMATS,
            Self::Mauwb => &mauwb::FORMATS,
        }
    }

    /// The message in a line that has been unescaped, and where it lies.
    fn find(self, text: &str) -> (Line, ops::Range<usize>) {
        match self.formats().find(text) {
            (Line::Round(round) | Line::Part { part: round, .. }, place)
                if round.names_an_anchor_twice() =>
            {
                (Line::Broken, place)
            }
            found => found,
        }
    }
}

/// An anchor's id, and the range to it in metres.
type Reading = (u16, f64);

/// The ids of two anchors, and the range between them in metres.
type Span = ([u16; 2], f64);

/// One tag's ranges, as its kit gave them.
#[derive(Clone, Debug, Default, PartialEq)]
struct Round {
    /// `None` if the tag is the one at the port.
    tag: Option<u16>,
    /// Counts the tag's rounds, and wraps.
    sequence: Option<u8>,
    /// The clock of the board that printed it.
    clock_ms: Option<u32>,
    readings: Vec<Reading>,
}

impl Round {
    fn of(readings: Vec<Reading>) -> Self {
        Self {
            readings,
            ..Self::default()
        }
    }

    fn names_an_anchor_twice(&self) -> bool {
        let mut readings = self.readings.iter().enumerate();
        readings.any(|(index, (id, _))| self.readings[..index].iter().any(|other| other.0 == *id))
    }

    /// How many rounds lie between the tag's round number `last` and this one. A number that has
    /// stood still or gone back tells nothing.
    fn missed_since(&self, last: Option<u8>) -> u32 {
        let between = |(this, last): (u8, u8)| this.wrapping_sub(last).wrapping_sub(1);
        let missed = self.sequence.zip(last).map(between);
        missed.filter(|&missed| missed < 128).map_or(0, u32::from)
    }
}

/// What a line is, to one kit.
#[derive(Clone, Debug, PartialEq)]
enum Line {
    Round(Round),
    /// Some of a round's ranges, with its tag and number if the line has them.
    Part {
        part: Round,
        is_last: bool,
    },
    /// Ranges between anchors.
    Spans(Vec<Span>),
    /// Another print of the round before.
    Copy,
    /// A sign of a healthy kit that holds no range of a tag.
    Idle,
    /// The position that a DWM1001 tag has worked out for itself.
    OwnPosition,
    /// Data of a board that has no ranges to give, with advice for the user.
    WrongBoard(&'static str),
    /// It starts like a line of ranges, and is not one.
    Broken,
    /// A banner, a prompt, or something of another device.
    Other,
}

impl From<Option<Round>> for Line {
    fn from(round: Option<Round>) -> Self {
        round.map_or(Self::Broken, Self::Round)
    }
}

fn hex(digits: &str) -> Option<u32> {
    u32::from_str_radix(digits, 16).ok()
}

fn hex_id(text: &str) -> Option<u16> {
    let digits = text.strip_prefix("0x").or(text.strip_prefix("0X"));
    hex(digits.unwrap_or(text))?.try_into().ok()
}

fn finite(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|it: &f64| it.is_finite())
}

/// A site's anchors by their kit's ids.
struct AnchorIds {
    kit: Kit,
    layout: Layout,
    by_id: HashMap<u16, AnchorId>,
}

impl AnchorIds {
    fn new(kit: Kit, layout: &Layout) -> Result<Self> {
        let mut by_id = HashMap::new();
        for (anchor, named) in layout.iter() {
            let Some(id) = kit.id_named(&named.name) else {
                continue;
            };
            if let Some(other) = by_id.insert(id, anchor) {
                bail!(
                    "the anchors `{}` and `{}` are both the kit's anchor {}; remove one",
                    layout.name(other),
                    named.name,
                    kit.spell_id(id)
                );
            }
        }
        Ok(Self {
            kit,
            layout: layout.clone(),
            by_id,
        })
    }

    /// A range between two of the site's anchors, as a link of the first.
    fn link(&self, (ends, range_m): Span) -> Option<Observation> {
        let [from, to] = ends.map(|id| self.by_id.get(&id).copied());
        let ranges = vec![Range {
            anchor: to?,
            range_m,
        }];
        Some(Observation::of_links(
            self.layout.name(from?),
            Readings::Ranges(ranges),
        ))
    }

    /// The round's ranges to the site's anchors. The ids of any others go to `unknown`.
    fn resolve(&self, round: &Round, mut unknown: impl FnMut(String)) -> Readings {
        let mut ranges = Vec::with_capacity(round.readings.len());
        for &(id, range_m) in &round.readings {
            match self.by_id.get(&id) {
                Some(&anchor) => ranges.push(Range { anchor, range_m }),
                None => unknown(self.kit.spell_id(id)),
            }
        }
        Readings::Ranges(ranges)
    }
}
