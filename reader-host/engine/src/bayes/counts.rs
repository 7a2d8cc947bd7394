//! Packet counts at four power levels, as a [`LinkReading`].
//!
//! Each sweep of the levels fades on its own. Unless it is lost, it is heard at every level at
//! which its margin is still above zero, so it has five outcomes: heard at none, at the top one
//! only, and so on up to all four. Real counts break this nesting, so they are first replaced by
//! the nearest counts that keep it.
//!
//! Every radio's top level is 0 dBm, so a margin and a silence mean the same whichever an anchor has.
//! Only the levels below differ.

use std::array;
use std::ops::AddAssign;

use plils_protocol::{Level, RadioKind};
use wide::f32x8;

use super::descent::minimise;
use super::hardware::{Hardware, Unsurveyed};
use super::link::{LinkReading, Noise, Scan};
use super::margin::{ByNode, LOWEST_DB, NODES, STEPS, lanes, margin_db_of, node_db};
use super::path_loss::Propagation;
use crate::{AnchorId, LEVELS, LinkCounts, Readings, Window};

/// How many outcomes a sweep has.
const OUTCOMES: usize = LEVELS + 1;
/// The nRF24L01+ sends at −18, −12, −6 and 0 dBm.
const LEVEL_STEP_DB: f64 = 6.0;
/// Fading that is not quite of the assumed shape makes even steps seem up to this far off.
const UNEVEN_DB: f64 = 1.3;
/// The limits on a step over the middle one. The Si24R1's steps are 3, 5 and 8 dB.
const STEP_RATIOS: (f64, f64) = (0.3, 3.0);
/// Packets on one channel fade together, so however many are sent they are worth at most this
/// many independent ones. What that misses is taken up by [`Noise::window_db`].
const MOST_DRAWS: f32 = 24.0;
/// The chance of an outcome that the margin cannot explain, so that no one packet rules out a cell.
const STRAY: f64 = 1e-3;

/// How sweeps vary within a window.
#[derive(Clone, Copy, Debug)]
pub struct Fading {
    /// The scale of the fading from sweep to sweep.
    pub scale_db: f64,
    /// Its shape, a generalised logistic: 1 is symmetric, and towards 0 it is Rayleigh's.
    pub symmetry: f64,
    /// The chance that a sweep is lost whatever its margin.
    pub loss: f64,
    /// From each level of an nRF24 down to the next, highest first. Clones differ.
    pub steps_db: [f64; LEVELS - 1],
}

impl Default for Fading {
    /// Indoor values: mostly scattered paths, and a channel that is seldom jammed.
    fn default() -> Self {
        Self {
            scale_db: 2.8,
            symmetry: 0.4,
            loss: 0.02,
            steps_db: [LEVEL_STEP_DB; LEVELS - 1],
        }
    }
}

impl Fading {
    /// The chance that a sweep with this margin is not faded out.
    fn survives(self, margin_db: f64) -> f64 {
        let at_median = self.symmetry.exp2() - 1.0;
        (1.0 + at_median * (-margin_db / self.scale_db).exp()).powf(-self.symmetry.recip())
    }

    fn chances(self, margin_db: f64, radio: RadioKind) -> [f64; OUTCOMES] {
        let below_top_db = |levels: usize| match radio {
            RadioKind::Nrf24 => self.steps_db[..levels - 1].iter().sum(),
            RadioKind::Nrf52 => -f64::from(radio.dbm(Level::ALL[LEVELS - levels])),
        };
        let at_least = |levels: usize| match levels {
            0 => 1.0,
            OUTCOMES => 0.0,
            _ => (1.0 - self.loss) * self.survives(margin_db - below_top_db(levels)),
        };
        let at_least: [f64; OUTCOMES + 1] = array::from_fn(at_least);
        array::from_fn(|levels| {
            (at_least[levels] - at_least[levels + 1] + STRAY) / (1.0 + OUTCOMES as f64 * STRAY)
        })
    }
}

/// What was heard of one anchor.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counts {
    /// How many were heard at exactly 0, 1, 2, 3 and 4 levels.
    sweeps: [f32; OUTCOMES],
    /// The anchor's, unless it was never heard.
    radio: RadioKind,
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.sweeps = array::from_fn(|outcome| self.sweeps[outcome] + other.sweeps[outcome]);
        if !other.is_silent() {
            self.radio = other.radio;
        }
    }
}

impl LinkReading for Counts {
    type Fading = Fading;
    /// For each kind of radio, the log chance of each outcome.
    type Table = [[ByNode; OUTCOMES]; RadioKind::ALL.len()];
    /// The 18 dB that the levels span, and one more step of 6 dB that fading reveals on each side.
    const RESOLVED_DB: (f64, f64) = (-6.0, 24.0);

    const HARDWARE: Hardware = Hardware {
        // An nRF24L01+ with a printed antenna reaches about 6 m indoors, from one table top to another.
        propagation: Propagation {
            slope_db: -25.0,
            reach_m: 6.0,
            gap_m: 0.3,
        },
        // The tails cover the 4 dB that the datasheet allows.
        gain_spread_db: (0.6, 0.6),
        other_make_odds: 0.0,
        // Most links of a window are silent or saturated, so few of them have errors to share.
        link_correlation: 0.0,
        most_smoothness: 1.0,
        unsurveyed: Unsurveyed {
            // The tails cover amplified modules.
            gain_spread_db: 4.4,
            anchors_are_like_tags: true,
            gain_drift_db: 0.0,
            // A site much weaker than this would hardly work.
            least_gain_db: -5.0,
            outside_log_odds: 0.0,
            window_db: 4.5,
            // This keeps coverage above 85% on simulated sites with four anchors and 6 dB of shadowing.
            widening: 1.08,
        },
    };

    fn scan(readings: &Readings, radio_of: impl Fn(AnchorId) -> RadioKind) -> Option<Scan<Self>> {
        match readings {
            Readings::Counts(window) => Some(scan_of(window, radio_of)),
            Readings::Mrpl(_) | Readings::Strengths(_) | Readings::Ranges(_) => None,
        }
    }

    fn silence(attempts: f32) -> Self {
        Self {
            sweeps: [attempts, 0.0, 0.0, 0.0, 0.0],
            ..Self::default()
        }
    }

    fn attempts(self) -> f32 {
        self.sweeps.iter().sum()
    }

    fn is_silent(self) -> bool {
        self.sweeps[1..].iter().all(|&count| count == 0.0)
    }

    fn tabulate(fading: Fading) -> Self::Table {
        RadioKind::ALL.map(|radio| {
            let chances: [_; NODES] = array::from_fn(|node| fading.chances(node_db(node), radio));
            array::from_fn(|outcome| lanes(|node| chances[node][outcome].ln()))
        })
    }

    fn log_likelihood(self, table: &Self::Table) -> ByNode {
        let worth = 1.0 / (1.0 + (self.attempts() - 1.0).max(0.0) / MOST_DRAWS);
        let draws = self.sweeps.map(|count| count * worth);
        array::from_fn(|chunk| {
            let terms = draws.iter().zip(&table[self.radio as usize]);
            terms.fold(f32x8::ZERO, |sum, (&draws, logs)| sum + logs[chunk] * draws)
        })
    }

    fn faintest_db(fading: Fading) -> f64 {
        let mut margins_db = (0..STEPS).map(margin_db_of);
        (margins_db.find(|&margin_db| fading.survives(margin_db) > 0.01)).unwrap_or(LOWEST_DB)
    }

    fn widen(fading: Fading, factor: f64) -> Fading {
        let scale_db = factor * fading.scale_db;
        Fading { scale_db, ..fading }
    }

    fn fit(start: Noise<Self>, cost: impl Fn(Noise<Self>) -> f64) -> Noise<Self> {
        let steps_db = start.fading.steps_db;
        let noise = |[scale_db, symmetry, loss, window_db]: [f64; 4]| Noise {
            fading: Fading {
                scale_db,
                symmetry,
                loss,
                steps_db,
            },
            window_db,
        };
        let Noise { fading, window_db } = start;
        let start = [fading.scale_db, fading.symmetry, fading.loss, window_db];
        let limits = [(0.5, 10.0), (0.05, 2.0), (0.002, 0.8), (1.0, 15.0)];
        let factors = [[1.2, 2.0, 2.0, 1.3], [1.06, 1.4, 1.2, 1.08]];
        noise(minimise(start, limits, &factors, |it| cost(noise(it))))
    }

    /// A margin has no scale but that of the levels, so only the ratios of their steps can be told. They
    /// keep their span, and the path loss takes up the rest.
    fn fit_levels(start: Noise<Self>, cost: impl Fn(Noise<Self>) -> f64) -> Option<Noise<Self>> {
        let Noise { fading, window_db } = start;
        let noise = |[upper, lower]: [f64; 2]| {
            let middle_db = (LEVELS - 1) as f64 * LEVEL_STEP_DB / (upper + 1.0 + lower);
            let steps_db = [upper, 1.0, lower].map(|ratio| ratio * middle_db);
            Noise {
                fading: Fading { steps_db, ..fading },
                window_db,
            }
        };
        let [upper_db, middle_db, lower_db] = fading.steps_db;
        let ratios = [upper_db, lower_db].map(|it| it / middle_db);
        let factors = [[1.2; 2], [1.1; 2], [1.03; 2]];
        let found = noise(minimise(ratios, [STEP_RATIOS; 2], &factors, |it| {
            cost(noise(it))
        }));
        let is_uneven = |step_db: &f64| (step_db - LEVEL_STEP_DB).abs() > UNEVEN_DB;
        found.fading.steps_db.iter().any(is_uneven).then_some(found)
    }

    fn describe_levels(Fading { steps_db, .. }: Fading) -> Option<String> {
        let [upper, middle, lower] = steps_db;
        (steps_db != Fading::default().steps_db).then(|| format!("The power levels rise in steps of about {lower:.0} : {middle:.0} : {upper:.0}, and \
                 not evenly. The model allows for that."))
    }
}

fn scan_of(window: &Window, radio_of: impl Fn(AnchorId) -> RadioKind) -> Scan<Counts> {
    let heard = || window.links.iter().filter(|link| link.mrpl().is_some());
    let clear = clear_share(heard());
    let sent = |link: &LinkCounts| f32::from(link.sent) * clear;
    let counts = |link: &LinkCounts| {
        let [m18, m12, m6, full] = nested(link.heard.map(|count| f32::from(count).min(sent(link))));
        let sweeps = [sent(link) - full, full - m6, m6 - m12, m12 - m18, m18];
        let radio = radio_of(link.anchor);
        Counts { sweeps, radio }
    };
    let most_sent = heard().map(sent).reduce(f32::max);
    let unlistened = window.links.iter().filter(|link| link.sent == 0);
    Scan {
        heard: heard().map(|link| (link.anchor, counts(link))).collect(),
        others: most_sent.filter(|_| !window.cut).map(Counts::silence),
        unknown: unlistened.map(|link| link.anchor).collect(),
        is_held: false,
    }
}

/// The rising sequence nearest to `counts` (isotonic regression, by its min-max formula).
fn nested(counts: [f32; LEVELS]) -> [f32; LEVELS] {
    if counts.is_sorted() {
        return counts;
    }
    let mean =
        |from: usize, to: usize| counts[from..=to].iter().sum::<f32>() / (to - from + 1) as f32;
    array::from_fn(|level| {
        let least_from = |from| {
            (level..LEVELS)
                .map(|to| mean(from, to))
                .fold(f32::MAX, f32::min)
        };
        (0..=level).map(least_from).fold(0.0, f32::max)
    })
}

/// The share of packets that could be heard at all. An anchor with 12 dB to spare loses nothing to
/// distance, so what even the best link lost went to interference, which hit all links alike.
fn clear_share<'a>(links: impl Iterator<Item = &'a LinkCounts> + Clone) -> f32 {
    let most = |link: &LinkCounts| link.heard.into_iter().max().unwrap_or_default();
    let is_strong = |link: &LinkCounts| link.heard[1] > most(link) / 2;
    if !links.clone().any(is_strong) {
        return 1.0;
    }
    let share = |link: &LinkCounts| f32::from(most(link)) / f32::from(link.sent.max(most(link)));
    links.map(share).fold(0.0, f32::max)
}

#[cfg(test)]
mod tests {
    use super::super::likelihood::Likelihood;
    use super::*;
    use plils_protocol::RadioKind::Nrf24;

    fn scan(heard: &[[u16; LEVELS]], cut: bool) -> Scan<Counts> {
        let link = |(id, &heard)| LinkCounts {
            anchor: AnchorId(id),
            sent: 40,
            heard,
        };
        let links = (0..).zip(heard).map(link).collect();
        scan_of(&Window { links, cut }, |_| Nrf24)
    }

    #[test]
    fn counts_that_break_the_nesting_are_pooled() {
        assert_eq!(nested([2.0, 0.0, 36.0, 30.0]), [1.0, 1.0, 33.0, 33.0]);
        let scan = scan(&[[0, 4, 36, 30], [0; 4]], false);
        assert_eq!(
            scan.heard,
            [(
                AnchorId(0),
                Counts {
                    sweeps: [7.0, 0.0, 29.0, 4.0, 0.0],
                    radio: Nrf24
                }
            )]
        );
        assert_eq!(scan.others, Some(Counts::silence(40.0)));
    }

    #[test]
    fn a_jammed_channel_is_not_taken_for_distance() {
        let scan = scan(&[[30; 4], [0, 0, 15, 30]], true);
        assert_eq!(
            scan.heard[1].1,
            Counts {
                sweeps: [0.0, 15.0, 15.0, 0.0, 0.0],
                radio: Nrf24
            }
        );
        assert_eq!(scan.others, None);
    }

    #[test]
    fn expected_counts_give_their_margin_back() {
        let likelihood = Likelihood::new(Noise::default());
        let cases =
            [0.0, 7.0, 15.5].map(|margin_db| RadioKind::ALL.map(|radio| (margin_db, radio)));
        for &(margin_db, radio) in cases.as_flattened() {
            let chances = Fading::default().chances(margin_db, radio);
            assert!((chances.iter().sum::<f64>() - 1.0).abs() < 1e-9);
            let sweeps = chances.map(|chance| 48.0 * chance as f32);
            let counts = Counts { sweeps, radio };
            let (shift_db, variance_db2) = likelihood.infer(counts, 5.0, 400.0);
            assert!(
                (5.0 + shift_db - margin_db).abs() < 0.4,
                "{margin_db}: {shift_db}"
            );
            assert!(variance_db2 < 4.0);
        }
    }

    #[test]
    fn loss_keeps_silence_possible_near_an_anchor() {
        let chance = |loss| {
            let mut noise = Noise::<Counts>::default();
            noise.fading.loss = loss;
            Likelihood::new(noise)
                .log_chance(Counts::silence(1.0), 35.0)
                .exp()
        };
        assert!((chance(0.3) - 0.3).abs() < 0.01);
        assert!(chance(0.0) < 0.01);
    }
}
