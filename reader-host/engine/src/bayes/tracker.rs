//! Locates with a fitted model: keeps each tag's track, and watches the anchors.

use std::sync::Arc;

use super::anchor_links::AnchorLinks;
use super::audit::{Audit, LocatedScan};
use super::curves::Shift;
use super::link::{LinkReading, Noise, Scan};
use super::liveness::{Liveness, Located};
use super::map_set::MapSet;
use super::snapshot::Scorer;
use super::staleness::Staleness;
use super::track::Track;
use crate::audit::Fault;
use crate::tracker::{Handover, Inherited, Setting, Tracker};
use crate::tracks::Tracks;
use crate::{AnchorId, Filtering, Fix, FloorName, NoFix, Observation, Readings, Suspicion};

/// After this long unheard a tag may have walked anywhere, and only its gain is remembered.
const FORGOTTEN_S: f64 = 120.0;

pub struct BayesTracker<R: LinkReading> {
    maps: Arc<MapSet>,
    tracks: Tracks<Box<Track>>,
    scorer: Scorer<R>,
    liveness: Liveness,
    audit: Audit<R>,
    links: AnchorLinks<R>,
    staleness: Staleness,
    floor: FloorName,
}

impl<R: LinkReading> BayesTracker<R> {
    pub fn new(maps: Arc<MapSet>, noise: Noise<R>, setting: Setting, filtering: Filtering) -> Self {
        let scorer = Scorer::new(&maps, noise);
        Self {
            tracks: Tracks::new(filtering),
            liveness: Liveness::new(maps.fitted.map.anchors()),
            audit: Audit::new(maps.clone(), scorer.likelihood.clone()),
            floor: setting.floor,
            links: AnchorLinks::new(maps.clone(), noise, setting),
            staleness: Staleness::default(),
            scorer,
            maps,
        }
    }

    fn scan(&self, readings: &Readings) -> Option<Scan<R>> {
        R::scan(readings, |anchor| self.maps.sources[anchor.index()].radio)
    }

    /// Goes on with other maps of the same floor.
    fn redraw(&mut self, maps: Arc<MapSet>) {
        self.audit.redraw(maps.clone());
        self.staleness = Staleness::default();
        if !maps.fitted.is_surveyed {
            // What passed for a tag's gain was mostly the old map's error.
            self.tracks
                .states_mut()
                .for_each(|track| track.gain = maps.fitted.new_gain::<R>());
        }
        self.maps = maps;
    }

    fn follow(
        &mut self,
        observation: &Observation,
        inherited: Inherited,
        time_s: f64,
        scan: &Scan<R>,
    ) -> Fix {
        let maps = &*self.maps;
        (self.liveness).hear(scan.heard.iter().map(|&(anchor, _)| anchor));
        let trusted = scan.without(
            self.liveness.dead(),
            &[self.audit.distrusted(), self.links.distrusted()].concat(),
        );
        let known = self.tracks.take(observation);
        let learnt = known
            .as_ref()
            .map_or(maps.fitted.new_gain::<R>(), |(track, _)| track.gain);
        let (expected, is_confirmed) = match &known {
            Some((track, elapsed_s)) => (
                track.expected_gain::<R>(maps),
                track.is_confirmed_after(*elapsed_s),
            ),
            None => (learnt, false),
        };
        let snapshot = self.scorer.score(maps, &trusted, expected, is_confirmed);
        let gain = snapshot.gain;
        let resume = |handover| Box::new(Track::resume(handover, &snapshot, learnt));
        let resumed = || inherited.map(|(handover, elapsed_s)| (resume(handover), elapsed_s));
        let track = match known.or_else(resumed) {
            Some((mut track, elapsed_s)) if elapsed_s < FORGOTTEN_S => {
                track.follow(&snapshot, elapsed_s, maps);
                track
            }
            _ => Box::new(Track::start(&snapshot, learnt)),
        };
        let fix = track.fix(&snapshot, maps);

        // The map cannot say what a tag beyond the floor ought to hear.
        if track.odds().is_on_floor() {
            let (position, curves) = (track.position, &mut self.scorer.curves);
            let found = Located {
                time_s,
                position,
                shift: Shift::nearest(track.gain_db),
                gain,
                misfit: snapshot.posterior.evidence.misfit,
            };
            self.liveness.judge(&maps.fitted.map, curves, found);
            if maps.fitted.is_surveyed {
                self.staleness.add(position, snapshot.error_scale);
            }
            if self.audit.wants(time_s, snapshot.fits_well()) {
                let located = LocatedScan {
                    scan: scan.without(self.liveness.dead(), self.links.distrusted()),
                    position,
                    gain: gain.found(track.gain_db),
                    error_scale: snapshot.error_scale,
                };
                self.audit.examine(located, time_s, curves, &self.links);
            }
        }
        self.tracks.store(observation, track);
        fix
    }
}

impl<R: LinkReading> Tracker for BayesTracker<R> {
    fn locate(&mut self, observation: &Observation, inherited: Inherited) -> Result<Fix, NoFix> {
        let scan = self.scan(&observation.readings).ok_or(NoFix::WrongKind)?;
        let (maps, gain) = (&*self.maps, self.maps.fitted.new_gain::<R>());
        Ok(match self.tracks.time_s(observation) {
            Some(time_s) => self.follow(observation, inherited, time_s, &scan),
            None => self.scorer.score(maps, &scan, gain, false).fix(maps),
        })
    }

    fn weigh_floor(&mut self, observation: &Observation, silent: &[AnchorId]) -> Option<f64> {
        let scan = self.scan(&observation.readings)?;
        (self.liveness).hear(scan.heard.iter().map(|&(anchor, _)| anchor));
        Some(
            self.scorer
                .log_chance(&self.maps, &scan.without(silent, &[])),
        )
    }

    fn hear_links(&mut self, anchor: AnchorId, readings: &Readings) -> bool {
        let Some(scan) = self.scan(readings) else {
            return false;
        };
        let (is_kept, redrawn) = self.links.hear(anchor, &scan);
        redrawn.into_iter().for_each(|it| self.redraw(it));
        is_kept
    }

    fn gains_db(&self) -> Vec<(AnchorId, f64)> {
        self.links.gains_db().to_vec()
    }

    fn hand_over(&self, heir: &mut Tracks<Handover>) {
        heir.adopt(&self.tracks, |track| track.handover());
    }

    fn silent_anchors(&self) -> Vec<AnchorId> {
        self.liveness.dead().to_vec()
    }

    fn suspicions(&self) -> Vec<Suspicion> {
        let mut suspicions = Vec::from_iter(self.links.suspicions());
        let is_news = |it: &&Suspicion| {
            it.is_of_all()
                || !it
                    .suspects(0)
                    .iter()
                    .all(|anchor| self.links.distrusted().contains(anchor))
        };
        suspicions.extend(self.audit.suspicions().iter().filter(is_news).cloned());
        // Any other fault makes windows fit badly too, and says more.
        if suspicions.is_empty() {
            suspicions.extend(
                self.staleness
                    .areas()
                    .iter()
                    .map(|&at| Fault::Stale(at, self.floor).into()),
            );
        }
        suspicions
    }
}
