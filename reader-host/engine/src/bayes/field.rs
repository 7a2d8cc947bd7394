//! Fits every anchor's margin over the site, and the noise about it, to the survey.
//!
//! Margins are hidden: a link that was never or always heard gives only a bound. So the fit goes in
//! rounds. Each link's margin is inferred from its readings and from what the *other* places
//! predict for it; then path loss, kernel and noise are fitted to those margins.

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::kriging::{Kriging, Patch};
use super::likelihood::Likelihood;
use super::link::{LinkReading, Noise};
use super::path_loss::{Measured, PathLoss};
use super::places::{Place, SurveyScan};

use crate::AnchorId;
use crate::statistics::{mean, thinned};

/// The count is fixed, so that the time to train depends only on the size of the site.
const ROUNDS: usize = 8;
/// The rounds that also fit the kernel and the noise, which cost the most.
const THOROUGH_ROUNDS: [usize; 3] = [1, 3, 6];
/// The first round knows nothing of the site's gain.
const FIRST_VARIANCE_DB2: f64 = 100.0;
/// Keeps the readings in charge where they and the predictions agree too well.
const LEAST_VARIANCE_DB2: f64 = 6.0;
/// The kernel has only three settings, so it is fitted on a sample: this many neighbourhoods, with
/// this many anchors in each.
const PATCHES: usize = 12;
const ANCHORS_PER_PATCH: usize = 10;
/// The noise too has few settings, and is fitted on about this many links of single windows.
const NOISE_SAMPLES: usize = 3000;

/// What is known of one link of one place.
#[derive(Clone, Copy)]
struct Estimate {
    /// What the other places predict.
    predicted_db: f64,
    /// What the readings say, less the path loss.
    residual_db: f64,
    /// The share of the prediction's variance that the readings remove.
    information: f64,
}

/// Every anchor's margin everywhere.
pub struct Field<'a, R: LinkReading> {
    pub places: &'a [Place<R>],
    /// For each link of each place.
    estimates: Vec<Vec<Estimate>>,
    pub path_loss: PathLoss,
    pub kriging: Kriging,
    pub noise: Noise<R>,
}

impl<'a, R: LinkReading> Field<'a, R> {
    /// The fit starts from `path_loss` and `noise`.
    pub fn fit(places: &'a [Place<R>], path_loss: PathLoss, noise: Noise<R>) -> Self {
        let unknown = |place: &Place<R>| -> Vec<Estimate> {
            let estimate = |&(anchor, _): &(AnchorId, R)| Estimate {
                predicted_db: path_loss.margin_about_db(anchor, place.position, place.spread_m),
                residual_db: 0.0,
                information: 0.0,
            };
            place.links.iter().map(estimate).collect()
        };
        let mut field = Self {
            places,
            estimates: places.iter().map(unknown).collect(),
            kriging: Kriging {
                spreads_m: places.iter().map(|place| place.spread_m).collect(),
                ..Kriging::new(places.iter().map(|place| place.position).collect())
            },
            noise,
            path_loss,
        };
        if places.is_empty() {
            return field;
        }
        let (mut variance_db2, mut weights) = (FIRST_VARIANCE_DB2, Vec::new());
        for round in 0..ROUNDS {
            let thorough = THOROUGH_ROUNDS.contains(&round);
            variance_db2 = field.infer_margins(variance_db2).max(LEAST_VARIANCE_DB2);
            if thorough {
                field
                    .kriging
                    .fit_kernel(&field.patches(), R::HARDWARE.most_smoothness);
            }
            if thorough || round == 0 {
                weights = field.left_out_weights();
            }
            field.predict_left_out(&weights);
            if thorough {
                field.noise = field.fit_noise();
            }
        }
        field
    }

    /// Infers each link's margin and refits the path loss. `variance_db2` is that of the margins
    /// about their predictions; the next round's is returned.
    fn infer_margins(&mut self, variance_db2: f64) -> f64 {
        let likelihood = Likelihood::new(self.noise);
        let (mut measured, mut margins_db) = (Vec::new(), Vec::new());
        let (mut squares_db2, mut total_information) = (0.0, f64::EPSILON);
        let places = self.places.iter().zip(&mut self.estimates);
        for ((place, estimates), noisiness) in places.zip(&mut self.kriging.noisiness) {
            let mut shifts_db = Vec::new();
            for (&(_, reading), estimate) in place.links.iter().zip(&mut *estimates) {
                let (shift_db, left_db2) =
                    likelihood.infer(reading, estimate.predicted_db, variance_db2);
                estimate.information = (1.0 - left_db2 / variance_db2).clamp(0.02, 1.0);
                squares_db2 += estimate.information * (shift_db * shift_db + left_db2);
                total_information += estimate.information;
                shifts_db.push(shift_db);
            }
            // Inference shrinks a margin towards its prediction, and kriging will shrink it again.
            // So the first is undone, by the amount that suits the place's most informative links.
            let sum =
                |power| -> f64 { estimates.iter().map(|it| it.information.powi(power)).sum() };
            let usual_information = (sum(2) / sum(1)).max(0.2);
            *noisiness = usual_information.recip();
            let links = place.links.iter().zip(&*estimates);
            for ((&(anchor, _), estimate), shift_db) in links.zip(shifts_db) {
                margins_db.push(estimate.predicted_db + shift_db / usual_information);
                measured.push(Measured {
                    anchor,
                    at: place.position,
                    spread_m: place.spread_m,
                    margin_db: estimate.predicted_db + shift_db / estimate.information.max(0.2),
                    weight: estimate.information,
                });
            }
        }
        let noisiness = &mut self.kriging.noisiness;
        let usual_noisiness = mean(noisiness.iter().copied());
        noisiness.iter_mut().for_each(|it| *it /= usual_noisiness);

        self.path_loss = self.path_loss.fit(&measured);
        let estimates = self.estimates.iter_mut().flatten();
        for ((estimate, link), margin_db) in estimates.zip(measured).zip(margins_db) {
            estimate.residual_db = margin_db
                - self
                    .path_loss
                    .margin_about_db(link.anchor, link.at, link.spread_m);
        }
        squares_db2 / total_information
    }

    fn estimate(&self, place: usize, anchor: AnchorId) -> Option<&Estimate> {
        let link = (self.places[place].links).binary_search_by_key(&anchor, |link| link.0);
        Some(&self.estimates[place][link.ok()?])
    }

    /// The residuals of `anchors`, which are in order: a column for each, a row for each place.
    pub fn residuals_db(&self, places: &[usize], anchors: &[AnchorId]) -> DMatrix<f64> {
        let mut residuals_db = DMatrix::zeros(places.len(), anchors.len());
        for (row, &place) in places.iter().enumerate() {
            let known = self.places[place].links.iter().map(|link| link.0);
            let mut links = known.zip(&self.estimates[place]).peekable();
            for (column, &anchor) in anchors.iter().enumerate() {
                while links.next_if(|link| link.0 < anchor).is_some() {}
                if let Some((_, estimate)) = links.next_if(|link| link.0 == anchor) {
                    residuals_db[(row, column)] = estimate.residual_db;
                }
            }
        }
        residuals_db
    }

    /// Neighbourhoods spread over the site, each with the anchors that it measured best.
    fn patches(&self) -> Vec<Patch> {
        let patch = |centre: &Place<R>| {
            let places = self.kriging.nearest(centre.position, |_| true);
            let with_information = |&(anchor, _): &(AnchorId, R)| -> (f64, _) {
                let estimates = places.iter().filter_map(|&it| self.estimate(it, anchor));
                (estimates.map(|it| it.information).sum(), anchor)
            };
            let mut ranked: Vec<_> = centre.links.iter().map(with_information).collect();
            ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
            let best = ranked.iter().take(ANCHORS_PER_PATCH);
            let best = best.filter(|link| link.0 > 0.7 * ranked[0].0);
            let mut anchors: Vec<_> = best.map(|&(_, anchor)| anchor).collect();
            anchors.sort();
            Patch {
                residuals_db: self.residuals_db(&places, &anchors),
                places,
            }
        };
        thinned(self.places, PATCHES).map(patch).collect()
    }

    /// For each place, the other places that predict it and their weights.
    fn left_out_weights(&self) -> Vec<(Vec<usize>, DVector<f64>)> {
        let weights = |(index, place): (usize, &Place<R>)| {
            let others = self.kriging.nearest(place.position, |other| other != index);
            let neighbourhood = self.kriging.neighbourhood(others);
            let weights = neighbourhood.weights(place.position, place.spread_m);
            (neighbourhood.places, weights)
        };
        self.places.par_iter().enumerate().map(weights).collect()
    }

    fn predict_left_out(&mut self, weights: &[(Vec<usize>, DVector<f64>)]) {
        for (index, (place, (others, weights))) in self.places.iter().zip(weights).enumerate() {
            let anchors: Vec<_> = place.links.iter().map(|link| link.0).collect();
            let residuals_db = self.residuals_db(others, &anchors).tr_mul(weights);
            let links = self.estimates[index].iter_mut().zip(anchors);
            for ((estimate, anchor), residual_db) in links.zip(&residuals_db) {
                estimate.predicted_db =
                    self.path_loss
                        .margin_about_db(anchor, place.position, place.spread_m)
                        + residual_db;
            }
        }
    }

    /// How far all links of one window err together, which is what a tag's gain does to them.
    pub fn shared_error_db(&self) -> f64 {
        let likelihood = Likelihood::new(self.noise);
        let covariance_db2 = |(index, window): (usize, &SurveyScan<R>)| {
            let error_db = |&(anchor, reading): &(AnchorId, R)| {
                let predicted_db = self.estimate(index, anchor)?.predicted_db;
                (predicted_db > 0.0).then(|| likelihood.margin_db(reading) - predicted_db)
            };
            let errors_db = Vec::from_iter(window.scan.heard.iter().filter_map(error_db));
            let (count, sum_db) = (errors_db.len() as f64, errors_db.iter().sum::<f64>());
            let own_db2: f64 = errors_db.iter().map(|it| it * it).sum();
            (count > 1.0).then(|| (sum_db * sum_db - own_db2) / (count * (count - 1.0)))
        };
        let each = NOISE_SAMPLES.div_ceil(self.places.len().max(1));
        let windows =
            self.places.iter().enumerate().flat_map(|(index, place)| {
                thinned(&place.windows, each).map(move |it| (index, it))
            });
        mean(windows.filter_map(covariance_db2)).max(0.0).sqrt()
    }

    /// The noise that makes single windows most likely, given what other places predict for them.
    fn fit_noise(&self) -> Noise<R> {
        let links: usize = self.estimates.iter().map(Vec::len).sum();
        let places = self.places.iter().zip(&self.estimates);
        let mut samples: Vec<(R, f64)> = Vec::new();
        for (place, estimates) in places.step_by(links.div_ceil(NOISE_SAMPLES)) {
            for window in thinned(&place.windows, NOISE_SAMPLES.div_ceil(links)) {
                let links = place.links.iter().zip(estimates);
                samples.extend(links.filter_map(|(&(anchor, _), estimate)| {
                    Some((window.scan.of_anchor(anchor)?, estimate.predicted_db))
                }));
            }
        }
        let cost = |noise| {
            let likelihood = Likelihood::new(noise);
            let log_chance = |&(reading, margin_db)| likelihood.log_chance(reading, margin_db);
            -samples.iter().map(log_chance).map(f64::from).sum::<f64>()
        };
        let noise = R::fit(self.noise, cost);
        R::fit_levels(noise, cost).unwrap_or(noise)
    }
}

#[cfg(test)]
mod tests {
    use super::super::counts::Counts;
    use super::super::places::pool;
    use super::*;
    use crate::Method;
    use crate::Point;
    use crate::tests::{ROOM, World};

    #[test]
    fn the_fit_finds_a_sites_gain_and_a_shadow_from_counts_alone() {
        let (mut world, shaded) = (World::new(&ROOM, 1), Point::new(2.0, 2.0));
        let mut survey = world.survey(Method::Bayes, 150);
        for sample in &mut survey {
            let gain_db = if sample.position.distance_m(shaded) < 1.5 {
                -4.0
            } else {
                4.0
            };
            sample.observation.readings =
                crate::Readings::Counts(world.window(sample.position, gain_db));
        }
        let anchors = crate::bayes::sources::Source::all(&world.layout, Default::default());
        let usual = PathLoss::usual(Counts::HARDWARE.propagation, &anchors);
        let places = pool::<Counts>(&survey, &Default::default(), &anchors, &[]);
        let field = Field::fit(&places, usual.clone(), Noise::default());
        for (at, gain_db) in [(shaded, -4.0), (Point::new(6.0, 4.0), 4.0)] {
            let near = field
                .kriging
                .neighbourhood(field.kriging.nearest(at, |_| true));
            let ids: Vec<_> = AnchorId::all().take(ROOM.len()).collect();
            let residuals_db = field
                .residuals_db(&near.places, &ids)
                .tr_mul(&near.weights(at, 0.0));
            let found_db = mean(ids.iter().map(|&id| {
                field.path_loss.margin_db(id, at) + residuals_db[id.index()]
                    - usual.margin_db(id, at)
            }));
            assert!((found_db - gain_db).abs() < 1.5, "{found_db} dB at {at}");
        }
    }
}
