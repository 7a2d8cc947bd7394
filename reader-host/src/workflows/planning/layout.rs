//! The anchors that a plan judges: the site's own, or a proposal for each floor.

use anyhow::{Context, Result, ensure};
use plils_engine::{FloorName, Kind, Point};
use plils_site::Site;
use plils_site::anchors::AnchorRow;
use serde::Serialize;

use super::information::Sensing;
use super::placement;
use super::storeys::{Storey, share_out};
use crate::workflows::boards::slots;

/// With fewer anchors a place has a mirror image, which the prediction cannot see.
pub const MIN_ANCHORS: u16 = 3;
/// The most anchors in a plan: a network has this many node ids.
pub const MAX_ANCHORS: u16 = 1023;

/// Where a board stands.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Place {
    /// On its floor.
    #[serde(flatten)]
    pub position: Point,
    /// Empty on a site with one floor.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub floor: FloorName,
}

/// An anchor of a plan.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PlannedAnchor {
    /// Its name.
    pub anchor: String,
    /// Where it stands.
    #[serde(flatten)]
    pub place: Place,
    #[serde(skip)]
    pub(super) slot: u8,
}

impl PlannedAnchor {
    /// As a row of an `anchors.csv`.
    pub fn row(&self) -> AnchorRow {
        AnchorRow {
            name: self.anchor.clone().into(),
            position: Some(self.place.position),
            floor: self.place.floor,
            ..AnchorRow::default()
        }
    }
}

/// How many anchors to propose on each floor: `total` in all, or else a fair start for its size.
pub fn counts(storeys: &[Storey], kind: Kind, total: Option<u16>) -> Result<Vec<usize>> {
    let (least, each_m2) = match kind {
        Kind::Counts | Kind::Mrpl => (8, 16.0),
        Kind::Strengths => (4, 16.0),
        Kind::Ranges => (4, 150.0),
    };
    let usual = |it: &Storey| ((it.outline.area_m2() / each_m2).ceil() as usize).max(least);
    let usual = Vec::from_iter(storeys.iter().map(usual));
    let usual_total = usual
        .iter()
        .fold(0_usize, |sum, &it| sum.saturating_add(it));
    let total = match total {
        None if usual_total <= MAX_ANCHORS.into() => return Ok(usual),
        total => usize::from(total.unwrap_or(MAX_ANCHORS)),
    };
    let (floors, least) = (storeys.len(), usize::from(MIN_ANCHORS));
    ensure!(
        floors == 1 || total >= floors * least,
        "{floors} floors need at least {} anchors, not {total}; --anchors counts those of all floors",
        floors * least
    );
    Ok(share_out(storeys, total, least.min(total)))
}

/// A layout with so many anchors on each floor, numbered through the whole site.
pub fn propose(storeys: &[Storey], counts: &[usize], sensing: Sensing) -> Result<Vec<AnchorRow>> {
    let mut rows = Vec::new();
    for (storey, &count) in storeys.iter().zip(counts) {
        ensure!(
            count <= storey.places.len(),
            "{} is too small or too narrow for {count} anchors",
            storey.title()
        );
        for position in placement::anchors(&storey.outline, &storey.places, sensing, count) {
            rows.push(AnchorRow {
                name: format!("A{}", rows.len() + 1).into(),
                position: Some(position),
                floor: storey.name,
                ..AnchorRow::default()
            });
        }
    }
    Ok(rows)
}

/// The site's own anchors, with their floors as its layout spells them.
pub fn own(site: &Site) -> Vec<AnchorRow> {
    let row = |(row, anchor): (&AnchorRow, plils_engine::Anchor)| AnchorRow {
        floor: anchor.floor,
        ..row.clone()
    };
    (site.anchors.iter().zip(site.layout().anchors))
        .map(row)
        .collect()
}

/// `rows` with the slots that `plils node` would give them. Each needs a position and a floor.
pub fn planned(storeys: &[Storey], rows: &[AnchorRow], slots: u8) -> Result<Vec<PlannedAnchor>> {
    let place = |row: &AnchorRow| {
        let lacks = |what: &str| {
            format!(
                "anchor {} has no {what}, so the layout cannot be judged; add that to {}, or let \
                 --anchors propose a layout",
                row.name,
                Site::ANCHORS
            )
        };
        let storey = storeys.iter().find(|it| it.name == row.floor);
        Ok(Place {
            position: row.position.with_context(|| lacks("position"))?,
            floor: storey.with_context(|| lacks("floor"))?.name,
        })
    };
    let places = rows.iter().map(place).collect::<Result<Vec<_>>>()?;
    let slots = slots::choose(rows, slots);
    let anchor = |((row, place), slot): ((&AnchorRow, _), _)| PlannedAnchor {
        anchor: row.name.to_string(),
        place,
        slot,
    };
    Ok(rows.iter().zip(places).zip(slots).map(anchor).collect())
}

/// The index and the position of each of `anchors` that stands on `floor`.
pub fn on_floor(anchors: &[PlannedAnchor], floor: FloorName) -> (Vec<usize>, Vec<Point>) {
    let own = (anchors.iter().enumerate()).filter(|(_, it)| it.place.floor == floor);
    own.map(|(index, it)| (index, it.place.position)).unzip()
}
