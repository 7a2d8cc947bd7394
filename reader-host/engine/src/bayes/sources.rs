//! Where each anchor's signal comes from, as one floor sees it.
//!
//! A floor's map has the anchors of all floors. Those that are not listed at a position get the one
//! from which their margins fall off best, which need not be where they are: it only has to give
//! the map a trend.

use plils_protocol::RadioKind;

use crate::layout::Station;
use crate::point_index::PointIndex;
use crate::{AnchorId, FloorName, Layout, Point, Suspicion};

/// What a ceiling usually takes. ITU-R P.1238 gives 5 dB for a house and 14 dB for an office.
const CEILING_DB: f64 = 10.0;

/// How much is known of a [`Source`] before the floor is surveyed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// It is listed at a position on this floor.
    Listed,
    /// It is listed at a position on another floor, or on no floor.
    Elsewhere,
    /// Its position is inferred from where it is heard.
    Inferred,
    /// It is never heard on this floor.
    Absent,
}

#[derive(Clone, Copy, Debug)]
pub struct Source {
    pub at: Point,
    /// How far its floor is above or below this one.
    pub rise_m: f64,
    /// What the ceilings in between are expected to take.
    pub ceilings_db: f64,
    pub standing: Standing,
    pub radio: RadioKind,
}

impl Source {
    pub fn is_listed(&self) -> bool {
        self.standing == Standing::Listed
    }

    /// Every anchor of `layout` as `floor` sees it. One without a position is absent until it is
    /// [placed](place_by_reception).
    pub fn all(layout: &Layout, floor: FloorName) -> Vec<Self> {
        let elevations_m = layout.elevations_m();
        let own = layout.floor_index(floor).unwrap_or_default();
        let source = |anchor: &crate::Anchor| {
            let storey = layout.floor_index(anchor.floor).unwrap_or(own);
            Self {
                at: anchor.position.unwrap_or_default(),
                rise_m: (elevations_m[storey] - elevations_m[own]).abs(),
                ceilings_db: CEILING_DB * storey.abs_diff(own) as f64,
                standing: match anchor.position {
                    None => Standing::Absent,
                    Some(_) if anchor.floor == floor => Standing::Listed,
                    Some(_) => Standing::Elsewhere,
                },
                radio: anchor.radio,
            }
        };
        layout.anchors.iter().map(source).collect()
    }
}

/// The positions of those that are listed on this floor.
pub fn listed(sources: &[Source]) -> Vec<Point> {
    let listed = sources.iter().filter(|it| it.is_listed());
    listed.map(|it| it.at).collect()
}

/// The sources as the audit of anchors sees them.
pub fn stations(sources: &[Source]) -> Vec<Station> {
    sources
        .iter()
        .map(|it| Station {
            at: it.at,
            z_m: None,
        })
        .collect()
}

/// Moves the sources to where the likeliest faults of `findings` have them.
pub fn settle(sources: &mut [Source], findings: &[Suspicion]) {
    let settled = Suspicion::settled(findings, stations(sources));
    for (source, station) in sources.iter_mut().zip(settled) {
        source.at = station.at;
    }
}

/// Settles the sources that are not listed on this floor, by where each is heard, if it is.
pub fn place_by_reception(sources: &mut [Source], heard_from: impl Fn(AnchorId) -> Option<Point>) {
    for (anchor, source) in AnchorId::all()
        .zip(sources)
        .filter(|(_, it)| !it.is_listed())
    {
        match (heard_from(anchor), source.standing) {
            (None, _) => source.standing = Standing::Absent,
            (Some(at), Standing::Absent) => (source.at, source.standing) = (at, Standing::Inferred),
            (Some(_), _) => {}
        }
    }
}

/// Finds the sources near a point, of those that are not absent.
pub struct SourceIndex {
    anchors: Vec<AnchorId>,
    index: PointIndex,
}

impl SourceIndex {
    pub fn new(sources: &[Source]) -> Self {
        let present = || {
            AnchorId::all()
                .zip(sources)
                .filter(|(_, it)| it.standing != Standing::Absent)
        };
        Self {
            anchors: present().map(|(anchor, _)| anchor).collect(),
            index: PointIndex::new(present().map(|(_, it)| it.at)),
        }
    }

    /// Each one's anchor and horizontal distance, nearest first.
    pub fn nearest(&self, to: Point) -> impl Iterator<Item = (AnchorId, f64)> {
        let nearest = self.index.nearest(to);
        nearest.map(|(index, distance_m)| (self.anchors[index], distance_m))
    }
}
