//! What a floor's anchors hear of each other.
//!
//! Both ends of such a link are known and stand still. So links [calibrate](calibration) a floor that
//! has no survey, and show how any floor has [changed](changes) since they were first heard. They are
//! all that a running tracker learns its map from: what tags hear depends on where tags happen to be.
//!
//! It goes by the count of reports and not by their times, so a replay draws the same maps.

mod calibration;
mod changes;
mod log;
mod regression;

use std::sync::Arc;

use self::calibration::Calibration;
use self::changes::Changes;
use self::log::{Comparison, LinkLog};
use super::fitted::Fitted;
use super::likelihood::Likelihood;
use super::link::{LinkReading, Noise, Scan};
use super::map_set::MapSet;
use crate::audit::Fault;
use crate::statistics::mean;
use crate::tracker::Setting;
use crate::{AnchorId, Suspicion};

/// A finding holds, or ends, once this many reviews in a row agree. Links cross their thresholds one by
/// one, and the first few may point elsewhere.
const AGREEING_REVIEWS: u32 = 3;
/// A gain is corrected anew once it is this far from what is allowed for, since each time costs a map.
const REGAIN_DB: f64 = 1.0;
/// With no survey, the map is drawn at these reviews as the first links come in, and later this many
/// reviews after a change, by when no reading is from before it.
const FIRST_CALIBRATIONS: [u64; 2] = [2, 11];
const RECALIBRATION_DELAY: u64 = 4;

/// Links and a survey by room are about as good as each other, and err in different ways, so their maps are
/// averaged. Measured points take from that share, and a small one is not worth a map.
const SHARE_BY_ROOM: f64 = 0.5;
const LEAST_SHARE: f64 = 0.1;
/// Once the floor's level is known, a tag's gain is that of its module and of how it is carried.
const CALIBRATED_GAIN_SPREAD_DB: f64 = 3.0;

pub struct AnchorLinks<R: LinkReading> {
    /// The model's own.
    trained: Arc<MapSet>,
    /// For a link, which is measured many times at one place and compared with no map.
    likelihood: Likelihood<R>,
    setting: Setting,
    log: LinkLog<R>,
    /// The reports since the last review, which comes when each anchor has had its turn.
    reports: usize,
    reviews: u64,
    /// The review at which a floor with no survey is next calibrated.
    calibration_due: Option<u64>,
    held: Changes,
    /// What the latest reviews found instead, and how many they are.
    pending: (Changes, u32),
    distrusted: Vec<AnchorId>,
}

impl<R: LinkReading> AnchorLinks<R> {
    pub fn new(trained: Arc<MapSet>, noise: Noise<R>, setting: Setting) -> Self {
        Self {
            trained,
            likelihood: Likelihood::new(Noise {
                window_db: 1.0,
                ..noise
            }),
            setting,
            log: LinkLog::new(),
            reports: 0,
            reviews: 0,
            calibration_due: None,
            held: Changes::default(),
            pending: Default::default(),
            distrusted: Vec::new(),
        }
    }

    fn is_own(&self, anchor: AnchorId) -> bool {
        self.setting.layout.anchors[anchor.index()].floor == self.setting.floor
    }

    /// Takes an anchor's report. Says whether it is part of the baseline, and gives new maps if any are due.
    pub fn hear(&mut self, from: AnchorId, scan: &Scan<R>) -> (bool, Option<Arc<MapSet>>) {
        let is_kept = self
            .log
            .add(from, self.is_own(from).then_some(scan), &self.likelihood);
        self.reports += 1;
        if self.reports <= self.log.anchors() - usize::from(self.reviews > 0) {
            return (is_kept, None);
        }
        (self.reports, self.reviews) = (0, self.reviews + 1);
        (is_kept, self.review())
    }

    fn review(&mut self) -> Option<Arc<MapSet>> {
        let floor = (
            self.setting.floor,
            &(|anchor| self.is_own(anchor)) as &dyn Fn(_) -> _,
        );
        let found = changes::judge(
            self.log.comparisons(),
            R::RESOLVED_DB,
            &self.trained.sources,
            floor,
            &self.held,
        );
        let streak = if are_alike(&found, &self.pending.0) {
            self.pending.1.saturating_add(1)
        } else {
            1
        };
        let before = (streak >= AGREEING_REVIEWS && !are_alike(&found, &self.held))
            .then(|| std::mem::replace(&mut self.held, found.clone()));
        self.pending = (found, streak);
        // An anchor that may be only a bystander stays in use.
        let certain = self
            .held
            .suspicions
            .iter()
            .filter(|it| it.faults.len() == 1);
        self.distrusted = certain.flat_map(|it| it.suspects(0)).collect();
        if before.is_some() {
            self.calibration_due = Some(self.reviews + RECALIBRATION_DELAY);
        }
        let is_due = self
            .calibration_due
            .take_if(|&mut it| it == self.reviews)
            .is_some();
        let calibrates =
            (is_due || FIRST_CALIBRATIONS.contains(&self.reviews)) && self.share() >= LEAST_SHARE;
        let regains = self.trained.fitted.is_surveyed
            && before.is_some_and(|it| it.gains_db != self.held.gains_db);
        (calibrates || regains).then(|| self.redrawn())
    }

    /// How far the map is to be that of the links.
    fn share(&self) -> f64 {
        if self.trained.fitted.is_surveyed {
            SHARE_BY_ROOM * self.setting.share_by_room
        } else {
            1.0
        }
    }

    fn calibration(&self) -> Option<Calibration<'_>> {
        let rooms = Vec::from_iter(
            self.setting
                .rooms
                .iter()
                .filter(|room| room.is_on(self.setting.floor)),
        );
        Calibration::fit(
            &self.log,
            &self.likelihood,
            &self.trained.sources,
            &rooms,
            &self.distrusted,
        )
    }

    fn redrawn(&self) -> Arc<MapSet> {
        let trained = &*self.trained.fitted;
        let calibration = (self.share() >= LEAST_SHARE)
            .then(|| self.calibration())
            .flatten();
        let is_level_known = R::HARDWARE.unsurveyed.anchors_are_like_tags;
        let (fitted, path_loss) = match calibration {
            Some(calibration) if !trained.is_surveyed => {
                let gain_spread_db = if is_level_known {
                    CALIBRATED_GAIN_SPREAD_DB
                } else {
                    trained.gain_spread_db
                };
                let fitted = Fitted {
                    map: calibration.draw(&trained.map),
                    gain_spread_db,
                    ..*trained
                };
                (fitted, Some(calibration.path_loss))
            }
            calibration => {
                let mut map = trained.map.with_gains(&self.held.gains_db);
                if let Some(calibration) = calibration {
                    let of_links = calibration.draw(&trained.map);
                    let level_db = if is_level_known {
                        0.0
                    } else {
                        map.level_over_db(&of_links)
                    };
                    map = map.towards(&of_links, level_db, self.share());
                }
                let gain_spread_db = trained
                    .gain_spread_db
                    .max(self.share() * CALIBRATED_GAIN_SPREAD_DB);
                (
                    Fitted {
                        map,
                        gain_spread_db,
                        ..*trained
                    },
                    None,
                )
            }
        };
        MapSet::new::<R>(fitted.into(), &self.setting, path_loss).into()
    }

    /// Whether the links speak against a swap that tags suggest. Tags that rest for days repeat one place's
    /// errors so often that these can pass for one.
    pub fn rule_out(&self, suspicion: &Suspicion) -> bool {
        let (map, sources) = (&self.trained.fitted.map, &self.trained.sources);
        let links = self.log.comparisons();
        let is_ruled_out = |fault: &Fault| {
            let &Fault::Swapped(a, b) = fault else {
                return false;
            };

            let resolved_db = |db: f64| db.clamp(R::RESOLVED_DB.0, R::RESOLVED_DB.1);
            let misfit_db2 = |id: &dyn Fn(AnchorId) -> AnchorId| {
                let error_db = |link: &Comparison| {
                    let mapped_db =
                        map.margin_db(id(link.anchor), sources[id(link.listener).index()].at);
                    resolved_db(link.now_db) - resolved_db(mapped_db.unwrap_or(f64::MIN))
                };
                // Anchors may all be louder than the tag that made the map.
                let level_db = mean(links.iter().map(error_db));
                links
                    .iter()
                    .map(|it| (error_db(it) - level_db).powi(2))
                    .sum::<f64>()
            };
            misfit_db2(&|it| it) < misfit_db2(&|it| it.exchanged(a, b))
        };
        suspicion.faults.iter().all(is_ruled_out)
    }

    /// The anchors that are no longer where or as the map has them.
    pub fn distrusted(&self) -> &[AnchorId] {
        &self.distrusted
    }

    pub fn gains_db(&self) -> &[(AnchorId, f64)] {
        &self.held.gains_db
    }

    /// A map that is drawn from the links follows them, and so has no stale areas.
    pub fn suspicions(&self) -> impl Iterator<Item = Suspicion> {
        let is_told = |it: &&Suspicion| {
            self.trained.fitted.is_surveyed || !matches!(it.faults[0], Fault::Stale(..))
        };
        self.held.suspicions.iter().filter(is_told).cloned()
    }
}

/// Whether both name the same anchors and as many areas, with much the same gains.
fn are_alike(a: &Changes, b: &Changes) -> bool {
    let is_same_gain =
        |(a, b): (&(AnchorId, f64), &(AnchorId, f64))| a.0 == b.0 && (a.1 - b.1).abs() < REGAIN_DB;
    let named = |changes: &Changes| {
        let mut named = Vec::from_iter(changes.suspicions.iter().map(|it| it.faults[0].anchors(0)));
        named.sort();
        named
    };
    a.gains_db.len() == b.gains_db.len()
        && a.gains_db.iter().zip(&b.gains_db).all(is_same_gain)
        && named(a) == named(b)
}
