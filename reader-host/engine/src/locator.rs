//! The one interface behind which every method turns observations into fixes.

use std::fmt;

use crate::{AnchorId, Method, Observation, Point, Polygon, Suspicion, ranging};

/// The share of fixes whose radius is meant to hold the truth.
pub const COVERAGE: f64 = 0.95;

/// An estimated position.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fix {
    /// The estimate.
    pub position: Point,
    /// The distance within which the tag is, with probability [`COVERAGE`].
    pub radius_m: f64,
    /// Whether the tag is beyond the site's outline.
    pub outside: bool,
}

impl Fix {
    /// A fix that is not known to be beyond an outline.
    pub const fn new(position: Point, radius_m: f64) -> Self {
        Self {
            position,
            radius_m,
            outside: false,
        }
    }

    /// The `status` of files and JSON.
    pub fn status(self) -> &'static str {
        if self.outside { "outside" } else { "ok" }
    }
}

/// Why an observation gave no fix. It displays as the `status` of files and JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoFix {
    /// No anchor was heard or ranged.
    NothingHeard,
    /// The method cannot use this kind of readings.
    WrongKind,
    /// Fewer than three anchors were ranged, and no track could bridge the gap.
    TooFewRanges,
    /// No place fits the ranges, and no track could bridge the gap.
    ImplausibleRanges,
}

impl NoFix {
    /// The `status` of files and JSON.
    pub fn status(self) -> &'static str {
        match self {
            Self::NothingHeard => "nothing_heard",
            Self::WrongKind => "wrong_kind",
            Self::TooFewRanges => "too_few_ranges",
            Self::ImplausibleRanges => "implausible_ranges",
        }
    }
}

impl fmt::Display for NoFix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.status())
    }
}

/// Whether earlier observations may inform a fix. Later ones never do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Filtering {
    /// Each tag is followed over time.
    On,
    /// Each observation is judged alone.
    Off,
}

/// A fitted method and whatever it remembers between observations.
pub(crate) trait Tracker: Send {
    /// Locates an observation of a kind that the method accepts, with at least one anchor heard.
    /// A fix beyond the outline is brought back to it, unless the method says that the tag is
    /// outside, or the fix is further out than its radius.
    fn locate(&mut self, observation: &Observation) -> Result<Fix, NoFix>;

    /// The anchors that should have been heard lately and were not.
    fn silent_anchors(&self) -> Vec<AnchorId> {
        Vec::new()
    }

    /// What the observations so far show to be wrong with the anchors.
    fn suspicions(&self) -> &[Suspicion] {
        &[]
    }
}

/// Locates tags with one [`Model`](crate::Model). Its memory is bounded however many tags pass.
pub struct Locator {
    pub(crate) method: Method,
    pub(crate) outline: Option<Polygon>,
    pub(crate) tracker: Box<dyn Tracker>,
    /// The model's own suspicions.
    pub(crate) known: Vec<Suspicion>,
    pub(crate) wild_ranges: u64,
}

impl Locator {
    /// Locates the next observation, whose anchor ids are those of the model's layout.
    pub fn locate(&mut self, observation: &Observation) -> Result<Fix, NoFix> {
        if !self.method.accepts(observation.readings.kind()) {
            return Err(NoFix::WrongKind);
        }
        if observation.readings.anchors_heard().next().is_none() {
            return Err(NoFix::NothingHeard);
        }
        self.wild_ranges += ranging::count_wild(observation) as u64;
        let mut fix = self.tracker.locate(observation)?;
        let inside = (self.outline.as_ref()).map_or(fix.position, |it| it.confine(fix.position));
        let beyond_m = inside.distance_m(fix.position);
        fix.outside = beyond_m > if fix.outside { 0.0 } else { fix.radius_m };
        if !fix.outside {
            (fix.position, fix.radius_m) = (inside, fix.radius_m.hypot(beyond_m));
        }
        Ok(fix)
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
        known.chain(observed).cloned().collect()
    }

    /// How many ranges have been dropped since the last call, because no kit can have measured them.
    pub fn take_wild_ranges(&mut self) -> u64 {
        std::mem::take(&mut self.wild_ranges)
    }

    /// Tells inside from outside by another outline than the model's, or by none.
    pub fn set_outline(&mut self, outline: Option<Polygon>) {
        self.outline = outline;
    }
}
