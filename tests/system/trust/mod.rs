//! No confident wrong answer: tags outside, wrong anchors, and the radius where it is hardest to get.

mod commands;
mod power_levels;
mod ranges;

use plils_engine::{
    AnchorId, Filtering, Layout, Method, Model, Point, Sample, Trained, Training, Variant,
};
use plils_sim::SimRng;
use rand::RngExt;

const BOTH: [Filtering; 2] = [Filtering::Off, Filtering::On];

fn train(method: Method, layout: &Layout, survey: &[Sample]) -> Trained<Model> {
    plils_engine::train(method, &Variant::default(), Training::new(layout, survey)).unwrap()
}

/// What became of some observations, as shares of them all.
#[derive(Debug)]
struct Tally {
    outside: f64,
    /// `ok`, with the truth beyond the radius.
    misleading: f64,
    mean_m: f64,
    mean_radius_m: f64,
    /// What the locator said of the anchors in the end, for each case.
    said: Vec<String>,
}

fn tally(cases: &[(Model, Vec<Sample>)], filtering: Filtering) -> Tally {
    let (mut sums, mut said) = ([0.0; 5], Vec::new());
    for (model, test) in cases {
        let mut locator = model.locator(filtering);
        for sample in test {
            let Ok(fix) = locator.locate(&sample.observation) else {
                continue;
            };
            let error_m = fix.position.distance_m(sample.position);
            let misleads = !fix.outside && error_m > fix.radius_m;
            let terms = [
                fix.outside.into(),
                misleads.into(),
                error_m,
                fix.radius_m,
                1.0,
            ];
            sums = std::array::from_fn(|index| sums[index] + terms[index]);
        }
        let suspicions = locator.suspicions().into_iter();
        said.push(suspicions.map(|it| it.describe(model.layout())).collect());
    }
    let count = cases.iter().map(|(_, test)| test.len()).sum::<usize>() as f64;
    let tally = Tally {
        outside: sums[0] / count,
        misleading: sums[1] / count,
        mean_m: sums[2] / sums[4],
        mean_radius_m: sums[3] / sums[4],
        said,
    };
    println!(
        "{filtering:?}: {:.1}% misleading, {:.1}% outside, error {:.2} m, radius {:.2} m",
        100.0 * tally.misleading,
        100.0 * tally.outside,
        tally.mean_m,
        tally.mean_radius_m
    );
    tally
}

/// Asserts that at most `share` of fixes mislead, alone and filtered, and gives the latter's tally.
#[track_caller]
fn assert_misleads_at_most(share: f64, name: &str, cases: &[(Model, Vec<Sample>)]) -> Tally {
    println!("{name}");
    let [_, filtered] = BOTH.map(|filtering| {
        let tally = tally(cases, filtering);
        assert!(
            tally.misleading <= share,
            "{name}, {filtering:?}: {tally:?}"
        );
        tally
    });
    filtered
}

/// The samples as they would be with two anchors' boards in each other's places.
fn exchanged(mut samples: Vec<Sample>, [a, b]: [u16; 2]) -> Vec<Sample> {
    for sample in &mut samples {
        sample.observation.readings.retain_anchors(|anchor| {
            if [a, b].contains(&anchor.0) {
                anchor.0 = a + b - anchor.0;
            }
            true
        });
    }
    samples
}

/// Two boards are suspected while they are exchanged, and no longer after the `later` samples.
#[track_caller]
fn assert_is_forgiven(model: &Model, earlier: Vec<Sample>, boards: [u16; 2], later: Vec<Sample>) {
    let mut locator = model.locator(Filtering::On);
    for (samples, suspicions) in [(exchanged(earlier, boards), 1), (later, 0)] {
        samples
            .iter()
            .for_each(|sample| _ = locator.locate(&sample.observation));
        assert_eq!(locator.suspicions().len(), suspicions);
    }
}

/// A place 1.5 m to `farthest_m` beyond the layout's outline.
fn outside(layout: &Layout, farthest_m: f64, rng: &mut SimRng) -> plils_sim::Point {
    let outline = layout.floors[0].outline.as_ref().unwrap();
    let around = outline.bounds().widened(farthest_m);
    loop {
        let x_m = rng.random_range(around.min.x_m..around.max.x_m);
        let y_m = rng.random_range(around.min.y_m..around.max.y_m);
        if (1.5..farthest_m).contains(&-outline.depth_m(Point::new(x_m, y_m))) {
            return [x_m, y_m].into();
        }
    }
}

/// A mistake in anchors.csv.
#[derive(Clone, Copy, Debug)]
enum Mistake {
    Swapped(usize, usize),
    Moved(usize, [f64; 2]),
    /// Lengths are multiplied by this, which makes them the named unit.
    Unit(f64, &'static str),
}

impl Mistake {
    fn made_in(self, layout: &Layout) -> Layout {
        let mut layout = layout.clone();
        match self {
            Self::Swapped(a, b) => {
                let names = [a, b].map(|it| layout.anchors[it].name.clone());
                layout.anchors.swap(a, b);
                [layout.anchors[a].name, layout.anchors[b].name] = names;
            }
            Self::Moved(anchor, [x_m, y_m]) => {
                let position = &mut layout.anchors[anchor].position;
                *position = position.map(|it| it + Point::new(x_m, y_m));
            }
            Self::Unit(factor, _) => {
                for anchor in &mut layout.anchors {
                    anchor.position = anchor.position.map(|it| it * factor);
                    anchor.z_m = anchor.z_m.map(|it| it * factor);
                }
            }
        }
        layout
    }

    /// The words that name the suspects and the cause.
    fn words(self, layout: &Layout) -> String {
        let name = |anchor: usize| layout.name(AnchorId(anchor as u16));
        match self {
            Self::Swapped(a, b) => format!("`{}` and `{}` seem to be swapped", name(a), name(b)),
            Self::Moved(anchor, _) => format!("`{}` seems to be misplaced", name(anchor)),
            Self::Unit(_, unit) => format!("wrong unit, {unit}"),
        }
    }

    /// With and without a survey: few fixes mislead, and the mistake is named, by `train` if it can.
    #[track_caller]
    fn is_caught(self, method: Method, layout: &Layout, survey: &[Sample], test: &[Sample]) {
        let (wrong, words) = (self.made_in(layout), self.words(layout));
        for survey in [survey, &[]] {
            let trained = train(method, &wrong, survey);
            let at_training = trained.suspicions.iter().map(|it| it.describe(&wrong));
            let at_training: String = at_training.collect();
            assert!(
                survey.is_empty() || at_training.contains(&words),
                "{self:?}: {at_training}"
            );
            let name = format!("{self:?}, {} surveyed", survey.len());
            let tally = assert_misleads_at_most(0.1, &name, &[(trained.model, test.to_vec())]);
            assert!(tally.said[0].contains(&words), "{name}: {tally:?}");
        }
    }
}
