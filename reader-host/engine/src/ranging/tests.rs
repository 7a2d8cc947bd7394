//! The ranging methods through the public interface, on made-up ranges.

use std::f64::consts::TAU;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::{
    Accuracy, Anchor, AnchorId, Filtering, Fix, Kind, Layout, Locator, Method, Model, NoFix,
    Observation, Point, Polygon, Range, Readings, Sample, TrainError, Trained, Training, train,
};

pub const BENCH_ANCHORS: [[f64; 2]; 3] = [[0.0, 0.0], [0.0, 2.0], [1.0, 2.0]];
pub const BENCH_POINTS: [[f64; 2]; 4] = [[0.1, 0.1], [0.9, 0.1], [0.1, 1.9], [0.9, 1.9]];
const ROOM: [[f64; 2]; 4] = [[0.0, 0.0], [8.0, 0.0], [8.0, 6.0], [0.0, 6.0]];
const ROOM_POINTS: [[f64; 2]; 5] = [[1., 1.], [7., 1.], [7., 5.], [1., 5.], [4., 3.]];
const ROW: [[f64; 2]; 4] = [[0.0, 0.0], [4.0, 0.0], [8.0, 0.0], [12.0, 0.0]];
const TAG_HEIGHT_M: f64 = 1.0;

pub fn gaussian(rng: &mut ChaCha8Rng) -> f64 {
    (-2.0 * (1.0 - rng.random::<f64>()).ln()).sqrt() * (TAU * rng.random::<f64>()).cos()
}

/// A round with the ranges to the first anchors. NaN stands for no answer.
pub fn round(time_s: f64, ranges_m: impl IntoIterator<Item = f64>) -> Observation {
    let ranges = ((0..).map(AnchorId).zip(ranges_m))
        .filter(|(_, range_m)| !range_m.is_nan())
        .map(|(anchor, range_m)| Range { anchor, range_m });
    Observation {
        tag: "tag".into(),
        time_s: Some(time_s),
        readings: Readings::Ranges(ranges.collect()),
    }
}

pub struct Site {
    pub layout: Layout,
}

impl Site {
    pub fn flat(anchors: &[[f64; 2]]) -> Self {
        let anchor = |(number, &[x_m, y_m]): (usize, &[f64; 2])| {
            Anchor::new(format!("A{number}"), Some(Point::new(x_m, y_m)))
        };
        let layout = Layout::of_one_floor(anchors.iter().enumerate().map(anchor).collect(), None);
        Self { layout }
    }

    fn with_heights(mut self, heights_m: &[f64]) -> Self {
        for (anchor, &z_m) in self.layout.anchors.iter_mut().zip(heights_m.iter().cycle()) {
            anchor.z_m = Some(z_m);
        }
        self
    }

    fn distances_m(&self, at: Point, height_m: f64) -> Vec<f64> {
        let distance_m = |anchor: &Anchor| {
            let rise_m = anchor.z_m.map_or(0.0, |z_m| z_m - height_m);
            anchor.position.unwrap().distance_m(at).hypot(rise_m)
        };
        self.layout.anchors.iter().map(distance_m).collect()
    }

    /// Ten rounds a second along `path`, as `kit` reads each anchor's distance.
    fn samples(
        &self,
        path: impl IntoIterator<Item = Point>,
        mut kit: impl FnMut(usize, f64) -> f64,
    ) -> Vec<Sample> {
        let sample = |(step, position): (usize, Point)| {
            let distances_m = self.distances_m(position, TAG_HEIGHT_M).into_iter();
            let ranges_m = distances_m.enumerate().map(|(anchor, it)| kit(anchor, it));
            Sample {
                z_m: Some(TAG_HEIGHT_M),
                ..Sample::new(round(step as f64 / 10.0, ranges_m), position)
            }
        };
        path.into_iter().enumerate().map(sample).collect()
    }

    pub fn survey(&self, points: &[[f64; 2]], kit: impl FnMut(usize, f64) -> f64) -> Vec<Sample> {
        let stay = |&[x_m, y_m]: &[f64; 2]| [Point::new(x_m, y_m); 20];
        self.samples(points.iter().flat_map(stay), kit)
    }

    fn train(
        &self,
        method: Method,
        settings: &[(&str, &str)],
        survey: &[Sample],
    ) -> Result<Trained<Model>, TrainError> {
        let variant = settings.iter().copied().collect();
        train(method, &variant, Training::new(&self.layout, survey))
    }

    fn unsurveyed(&self, filtering: Filtering) -> Locator {
        let trained = self.train(Method::Robust, &[], &[]).unwrap();
        trained.model.locator(filtering)
    }
}

/// A kit with no bias and 4 cm of jitter.
fn jittery(seed: u64) -> impl FnMut(usize, f64) -> f64 {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    move |_, distance_m| distance_m + 0.04 * gaussian(&mut rng)
}

/// 300 steps round a circle in `ROOM`.
fn lap(speed_m_s: f64) -> impl Iterator<Item = Point> {
    (0..300).map(move |step| {
        let (sin, cos) = (f64::from(step) / 10.0 * speed_m_s / 2.0).sin_cos();
        Point::new(4.0 + 2.0 * cos, 3.0 + 2.0 * sin)
    })
}

fn mean_m(locator: Locator, samples: &[Sample]) -> f64 {
    Accuracy::measure(locator, samples).mean_m.unwrap()
}

fn fixes(mut locator: Locator, samples: &[Sample]) -> Vec<Fix> {
    let fix = |sample: &Sample| locator.locate(&sample.observation).unwrap();
    samples.iter().map(fix).collect()
}

#[test]
fn robust_is_the_default_and_needs_only_three_to_64_anchors() {
    assert_eq!(Method::suiting(Kind::Ranges).next(), Some(Method::Robust));
    for count in [3, 4, 64] {
        let on_ring = |index| {
            let (sin, cos) = (TAU * f64::from(index) / f64::from(count)).sin_cos();
            [4.0 + 6.0 * cos, 3.0 + 6.0 * sin]
        };
        let ring: Vec<_> = (0..count).map(on_ring).collect();
        let site = Site::flat(&ring).with_heights(&[2.5]);
        let exact = site.samples(lap(1.0), |_, distance_m| distance_m);
        assert!(mean_m(site.unsurveyed(Filtering::Off), &exact) < 0.002);
    }
    let refusal = Site::flat(&ROOM[..2]).train(Method::Robust, &[], &[]);
    assert!(refusal.unwrap_err().to_string().contains("at least 3"));
}

#[test]
fn the_filter_helps_resting_tags_and_keeps_up_with_fast_ones() {
    let site = Site::flat(&ROOM);
    for (speed_m_s, most_share) in [(0.0, 0.7), (1.0, 0.95), (3.0, 1.1)] {
        let samples = site.samples(lap(speed_m_s), jittery(1));
        let [on, off] = [Filtering::On, Filtering::Off].map(|it| site.unsurveyed(it));
        let share = mean_m(on, &samples) / mean_m(off, &samples);
        assert!(share < most_share, "{share} at {speed_m_s} m/s");
    }
}

#[test]
fn rounds_delivered_all_at_once_are_still_followed() {
    let site = Site::flat(&ROOM);
    let mut samples = site.samples(lap(1.0), jittery(1));
    for (step, sample) in samples.iter_mut().enumerate() {
        sample.observation.time_s = Some(step as f64 / 1000.0);
    }
    assert!(mean_m(site.unsurveyed(Filtering::On), &samples) < 0.05);
}

#[test]
fn an_unadjusted_antenna_delay_needs_no_survey() {
    let site = Site::flat(&ROOM).with_heights(&[2.0]);
    for offset_m in [-0.6, 0.3, 1.0] {
        let mut kit = jittery(2);
        let samples = site.samples(lap(1.0), |anchor, it| kit(anchor, it) + offset_m);
        for filtering in [Filtering::On, Filtering::Off] {
            let mean_m = mean_m(site.unsurveyed(filtering), &samples);
            assert!(mean_m < 0.08, "{mean_m} with {offset_m} m, {filtering:?}");
        }
    }
}

#[test]
fn a_climbing_tag_keeps_its_place() {
    let site = Site::flat(&[ROOM, ROOM].concat()).with_heights(&[0., 0., 0., 0., 3., 3., 3., 3.]);
    let (mut locator, at) = (site.unsurveyed(Filtering::On), Point::new(1.0, 1.5));
    for step in 0..200 {
        let time_s = f64::from(step) / 10.0;
        let observation = round(time_s, site.distances_m(at, 1.0 + time_s / 10.0));
        let fix = locator.locate(&observation).unwrap();
        assert!(fix.position.distance_m(at) < 0.05, "{fix:?} at {time_s} s");
    }
}

#[test]
fn a_survey_removes_bias_and_finds_a_misplaced_anchor() {
    let eight = [ROOM, [[4.0, 0.0], [8.0, 3.0], [4.0, 6.0], [0.0, 3.0]]].concat();
    let (real, mut drawn) = (Site::flat(&eight), Site::flat(&eight));
    drawn.layout.anchors[4].position = Some(Point::new(4.8, 0.0));
    let biased = |seed| {
        let mut kit = jittery(seed);
        move |anchor, it| 1.03 * kit(anchor, it) + [0.5, 0.1, 0.3, 0.7][anchor % 4]
    };
    let survey = real.survey(&ROOM_POINTS, biased(1));
    let test = real.samples(lap(1.0), biased(2));
    let trained = drawn.train(Method::Robust, &[], &survey).unwrap();
    assert!(mean_m(trained.model.locator(Filtering::Off), &test) < 0.05);
    assert!(mean_m(drawn.unsurveyed(Filtering::Off), &test) > 0.15);
    let named = trained
        .suspicions
        .iter()
        .map(|it| it.describe(&drawn.layout));
    let named: Vec<_> = named.collect();
    assert!(named.len() == 1 && named[0].contains("`A4`"), "{named:?}");
    assert_eq!(trained.forecast.unwrap().places.len(), 5);
}

#[test]
fn wild_and_missing_ranges_do_not_move_the_track() {
    for anchors in [3, 4] {
        let site = Site::flat(&ROOM[..anchors]);
        for wild_m in [-4500.0, 900.0, 150.0, 33.7, 0.0, f64::NAN] {
            let (mut kit, mut step) = (jittery(3), 0);
            let samples = site.samples(lap(0.5), |anchor, distance_m| {
                step += usize::from(anchor == 0);
                let is_wild = step % 20 >= 15 && anchor == step / 20 % anchors;
                if is_wild {
                    wild_m
                } else {
                    kit(anchor, distance_m)
                }
            });
            let fixes = fixes(site.unsurveyed(Filtering::On), &samples);
            for (fix, sample) in fixes.iter().zip(&samples) {
                let error_m = fix.position.distance_m(sample.position);
                assert!(error_m < 0.4, "{error_m} with {wild_m} of {anchors}");
            }
        }
    }
}

#[test]
fn a_round_alone_survives_one_wild_range_of_four_and_admits_one_of_three() {
    for (anchors, wild_m) in [(4, 150.0), (4, 33.7), (4, 0.0), (3, 150.0), (3, 33.7)] {
        let site = Site::flat(&ROOM[..anchors]);
        let mut kit = jittery(4);
        let samples = site.samples(lap(0.5), |anchor, it| match anchor {
            1 => wild_m,
            _ => kit(anchor, it),
        });
        let accuracy = Accuracy::measure(site.unsurveyed(Filtering::Off), &samples);
        assert!(accuracy.coverage > Some(0.9), "{wild_m}: {accuracy:?}");
        assert!(anchors == 3 || accuracy.p90_m < Some(0.2), "{accuracy:?}");
    }
}

#[test]
fn a_shortage_of_ranges_is_bridged_briefly_and_then_named() {
    let site = Site::flat(&ROOM);
    let good = site.distances_m(Point::new(3.0, 2.0), TAG_HEIGHT_M);
    let mut locator = site.unsurveyed(Filtering::On);
    let mut radius_m = |time_s, ranges_m: &[f64]| {
        let outcome = locator.locate(&round(time_s, ranges_m.iter().copied()));
        outcome.map(|fix| fix.radius_m)
    };
    let wild = [good[0], -4500.0, 900.0, good[3]];
    assert_eq!(radius_m(0.0, &good[..2]), Err(NoFix::TooFewRanges));
    assert_eq!(radius_m(0.1, &wild), Err(NoFix::ImplausibleRanges));
    let sure_m = radius_m(0.2, &good).unwrap();
    assert!(radius_m(2.0, &good[..1]).unwrap() > 3.0 * sure_m);
    assert_eq!(radius_m(4.0, &good[..1]), Err(NoFix::TooFewRanges));
}

#[test]
fn a_lost_track_owns_up_and_starts_again() {
    let site = Site::flat(&ROOM);
    let path = [[Point::new(1.0, 1.0); 50], [Point::new(6.5, 4.0); 50]];
    let samples = site.samples(path.concat(), jittery(5));
    let fixes = fixes(site.unsurveyed(Filtering::On), &samples);
    for (step, (fix, sample)) in fixes.iter().zip(&samples).enumerate().skip(50) {
        let error_m = fix.position.distance_m(sample.position);
        assert!(error_m < fix.radius_m, "step {step}: {fix:?}");
        assert!(step < 63 || fix.radius_m < 0.4, "step {step}: {fix:?}");
    }
}

#[test]
fn anchors_in_a_row_give_a_steady_fix_whose_radius_holds_both_sides() {
    let mut site = Site::flat(&ROW);
    let walk = |y_m| (0..100).map(move |step| Point::new(1.0 + f64::from(step) / 10.0, y_m));
    for y_m in [-2.0, 0.0, 2.0] {
        let samples = site.samples(walk(y_m), jittery(6));
        for filtering in [Filtering::On, Filtering::Off] {
            let accuracy = Accuracy::measure(site.unsurveyed(filtering), &samples);
            assert!(accuracy.coverage > Some(0.94), "{y_m}: {accuracy:?}");
            let fixes = fixes(site.unsurveyed(filtering), &samples);
            assert!(fixes.iter().all(|fix| fix.radius_m < 6.0));
            let step_m = |pair: &[Fix]| pair[0].position.distance_m(pair[1].position);
            assert!(y_m == 0.0 || fixes.windows(2).all(|pair| step_m(pair) < 0.6));
        }
    }
    let corners = vec![[0.0, 0.0], [12.0, 0.0], [12.0, -4.0], [0.0, -4.0]];
    site.layout.floors[0].outline = Polygon::try_from(corners).ok();
    let samples = site.samples(walk(-2.0), jittery(6));
    for (fix, sample) in fixes(site.unsurveyed(Filtering::On), &samples)
        .iter()
        .zip(&samples)
    {
        assert!(fix.position.distance_m(sample.position) < 0.3 && fix.radius_m < 1.0);
    }
}

#[test]
fn any_ranges_at_any_times_give_finite_numbers_or_a_reason() {
    let mut rng = ChaCha8Rng::seed_from_u64(7);
    let far_off = ROOM.map(|[x_m, y_m]| [x_m + 5e7, y_m + 5e7]);
    for anchors in [ROOM, ROW, [[1.0, 1.0]; 4], far_off] {
        let site = Site::flat(&anchors).with_heights(&[0.0, 3.0, 1.0]);
        let mut nonsense = |_, _| match rng.random_range(0..8) {
            0 => f64::NAN,
            1 => 0.0,
            2 => rng.random_range(-5000.0..5000.0),
            3 => rng.random_range(0.0..600.0),
            _ => rng.random_range(-1.0..10.0),
        };
        let survey = site.survey(&ROOM_POINTS, &mut nonsense);
        let mut test = site.samples(lap(1.0), &mut nonsense);
        let mut time_s = 1e9;
        for sample in &mut test {
            time_s += [0.0, 1e-6, 0.1, 0.1, 2.9, -1.0, 1e6][rng.random_range(0..7)];
            sample.observation.time_s = Some(time_s);
        }
        for method in [Method::Robust, Method::Trilateration] {
            for survey in [&survey[..], &survey[..1], &[]] {
                // Whatever training gives must pass the checks on reading.
                let stored = site.train(method, &[], survey).unwrap().model.to_stored();
                let model = Model::from_stored(stored).unwrap();
                let mut locator = model.locator(Filtering::On);
                for Sample { observation, .. } in &test {
                    match locator.locate(observation) {
                        Ok(Fix {
                            position, radius_m, ..
                        }) => {
                            assert!((position.x_m + position.y_m + radius_m).is_finite());
                            assert!(radius_m > 0.0);
                        }
                        Err(reason) => assert!(
                            reason == NoFix::ImplausibleRanges
                                || observation.readings.anchors_heard().count() < 3
                        ),
                    }
                }
            }
        }
    }
}

#[test]
fn the_papers_classifiers_undo_a_linear_error_that_misleads_trilateration() {
    // A quarter of the paper's bench each way, to keep the forest small.
    let shrunk = |[x_m, y_m]: [f64; 2]| [x_m / 4.0, y_m / 4.0];
    let site = Site::flat(&[BENCH_ANCHORS.map(shrunk).as_slice(), &[[0.25, 0.0]]].concat());
    let kit = |seed| {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        move |_, it| 1.3 * it + 0.1 + 0.005 * gaussian(&mut rng)
    };
    let survey = site.survey(&BENCH_POINTS.map(shrunk), kit(1));
    let mut test = site.survey(&[[0.05, 0.1], [0.2, 0.4]], kit(2));
    if let Readings::Ranges(ranges) = &mut test[0].observation.readings {
        ranges.remove(0);
    }
    for method in Method::suiting(Kind::Ranges) {
        let model = site.train(method, &[], &survey).unwrap().model;
        let accuracy = Accuracy::measure(model.locator(Filtering::Off), &test);
        let is_close = accuracy.p90_m < Some(0.03);
        assert_eq!(
            is_close,
            method != Method::Trilateration,
            "{method}: {accuracy:?}"
        );
        assert!(accuracy.fixes == 40 && accuracy.coverage > Some(0.9));
    }
}

#[test]
fn the_correction_shrinks_only_ranges_above_a_metre() {
    let site = Site::flat(&BENCH_ANCHORS);
    let kit = |_, it| if it > 1.0 { it / 0.9 } else { it };
    let test = site.survey(&BENCH_POINTS, kit);
    for spelling in ["90", "90%", "0.9"] {
        let trained = site.train(Method::Trilateration, &[("scale", spelling)], &[]);
        let model = trained.unwrap().model;
        assert!(model.variant().to_string().ends_with("scale=90"));
        assert!(mean_m(model.locator(Filtering::Off), &test) < 1e-6);
    }
}

#[test]
fn bad_settings_and_thin_surveys_are_refused_by_name() {
    let site = Site::flat(&ROOM);
    let refusal = |method, setting| {
        let outcome = site.train(method, &[setting], &[]);
        outcome.unwrap_err().to_string()
    };
    assert!(refusal(Method::SoftVote, ("vote", "0:0")).contains("3:1"));
    assert!(refusal(Method::Knn, ("model", "5")).contains("1, 2, 3 or 4"));
    assert!(refusal(Method::Tree, ("scale", "nan")).contains("percentage"));
    assert!(refusal(Method::Robust, ("height_m", "inf")).contains("height"));
    assert!(refusal(Method::Robust, ("k", "3")).contains("calibration"));
    assert!(refusal(Method::Knn, ("k", "3")).contains("at least 2"));
}
