//! All that is remembered of one tag from window to window.

use std::mem;

use super::atlas::Atlas;
use super::filter::Filter;
use super::gain::Gain;
use super::stay::Stay;
use super::verdict::{HURRY_SMEAR_M, Verdict};
use super::whereabouts::Odds;
use crate::statistics::decayed_share;
use crate::tracker::Handover;
use crate::{Fix, Point};

/// A moving tag's window is smeared along its path, by this share of the step since the last one.
const SMEAR_PER_STEP: f64 = 0.08;
/// From the first of these speeds to the second, a tag goes from walking to hurrying.
const HURRYING_M_S: (f64, f64) = (0.8, 2.1);
/// The speed is the mean over about this long, since a tag that turns makes a short step.
const SPEED_MEMORY_S: f64 = 3.0;
/// Where the rough maps have ruled themselves out, they are not asked again for this long.
const VOUCHED_S: f64 = 2.5;
/// What the last place said of this one fades over this long, in case the tag left just then.
const CARRIED_S: f64 = 30.0;
/// The fit of a tag's windows is the mean over about this long, in which it passes several places.
const FIT_MEMORY_S: f64 = 40.0;
/// Wrong anchors show as a slight misfit of most windows, and put some far off that fit well. So
/// a lasting misfit above the survey's counts this many times over, up to the second factor.
const LASTING_MISFIT: (f64, f64) = (6.0, 1.5);

pub struct Track {
    filter: Filter,
    stay: Stay,
    pub gain: Gain,
    /// The position, its variance and the gain, as of the latest window.
    pub position: Point,
    variance_m2: f64,
    pub gain_db: f64,
    speed_m_s: f64,
    /// The running mean of the square of its windows' looseness.
    misfit_ratio: f64,
    /// The odds of the rough maps by this place's windows, and by the places before.
    odds: Odds,
    carried: Odds,
    /// The time since the rough maps last had a say.
    unchecked_s: f64,
}

impl Track {
    pub fn start(verdict: &Verdict, gain: Gain) -> Self {
        let (evidence, weights) = (&verdict.posterior.evidence, &verdict.posterior.weights);
        let (position, gain_db) = (verdict.alone.position, evidence.gain_db(weights));
        Self {
            filter: Filter::start(&evidence.moments(weights)),
            stay: Stay::begin(position, gain_db),
            gain,
            position,
            variance_m2: verdict.alone.spread_m.powi(2),
            gain_db,
            speed_m_s: 0.0,
            misfit_ratio: 1.0,
            odds: verdict.odds().unwrap_or(Odds::NONE),
            carried: Odds::EVEN,
            unchecked_s: 0.0,
        }
    }

    /// A track that goes on from another model's, and has yet to [follow](Self::follow) `verdict`.
    pub fn resume(handover: Handover, verdict: &Verdict, gain: Gain) -> Self {
        let mut track = Self::start(verdict, gain);
        (track.filter, track.position) =
            (Filter::resume(handover.state), handover.state.position());
        track.stay = Stay::begin(track.position, track.gain_db);
        track.stay.lasted_s = handover.rested_s;
        track
    }

    /// What another model can use. The filter knows only the floor, so nothing of a tag beyond it.
    pub fn handover(&self) -> Option<Handover> {
        let (state, rested_s) = (self.filter.state(), self.stay.lasted_s);
        (self.odds().is_on_floor()).then_some(Handover { state, rested_s })
    }

    /// Takes in the next window.
    pub fn follow(&mut self, verdict: &Verdict, elapsed_s: f64, atlas: &Atlas) {
        let (fitted, evidence) = (&atlas.fitted, &verdict.posterior.evidence);
        let weights = (self.filter).follow(elapsed_s, evidence, fitted.map.prior_mass);
        let followed = evidence.estimate(&weights);
        self.gain_db = evidence.gain_db(&weights);

        self.unchecked_s += elapsed_s;
        if verdict.odds().is_some() || self.unchecked_s >= VOUCHED_S {
            let latest = verdict.odds().unwrap_or(Odds::NONE);
            self.odds.follow(latest, mem::take(&mut self.unchecked_s));
        }
        let odds = self.odds();
        if let Some(left) = self.stay.extend(followed, self.gain_db, elapsed_s) {
            let [before_m, now_m] =
                [self.position, followed.position].map(|it| atlas.floor.depth_m(it));
            self.carried = odds.carried(before_m.min(now_m));
            // A tag beyond the floor hears less, which is no fault of its radio.
            if odds.is_on_floor() {
                self.gain.learn(left.gain_db);
            }
        }

        // At rest part of a window's error comes back in the next, and is not averaged away. With
        // no survey the map's errors span whole rooms, so half of that comes back on the move too.
        let averaged_away_m2 =
            (verdict.alone.spread_m.powi(2) - followed.spread_m.powi(2)).max(0.0);
        let least_settled = if fitted.is_surveyed() { 0.0 } else { 0.5 };
        let repeating_share =
            fitted.calibration.repeating_share * self.stay.settledness().max(least_settled);
        let step_m = self.position.distance_m(followed.position) / elapsed_s.max(1.0);
        self.position = followed.position;
        self.variance_m2 = followed.spread_m.powi(2)
            + repeating_share * averaged_away_m2
            + (SMEAR_PER_STEP * step_m).powi(2);

        let share = |memory_s: f64| decayed_share(elapsed_s, memory_s);
        self.speed_m_s += share(SPEED_MEMORY_S) * (step_m - self.speed_m_s);
        self.misfit_ratio += share(FIT_MEMORY_S) * (verdict.looseness.powi(2) - self.misfit_ratio);
    }

    /// The odds of the rough maps, by all that is known of the tag.
    pub fn odds(&self) -> Odds {
        let kept = (-self.stay.lasted_s / CARRIED_S).exp();
        self.odds.with(self.carried, kept)
    }

    /// Whether the rough maps can be spared a window that comes after `elapsed_s`.
    pub fn is_vouched_after(&self, elapsed_s: f64) -> bool {
        self.unchecked_s + elapsed_s < VOUCHED_S && self.odds().is_negligible()
    }

    /// The fix after the window that gave `verdict`.
    pub fn fix(&self, verdict: &Verdict, atlas: &Atlas) -> Fix {
        let (slow_m_s, fast_m_s) = HURRYING_M_S;
        let by_speed = ((self.speed_m_s - slow_m_s) / (fast_m_s - slow_m_s)).clamp(0.0, 1.0);
        let hurry = verdict.hurry.max(by_speed * by_speed);
        let spread_m = (self.variance_m2 + hurry * HURRY_SMEAR_M.powi(2)).sqrt();

        let excess = LASTING_MISFIT.0 * (self.misfit_ratio - 1.0);
        let lasting = (1.0 + excess).min(LASTING_MISFIT.1 * self.misfit_ratio);
        let looseness = if excess > 0.0 {
            verdict.looseness.max(lasting.sqrt())
        } else {
            verdict.looseness
        };
        let radius_m = atlas.fitted.calibration.radius_m(spread_m, looseness);
        verdict.amend(atlas, self.position, radius_m, self.odds())
    }
}
