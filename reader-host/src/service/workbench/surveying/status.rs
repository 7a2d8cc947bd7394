//! The survey as the page is told it.

use plils_site::observations::uses_heights;
use plils_site::survey::{Displacement, Entry, Removal};
use plils_site::trainings::Extent;
use serde::Serialize;

use crate::service::deployment::Deployment;
use crate::workflows::floor;
use crate::workflows::survey::{self, BadHeight, Guidance, Itinerary, Progress, Surveyor, Task};

/// Older removals stay in their file, and come into view as newer ones are put back.
const MOST_REMOVALS: usize = 20;

/// What every view shows of the survey. It is small, whatever the survey's size.
#[derive(Clone, Debug, Default, Serialize)]
pub struct SurveyStatus {
    /// Changes whenever the [`Chart`] does.
    pub revision: u64,
    /// Why the survey cannot be read.
    pub problem: Option<String>,
    /// There is none until the survey has been read.
    pub summary: Option<Summary>,
    /// The recording under way.
    pub recording: Option<Underway>,
    /// How the last one ended.
    pub outcome: Option<Outcome>,
    /// The change to the anchors that can be undone, in a sentence.
    pub undo: Option<String>,
}

/// A survey in a few figures.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Summary {
    coverage: String,
    remaining: usize,
    outdated: usize,
    extent: Extent,
    displacements: Vec<Displacement>,
}

/// A recording that has begun.
#[derive(Clone, Debug, Serialize)]
pub struct Underway {
    pub(super) number: u64,
    #[serde(flatten)]
    pub(super) progress: Progress,
}

/// A recording that has ended.
#[derive(Clone, Debug, Serialize)]
pub struct Outcome {
    pub(super) number: u64,
    pub(super) task: Task,
    #[serde(flatten)]
    pub(super) ending: Ending,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "ending", rename_all = "snake_case")]
pub(super) enum Ending {
    Saved {
        samples: usize,
        /// The removal that holds what it was recorded over.
        replaced: Option<u32>,
    },
    Cancelled,
    Failed {
        cause: String,
        is_of_height: bool,
    },
}

impl From<anyhow::Error> for Ending {
    fn from(error: anyhow::Error) -> Self {
        Self::Failed {
            cause: format!("{error:#}"),
            is_of_height: error.is::<BadHeight>(),
        }
    }
}

/// All that the survey's own view draws.
#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Chart {
    entries: Vec<Entry>,
    guidance: Guidance,
    /// Newest first.
    removals: Vec<Removal>,
    spacing_m: Option<f64>,
    usual_samples: usize,
    uses_heights: bool,
}

/// The survey of `surveyor`, at the site of `deployment`.
pub(super) fn describe(surveyor: &Surveyor, deployment: &Deployment) -> (Summary, Chart) {
    let (store, layout, spacing_m) = (&surveyor.store, &*deployment.layout, surveyor.spacing_m());
    let kind = deployment.device.kind();
    let trained = deployment.trained_layout();
    let guidance =
        floor::outline(layout, Default::default(), []).map_or_else(Guidance::default, |floor| {
            let itinerary = Itinerary::suiting(&floor, spacing_m, kind, layout.anchors.len());
            surveyor.guidance(&itinerary, layout, trained)
        });
    let summary = Summary {
        coverage: guidance.summary(),
        remaining: guidance.remaining.len(),
        outdated: guidance.outdated.len(),
        extent: store.extent(),
        displacements: store.displacements(layout, trained),
    };
    let removals = store.removals().iter().rev().take(MOST_REMOVALS);
    let chart = Chart {
        entries: store.entries().to_vec(),
        guidance,
        removals: removals.cloned().collect(),
        spacing_m,
        usual_samples: survey::usual_samples(kind),
        uses_heights: uses_heights(kind),
    };
    (summary, chart)
}
