//! What a change to a site's anchors means for the survey that was taken before it.

use std::collections::{HashMap, HashSet};

use plils_engine::{Layout, Point, Readings, Sample};

/// Further from a new anchor than this, not hearing it would have been true anyway.
const EARSHOT_M: f64 = 15.0;

/// Anchors are known by their names in lower case.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AnchorChanges {
    /// The new names of anchors, or `None` for those that are gone.
    pub renamed: HashMap<String, Option<String>>,
    /// Where new anchors stand.
    pub added: HashMap<String, Point>,
}

impl AnchorChanges {
    /// Changes a survey and the layout of the anchors that it names. False if neither needs to.
    pub(super) fn apply(&self, layout: &mut Layout, samples: &mut [Sample]) -> bool {
        let (mut changed, mut removed, mut added) = (false, HashSet::new(), self.added.clone());
        for (index, anchor) in layout.anchors.iter_mut().enumerate() {
            let name = anchor.name.to_lowercase();
            changed |= self.renamed.contains_key(&name);
            match self.renamed.get(&name) {
                Some(Some(new_name)) => anchor.name.clone_from(new_name),
                Some(None) => _ = removed.insert(index),
                None => _ = added.remove(&name),
            }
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
            // An anchor with no row counts as not heard, unless the window is cut: then it is unknown.
            if let Readings::Counts(window) = &mut observation.readings
                && !window.cut
                && added
                    .values()
                    .any(|at| at.distance_m(*position) <= EARSHOT_M)
            {
                (window.cut, changed) = (true, true);
            }
        }
        changed
    }
}
