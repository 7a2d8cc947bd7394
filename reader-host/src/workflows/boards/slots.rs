//! The node ids and the time slots of a site's references.

use anyhow::{Result, bail, ensure};
use plils_engine::Layout;
use plils_protocol::ReferenceId;
use plils_protocol::schedule::MAX_SLOTS;
use plils_protocol::slots::assign_slots;
use plils_site::anchors::{self, AnchorRow};

/// Two references in one slot that are nearer than this, twice their range, spoil each other's counts.
const LEAST_REUSE_M: f64 = 12.0;

/// Two references that have the same slot.
pub struct Sharers<'a> {
    /// Their anchors.
    pub anchors: [&'a AnchorRow; 2],
    /// Unknown if one has no position.
    pub apart_m: Option<f64>,
}

/// `rows`, which `layout` was made from, each with a node id and one of so many `slots`.
pub(super) fn assign(rows: &[AnchorRow], layout: &Layout, slots: u8) -> Result<Vec<AnchorRow>> {
    ensure!(
        rows.len() <= ReferenceId::MAX.into(),
        "a network has at most {} references",
        ReferenceId::MAX
    );
    if let Some((row, slot)) = rows
        .iter()
        .find_map(|row| Some((row, row.slot.filter(|&slot| slot >= slots)?)))
    {
        bail!(
            "{} has slot {slot}, but the schedule's are 0 to {}; clear that cell",
            row.name,
            slots - 1
        );
    }
    let assigned = anchors::node_ids(rows).into_iter().zip(choose(rows, slots));
    let complete = |(row, (id, slot)): (&AnchorRow, _)| AnchorRow {
        node_id: Some(id),
        slot: Some(slot),
        ..row.clone()
    };
    let assigned: Vec<_> = rows.iter().zip(assigned).map(complete).collect();

    let was_set_up = rows.iter().any(|row| row.slot.is_some());
    let is_new = |index: usize| was_set_up && rows[index].slot.is_none();
    if let Some(Sharers {
        anchors: [new, other],
        apart_m,
    }) = nearest_sharers(&assigned, layout, is_new)
    {
        let away = apart_m.map_or("at an unknown distance".to_owned(), |it| {
            format!("{it:.1} m away")
        });
        bail!(
            "all {slots} slots are taken, and {} would share one with {}, {away}; raise slots under [radio] to {} and run `plils node apply`, or write its slot in by hand",
            new.name,
            other.name,
            rows.len().min(MAX_SLOTS.into())
        );
    }
    Ok(assigned)
}

/// A slot for each row. Floors are not told apart, since a light ceiling keeps little of a beacon
/// out. An anchor with no position could be beside any other, so it has a slot to itself if that
/// leaves the others at least half.
pub fn choose(rows: &[AnchorRow], slots: u8) -> Vec<u8> {
    let mut kept = Vec::from_iter(rows.iter().map(|row| row.slot));
    let unplaced =
        (0..rows.len()).filter(|&it| rows[it].position.is_none() && rows[it].slot.is_none());
    let is_free = |slot: &u8| rows.iter().all(|row| row.slot != Some(*slot));
    let mut shared = slots;
    if rows.len() > slots.into() {
        for (index, slot) in unplaced.zip((slots.div_ceil(2)..slots).rev().take_while(is_free)) {
            (kept[index], shared) = (Some(slot), slot);
        }
    }
    let reference = |(row, slot): (&AnchorRow, _)| {
        let at = row.position.unwrap_or_default();
        ([at.x_m, at.y_m], slot)
    };
    assign_slots(
        &Vec::from_iter(rows.iter().zip(kept).map(reference)),
        shared,
    )
}

/// The nearest pair that shares a slot and may be within [`LEAST_REUSE_M`], of which the first is
/// `chosen`.
pub(super) fn nearest_sharers<'a>(
    rows: &'a [AnchorRow],
    layout: &Layout,
    chosen: impl Fn(usize) -> bool,
) -> Option<Sharers<'a>> {
    let elevations_m = layout.elevations_m();
    let elevation_m = |row: &AnchorRow| Some(elevations_m[layout.floor_index(row.floor)?]);
    let sharers = |a: &'a AnchorRow, b: &'a AnchorRow| {
        let rise_m = (elevation_m(a).zip(elevation_m(b))).map_or(0.0, |(a_m, b_m)| a_m - b_m);
        Sharers {
            anchors: [a, b],
            apart_m: (a.position.zip(b.position)).map(|(a, b)| a.distance_m(b).hypot(rise_m)),
        }
    };
    let firsts = rows.iter().enumerate().filter(|&(index, _)| chosen(index));
    let pairs = firsts.flat_map(|(_, a)| {
        let others = rows
            .iter()
            .filter(move |b| b.slot == a.slot && b.name != a.name);
        others.map(move |b| sharers(a, b))
    });
    let least_m = |pair: &Sharers| pair.apart_m.unwrap_or(0.0);
    pairs
        .filter(|pair| least_m(pair) < LEAST_REUSE_M)
        .min_by(|a, b| least_m(a).total_cmp(&least_m(b)))
}

#[cfg(test)]
mod tests {
    use plils_engine::Point;
    use plils_site::Site;

    use super::*;

    /// The slots of anchors, each given by its x and its floor, and how near the nearest sharers are.
    fn slots(anchors: &[(Option<f64>, u8)], slots: u8) -> (Vec<u8>, Option<Option<f64>>) {
        let row = |(number, &(x_m, floor)): (usize, &(Option<f64>, u8))| AnchorRow {
            name: number.to_string().into(),
            position: x_m.map(|x_m| Point::new(x_m, 0.0)),
            floor: floor.to_string().parse().unwrap(),
            ..AnchorRow::default()
        };
        let site = Site {
            anchors: anchors.iter().enumerate().map(row).collect(),
            ..Site::default()
        };
        let rows = assign(&site.anchors, &site.layout(), slots).unwrap();
        let crowding = nearest_sharers(&rows, &site.layout(), |_| true).map(|it| it.apart_m);
        (rows.iter().filter_map(|row| row.slot).collect(), crowding)
    }

    #[test]
    fn references_above_one_another_share_no_slot_and_are_a_storey_apart() {
        let stacked = [(0.0, 0), (30.0, 0), (0.0, 1), (30.0, 1)].map(|(x_m, it)| (Some(x_m), it));
        let (given, crowding) = slots(&stacked, 2);
        assert!(given[0] != given[2] && given[1] != given[3] && crowding.is_none());
        assert_eq!(slots(&stacked, 1).1, Some(Some(3.0)));
    }

    #[test]
    fn a_reference_with_no_position_has_its_own_slot_or_else_is_warned_of() {
        assert_eq!(slots(&[(None, 0); 3], 3), (vec![0, 1, 2], None));
        let mixed = [None, Some(50.0), Some(70.0), Some(90.0)].map(|x_m| (x_m, 0));
        let (given, crowding) = slots(&mixed, 3);
        assert!(!given[1..].contains(&given[0]) && crowding.is_none());
        assert_eq!(slots(&[(None, 0), (Some(90.0), 0)], 1).1, Some(None));
    }
}
