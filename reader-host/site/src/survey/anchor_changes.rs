//! What a change to a site's anchors, floors and zones means for the observations that were taken before it.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use plils_engine::{
    Anchor, AnchorId, AnchorName, Kind, LEVELS, Layout, LinkCounts, Point, Readings, Room, Sample,
};

use super::FloorChanges;
use super::rows::{self, check_editable};
use crate::disk::stamp;
use crate::observations::read_samples_and_anchors;
use crate::{Change, anchors};

/// Further from a new anchor than this, not hearing it would have been true anyway. It is five
/// times the distance at which half of the packets are heard.
const EARSHOT_M: f64 = 30.0;

/// What a change to anchors.csv does. Apart from `renamed`, anchors go by their new names.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AnchorChanges {
    /// By each [`anchors::plain_name`], the new name, or `None` if the anchor is gone.
    pub renamed: HashMap<AnchorName, Option<AnchorName>>,
    /// The new anchors.
    pub added: HashSet<AnchorName>,
    /// Those whose boards now stand elsewhere, so that all earlier readings of them are wrong.
    pub moved: HashSet<AnchorName>,
    /// Those whose boards have stayed, and were listed in the wrong place.
    pub corrected: HashSet<AnchorName>,
    /// What becomes of the floors that they stand on.
    pub floors: FloorChanges,
    /// By the [`Room::key`] of its old name, the new name of each zone that is renamed, or `None` if it is gone.
    pub zones: HashMap<String, Option<Arc<str>>>,
}

impl AnchorChanges {
    /// Brings the observations at `path` into line with the anchors of `after`, as a part of
    /// `change`. The file as it was is kept beside it.
    pub(super) fn stage(&self, change: &mut Change, path: &Path, after: &Layout) -> Result<()> {
        let keeps_anchors = self.renamed.is_empty() && self.added.is_empty();
        if stamp(path).is_none() || keeps_anchors && self.moved.is_empty() && self.keeps_settings()
        {
            return Ok(());
        }
        let cannot_follow = || {
            let path = path.display();
            format!("{path} cannot follow the change; mend it, or move it away")
        };
        let (mut layout, mut contents) =
            read_samples_and_anchors(path).with_context(cannot_follow)?;
        let Some(kind) = (contents.samples.first()).map(|it| it.observation.readings.kind()) else {
            return Ok(());
        };
        let needs_every_anchor = match kind {
            Kind::Mrpl | Kind::Strengths => true,
            Kind::Counts | Kind::Ranges => false,
        };
        // A wide table's columns may spell the names in other ways.
        if !self.renamed.is_empty() || needs_every_anchor && !keeps_anchors {
            check_editable(path, contents.is_wide).with_context(cannot_follow)?;
        }
        let (samples, is_wide) = (&mut contents.samples, contents.is_wide);
        let has_changed = self.follow_floors(samples) | self.follow_zones(samples);
        if !is_wide && self.apply(&mut layout, samples, after) || has_changed {
            change.keep_original(path)?;
            let written = change.write(path, |file| match is_wide {
                true => rows::write_wide(file, (&layout, samples)),
                false => rows::write(file, kind, &[(&layout, samples)]),
            });
            written.with_context(cannot_follow)?;
        }
        Ok(())
    }

    /// Gives samples their floors' new names, and drops those of removed floors. False if none needs to.
    fn follow_floors(&self, samples: &mut Vec<Sample>) -> bool {
        let mut changed = false;
        samples.retain_mut(|sample| {
            let new = self.floors.follow(sample.floor);
            changed |= new.as_deref() != Some(&*sample.floor);
            new.map(|new| sample.floor = new).is_some()
        });
        changed
    }

    /// The same for the samples of a survey by room, and their zones.
    fn follow_zones(&self, samples: &mut Vec<Sample>) -> bool {
        let mut changed = false;
        samples.retain_mut(|sample| {
            let Some(new) = sample
                .room
                .as_ref()
                .and_then(|old| self.zones.get(&Room::key(old)))
            else {
                return true;
            };
            (sample.room, changed) = (new.clone(), true);
            new.is_some()
        });
        changed
    }

    /// Whether nothing changes in site.toml that observations refer to.
    pub fn keeps_settings(&self) -> bool {
        self.floors.is_empty() && self.zones.is_empty()
    }

    /// Changes a survey and the layout of the anchors that it names. False if neither needs to.
    fn apply(&self, layout: &mut Layout, samples: &mut [Sample], after: &Layout) -> bool {
        let plain = |name: &AnchorName| anchors::plain_name(name);
        let moved: HashSet<_> = self.moved.iter().map(plain).collect();
        let (mut changed, mut removed, mut kept) = (false, HashSet::new(), HashSet::new());
        for (index, anchor) in layout.anchors.iter_mut().enumerate() {
            let renamed = self.renamed.get(&plain(&anchor.name));
            if let Some(Some(new_name)) = renamed {
                anchor.name.clone_from(new_name);
            }
            let is_void = renamed == Some(&None) || moved.contains(&plain(&anchor.name));
            changed |= is_void || renamed.is_some();
            match is_void {
                true => removed.insert(index),
                false => kept.insert(plain(&anchor.name)),
            };
        }
        let is_unknown = |it: &&Anchor| {
            (self.added.contains(&it.name) || self.moved.contains(&it.name))
                && !kept.contains(&plain(&it.name))
        };
        let mut unknown = Vec::new();
        for anchor in after.anchors.iter().filter(is_unknown) {
            let id = AnchorId(layout.anchors.len() as u16);
            unknown.push((id, anchor.position));
            layout.anchors.push(anchor.clone());
        }
        for Sample {
            observation,
            position,
            room,
            ..
        } in samples
        {
            observation
                .readings
                .retain_anchors(|id| !removed.contains(&id.index()));
            // An anchor with no row counts as not heard. One that was not listened for is unknown.
            let is_near = |at: Point| room.is_some() || at.distance_m(*position) <= EARSHOT_M;
            let near = unknown.iter().filter(|(_, at)| at.is_none_or(is_near));
            match &mut observation.readings {
                Readings::Counts(window) if !window.cut => {
                    for &(anchor, _) in near {
                        changed = true;
                        window.links.push(LinkCounts {
                            anchor,
                            sent: 0,
                            heard: [0; LEVELS],
                        });
                    }
                }
                // A scan cannot say that of one anchor, so it says it of all that it lacks. Wi-Fi
                // carries much further than power levels do, so no scan is out of earshot.
                Readings::Strengths(scan) if !scan.cut && !unknown.is_empty() => {
                    (scan.cut, changed) = (true, true);
                }
                Readings::Counts(_)
                | Readings::Mrpl(_)
                | Readings::Strengths(_)
                | Readings::Ranges(_) => {}
            }
        }
        changed
    }
}
