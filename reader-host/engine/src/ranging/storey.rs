//! One floor of a site of ranges.
//!
//! A ceiling lengthens a range by an unknown amount, so a tag is located by its own floor's anchors
//! alone. The others help to tell which floor that is: their ranges may be too long for a tag on
//! this floor, but they cannot be too short.

use super::ranges::plausible;
use super::robust::model::Robust;
use super::robust::round::Round;
use super::robust::search;
use super::{Fitted, Settings};
use crate::layout::Station;
use crate::tracker::{Handover, Inherited, Tracker};
use crate::tracks::Tracks;
use crate::{
    AnchorId, Filtering, Fix, FloorName, Layout, NoFix, Observation, Range, Sample, Suspicion,
    TrainError, Trained, Training,
};
use std::sync::Arc;

/// A range errs by about this much, with what the tag's height and the floor's elevation add.
const SIGMA_M: f64 = 0.25;
/// A range through a ceiling is about this much too long.
const CEILING_EXCESS_M: f64 = 1.0;
/// The log odds against an answer through one ceiling, which often stops a range altogether.
const CEILING_LOG_ODDS: f64 = 1.0;
/// No one range counts for more against a floor than this, since it may be an outlier.
const MOST_SURPRISE: f64 = 4.0;
/// Antenna delays lengthen all ranges alike and an obstacle only some, so the shorter tell the delay.
const DELAY_QUANTILE: f64 = 0.3;

/// An anchor as seen from one floor.
#[derive(Clone, Copy)]
struct Sighted {
    /// Its height is above that floor.
    station: Station,
    ceilings: usize,
}

/// The anchors of one floor, which its model numbers from 0.
struct OwnAnchors {
    /// The site's id of each, in order.
    ids: Vec<AnchorId>,
}

impl OwnAnchors {
    fn new(layout: &Layout, floor: FloorName) -> Self {
        Self {
            ids: layout.anchors_on(floor).map(|(id, _)| id).collect(),
        }
    }

    /// The observation as the floor's model takes it.
    fn select(&self, observation: &Observation) -> Observation {
        let mut own = observation.clone();
        own.readings.retain_anchors(|id| {
            self.ids
                .binary_search(id)
                .map(|index| *id = AnchorId(index as u16))
                .is_ok()
        });
        own
    }
}

/// Fits the floor `floor`, of which alone `training` holds the survey.
pub fn train(
    settings: Settings,
    training: Training,
    floor: FloorName,
) -> Result<Trained<Fitted>, TrainError> {
    if !training.layout.has_floors() {
        return super::train(settings, training);
    }
    let (own, layout) = (
        OwnAnchors::new(training.layout, floor),
        &training.layout.of_floor(floor),
    );
    let select = |sample: &Sample| Sample {
        observation: own.select(&sample.observation),
        ..sample.clone()
    };
    let survey = &Vec::from_iter(training.survey.iter().map(select));
    let mut trained = super::train(
        settings,
        Training {
            layout,
            survey,
            ..training
        },
    )?;
    trained.suspicions = trained
        .suspicions
        .into_iter()
        .map(|it| it.renumbered(&own.ids))
        .collect();
    Ok(trained)
}

/// `fitted` is the model of the floor `floor` of `layout`.
pub fn tracker(
    fitted: &Fitted,
    layout: &Layout,
    floor: FloorName,
    filtering: Filtering,
) -> Box<dyn Tracker> {
    let within = fitted.tracker(filtering);
    let Some(own) = layout.floor_index(floor).filter(|_| layout.has_floors()) else {
        return within;
    };
    let elevations_m = layout.elevations_m();
    let station = |anchor: &crate::Anchor| {
        let storey = layout.floor_index(anchor.floor)?;
        let z_m =
            anchor.z_m.unwrap_or(fitted.robust.height_m) + elevations_m[storey] - elevations_m[own];
        Some(Sighted {
            station: Station {
                at: anchor.position?,
                z_m: Some(z_m),
            },
            ceilings: storey.abs_diff(own),
        })
    };
    Box::new(StoreyTracker {
        model: fitted.robust.clone(),
        own: OwnAnchors::new(layout, floor),
        stations: layout.anchors.iter().map(station).collect(),
        within,
    })
}

struct StoreyTracker {
    model: Arc<Robust>,
    own: OwnAnchors,
    /// Every anchor of the site, by its id.
    stations: Vec<Option<Sighted>>,
    within: Box<dyn Tracker>,
}

impl Tracker for StoreyTracker {
    fn locate(&mut self, observation: &Observation, inherited: Inherited) -> Result<Fix, NoFix> {
        self.within.locate(&self.own.select(observation), inherited)
    }

    fn weigh_floor(&mut self, observation: &Observation, _: &[AnchorId]) -> Option<f64> {
        let own = plausible(&self.own.select(observation))?;
        // With too few of its own anchors in reach, nothing places the tag on this floor.
        let found = search::search(&Round::new(&self.model, &own)).map(|it| it.best);
        let placed =
            |range: &Range| Some((range.range_m, (*self.stations.get(range.anchor.index())?)?));
        let ranges = Vec::from_iter(plausible(observation)?.iter().filter_map(placed));
        let ceilings: usize = ranges.iter().map(|(_, anchor)| anchor.ceilings).sum();
        let misfit = found.map_or(ranges.len() as f64 * MOST_SURPRISE / 2.0, |found| {
            let excess_m = |&(range_m, Sighted { station, .. }): &(f64, Sighted)| {
                range_m - station.distance_m(found.position(), self.model.height_m)
            };
            let on_floor = ranges.iter().filter(|(_, anchor)| anchor.ceilings == 0);
            let mut own_m = Vec::from_iter(on_floor.map(excess_m));
            let offset_m = crate::quantile(&mut own_m, DELAY_QUANTILE).unwrap_or_default();
            let surprise = |range| match (excess_m(range) - offset_m, range.1.ceilings) {
                (excess_m @ 0.0.., 1..) => excess_m / CEILING_EXCESS_M,
                (excess_m, _) => 0.5 * (excess_m / SIGMA_M).powi(2),
            };
            ranges
                .iter()
                .map(|it| surprise(it).min(MOST_SURPRISE))
                .sum()
        });
        Some(-misfit - CEILING_LOG_ODDS * ceilings as f64)
    }

    fn hand_over(&self, heir: &mut Tracks<Handover>) {
        self.within.hand_over(heir);
    }

    fn silent_anchors(&self) -> Vec<AnchorId> {
        let silent = self.within.silent_anchors().into_iter();
        silent.map(|anchor| self.own.ids[anchor.index()]).collect()
    }

    fn suspicions(&self) -> Vec<Suspicion> {
        let suspicions = self.within.suspicions().into_iter();
        suspicions.map(|it| it.renumbered(&self.own.ids)).collect()
    }
}
