//! What a tag measured in one window or one ranging round.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{AnchorId, FloorName, Point, Tag};

/// How many power levels a reference sweeps: −18, −12, −6 and 0 dBm, in that order.
pub const LEVELS: usize = 4;

/// The minimum received power level: the weakest level at which an anchor was heard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mrpl {
    level: u8,
}

impl Mrpl {
    pub(crate) const CODES: [u8; LEVELS] = [8, 10, 12, 14];

    /// Reads the paper's code: 8, 10, 12 or 14 for −18 to 0 dBm.
    pub fn from_code(code: u8) -> Option<Self> {
        (0..)
            .zip(Self::CODES)
            .find(|&(_, known)| known == code)
            .map(|(level, _)| Self { level })
    }

    /// The paper's code. It keeps 0, far from the rest, for an anchor that was not heard.
    pub fn code(self) -> u8 {
        Self::CODES[usize::from(self.level)]
    }
}

/// One anchor's MRPL.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LinkMrpl {
    /// The anchor that was heard.
    pub anchor: AnchorId,
    /// The weakest level at which it was.
    pub mrpl: Mrpl,
}

/// How many of one anchor's packets a tag heard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LinkCounts {
    /// The anchor that sent them.
    pub anchor: AnchorId,
    /// The packets listened for at each level.
    pub sent: u16,
    /// The packets heard at each level, weakest first. None exceeds `sent`.
    pub heard: [u16; LEVELS],
}

impl LinkCounts {
    /// The weakest level heard, if any was.
    pub fn mrpl(&self) -> Option<Mrpl> {
        (0..)
            .zip(self.heard)
            .find(|&(_, heard)| heard > 0)
            .map(|(level, _)| Mrpl { level })
    }
}

/// The counts of one period h0.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Window {
    /// At most one entry for each anchor. An anchor with none was not heard, unless `cut`.
    pub links: Vec<LinkCounts>,
    /// The frame held only the strongest anchors, so the others are unknown.
    pub cut: bool,
}

impl Window {
    fn mrpls(&self) -> impl Iterator<Item = LinkMrpl> {
        self.links.iter().filter_map(|link| {
            let (anchor, mrpl) = (link.anchor, link.mrpl()?);
            Some(LinkMrpl { anchor, mrpl })
        })
    }
}

/// A measured distance from the tag to an anchor.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Range {
    /// The anchor that answered.
    pub anchor: AnchorId,
    /// The distance as the kit gave it: finite, but not always plausible.
    pub range_m: f64,
}

/// How strongly one anchor and the tag heard each other. Either of them may be the sender.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LinkStrength {
    /// The anchor.
    pub anchor: AnchorId,
    /// The received signal strength, which is finite.
    pub rssi_dbm: f64,
}

/// The signal strengths of one scan.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Strengths {
    /// At most one entry for each anchor. An anchor with none was not heard, unless `cut`.
    pub links: Vec<LinkStrength>,
    /// The others are unknown, as when each scanner reports in its own time.
    pub cut: bool,
}

/// The measurements of one observation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Readings {
    /// Packets heard at each power level.
    Counts(Window),
    /// Only the MRPL of each anchor heard, as in the paper's tables.
    Mrpl(Vec<LinkMrpl>),
    /// Signal strengths.
    Strengths(Strengths),
    /// At most one range for each anchor.
    Ranges(Vec<Range>),
}

impl Readings {
    /// Which kind these are.
    pub fn kind(&self) -> Kind {
        match self {
            Self::Counts(_) => Kind::Counts,
            Self::Mrpl(_) => Kind::Mrpl,
            Self::Strengths(_) => Kind::Strengths,
            Self::Ranges(_) => Kind::Ranges,
        }
    }

    /// The anchors that were heard or ranged.
    pub fn anchors_heard(&self) -> Box<dyn Iterator<Item = AnchorId> + '_> {
        match self {
            Self::Counts(window) => Box::new(window.mrpls().map(|link| link.anchor)),
            Self::Mrpl(links) => Box::new(links.iter().map(|link| link.anchor)),
            Self::Strengths(scan) => Box::new(scan.links.iter().map(|link| link.anchor)),
            Self::Ranges(ranges) => Box::new(ranges.iter().map(|range| range.anchor)),
        }
    }

    /// The ranges, or `None` for another kind of readings.
    pub fn ranges(&self) -> Option<&[Range]> {
        match self {
            Self::Ranges(ranges) => Some(ranges),
            Self::Counts(_) | Self::Mrpl(_) | Self::Strengths(_) => None,
        }
    }

    /// The signal strengths, or `None` for another kind of readings.
    pub fn strengths(&self) -> Option<&Strengths> {
        match self {
            Self::Strengths(scan) => Some(scan),
            Self::Counts(_) | Self::Mrpl(_) | Self::Ranges(_) => None,
        }
    }

    /// Drops the readings of the anchors that `keep` refuses. It may renumber the others.
    pub fn retain_anchors(&mut self, mut keep: impl FnMut(&mut AnchorId) -> bool) {
        match self {
            Self::Counts(window) => window.links.retain_mut(|link| keep(&mut link.anchor)),
            Self::Mrpl(links) => links.retain_mut(|link| keep(&mut link.anchor)),
            Self::Strengths(scan) => scan.links.retain_mut(|link| keep(&mut link.anchor)),
            Self::Ranges(ranges) => ranges.retain_mut(|range| keep(&mut range.anchor)),
        }
    }

    /// The MRPL of each anchor heard, or `None` for a kind of readings that has no power levels.
    pub fn mrpls(&self) -> Option<Vec<LinkMrpl>> {
        match self {
            Self::Counts(window) => Some(window.mrpls().collect()),
            Self::Mrpl(links) => Some(links.clone()),
            Self::Strengths(_) | Self::Ranges(_) => None,
        }
    }
}

/// A kind of [`Readings`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Kind {
    /// Packet counts.
    #[strum(to_string = "packet counts")]
    Counts,
    /// MRPL codes alone.
    #[strum(to_string = "MRPL codes")]
    Mrpl,
    /// Signal strengths.
    #[strum(to_string = "signal strengths")]
    Strengths,
    /// UWB ranges.
    #[strum(to_string = "ranges")]
    Ranges,
}

/// What one tag measured at one time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Observation {
    /// Who measured.
    pub tag: Tag,
    /// When, on any scale that rises for this tag. Without a time, nothing is filtered.
    pub time_s: Option<f64>,
    /// What was measured.
    pub readings: Readings,
}

impl Observation {
    /// What the anchor with this name has measured of the others.
    pub fn of_links(anchor: &str, readings: Readings) -> Self {
        Self {
            tag: Tag::of_anchor(anchor),
            time_s: None,
            readings,
        }
    }

    /// Whether it holds an anchor's [links](Tag::of_anchor), and so is of no tag.
    pub fn is_of_links(&self) -> bool {
        self.tag.anchor().is_some()
    }
}

/// An observation whose true position, or at least room, is known.
#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    /// What was measured.
    pub observation: Observation,
    /// Where the tag was. If only its `room` is known, this is no measurement.
    pub position: Point,
    /// The name of the [`Room`](crate::Room) that it was somewhere in, if no more is known.
    pub room: Option<Arc<str>>,
    /// How high the tag was above its floor, if known.
    pub z_m: Option<f64>,
    /// The floor that it was on.
    pub floor: FloorName,
}

impl Sample {
    /// Where the tag was, unless only its room is known.
    pub fn measured_position(&self) -> Option<Point> {
        self.room.is_none().then_some(self.position)
    }

    /// A sample of unknown height, on a site with one floor.
    pub fn new(observation: Observation, position: Point) -> Self {
        Self {
            observation,
            position,
            room: None,
            z_m: None,
            floor: FloorName::default(),
        }
    }
}
