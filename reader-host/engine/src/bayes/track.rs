//! All that is remembered of one tag from window to window.

use std::mem;

use super::dwell::Dwell;
use super::filter::Filter;
use super::gain::Gain;
use super::hypotheses::Odds;
use super::link::LinkReading;
use super::map_set::MapSet;
use super::snapshot::{FAST_SMEAR_M, Snapshot};
use crate::statistics::decayed_share;
use crate::tracker::Handover;
use crate::{Fix, Point};

/// A moving tag's window is smeared along its path, by this share of the step since the last one.
const SMEAR_PER_STEP: f64 = 0.08;
/// Scanners average over seconds and report seconds apart, so their fixes trail by about this long.
const HELD_LAG_S: f64 = 8.0;
/// From the first of these speeds to the second, a tag goes from walking to being fast.
const FAST_M_S: (f64, f64) = (0.8, 2.1);
/// The speed is the mean over about this long, since a tag that turns makes a short step.
const SPEED_MEMORY_S: f64 = 3.0;
/// Once the rough maps are ruled out, they are not searched again for this long, which saves time.
/// It is no longer than their odds last.
const CONFIRMED_S: f64 = 2.5;
/// The odds carried over from the last place fade over this long, in case the tag left the floor
/// with that very move.
const CARRIED_S: f64 = 30.0;
/// The fit of a tag's windows is the mean over about this long, in which it passes several places.
const FIT_MEMORY_S: f64 = 40.0;
/// Wrong anchors make most windows fit slightly worse, while a few fit well in a wrong place. So a
/// track's lasting excess of misfit widens every radius, and counts this many times over.
const LASTING_MISFIT_WEIGHT: f64 = 6.0;
/// A gross misfit needs no such emphasis, so the result is at most this multiple of it.
const MOST_LASTING_MISFIT: f64 = 1.5;

pub struct Track {
    filter: Filter,
    dwell: Dwell,
    pub gain: Gain,
    /// The position, its variance and the gain, as of the latest window.
    pub position: Point,
    variance_m2: f64,
    pub gain_db: f64,
    speed_m_s: f64,
    /// The running mean of the square of its windows' error scale.
    misfit_ratio: f64,
    /// The odds of the rough maps by this place's windows, and by the places before.
    odds: Odds,
    carried: Odds,
    /// The time since the rough maps were last searched.
    unchecked_s: f64,
}

impl Track {
    pub fn start(snapshot: &Snapshot, gain: Gain) -> Self {
        let (evidence, weights) = (&snapshot.posterior.evidence, &snapshot.posterior.weights);
        let (position, gain_db) = (snapshot.alone.position, evidence.gain_db(weights));
        Self {
            filter: Filter::start(&evidence.moments(weights)),
            dwell: Dwell::begin(position, snapshot.measured_gain_db.unwrap_or(gain_db)),
            gain,
            position,
            variance_m2: snapshot.alone.spread_m.powi(2),
            gain_db,
            speed_m_s: 0.0,
            misfit_ratio: 1.0,
            odds: snapshot.odds().unwrap_or(Odds::NONE),
            carried: Odds::EVEN,
            unchecked_s: 0.0,
        }
    }

    /// A track that goes on from another model's, and has yet to [follow](Self::follow) `snapshot`.
    pub fn resume(handover: Handover, snapshot: &Snapshot, gain: Gain) -> Self {
        let mut track = Self::start(snapshot, gain);
        track.filter = Filter::resume(handover.state);
        track.position = handover.state.position();
        track.dwell = Dwell::begin(track.position, track.dwell.gain_db);
        track.dwell.lasted_s = handover.rested_s;
        track
    }

    /// What another model can use. The filter covers only the floor, so a tag beyond it gives
    /// `None`.
    pub fn handover(&self) -> Option<Handover> {
        let (state, rested_s) = (self.filter.state(), self.dwell.lasted_s);
        (self.odds().is_on_floor()).then_some(Handover { state, rested_s })
    }

    /// Takes in the next window.
    pub fn follow(&mut self, snapshot: &Snapshot, elapsed_s: f64, maps: &MapSet) {
        let (fitted, evidence) = (&maps.fitted, &snapshot.posterior.evidence);
        let weights = (self.filter).follow(elapsed_s, evidence, fitted.map.prior_mass);
        let followed = evidence.estimate(&weights);
        self.gain_db = evidence.gain_db(&weights);

        self.unchecked_s += elapsed_s;
        if snapshot.odds().is_some() || self.unchecked_s >= CONFIRMED_S {
            let latest = snapshot.odds().unwrap_or(Odds::NONE);
            self.odds.follow(latest, mem::take(&mut self.unchecked_s));
        }
        let odds = self.odds();
        let gain_db = snapshot.measured_gain_db.unwrap_or(self.gain_db);
        if let Some(left) = self.dwell.extend(followed, gain_db, elapsed_s) {
            let [before_m, now_m] =
                [self.position, followed.position].map(|it| maps.floor.depth_m(it));
            self.carried = odds.carried(before_m.min(now_m));
            // A tag beyond the floor hears less, which is no fault of its radio.
            if odds.is_on_floor() {
                self.gain.learn(left.gain_db);
            }
        }

        // At rest part of a window's error comes back in the next, and is not averaged away. With
        // no survey the map's errors span whole rooms, so half of that comes back on the move too.
        let averaged_away_m2 =
            (snapshot.alone.spread_m.powi(2) - followed.spread_m.powi(2)).max(0.0);
        let least_settled = match (snapshot.is_held, fitted.is_surveyed) {
            (true, _) => 1.0,
            (false, false) => 0.5,
            (false, true) => 0.0,
        };
        let repeating_share =
            fitted.calibration.repeating_share * self.dwell.rest_share().max(least_settled);
        let step_m = self.position.distance_m(followed.position) / elapsed_s.max(1.0);
        self.position = followed.position;
        self.variance_m2 = followed.spread_m.powi(2)
            + repeating_share * averaged_away_m2
            + (SMEAR_PER_STEP * step_m).powi(2);

        let share = |memory_s: f64| decayed_share(elapsed_s, memory_s);
        self.speed_m_s += share(SPEED_MEMORY_S) * (step_m - self.speed_m_s);
        self.misfit_ratio +=
            share(FIT_MEMORY_S) * (snapshot.error_scale.powi(2) - self.misfit_ratio);
    }

    /// What is known of the tag's gain.
    pub fn expected_gain<R: LinkReading>(&self, maps: &MapSet) -> Gain {
        if maps.fitted.doubts_makes::<R>() && self.odds().is_on_floor() {
            // This place counts at once, since a tag of another make may never leave it.
            self.gain.measured(self.dwell.gain_db, self.dwell.windows)
        } else if maps.fitted.is_surveyed {
            self.gain
        } else {
            self.gain.at_least(R::HARDWARE.unsurveyed.gain_drift_db)
        }
    }

    /// The odds of the rough maps, by all that is known of the tag.
    pub fn odds(&self) -> Odds {
        let kept = (-self.dwell.lasted_s / CARRIED_S).exp();
        self.odds.with(self.carried, kept)
    }

    /// Whether the rough maps may be skipped for a window that comes after `elapsed_s`.
    pub fn is_confirmed_after(&self, elapsed_s: f64) -> bool {
        self.unchecked_s + elapsed_s < CONFIRMED_S && self.odds().is_negligible()
    }

    /// The fix after the window that gave `snapshot`.
    pub fn fix(&self, snapshot: &Snapshot, maps: &MapSet) -> Fix {
        let (slow_m_s, fast_m_s) = FAST_M_S;
        let by_speed = ((self.speed_m_s - slow_m_s) / (fast_m_s - slow_m_s)).clamp(0.0, 1.0);
        let fast_chance = snapshot.fast_chance.max(by_speed * by_speed);
        let lag_m = if snapshot.is_held {
            HELD_LAG_S * self.speed_m_s
        } else {
            0.0
        };
        let spread_m =
            (self.variance_m2 + fast_chance * FAST_SMEAR_M.powi(2) + lag_m * lag_m).sqrt();

        let excess = LASTING_MISFIT_WEIGHT * (self.misfit_ratio - 1.0);
        let lasting = (1.0 + excess).min(MOST_LASTING_MISFIT * self.misfit_ratio);
        let error_scale = if excess > 0.0 {
            snapshot.error_scale.max(lasting.sqrt())
        } else {
            snapshot.error_scale
        };
        let radius_m = maps.fitted.calibration.radius_m(spread_m, error_scale);
        let fix = snapshot.amend(maps, self.position, radius_m, self.odds());
        // The filter covers only the floor.
        let velocity = (!fix.outside).then(|| self.filter.state().velocity());
        Fix { velocity, ..fix }
    }
}
