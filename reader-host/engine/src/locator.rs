//! Turns a stream of observations into fixes, with one model at a time.

use std::collections::HashMap;

use crate::storeys::Storeys;
use crate::tracker::Handover;
use crate::tracks::Tracks;
use crate::{
    AnchorId, AnchorName, Filtering, Fix, Floor, Layout, Model, NoFix, Observation, Suspicion,
    ranging,
};

/// Locates tags with a [`Model`]. Its memory is bounded however many tags pass.
pub struct Locator {
    model: Model,
    filtering: Filtering,
    /// Those whose outlines tell inside from outside.
    floors: Vec<Floor>,
    ids: HashMap<AnchorName, AnchorId>,
    tracker: Storeys,
    /// The tags that earlier models followed, until each is next seen.
    inherited: Tracks<Handover>,
    /// The model's own suspicions.
    known: Vec<Suspicion>,
    wild_ranges: u64,
}

impl Model {
    /// A locator that has seen no tag yet.
    pub fn locator(&self, filtering: Filtering) -> Locator {
        Locator {
            model: self.clone(),
            filtering,
            floors: self.layout().floors.clone(),
            ids: self
                .layout()
                .iter()
                .map(|(id, it)| (it.name.clone(), id))
                .collect(),
            tracker: self.tracker(filtering),
            inherited: Tracks::new(filtering),
            known: self.suspicions(),
            wild_ranges: 0,
        }
    }
}

impl Locator {
    /// Takes the next observation, and locates it unless it holds an anchor's links.
    pub fn take(&mut self, observation: &Observation) -> Option<Result<Fix, NoFix>> {
        if observation.is_of_links() {
            self.hear_links(observation);
            return None;
        }
        Some(self.locate(observation))
    }

    /// Takes the next observation of an anchor's links, whether or not it filters. With them `bayes`
    /// calibrates a floor that has no survey, and notices changes against the links that it heard first.
    ///
    /// It says whether this observation is part of that baseline. A new locator that is given all such
    /// observations first has the same baseline.
    pub fn hear_links(&mut self, Observation { tag, readings, .. }: &Observation) -> bool {
        let anchor = tag.anchor().and_then(|name| self.ids.get(&name.into()));
        anchor.is_some_and(|&anchor| self.tracker.hear_links(anchor, readings))
    }

    /// The anchors whose modules have become stronger or weaker than they were surveyed, with the
    /// difference in dB that is allowed for.
    pub fn gains_db(&self) -> Vec<(AnchorId, f64)> {
        self.tracker.gains_db(self.model.layout())
    }

    /// Locates a tag's next observation, whose anchor ids are those of the model's layout.
    pub fn locate(&mut self, observation: &Observation) -> Result<Fix, NoFix> {
        if !self.model.accepts(observation.readings.kind()) {
            return Err(NoFix::WrongKind);
        }
        if observation.readings.anchors_heard().next().is_none() {
            return Err(NoFix::NothingHeard);
        }
        self.wild_ranges += observation.readings.ranges().map_or(0, ranging::count_wild) as u64;
        let inherited = self.inherited.take(observation);
        let mut fix = self.tracker.locate(observation, inherited)?;
        let floor = self.floors.iter().find(|floor| floor.name == fix.floor);
        let outline = floor.and_then(|floor| floor.outline.as_ref());
        let inside = outline.map_or(fix.position, |it| it.confine(fix.position));
        let beyond_m = inside.distance_m(fix.position);
        fix.outside = beyond_m > if fix.outside { 0.0 } else { fix.radius_m };
        if !fix.outside {
            (fix.position, fix.radius_m) = (inside, fix.radius_m.hypot(beyond_m));
        }
        Ok(fix)
    }

    /// Goes on with another model, whose anchor ids and outline hold from now on.
    ///
    /// Each tag keeps its position, its velocity and their uncertainty, whatever became of the
    /// anchors, unless its next observation contradicts them or a method has no filter. What was
    /// learnt about the old model's anchors is dropped.
    pub fn change_model(&mut self, model: &Model) {
        let mut old = std::mem::replace(self, model.locator(self.filtering));
        old.tracker.hand_over(&mut old.inherited);
        (self.inherited, self.wild_ranges) = (old.inherited, old.wild_ranges);
    }

    /// The anchors that tags should have heard lately and did not. Only the default methods
    /// and the UWB paper's can tell, and only while filtering.
    pub fn silent_anchors(&self) -> Vec<AnchorId> {
        self.tracker.silent_anchors()
    }

    /// What seems wrong with the anchors, by the model and, while filtering, by the observations.
    pub fn suspicions(&self) -> Vec<Suspicion> {
        let observed = self.tracker.suspicions();
        // Measurements tell more of a fault that the list of anchors only hints at.
        let is_hint = |it: &&Suspicion| it.is_of_all() && observed.iter().any(Suspicion::is_of_all);
        let known = self.known.iter().filter(|it| !is_hint(it));
        known.chain(&observed).cloned().collect()
    }

    /// How many ranges have been dropped since the last call, because no kit can have measured
    /// them.
    pub fn take_wild_ranges(&mut self) -> u64 {
        std::mem::take(&mut self.wild_ranges)
    }

    /// Tells inside from outside by the outlines of `layout`, and not by the model's.
    pub fn set_outlines(&mut self, layout: &Layout) {
        self.floors.clone_from(&layout.floors);
    }
}
