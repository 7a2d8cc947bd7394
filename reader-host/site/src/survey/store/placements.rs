//! Where the anchors stood for a survey, and what happens to it when they or the floors change.

use std::collections::HashMap;

use anyhow::Result;
use plils_engine::{Anchor, AnchorName, FloorName, Kind, Layout};

use super::Store;
use crate::survey::removed::{self, Removed};
use crate::survey::{
    AnchorChanges, Displacement, FieldNotes, FloorChanges, Placement, field_notes,
};
use crate::{Change, Site, Undo, anchors};

impl Store {
    /// For each anchor by its [`anchors::plain_name`], the observations in which it was heard.
    pub fn readings(&self) -> HashMap<AnchorName, usize> {
        let mut readings = HashMap::new();
        for (name, count) in self.entries.iter().flat_map(|entry| &entry.heard) {
            *readings.entry(anchors::plain_name(name)).or_default() += count;
        }
        readings
    }

    /// Where each anchor of `layout` stood for this survey. For one that has no notes, the layout
    /// of a model that was `trained` on it tells.
    pub fn placements(
        &self,
        layout: &Layout,
        trained: Option<&Layout>,
    ) -> HashMap<AnchorName, Placement> {
        self.placements_given(&self.readings(), layout, trained)
    }

    fn placements_given(
        &self,
        readings: &HashMap<AnchorName, usize>,
        layout: &Layout,
        trained: Option<&Layout>,
    ) -> HashMap<AnchorName, Placement> {
        let next = self.next_serial();
        let of_model = (trained.iter().flat_map(|it| &it.anchors))
            .filter_map(|it| Some((it.name.clone(), Placement::of(it, 0)?)));
        let mut noted: HashMap<_, _> = of_model.chain(self.notes.placements.clone()).collect();
        // Floors that were named or renamed by hand have moved nothing.
        for anchor in &layout.anchors {
            let is_unknown = |it: &&mut Placement| layout.floor_index(it.floor).is_none();
            if let Some(then) = noted.get_mut(&anchor.name).filter(is_unknown) {
                then.floor = anchor.floor;
            }
        }
        let place = |anchor: &Anchor| {
            let is_heard = readings.contains_key(&anchors::plain_name(&anchor.name));
            let placement = match noted.get(&anchor.name) {
                // The notes are on a survey that has been replaced.
                Some(then) if then.since > next => Placement { since: 0, ..*then },
                Some(then) if is_heard || self.shift_m(then, anchor).is_none() => *then,
                None if is_heard || noted.is_empty() => Placement::of(anchor, 0)?,
                Some(_) | None => Placement::of(anchor, next)?,
            };
            Some((anchor.name.clone(), placement))
        };
        layout.anchors.iter().filter_map(place).collect()
    }

    /// The anchors of `layout` that were surveyed elsewhere, in its order.
    pub fn displacements(&self, layout: &Layout, trained: Option<&Layout>) -> Vec<Displacement> {
        let readings = self.readings();
        let placements = self.placements_given(&readings, layout, trained);
        let displacement = |anchor: &Anchor| {
            Some(Displacement {
                shift_m: self.shift_m(placements.get(&anchor.name)?, anchor)?,
                readings: *readings.get(&anchors::plain_name(&anchor.name))?,
                anchor: anchor.name.clone(),
            })
        };
        layout.anchors.iter().filter_map(displacement).collect()
    }

    fn shift_m(&self, then: &Placement, now: &Anchor) -> Option<f64> {
        then.shift_m(now, self.kind?)
    }

    /// Puts the rows that name no floor on the first, if the site has been given floors by hand.
    pub(super) fn name_floors(&mut self, change: &mut Change, layout: &Layout) -> Result<()> {
        if !layout.has_floors() || self.entries.iter().all(|it| !it.floor.is_empty()) {
            return Ok(());
        }
        let names = layout
            .floors
            .iter()
            .map(|it| (it.name, Some(it.name)))
            .collect();
        let changes = AnchorChanges {
            floors: FloorChanges { names },
            ..AnchorChanges::default()
        };
        self.apply(change, &changes, layout)
    }

    /// Keeps anchors that were added by hand from counting as unheard in the scans before them.
    pub(super) fn admit_newcomers(&mut self, change: &mut Change, layout: &Layout) -> Result<()> {
        if self.kind != Some(Kind::Strengths) {
            return Ok(());
        }
        let (readings, noted) = (self.readings(), &self.notes.placements);
        let is_new = |it: &&Anchor| {
            // One with no position is never noted, so it is known to be new only to others' scans.
            (it.position.is_some() || self.extent().newest == 0)
                && !noted.contains_key(&it.name)
                && !readings.contains_key(&anchors::plain_name(&it.name))
        };
        let changes = AnchorChanges {
            added: layout
                .anchors
                .iter()
                .filter(is_new)
                .map(|it| it.name.clone())
                .collect(),
            ..AnchorChanges::default()
        };
        self.apply(change, &changes, layout)
    }

    fn apply(
        &mut self,
        change: &mut Change,
        changes: &AnchorChanges,
        after: &Layout,
    ) -> Result<()> {
        changes.stage(change, &self.path, after)?;
        change.commit()?;
        self.catch_up(change)
    }

    /// Commits `change`, with all that `changes` to the anchors of `site` mean for this survey, its
    /// removed rows and the test set. The anchors are then as in `after`. The way back leaves
    /// `site.toml` alone, unless the floors or surveyed zones change, since nothing else in it bears on the survey.
    pub fn follow(
        &mut self,
        mut change: Change,
        site: &Site,
        trained: Option<&Layout>,
        changes: &AnchorChanges,
        after: &Layout,
    ) -> Result<Undo> {
        self.catch_up(&change)?;
        let is_readable = !Removed::read(&self.path).is_unreadable();
        let removed = is_readable.then(|| removed::path_beside(&self.path));
        let files = [Some(self.path.clone()), site.existing(Site::TEST), removed];
        for path in files.iter().flatten() {
            changes.stage(&mut change, path, after)?;
        }
        if !self.entries.is_empty() || !self.removals.is_empty() || !self.notes.skipped.is_empty() {
            let follow = |&(at, floor): &(_, FloorName)| Some((at, changes.floors.follow(floor)?));
            let before = self.placements(&site.layout(), trained);
            let notes = FieldNotes {
                placements: self.placements_after(before, changes, after),
                skipped: self.notes.skipped.iter().filter_map(follow).collect(),
                ..self.notes.clone()
            };
            notes.stage(&mut change, &self.path)?;
        }
        let config = changes.keeps_settings().then(|| site.path(Site::CONFIG));
        let notes = field_notes::path_beside(&self.path);
        let undo = Undo::commit(&mut change, &config.unwrap_or_default(), &notes)?;
        self.catch_up(&change)?;
        Ok(undo)
    }

    fn placements_after(
        &self,
        before: HashMap<AnchorName, Placement>,
        changes: &AnchorChanges,
        after: &Layout,
    ) -> HashMap<AnchorName, Placement> {
        let renamed = |(name, mut placement): (AnchorName, Placement)| {
            placement.floor = changes
                .floors
                .follow(placement.floor)
                .unwrap_or(placement.floor);
            let new = changes.renamed.get(&anchors::plain_name(&name)).cloned();
            Some((new.unwrap_or(Some(name))?, placement))
        };
        let before: HashMap<_, _> = before.into_iter().filter_map(renamed).collect();
        let next = self.next_serial();
        let place = |anchor: &Anchor| {
            let name = &anchor.name;
            let placement = match before.get(name) {
                Some(then) if changes.corrected.contains(name) => {
                    Placement::of(anchor, then.since)?
                }
                // A wide table keeps its wrong readings, so the question stays open.
                Some(then) if self.is_wide || !changes.moved.contains(name) => *then,
                Some(_) | None => Placement::of(anchor, next)?,
            };
            Some((name.clone(), placement))
        };
        after.anchors.iter().filter_map(place).collect()
    }
}
