//! What may be wrong with a site's anchors, and how to tell the user.

use crate::layout::Station;
use crate::{AnchorId, FloorName, Layout, Point};

/// The units that positions get written in by mistake, each with its length in metres.
pub const UNITS: [(&str, f64); 4] = [
    ("feet", 0.3048),
    ("centimetres", 0.01),
    ("inches", 0.0254),
    ("millimetres", 0.001),
];
/// Two units are the same if the log of their ratio is less than this. The nearest two differ by
/// 0.9.
const SAME_UNIT: f64 = 0.2;
/// A message names this many anchors and counts the rest, so that it stays readable.
const MOST_NAMED: usize = 8;

/// One thing that may be wrong with the anchors.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Fault {
    /// Each of the two stands where the other is listed.
    Swapped(AnchorId, AnchorId),
    /// The anchor stands near this point.
    Misplaced(AnchorId, Point),
    /// Positions must be multiplied by `factor`, and heights too if `heights` is set.
    Scaled { factor: f64, heights: bool },
    /// These anchors' measurements contradict the others', and no one mistake explains that.
    Unexplained(Vec<AnchorId>),
    /// All anchors are listed at one spot.
    Coincident,
    /// These anchors are listed far from the outline.
    OffFloor(Vec<AnchorId>),
    /// No anchor is listed within a radio's reach of another.
    FarApart,
    /// The anchor's links have changed, each in its own way.
    Disturbed(AnchorId),
    /// Signals near this place are no longer as the map has them.
    Stale(Point, FloorName),
}

impl Fault {
    /// The anchors concerned, of a site that has `count`.
    pub fn anchors(&self, count: usize) -> Vec<AnchorId> {
        match self {
            Self::Swapped(a, b) => vec![*a, *b],
            Self::Misplaced(anchor, _) | Self::Disturbed(anchor) => vec![*anchor],
            Self::Stale(..) => Vec::new(),
            Self::Unexplained(anchors) | Self::OffFloor(anchors) => anchors.clone(),
            Self::Scaled { .. } | Self::Coincident | Self::FarApart => {
                AnchorId::all().take(count).collect()
            }
        }
    }

    /// Where the anchors are if this is the fault, unless it does not tell.
    pub fn corrected(&self, stations: &[Station]) -> Option<Vec<Station>> {
        let mut stations = stations.to_vec();
        match *self {
            Self::Swapped(a, b) => stations.swap(a.index(), b.index()),
            Self::Misplaced(anchor, at) => stations[anchor.index()].at = at,
            Self::Scaled { factor, heights } => {
                let of_height = if heights { factor } else { 1.0 };
                for station in &mut stations {
                    station.at = station.at * factor;
                    station.z_m = station.z_m.map(|z_m| z_m * of_height);
                }
            }
            Self::Unexplained(_)
            | Self::Coincident
            | Self::OffFloor(_)
            | Self::FarApart
            | Self::Disturbed(_)
            | Self::Stale(..) => {
                return None;
            }
        }
        Some(stations)
    }

    fn describe(&self, layout: &Layout) -> String {
        let names = names(layout, &self.anchors(layout.anchors.len()));
        match *self {
            Self::Swapped(..) => format!("{names} seem to be swapped"),
            Self::Misplaced(anchor, at) => {
                let listed = layout.anchors[anchor.index()].position.unwrap_or(at);
                let gap_m = listed.distance_m(at);
                format!("{names} seems to be misplaced by {gap_m:.1} m, and to stand near {at}")
            }
            Self::Scaled { factor, .. } => {
                let is_unit = |ratio: f64| {
                    let is_near =
                        |(_, metres): &&(&str, f64)| (ratio / metres).ln().abs() < SAME_UNIT;
                    UNITS.iter().find(is_near).map(|(unit, _)| unit)
                };
                match (is_unit(factor), is_unit(factor.recip())) {
                    (Some(unit), _) => {
                        format!("the positions of {names} seem to be in the wrong unit, {unit}")
                    }
                    (_, Some(unit)) => {
                        format!("the ranges to {names} seem to be in the wrong unit, {unit}")
                    }
                    _ => format!(
                        "the ranges to {names} are {factor:.2} times what their positions make them"
                    ),
                }
            }
            Self::Unexplained(_) => format!("what tags measure of {names} fits no place"),
            Self::Disturbed(_) => format!("{names} seems to have been moved or turned"),
            Self::Stale(at, floor) => {
                let on = floor
                    .given()
                    .map(|it| format!(" on floor `{it}`"))
                    .unwrap_or_default();
                format!(
                    "the map has gone stale near {at}{on}, where the anchors are no longer heard as they were"
                )
            }
            Self::Coincident => format!("{names} are all listed at one spot"),
            Self::OffFloor(_) => format!("the outline is far from {names}"),
            Self::FarApart => format!(
                "{names} are listed further apart than a radio reaches, as if in the wrong unit \
                 (centimetres or millimetres)"
            ),
        }
    }

    fn advice(&self) -> &'static str {
        match self {
            Self::Swapped(..) => "exchange the boards, or their names in anchors.csv",
            Self::Misplaced(..) => {
                "measure its position again, and correct anchors.csv. If it is right, something \
                 shades the anchor or its module is unlike the others, which a survey allows for"
            }
            Self::Scaled { .. } | Self::FarApart => "write all lengths in metres",
            Self::Unexplained(_) => {
                "look in anchors.csv for swapped names, a misplaced anchor, a wrong unit or \
                 missing heights, and for anything that blocks an anchor. A survey corrects \
                 antenna delays"
            }
            Self::Disturbed(_) => {
                "put it back as it was, and clear what now stands beside it. If it is to stay, move it \
                 on the map, or survey near it and train again"
            }
            Self::Stale(..) => "survey that area again, and train",
            Self::Coincident => "write each one's position in anchors.csv",
            Self::OffFloor(_) => {
                "give anchors.csv and the outline one origin, and write both in metres"
            }
        }
    }
}

fn names(layout: &Layout, anchors: &[AnchorId]) -> String {
    let named = anchors.iter().take(MOST_NAMED);
    let mut names: Vec<_> = named.map(|&it| format!("`{}`", layout.name(it))).collect();
    if anchors.len() > MOST_NAMED {
        names.push(format!("{} more", anchors.len() - MOST_NAMED));
    }
    match names.split_last() {
        Some((only, [])) => format!("anchor {only}"),
        Some((last, others)) => format!("anchors {} and {last}", others.join(", ")),
        None => "no anchor".to_owned(),
    }
}

/// Something that seems wrong with a site's anchors.
#[derive(Clone, Debug, PartialEq)]
pub struct Suspicion {
    /// The faults that explain the evidence about equally well, likeliest first. Never empty.
    pub(crate) faults: Vec<Fault>,
}

impl From<Fault> for Suspicion {
    fn from(fault: Fault) -> Self {
        Self {
            faults: vec![fault],
        }
    }
}

impl Suspicion {
    /// The suspect anchors of `layout`, in order.
    pub fn anchors(&self, layout: &Layout) -> Vec<AnchorId> {
        self.suspects(layout.anchors.len())
    }

    pub(crate) fn suspects(&self, count: usize) -> Vec<AnchorId> {
        Self::anchors_of(&self.faults, count)
    }

    pub(super) fn anchors_of(faults: &[Fault], count: usize) -> Vec<AnchorId> {
        let mut anchors: Vec<_> = faults.iter().flat_map(|it| it.anchors(count)).collect();
        anchors.sort();
        anchors.dedup();
        anchors
    }

    /// The same suspicion of some of a site's anchors, with the `ids` that the site has for them.
    pub(crate) fn renumbered(mut self, ids: &[AnchorId]) -> Self {
        for fault in &mut self.faults {
            let named: Vec<&mut AnchorId> = match fault {
                Fault::Swapped(a, b) => vec![a, b],
                Fault::Misplaced(anchor, _) | Fault::Disturbed(anchor) => vec![anchor],
                Fault::Unexplained(anchors) | Fault::OffFloor(anchors) => {
                    anchors.iter_mut().collect()
                }
                Fault::Scaled { .. } | Fault::Coincident | Fault::FarApart | Fault::Stale(..) => {
                    Vec::new()
                }
            };
            named
                .into_iter()
                .for_each(|anchor| *anchor = ids[anchor.index()]);
        }
        self
    }

    /// Whether it is of the whole list, rather than of some anchors.
    pub(crate) fn is_of_all(&self) -> bool {
        let is_of_all = |it: &Fault| {
            matches!(
                it,
                Fault::Scaled { .. } | Fault::Coincident | Fault::FarApart
            )
        };
        self.faults.first().is_some_and(is_of_all)
    }

    /// The suspects, the likely cause and what to do, as a sentence with no capital or full stop.
    pub fn describe(&self, layout: &Layout) -> String {
        let causes: Vec<_> = self.faults.iter().map(|it| it.describe(layout)).collect();
        let advice = self.faults.first().map_or("", Fault::advice);
        format!("{}; {advice}", causes.join(", or else "))
    }

    /// Where the anchors are by the likeliest fault of each of `suspicions`.
    pub(crate) fn settled(suspicions: &[Self], listed: Vec<Station>) -> Vec<Station> {
        let likeliest = suspicions.iter().filter_map(|it| it.faults.first());
        likeliest.fold(listed, |stations, it| {
            it.corrected(&stations).unwrap_or(stations)
        })
    }
}
