//! What a locator keeps and forgets when it is given another model.

use super::{ROOM, World};
use crate::statistics::mean;
use crate::{AnchorId, Filtering, Locator, Method, Model, NoFix, Point};

const SPOT: Point = Point::new(2.5, 3.5);

/// The room's anchors in another order, with one moved and one added beyond the old grid.
fn rearranged(seed: u64) -> World {
    let anchors = [
        [9., 3.],
        [4., 6.],
        [5., 0.],
        [0., 6.],
        [8., 6.],
        [8., 0.],
        [0., 0.],
    ];
    World::new(&anchors, seed)
}

/// A locator that has followed a tag along `path` for 20 steps, up to time 0.
fn after(world: &mut World, model: &Model, step_s: f64, path: impl Fn(f64) -> Point) -> Locator {
    let mut locator = model.locator(Filtering::On);
    for time_s in (-20..=0).map(|step| f64::from(step) * step_s) {
        locator
            .locate(&world.observe(model.method(), time_s, path(time_s)))
            .unwrap();
    }
    locator
}

#[test]
fn the_first_fix_after_a_change_is_better_than_a_new_track_gives() {
    for (methods, step_s) in [
        ([Method::Bayes; 2], 0.2),
        ([Method::Robust; 2], 0.1),
        ([Method::Bp, Method::Bayes], 0.2),
    ] {
        let (mut before, mut now) = (World::new(&ROOM, 1), rearranged(2));
        let (old, new) = (before.model(methods[0], 60), now.model(methods[1], 60));
        let errors_m = [(); 100].map(|()| {
            let mut locator = after(&mut before, &old, step_s, |_| SPOT);
            locator.change_model(&new);
            let next = now.observe(methods[1], step_s, SPOT);
            [locator, new.locator(Filtering::On)]
                .map(|mut it| it.locate(&next).unwrap().position.distance_m(SPOT))
        });
        let [carried_m, fresh_m] = [0, 1].map(|it| mean(errors_m.map(|pair| pair[it])));
        assert!(
            carried_m < 0.9 * fresh_m,
            "{methods:?}: {carried_m} against {fresh_m}"
        );
    }
}

#[test]
fn a_moving_tag_coasts_through_two_changes_and_a_round_of_one_range() {
    let (mut before, mut now) = (World::new(&ROOM, 1), rearranged(2));
    let (old, new) = (
        before.model(Method::Robust, 0),
        now.model(Method::Robust, 0),
    );
    let path = |time_s: f64| Point::new(5.0 + 2.0 * time_s, 3.0);
    let mut locator = after(&mut before, &old, 0.1, path);
    locator.change_model(&old);
    locator.change_model(&new);
    // This anchor is abreast of the tag, so its range says nothing of how far that has come.
    let mut short = now.observe(Method::Robust, 0.4, path(0.4));
    short.readings.retain_anchors(|anchor| anchor.0 == 2);
    assert_eq!(
        new.locator(Filtering::On).locate(&short),
        Err(NoFix::TooFewRanges)
    );
    let fix = locator.locate(&short).unwrap();
    assert!(
        fix.position.distance_m(path(0.4)) < fix.radius_m.min(0.4),
        "{fix:?}"
    );
}

#[test]
fn a_track_that_the_new_anchors_contradict_is_dropped_at_once() {
    let shift = Point::new(30.0, 0.0);
    for method in [Method::Bayes, Method::Robust, Method::Bp] {
        let mut before = World::new(&ROOM.map(|[x_m, y_m]| [x_m + shift.x_m, y_m]), 1);
        let mut now = World::new(&ROOM, 2);
        let followed_by = if method == Method::Bp {
            Method::Bayes
        } else {
            method
        };
        let old = before.model(followed_by, 0);
        let mut locator = after(&mut before, &old, 0.1, |_| SPOT + shift);
        locator.change_model(&now.model(method, 60));
        let fix = locator.locate(&now.observe(method, 0.1, SPOT)).unwrap();
        assert!(
            fix.position.distance_m(SPOT) < fix.radius_m,
            "{method}: {fix:?}"
        );
        assert!(fix.radius_m < 4.0, "{method}: {fix:?}");
    }
}

#[test]
fn the_papers_step_limit_holds_across_a_change() {
    let mut world = World::new(&ROOM, 1);
    let (old, new) = (
        world.model(Method::Bp, 60),
        world.model(Method::SomSvmBp, 60),
    );
    let mut locator = old.locator(Filtering::On);
    let last = locator
        .locate(&world.observe(Method::Bp, 0.0, SPOT))
        .unwrap();
    locator.change_model(&new);
    let next = world.observe(Method::Bp, 1.0, last.position + Point::new(2.0, 0.0));
    let steps_m = [locator, new.locator(Filtering::On)]
        .map(|mut it| it.locate(&next).unwrap().position.distance_m(last.position));
    assert!(
        (steps_m[0] - 1.0).abs() < 1e-9 && steps_m[1] > 1.0,
        "{steps_m:?}"
    );
}

#[test]
fn dead_anchors_are_forgotten_with_their_model() {
    for method in [Method::Bayes, Method::Robust] {
        let mut world = World::new(&ROOM, 1);
        let model = world.model(method, 0);
        let mut locator = model.locator(Filtering::On);
        for time_s in 0..40 {
            let mut observation = world.observe(method, time_s.into(), Point::new(1.0, 1.0));
            observation.readings.retain_anchors(|anchor| anchor.0 != 0);
            locator.locate(&observation).unwrap();
        }
        assert_eq!(locator.silent_anchors(), [AnchorId(0)], "{method}");
        locator.change_model(&model);
        assert_eq!(locator.silent_anchors(), [], "{method}");
    }
}
