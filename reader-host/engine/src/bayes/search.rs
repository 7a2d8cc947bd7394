//! Finds the cells that could have given a window, without looking at the rest of the site.
//!
//! Only tiles that hear the window's strongest anchors are candidates. Each gets an upper bound
//! from its margins' ranges, and they are scored best first until no bound comes near the best
//! cell.
//!
//! The tag's gain is unknown too. Each cell is scored at three gains at once, and takes the best
//! gain on the parabola through them.

use std::array;

use nalgebra::Vector3;
use wide::{f32x4, f32x8};

use super::curves::{Curve, Curves, GAIN_STRIDE, LinkCurve, Shift};
use super::gain::Gain;
use super::map::{RadioMap, Tile};
use super::margin::{STEP_DB, STEPS, highest};
use super::posterior::{Evidence, Row};
use super::tiles::{TILE_CELLS, TILE_SIDE};

/// Cells this many nats below the best one are dropped. Each has under a ten-thousandth of its
/// weight.
const NEGLIGIBLE: f32 = 12.0;
/// The likelihood is raised to this power. Links share walls and the tag's own shadow, so taking
/// them as independent overstates their evidence.
pub const LIKELIHOOD_EXPONENT: f32 = 0.8;
/// Candidates come from this many anchors, in case one has been moved.
const LEADING_ANCHORS: usize = 2;
/// The parabola holds this far. Near its end the search is repeated about the gain found.
const STRIDE_DB: f64 = GAIN_STRIDE as f64 * STEP_DB;
/// Each repeat moves up to a stride, so these reach 12 dB from the start.
const MOST_REPEATS: usize = 4;

/// What the window in `curves` says about where its tag is.
pub fn search(map: &RadioMap, curves: &Curves, gain: Gain) -> Evidence {
    let candidates = candidates(map, curves);
    let search_about =
        |gain_db| Search::new(map, curves, gain, Shift::nearest(gain_db)).among(&candidates);
    // A gain that is hardly known may have several peaks, so it is tried from several starts.
    let starts = (gain.spread_db() / STRIDE_DB - 0.5) as i32;
    let (mut centre_db, mut evidence) = (gain.mean_db, search_about(gain.mean_db));
    for start in (-starts..=starts).filter(|&start| start != 0) {
        let start_db = gain.mean_db + 2.0 * STRIDE_DB * f64::from(start);
        let other = search_about(start_db);
        if other.misfit < evidence.misfit {
            (centre_db, evidence) = (start_db, other);
        }
    }
    for _ in 0..MOST_REPEATS {
        if (evidence.best_gain_db - centre_db).abs() < 0.6 * STRIDE_DB {
            break;
        }
        centre_db = evidence.best_gain_db;
        evidence = search_about(centre_db);
    }
    evidence
}

fn candidates(map: &RadioMap, curves: &Curves) -> Vec<u32> {
    let mut candidates: Vec<u32> = (curves.strongest().into_iter())
        .map(|anchor| &map.tiles_by_anchor[anchor.index()])
        .filter(|tiles| !tiles.is_empty())
        .take(LEADING_ANCHORS)
        .flatten()
        .copied()
        .collect();
    candidates.sort();
    candidates.dedup();
    if candidates.is_empty() {
        candidates.extend(0..map.tiles.len() as u32);
    }
    candidates
}

struct Search<'a> {
    map: &'a RadioMap,
    curves: &'a Curves,
    gain: Gain,
    /// The middle one of the three gains.
    shift: Shift,
    /// How surprising each of the three is.
    surprises: [f32; 3],
    /// Each curve at each of the map's margins, with a lane for each gain.
    tables: Vec<[f32x4; STEPS]>,
}

impl<'a> Search<'a> {
    fn new(map: &'a RadioMap, curves: &'a Curves, gain: Gain, shift: Shift) -> Self {
        let table = |curve: &Curve| {
            let [less, middle, more] = curve.around(shift);
            array::from_fn(|step| f32x4::from_array([less[step], middle[step], more[step], 0.0]))
        };
        let tables = curves.all().map(table).collect();
        Self {
            map,
            curves,
            gain,
            shift,
            surprises: [-STRIDE_DB, 0.0, STRIDE_DB]
                .map(|db| gain.surprise(shift.gain_db() + db) as f32),
            tables,
        }
    }

    /// Scores and bounds start as if every heard anchor were inaudible, and each layer takes that
    /// back.
    fn starts(&self) -> (f32x4, Vector3<f32>) {
        let inaudible = self.map.inaudible_step;
        let start: f32x4 = (self.curves.counted())
            .map(|(number, _)| self.tables[number][usize::from(inaudible)])
            .sum();
        let mut start_bounds = Vector3::new(-1.0, 0.0, 1.0).map(|third| {
            // The gain in this third of the range that is nearest to what is expected of the tag.
            let centre_db = self.shift.gain_db() + third * 2.0 * STRIDE_DB / 3.0;
            let gain_db =
                (self.gain.mean_db).clamp(centre_db - STRIDE_DB / 3.0, centre_db + STRIDE_DB / 3.0);
            -self.gain.surprise(gain_db) as f32
        });
        for (_, curve) in self.curves.counted() {
            start_bounds += curve.best_by_third(inaudible, inaudible, self.shift);
        }
        (start, start_bounds)
    }

    fn among(&self, candidates: &[u32]) -> Evidence {
        let (start, start_bounds) = self.starts();
        let bounded = |&tile: &u32| {
            let bound = self.bound(&self.map.tiles[tile as usize], start_bounds);
            (bound, tile as usize)
        };
        let mut bounds: Vec<_> = candidates.iter().map(bounded).collect();
        bounds.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));

        let mut evidence = Evidence::new(
            self.map.grid.centre_in_tile(bounds[0].1, 0),
            self.map.grid.step(),
            self.curves.log_scale(),
        );
        let mut best = f32::MIN;
        for (bound, tile) in bounds {
            if bound < best - NEGLIGIBLE {
                break;
            }
            for row in self.score(tile, start, &evidence) {
                let posterior = row.log_likelihood + row.log_prior;
                let most = highest(&[posterior]);
                if most > best {
                    let lane = posterior.as_array().iter().position(|&log| log == most);
                    let lane = lane.unwrap_or_default();
                    best = most;
                    evidence.best_gain_db = row.gain_db.to_array()[lane].into();
                    evidence.misfit = -f64::from(row.log_likelihood.to_array()[lane]);
                }
                if most > best - NEGLIGIBLE {
                    evidence.rows.push(row);
                }
            }
        }
        (evidence.rows)
            .retain(|row| highest(&[row.log_likelihood + row.log_prior]) > best - NEGLIGIBLE);
        for row in &mut evidence.rows {
            row.log_likelihood =
                (row.log_likelihood + evidence.misfit as f32) * LIKELIHOOD_EXPONENT;
        }
        evidence
    }

    /// The most that any cell of a tile can score at any gain that this search allows.
    fn bound(&self, tile: &Tile, mut bounds: Vector3<f32>) -> f32 {
        let inaudible = self.map.inaudible_step;
        for layer in &tile.layers {
            if let Some(LinkCurve { curve, heard, .. }) = self.curves.of(layer.anchor) {
                bounds += curve.best_by_third(layer.least, layer.most, self.shift);
                if heard {
                    bounds -= curve.best_by_third(inaudible, inaudible, self.shift);
                }
            }
        }
        bounds.max() + highest(&tile.log_prior.map(f32x8::from_array))
    }

    fn score(&self, index: usize, mut start: f32x4, evidence: &Evidence) -> [Row; TILE_SIDE] {
        let tile = &self.map.tiles[index];
        let mut scores = [f32x4::ZERO; TILE_CELLS];
        for layer in &tile.layers {
            let Some(LinkCurve { number, heard, .. }) = self.curves.of(layer.anchor) else {
                continue;
            };
            let table = &self.tables[number];
            if heard {
                start -= table[usize::from(self.map.inaudible_step)];
            }
            for (score, &step) in scores.iter_mut().zip(layer.steps.as_flattened()) {
                // The remainder changes nothing, and spares a bounds check in the hottest loop.
                *score += table[usize::from(step) % STEPS];
            }
        }

        let corner = self.map.grid.centre_in_tile(index, 0) - evidence.origin;
        let cell = evidence.cell_size;
        let x_m = f32x8::from_array(array::from_fn(|column| {
            (corner.x_m + column as f64 * cell.x_m) as f32
        }));
        array::from_fn(|row| {
            let cells = &scores[row * TILE_SIDE..][..TILE_SIDE];
            let by_gain = array::from_fn(|lane| {
                f32x8::from_array(array::from_fn(|column| cells[column].as_array()[lane]))
                    + start.as_array()[lane]
            });
            let (log_likelihood, gain_db) = self.at_best_gain(by_gain);
            Row {
                x_m,
                y_m: (corner.y_m + row as f64 * cell.y_m) as f32,
                log_likelihood,
                log_prior: f32x8::from_array(tile.log_prior[row]),
                gain_db,
            }
        })
    }

    /// The log-likelihood at the best gain, its prior included, and that gain.
    fn at_best_gain(&self, by_gain: [f32x8; 3]) -> (f32x8, f32x8) {
        let [less, middle, more] = array::from_fn(|lane| by_gain[lane] - self.surprises[lane]);
        let (slope, bend) = ((more - less) * 0.5, middle + middle - less - more);
        let strides = (slope / bend.fast_max(f32x8::splat(1e-3)))
            .fast_min(f32x8::ONE)
            .fast_max(-f32x8::ONE);
        (
            middle + strides * (slope - strides * bend * 0.5),
            strides * STRIDE_DB as f32 + self.shift.gain_db() as f32,
        )
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::super::counts::Counts;
    use super::super::likelihood::Likelihood;
    use super::super::tests::{scan, trained};
    use super::*;
    use crate::tests::World;
    use crate::{AnchorId, Point};

    /// Twenty anchors 5 m apart, so that most tiles cannot hold a given tag.
    fn hall() -> World {
        let anchors: Vec<_> = (0..20)
            .map(|it| [it % 5, it / 5].map(|steps| 5.0 * f64::from(steps)))
            .collect();
        World::new(&anchors, 1)
    }

    fn anywhere(world: &mut World, likelihood: &Likelihood<Counts>) -> Curves {
        let tag = Point::new(
            world.rng.random_range(0.0..20.0),
            world.rng.random_range(0.0..15.0),
        );
        let gain_db = world.rng.random_range(-4.0..4.0);
        let mut curves = Curves::new(20);
        curves.load(&scan(world, tag, gain_db), likelihood);
        curves
    }

    /// Every cell's centre, log prior and log-likelihood at its best gain, trying each gain in
    /// turn.
    fn brute_force(map: &RadioMap, curves: &Curves, gain: Gain) -> Vec<(Point, f64, f64)> {
        let cell = |at: Point| {
            let mut steps = [None; 20];
            map.steps_at(at)
                .for_each(|(anchor, step)| steps[anchor.index()] = Some(step));
            let score = |shift: Shift| {
                let of_link = |(anchor, step): (AnchorId, Option<u8>)| {
                    let link = curves.of(anchor)?;
                    Some(
                        link.curve
                            .at(step.or(link.heard.then_some(map.inaudible_step))?, shift),
                    )
                };
                let links: f32 = AnchorId::all().zip(steps).filter_map(of_link).sum();
                f64::from(links) - gain.surprise(shift.gain_db())
            };
            let shifts = (-24..=24).map(|steps| Shift::nearest(f64::from(steps) * STEP_DB));
            (
                at,
                map.log_prior_at(at).into(),
                shifts.map(score).fold(f64::MIN, f64::max),
            )
        };
        map.grid.centres().map(cell).collect()
    }

    #[test]
    fn it_finds_the_posterior_that_brute_force_finds() {
        let mut world = hall();
        let bayes = trained(&mut world, 0);
        let (map, likelihood) = (&bayes.fitted.map, Likelihood::new(bayes.noise));
        let (mut scored, mut gaps_m) = (0, Vec::new());
        for gain in [Gain::unlearnt(0.6), bayes.fitted.new_gain::<Counts>()].repeat(20) {
            let curves = anywhere(&mut world, &likelihood);
            let cells = brute_force(map, &curves, gain);
            let best = cells
                .iter()
                .max_by(|a, b| (a.1 + a.2).total_cmp(&(b.1 + b.2)))
                .unwrap();
            let exponent = f64::from(LIKELIHOOD_EXPONENT);
            let weighted = cells
                .iter()
                .map(|&(at, prior, log)| (at, (prior + exponent * (log - best.2)).exp()));
            let mean = Point::weighted_mean(weighted).unwrap();

            let evidence = search(map, &curves, gain);
            let found = evidence.moments(&evidence.weights());
            let gap_m = found.mean.distance_m(mean);
            // The search takes the best gain from a parabola, which is a little off between its
            // points.
            assert!(
                (evidence.misfit + best.2).abs() < 1.0,
                "{} {best:?}",
                evidence.misfit
            );
            assert!(
                gap_m < 0.2 * found.covariance_m2.trace().sqrt(),
                "{gap_m} m from {mean}"
            );
            scored += evidence.rows.len() * TILE_SIDE;
            gaps_m.push(gap_m);
        }
        assert!(crate::statistics::mean(gaps_m.clone()) < 0.03, "{gaps_m:?}");
        assert!(scored < 40 * map.grid.cells() / 3, "{scored}");
    }

    #[test]
    fn no_cell_scores_above_the_bound_of_its_tile() {
        let mut world = hall();
        let bayes = trained(&mut world, 0);
        let (map, likelihood) = (&bayes.fitted.map, Likelihood::new(bayes.noise));
        for _ in 0..50 {
            let curves = anywhere(&mut world, &likelihood);
            let search = Search::new(
                map,
                &curves,
                bayes.fitted.new_gain::<Counts>(),
                Shift::nearest(0.0),
            );
            let evidence = Evidence::new(Point::default(), map.grid.step(), 0.0);
            let (start, start_bounds) = search.starts();
            for (index, tile) in map.tiles.iter().enumerate() {
                let rows = search.score(index, start, &evidence);
                let best = highest(&rows.map(|row| row.log_likelihood + row.log_prior));
                // The parabola through three gains may overshoot the scores between them a little.
                assert!(
                    best <= search.bound(tile, start_bounds) + 0.5,
                    "tile {index}"
                );
            }
        }
    }
}
