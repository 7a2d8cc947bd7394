//! What a change to a site's anchors means for the observations that were taken before it.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result};
use plils_engine::{
    Anchor, AnchorId, AnchorName, Kind, LEVELS, Layout, LinkCounts, Point, Readings, Sample,
};

use super::store::{check_editable, write_rows};
use crate::observations::read_samples_and_anchors;
use crate::{Change, anchors};

/// Further from a new anchor than this, not hearing it would have been true anyway. It is five
/// times the distance at which half of the packets are heard.
const EARSHOT_M: f64 = 30.0;

/// The anchors that a change to anchors.csv renames, removes or adds.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AnchorChanges {
    /// By each [`anchors::plain_name`], the new name, or `None` if the anchor is gone.
    pub renamed: HashMap<AnchorName, Option<AnchorName>>,
    /// The new anchors, and where they stand.
    pub added: Vec<(AnchorName, Point)>,
}

impl AnchorChanges {
    /// Brings the observations at `path` into line, as a part of `change`. The file as it was is
    /// kept beside it.
    pub fn stage(&self, change: &mut Change, path: &Path) -> Result<()> {
        if path.metadata()?.len() == 0 {
            return Ok(());
        }
        let cannot_follow = || {
            let path = path.display();
            format!("{path} cannot follow the anchors; mend it, or move it away")
        };
        let (mut layout, mut contents) =
            read_samples_and_anchors(path).with_context(cannot_follow)?;
        let Some(kind) = (contents.samples.first()).map(|it| it.observation.readings.kind()) else {
            return Ok(());
        };
        let needs_every_anchor = match kind {
            Kind::Mrpl => true,
            Kind::Counts | Kind::Ranges => false,
        };
        // A wide table's columns may spell the names in other ways.
        if !self.renamed.is_empty() || needs_every_anchor {
            check_editable(path, contents.is_wide).with_context(cannot_follow)?;
        }
        if self.apply(&mut layout, &mut contents.samples) {
            change.keep_original(path)?;
            change.write(path, |file| {
                write_rows(file, true, &layout, kind, &contents.samples)
            })?;
        }
        Ok(())
    }

    /// Changes a survey and the layout of the anchors that it names. False if neither needs to.
    fn apply(&self, layout: &mut Layout, samples: &mut [Sample]) -> bool {
        let (mut changed, mut removed, mut added) = (false, HashSet::new(), self.added.clone());
        for (index, anchor) in layout.anchors.iter_mut().enumerate() {
            let name = anchors::plain_name(&anchor.name);
            changed |= self.renamed.contains_key(&name);
            match self.renamed.get(&name) {
                Some(Some(new_name)) => anchor.name.clone_from(new_name),
                Some(None) => _ = removed.insert(index),
                None => added.retain(|(new, _)| anchors::plain_name(new) != name),
            }
        }
        let mut unknown = Vec::new();
        for (name, at) in added {
            unknown.push((AnchorId(layout.anchors.len() as u16), at));
            layout.anchors.push(Anchor {
                name,
                position: None,
                z_m: None,
            });
        }
        for Sample {
            observation,
            position,
            ..
        } in samples
        {
            observation
                .readings
                .retain_anchors(|id| !removed.contains(&id.index()));
            // An anchor with no row counts as not heard. One that was not listened for is unknown.
            let window = match &mut observation.readings {
                Readings::Counts(window) if !window.cut => window,
                Readings::Counts(_) | Readings::Mrpl(_) | Readings::Ranges(_) => continue,
            };
            let near = (unknown.iter()).filter(|(_, at)| at.distance_m(*position) <= EARSHOT_M);
            for &(anchor, _) in near {
                changed = true;
                window.links.push(LinkCounts {
                    anchor,
                    sent: 0,
                    heard: [0; LEVELS],
                });
            }
        }
        changed
    }
}
