//! Whatever the site and the counts, `bayes` gives a finite fix, which is on the floor unless it says not.

use plils_engine::{
    Anchor, AnchorId, Filtering, Layout, LinkCounts, Method, Model, Observation, Point, Polygon,
    Readings, Sample, Training, Variant, Window, train,
};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

fn any_observation(anchors: usize, time_s: f64, rng: &mut ChaCha8Rng) -> Observation {
    let sent = *[1, 3, 48, u16::MAX].choose(rng).unwrap();
    let mut links = Vec::new();
    for anchor in (0..anchors as u16).map(AnchorId) {
        let heard = [(); 4].map(|()| *[0, 0, 1, sent / 2, sent].choose(rng).unwrap());
        links.extend(rng.random_bool(0.6).then_some(LinkCounts {
            anchor,
            sent,
            heard,
        }));
    }
    Observation {
        tag: "odd".into(),
        time_s: Some(time_s),
        readings: Readings::Counts(Window {
            links,
            cut: rng.random_bool(0.2),
        }),
    }
}

#[test]
fn odd_sites_and_senseless_counts_give_finite_fixes() {
    for seed in 0..40 {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let origin = *[Point::default(), Point::new(5e5, -6e6)]
            .choose(&mut rng)
            .unwrap();
        let size = [(); 2].map(|()| *[0.0, 0.5, 7.0, 40.0].choose(&mut rng).unwrap());
        let anywhere = |rng: &mut ChaCha8Rng| {
            origin + Point::new(size[0] * rng.random::<f64>(), size[1] * rng.random::<f64>())
        };
        let anchors = *[1, 2, 12].choose(&mut rng).unwrap();
        let anchor = |number: usize| Anchor::new(number.to_string(), Some(anywhere(&mut rng)));
        // The outline may well lie away from every anchor.
        let corners = [[0.0, 0.0], [3.0, 0.0], [0.0, 0.4]]
            .map(|[x_m, y_m]| origin + Point::new(x_m - 30.0 * (seed % 2) as f64, y_m));
        let layout = Layout::of_one_floor(
            (0..anchors).map(anchor).collect(),
            Polygon::new(corners.to_vec())
                .ok()
                .filter(|_| seed % 3 == 0),
        );
        let samples = if size[0].max(size[1]) < 1.0 {
            0
        } else {
            *[0, 30].choose(&mut rng).unwrap()
        };
        let sample = |_| Sample::new(any_observation(anchors, 0.0, &mut rng), anywhere(&mut rng));
        let survey: Vec<_> = (0..samples).map(sample).collect();
        let model = train(
            Method::Bayes,
            &Variant::default(),
            Training::new(&layout, &survey),
        )
        .unwrap()
        .model;
        // Whatever training gives must pass the checks on reading.
        let stored = model.to_stored();
        let model = Model::from_stored(stored).unwrap();

        for filtering in [Filtering::Off, Filtering::On] {
            let (mut locator, mut time_s) = (model.locator(filtering), 0.0);
            for _ in 0..60 {
                time_s += [0.0, 1e-9, 0.16, 1.0, 1.0, 100.0, 1e9, -5.0]
                    .choose(&mut rng)
                    .unwrap();
                let observation = any_observation(anchors, time_s, &mut rng);
                let Ok(fix) = locator.locate(&observation) else {
                    assert_eq!(observation.readings.anchors_heard().count(), 0);
                    continue;
                };
                assert!(
                    fix.position.distance_m(origin) < 100.0,
                    "seed {seed}: {fix:?}"
                );
                assert!(
                    fix.radius_m > 0.0 && fix.radius_m.is_finite(),
                    "seed {seed}: {fix:?}"
                );
                assert!(
                    layout.floors[0].outline.as_ref().is_none_or(
                        |outline| fix.outside == (outline.depth_m(fix.position) < -1e-6)
                    )
                );
            }
        }
    }
}
