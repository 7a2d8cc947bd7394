//! The survey as the page is told it.

use plils_engine::{FloorName, Layout, Point, Tag};
use plils_site::observations::uses_heights;
use plils_site::survey::{Displacement, Entry, Removal};
use plils_site::trainings::Extent;
use serde::Serialize;

use crate::service::deployment::Deployment;
use crate::workflows::survey::{self, BadHeight, Guidance, Progress, Surveyor, Task};

/// Older removals stay in their file, and come into view as newer ones are put back.
const MOST_REMOVALS: usize = 20;
/// Enough to show the shape of a floor.
const MOST_FOOTPRINT_PLACES: usize = 2000;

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
    /// The tags that are heard, while there is no model to locate them.
    pub carriers: Vec<Tag>,
}

/// A survey in a few figures.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Summary {
    coverage: String,
    remaining: usize,
    /// The rooms that are left, if those come first.
    remaining_rooms: Option<usize>,
    outdated: usize,
    extent: Extent,
    displacements: Vec<Displacement>,
    floors: Vec<FloorSummary>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
struct FloorSummary {
    name: FloorName,
    /// Whether anything is proposed there.
    has_next: bool,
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

/// All that the survey's own view draws of one floor.
#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Chart {
    pub(super) floor: FloorName,
    coverage: String,
    entries: Vec<Entry>,
    guidance: Guidance,
    /// Newest first.
    removals: Vec<Removal>,
    spacing_m: Option<f64>,
    usual_samples: usize,
    uses_heights: bool,
    /// How often a sample can be expected.
    period_s: f64,
}

impl Chart {
    /// Where its samples were taken, or an even share of that.
    pub(super) fn footprint(&self) -> Vec<Point> {
        let places = self.entries.iter().flat_map(|entry| &entry.places);
        let step = places.clone().count().div_ceil(MOST_FOOTPRINT_PLACES);
        places.step_by(step.max(1)).copied().collect()
    }
}

/// The survey of `surveyor`, at the site of `deployment`, with a chart for each floor of `layout`.
pub(super) fn describe(
    surveyor: &Surveyor,
    deployment: &Deployment,
    layout: &Layout,
) -> (Summary, Vec<Chart>) {
    let (store, spacing_m) = (&surveyor.store, surveyor.spacing_m());
    let (kind, trained) = (deployment.device.kind(), deployment.trained_layout());
    let removals = store.removals().iter().rev().take(MOST_REMOVALS);
    let chart = |(floor, guidance): (FloorName, Guidance)| Chart {
        floor,
        coverage: guidance.summary(),
        entries: store.entries_on(layout, floor).cloned().collect(),
        guidance,
        removals: removals.clone().cloned().collect(),
        spacing_m,
        usual_samples: survey::usual_samples(kind),
        uses_heights: uses_heights(kind),
        period_s: survey::period(&deployment.site, kind).as_secs_f64(),
    };
    let floors = surveyor.guidance((&deployment.site, layout), trained, kind, spacing_m);
    let charts: Vec<_> = floors.into_iter().map(chart).collect();
    let sum_up = |chart: &Chart| FloorSummary {
        name: chart.floor,
        has_next: chart.guidance.has_next(),
    };
    let total = Guidance::total(charts.iter().map(|chart| &chart.guidance));
    let summary = Summary {
        coverage: total.summary(),
        remaining: total.remaining.len(),
        remaining_rooms: total
            .is_by_room
            .then(|| total.rooms.iter().filter(|it| it.is_open()).count()),
        outdated: total.outdated.len(),
        extent: store.extent(),
        displacements: store.displacements(layout, trained),
        floors: charts.iter().map(sum_up).collect(),
    };
    (summary, charts)
}
