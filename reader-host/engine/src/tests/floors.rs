//! Sites with floors and with unplaced anchors, through training, storing and locating.

use super::{ROOM, World};
use crate::{
    Accuracy, Anchor, Filtering, Floor, FloorName, Layout, Method, Model, Readings, Sample,
    TrainError, Trained, Training, Variant, train,
};

pub fn name(text: &str) -> FloorName {
    text.parse().unwrap()
}

/// Two floors like the world's, whose tags hear only their own floor's anchors.
pub fn building(world: &mut World, method: Method, places: usize) -> (Layout, Vec<Sample>) {
    let (mut layout, mut samples) = (
        Layout {
            anchors: Vec::new(),
            floors: Vec::new(),
        },
        Vec::new(),
    );
    for floor in ["down", "up"].map(name) {
        let first = layout.anchors.len() as u16;
        let on_floor = |it: &Anchor| Anchor {
            name: format!("{floor} {}", it.name).into(),
            floor,
            ..it.clone()
        };
        layout
            .anchors
            .extend(world.layout.anchors.iter().map(on_floor));
        layout.floors.push(Floor {
            name: floor,
            ..world.layout.floors[0].clone()
        });
        for mut sample in world.survey(method, places) {
            sample.observation.readings.retain_anchors(|id| {
                id.0 += first;
                true
            });
            samples.push(Sample { floor, ..sample });
        }
    }
    (layout, samples)
}

fn trained(
    method: Method,
    layout: &Layout,
    survey: &[Sample],
) -> Result<Trained<Model>, TrainError> {
    train(method, &Variant::default(), Training::new(layout, survey))
}

#[test]
fn every_family_tells_the_floor_also_once_it_has_been_stored() {
    for method in [
        Method::Bayes,
        Method::Wknn,
        Method::Landmarc,
        Method::Robust,
    ] {
        let mut world = World::new(&ROOM, 1);
        let (layout, survey) = building(&mut world, method, 40);
        let stored = trained(method, &layout, &survey).unwrap().model.to_stored();
        let model = Model::from_stored(stored).unwrap();
        assert_eq!(*model.layout(), layout);
        let accuracy = Accuracy::measure(
            model.locator(Filtering::Off),
            &building(&mut world, method, 20).1,
        );
        assert_eq!(accuracy.right_floor, Some(1.0), "{method}");
        assert!(accuracy.mean_m < Some(1.5), "{method}: {accuracy:?}");
    }
}

#[test]
fn a_floor_with_nothing_to_go_by_is_left_out_and_named() {
    let (mut layout, mut survey) = building(&mut World::new(&ROOM, 1), Method::Wknn, 20);
    layout.anchors.iter_mut().for_each(|it| it.position = None);
    survey.retain(|it| it.floor == name("UP"));
    let upstairs = trained(Method::Bayes, &layout, &survey).unwrap();
    assert!(
        upstairs.notes[0].starts_with("Floor `down` has no survey"),
        "{:?}",
        upstairs.notes
    );
    let fix = upstairs
        .model
        .locator(Filtering::On)
        .locate(&survey[0].observation)
        .unwrap();
    assert_eq!(&*fix.floor, "up");
    assert!(
        trained(Method::Bayes, &layout, &[])
            .unwrap_err()
            .to_string()
            .starts_with("no floor has a survey")
    );
}

#[test]
fn a_floor_that_has_only_begun_to_be_surveyed_goes_by_its_anchors() {
    let (layout, mut survey) = building(&mut World::new(&ROOM, 1), Method::Bayes, 20);
    survey.truncate(110);
    let notes = trained(Method::Bayes, &layout, &survey).unwrap().notes;
    assert!(
        notes
            .iter()
            .any(|it| it.contains("`up`") && it.contains("only 2 place")),
        "{notes:?}"
    );
}

#[test]
fn a_sample_without_its_floor_is_refused() {
    let (layout, mut survey) = building(&mut World::new(&ROOM, 1), Method::Bayes, 10);
    survey[7].floor = FloorName::default();
    let error = trained(Method::Bayes, &layout, &survey)
        .unwrap_err()
        .to_string();
    assert!(error.contains("a column `floor`"), "{error}");
}

#[test]
fn only_a_model_with_no_survey_is_made_again_for_another_kind() {
    let mut world = World::new(&ROOM, 1);
    let kind = world.strengths(crate::Point::default(), 0.0).kind();
    assert!(world.model(Method::Bayes, 0).for_kind(kind).accepts(kind));
    assert!(!world.model(Method::Bayes, 10).for_kind(kind).accepts(kind));
}

#[test]
fn senseless_strengths_give_finite_fixes() {
    let (mut layout, survey) = building(&mut World::new(&ROOM, 1), Method::Wknn, 20);
    layout.anchors[3].position = None;
    for (method, survey) in [
        (Method::Bayes, &survey[..]),
        (Method::Bayes, &[]),
        (Method::Wknn, &survey),
    ] {
        let mut observation =
            World::new(&ROOM, 2).observe(Method::Wknn, 0.0, crate::Point::new(1.0, 1.0));
        let model = trained(method, &layout, survey)
            .unwrap()
            .model
            .for_kind(observation.readings.kind());
        let mut locator = model.locator(Filtering::On);
        for (step, rssi_dbm) in
            (0_u8..60).zip([-1e300, -110.0, -0.01, 1e300, -60.0].into_iter().cycle())
        {
            let Readings::Strengths(scan) = &mut observation.readings else {
                unreachable!("neighbours take strengths")
            };
            (scan.links[usize::from(step % 4)].rssi_dbm, scan.cut) = (rssi_dbm, step % 3 == 0);
            observation.time_s = Some(step.into());
            let fix = locator.locate(&observation).unwrap();
            assert!(
                (fix.position.x_m + fix.position.y_m + fix.radius_m).is_finite(),
                "{method}: {fix:?}"
            );
        }
    }
}
