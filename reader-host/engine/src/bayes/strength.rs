//! A signal strength, as a [`LinkReading`].
//!
//! A scan's strength is the window's margin plus fading. It is reported with a chance that
//! rises past the receiver's sensitivity, and never above what the scanner's losses allow. So
//! silence speaks for a weak link only as far as the survey shows that strong ones are heard.

use std::ops::AddAssign;

use wide::f32x8;

use super::descent::minimise;
use super::hardware::{Hardware, Unsurveyed};
use super::link::{LinkReading, Noise, Scan};
use super::margin::{ByNode, LOWEST_DB, STEPS, lanes, margin_db_of, node_db};
use super::path_loss::Propagation;
use crate::{AnchorId, Readings, quantile};
use plils_protocol::RadioKind;

/// Scans at one place share its multipath, so they are worth at most this many independent ones.
const MOST_DRAWS: f32 = 12.0;
/// Fades are deeper than peaks are high. The two halves of the bell are this much wider and narrower.
const SKEW: f64 = 0.2;
/// The mode of such a bell lies this many standard deviations above its mean, for each unit of skew.
const MODE_PER_SKEW: f64 = 1.6;
/// Stronger margins than this are not told apart, which leaves the map room for a tag's fading.
const SATURATED_DB: f64 = 38.0;
/// The room that is sought above a survey's strong links.
const HEADROOM_DB: f64 = 10.0;
/// The logistic curve with this scale is nearest to the normal distribution function.
const LOGISTIC_PER_SIGMA: f64 = 0.588;

/// How a link's strength varies, and when it is reported.
#[derive(Clone, Copy, Debug)]
pub struct Reception {
    /// The strength of a margin of 0.
    pub zero_dbm: f64,
    /// The standard deviation from scan to scan.
    pub fading_db: f64,
    /// The margin at which half of what is not lost is reported.
    pub sensitivity_db: f64,
    /// The scale of the logistic curve through that.
    pub edge_db: f64,
    /// The chance that a link is missed whatever its strength.
    pub loss: f64,
}

impl Default for Reception {
    /// Bluetooth and Wi-Fi receivers give out near −95 dBm, and scanners listen only part of the
    /// time. Without a survey, that leaves silence little to say.
    fn default() -> Self {
        Self {
            zero_dbm: -85.0,
            fading_db: 3.5,
            sensitivity_db: -8.0,
            edge_db: 3.0,
            loss: 0.3,
        }
    }
}

impl Reception {
    /// The chance of a report, where the strength is known to within `spread_db`.
    fn heard(self, margin_db: f64, spread_db: f64) -> f64 {
        let edge_db = self.edge_db.hypot(LOGISTIC_PER_SIGMA * spread_db);
        (1.0 - self.loss) / (1.0 + ((self.sensitivity_db - margin_db) / edge_db).exp())
    }
}

/// The scans of one link: how many heard it and how many missed it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Strength {
    heard: f32,
    missed: f32,
    /// The sum over those that heard it.
    total_dbm: f32,
}

impl Strength {
    fn mean_dbm(self) -> Option<f64> {
        (self.heard > 0.0).then(|| f64::from(self.total_dbm / self.heard))
    }
}

impl AddAssign for Strength {
    fn add_assign(&mut self, other: Self) {
        self.heard += other.heard;
        self.missed += other.missed;
        self.total_dbm += other.total_dbm;
    }
}

/// A [`Reception`], with what it gives at each node.
pub struct Table {
    reception: Reception,
    margins_db: ByNode,
    log_missed: ByNode,
}

impl LinkReading for Strength {
    type Fading = Reception;
    type Table = Table;

    const RESOLVED_DB: (f64, f64) = (-12.0, SATURATED_DB);

    const HARDWARE: Hardware = Hardware {
        // A Bluetooth tag reads about −55 dBm at 1 m.
        propagation: Propagation {
            slope_db: -23.0,
            reach_m: 22.0,
            gap_m: 0.5,
        },
        // One tag surveys some sites, and a dozen phones others.
        gain_spread_db: (1.0, 6.0),
        other_make_odds: 0.4,
        link_correlation: 0.05,
        // A strength resolves the sharp edges of shadows.
        most_smoothness: 0.1,
        unsurveyed: Unsurveyed {
            // Tags send at anything from −20 to +4 dBm.
            gain_spread_db: 6.0,
            anchors_are_like_tags: false,
            gain_drift_db: 3.0,
            least_gain_db: f64::MIN,
            outside_log_odds: -2.0,
            window_db: 3.0,
            // The posterior is already widened for links that err together.
            widening: 0.85,
        },
    };

    fn scan(readings: &Readings, _: impl Fn(AnchorId) -> RadioKind) -> Option<Scan<Self>> {
        let scan = readings.strengths()?;
        let once = |rssi_dbm: f64| Self {
            heard: 1.0,
            missed: 0.0,
            total_dbm: rssi_dbm as f32,
        };
        Some(Scan {
            heard: scan
                .links
                .iter()
                .map(|link| (link.anchor, once(link.rssi_dbm)))
                .collect(),
            others: (!scan.cut).then(|| Self::silence(1.0)),
            unknown: Vec::new(),
            is_held: scan.cut,
        })
    }

    fn silence(attempts: f32) -> Self {
        Self {
            missed: attempts,
            ..Self::default()
        }
    }

    fn attempts(self) -> f32 {
        self.heard + self.missed
    }

    fn is_silent(self) -> bool {
        self.heard == 0.0
    }

    /// Raises the zero where a site's strong links would otherwise saturate, and further for the sake
    /// of stronger tags as far as its weak links leave room.
    fn fading_for(links: impl Iterator<Item = Self>) -> Reception {
        let usual = Reception::default();
        let mut means_dbm = Vec::from_iter(links.filter_map(Self::mean_dbm));
        let [weak_dbm, strong_dbm] = [0.01, 0.99].map(|share| quantile(&mut means_dbm, share));
        let zero_dbm = weak_dbm
            .zip(strong_dbm)
            .map_or(usual.zero_dbm, |(weak_dbm, strong_dbm)| {
                let least_dbm = strong_dbm - SATURATED_DB;
                (weak_dbm - Self::RESOLVED_DB.0 / 2.0)
                    .clamp(least_dbm, least_dbm + HEADROOM_DB)
                    .max(usual.zero_dbm)
            });
        let sensitivity_db =
            (usual.sensitivity_db + usual.zero_dbm - zero_dbm).max(Self::RESOLVED_DB.0);
        Reception {
            zero_dbm,
            sensitivity_db,
            ..usual
        }
    }

    fn tabulate(reception: Reception) -> Table {
        let missed = |node| 1.0 - reception.heard(node_db(node), reception.fading_db);
        Table {
            reception,
            margins_db: lanes(node_db),
            log_missed: lanes(|node| missed(node).ln()),
        }
    }

    fn log_likelihood(self, table: &Table) -> ByNode {
        let reception = table.reception;
        let worth = 1.0 / (1.0 + (self.attempts() - 1.0).max(0.0) / MOST_DRAWS);
        let mut logs = table.log_missed.map(|log| log * (worth * self.missed));
        if let Some(mean_dbm) = self.mean_dbm() {
            let margin_db = (mean_dbm - reception.zero_dbm).clamp(LOWEST_DB, SATURATED_DB);
            let peak = (reception.heard(margin_db, 0.0) / reception.fading_db).ln() as f32;
            let curvature = -0.5 / reception.fading_db.powi(2) as f32;
            // The mean of many scans is symmetric.
            let skew = if self.heard == 1.0 { SKEW } else { 0.0 };
            let [below, above] = [1.0 + skew, 1.0 - skew].map(|it| it.recip() as f32);
            let above_mean_db = skew * MODE_PER_SKEW * reception.fading_db;
            for (log, node_db) in logs.iter_mut().zip(table.margins_db) {
                let gap_db = node_db - f32x8::splat((margin_db - above_mean_db) as f32);
                let gap_db =
                    gap_db.fast_max(f32x8::ZERO) * below + gap_db.fast_min(f32x8::ZERO) * above;
                *log += (gap_db * gap_db * curvature + peak) * (worth * self.heard);
            }
        }
        logs
    }

    fn faintest_db(reception: Reception) -> f64 {
        let mut margins_db = (0..STEPS).map(margin_db_of);
        let is_heard = |&margin_db: &f64| reception.heard(margin_db, reception.fading_db) > 0.01;
        margins_db.find(is_heard).unwrap_or(LOWEST_DB)
    }

    /// One strength for each link shows nothing of how widely it faded.
    fn widen(reception: Reception, _: f64) -> Reception {
        reception
    }

    /// Single scans cannot tell fading from the map's error, so the two are taken to be equal.
    fn fit(start: Noise<Self>, cost: impl Fn(Noise<Self>) -> f64) -> Noise<Self> {
        let noise = |[fading_db, above_lowest_db, edge_db, loss]: [f64; 4]| Noise {
            fading: Reception {
                fading_db,
                sensitivity_db: LOWEST_DB + above_lowest_db,
                edge_db,
                loss,
                ..start.fading
            },
            window_db: fading_db,
        };
        let now = start.fading;
        let start = [
            now.fading_db,
            now.sensitivity_db - LOWEST_DB,
            now.edge_db,
            now.loss,
        ];
        let limits = [(1.0, 12.0), (6.0, 50.0), (1.0, 12.0), (0.03, 0.9)];
        let factors = [[1.3, 1.2, 1.5, 1.6], [1.08, 1.05, 1.15, 1.15]];
        noise(minimise(start, limits, &factors, |it| cost(noise(it))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bayes::likelihood::Likelihood;

    fn heard(rssi_dbm: f32) -> Strength {
        Strength {
            heard: 1.0,
            missed: 0.0,
            total_dbm: rssi_dbm,
        }
    }

    #[test]
    fn the_chances_of_silence_and_of_every_strength_add_up_to_one() {
        let table = Strength::tabulate(Reception::default());
        for node in [10, 16, 24, 40] {
            let chance = |reading: Strength| {
                reading.log_likelihood(&table)[node / 8].to_array()[node % 8].exp()
            };
            let density: f32 = (-109..-47).map(|dbm| chance(heard(dbm as f32))).sum();
            let total = density / std::f32::consts::TAU.sqrt() + chance(Strength::silence(1.0));
            assert!((total - 1.0).abs() < 0.03, "{total} at node {node}");
        }
    }

    #[test]
    fn silence_counts_against_a_strong_link_only_as_far_as_scanners_are_reliable() {
        let surprise = |loss| {
            let fading = Reception {
                loss,
                ..Reception::default()
            };
            let likelihood = Likelihood::new(Noise::<Strength> {
                fading,
                window_db: 3.0,
            });
            let [far, near] =
                [-24.0, 30.0].map(|it| likelihood.log_chance(Strength::silence(1.0), it));
            far - near
        };
        assert!(surprise(0.03) > 3.0 && surprise(0.6) < 0.6);
    }

    #[test]
    fn a_site_of_strong_links_moves_the_zero_up() {
        let zero_dbm = |weakest: i16| {
            Strength::fading_for((weakest..weakest + 40).map(|it| heard(it.into()))).zero_dbm
        };
        assert_eq!(zero_dbm(-100), Reception::default().zero_dbm);
        assert!((-60.0..-48.0).contains(&zero_dbm(-60)));
    }
}
