//! Tables III to VIII of the UWB paper, by its own procedure, in the simulator.
//!
//! Each run draws a new `uwb-bench`, surveys its four observation points, and locates 400 rounds,
//! less their outliers, at each of the six test points.

use std::collections::HashMap;

use anyhow::Result;
use plils::workflows::simulation::convert::ranges;
use plils_engine::{Filtering, Method, Sample, Training, Variant, without_range_outliers};
use plils_sim::Scenario;
use plils_sim::uwb::UwbRoom;

use crate::report::{self, each_seed, heading};

const POINTS: usize = 6;

/// A method with its `--set` options.
type Contender = (Method, &'static str);

#[derive(Clone, Copy)]
enum Figure {
    Mean,
    Maximum,
}

/// A heading, what we run for it, and the paper's error in millimetres at each point, if it has one.
type Column = (&'static str, Contender, Figure, Option<[u16; POINTS]>);

const fn mean(heading: &'static str, contender: Contender, paper_mm: [u16; POINTS]) -> Column {
    (heading, contender, Figure::Mean, Some(paper_mm))
}

// The paper settles on 90% for its classifiers, and on voting at 1:2 until Model Four. It does not
// say which classifier made Table IV, whose 90% column is close to Model One's soft vote.
#[rustfmt::skip]
const TABLES: &[(&str, &[Column])] = {
    use Method::{Forest, Knn, Robust, SoftVote, Tree, Trilateration};
    &[
        ("Table III: trilateration, by correction", &[
            mean("100%", (Trilateration, "scale=100"), [359, 664, 369, 553, 385, 710]),
            mean("90%", (Trilateration, "scale=90"), [178, 488, 119, 257, 200, 480]),
            mean("85%", (Trilateration, "scale=85"), [115, 418, 82, 128, 119, 385]),
            mean("80%", (Trilateration, "scale=80"), [99, 364, 173, 67, 59, 308]),
        ]),
        ("Table IV: Model One with soft voting, by correction", &[
            mean("100%", (SoftVote, "model=1 vote=1:2 scale=100"), [213, 153, 40, 35, 183, 159]),
            mean("90%", (SoftVote, "model=1 vote=1:2 scale=90"), [211, 183, 72, 32, 249, 130]),
            mean("85%", (SoftVote, "model=1 vote=1:2 scale=85"), [215, 183, 88, 90, 262, 134]),
            mean("80%", (SoftVote, "model=1 vote=1:2 scale=80"), [213, 262, 135, 105, 300, 181]),
        ]),
        ("Table V: trilateration", &[
            mean("Mean", (Trilateration, "scale=100"), [359, 664, 369, 553, 385, 710]),
            ("Maximum", (Trilateration, "scale=100"), Figure::Maximum, Some([628, 919, 438, 628, 522, 885])),
        ]),
        ("Table VI: Model One, by classifier", &[
            mean("Tree", (Tree, "model=1 scale=90"), [215, 139, 35, 29, 194, 139]),
            mean("Forest", (Forest, "model=1 scale=90"), [186, 213, 123, 292, 285, 116]),
            mean("KNN", (Knn, "model=1 scale=90"), [333, 173, 33, 296, 366, 65]),
            mean("Soft vote 1:2", (SoftVote, "model=1 vote=1:2 scale=90"), [215, 182, 33, 29, 195, 122]),
        ]),
        ("Table VII: soft voting at 1:2, by model", &[
            mean("One", (SoftVote, "model=1 vote=1:2 scale=90"), [215, 182, 33, 29, 195, 122]),
            mean("Two", (SoftVote, "model=2 vote=1:2 scale=90"), [186, 238, 42, 119, 121, 53]),
            mean("Three", (SoftVote, "model=3 vote=1:2 scale=90"), [110, 174, 180, 311, 184, 51]),
        ]),
        ("Table VIII: Model Four, and our default on the same rounds", &[
            mean("KNN", (Knn, "model=4 scale=90"), [103, 260, 169, 25, 115, 54]),
            mean("Soft vote 3:1", (SoftVote, "model=4 vote=3:1 scale=90"), [98, 288, 142, 25, 120, 54]),
            ("robust", (Robust, ""), Figure::Mean, None),
        ]),
    ]
};

/// For each contender and test point, each [`Figure`] in metres.
type Errors = HashMap<(&'static str, &'static str), Vec<[f64; 2]>>;

#[derive(clap::Args)]
pub struct Args {
    /// How many benches to average over
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u64).range(1..))]
    runs: u64,
}

pub fn run(args: &Args) -> Result<()> {
    let scenario = Scenario::built_in("uwb-bench")?;
    let run = |seed| one_run(&UwbRoom::new(&scenario, seed)?, seed);
    let runs = each_seed(args.runs, run)?;
    println!(
        "Error in mm over {} runs: ours, simulated (the paper's, measured).",
        args.runs
    );
    let points = scenario.uwb.unwrap_or_default().test_points;
    let label = |at: &plils_sim::Point| format!("({}, {})", 1000.0 * at.x_m, 1000.0 * at.y_m);
    let labels: Vec<String> = points.iter().map(label).collect();
    for (title, columns) in TABLES {
        println!("\n{title} (simulated)\n");
        print_table(&labels, columns, &runs);
    }
    Ok(())
}

fn one_run(room: &UwbRoom, seed: u64) -> Result<Errors> {
    // The paper's trilateration may leave the bench, so no outline holds fixes in.
    let mut layout = ranges::layout(room);
    layout.floors[0].outline = None;
    let survey: Vec<_> = room.survey().map(ranges::sample).collect();
    let test: Vec<_> = room.test_set().map(ranges::sample).collect();
    let stays = test.chunk_by(|a, b| a.position == b.position);
    let stays: Vec<_> = stays.map(without_range_outliers).collect();
    let training = Training {
        seed,
        ..Training::new(&layout, &survey)
    };
    let mut errors = Errors::new();
    for &(_, (method, settings), ..) in TABLES.iter().flat_map(|table| table.1) {
        if errors.contains_key(&(method.name(), settings)) {
            continue;
        }
        let variant: Variant = settings
            .split(' ')
            .filter_map(|it| it.split_once('='))
            .collect();
        let model = plils_engine::train(method, &variant, training)?.model;
        let mut locator = model.locator(Filtering::Off);
        let figures = |stay: &Vec<Sample>| {
            let error_m = |round: &Sample| {
                let fix = locator.locate(&round.observation).ok()?;
                Some(fix.position.distance_m(round.position))
            };
            let errors_m: Vec<f64> = stay.iter().filter_map(error_m).collect();
            let mean_m = report::mean(&errors_m, |error_m| *error_m);
            [mean_m, errors_m.into_iter().fold(0.0, f64::max)]
        };
        errors.insert(
            (method.name(), settings),
            stays.iter().map(figures).collect(),
        );
    }
    Ok(errors)
}

fn print_table(labels: &[String], columns: &[Column], runs: &[Errors]) {
    let headings: Vec<_> = columns.iter().map(|column| column.0).collect();
    heading(&format!("Point | {}", headings.join(" | ")));
    let rows = (labels.iter().enumerate()).map(|(point, label)| (&label[..], point..point + 1));
    for (label, points) in rows.chain([("All", 0..POINTS)]) {
        print!("| {label} |");
        for &(_, (method, settings), figure, paper_mm) in columns {
            let ours =
                (runs.iter()).flat_map(|run| &run[&(method.name(), settings)][points.clone()]);
            let ours_m: Vec<_> = ours.map(|figures| figures[figure as usize]).collect();
            print!(" {:.0}", report::mean(&ours_m, |error_m| 1000.0 * error_m));
            if let Some(paper_mm) = paper_mm {
                let total_mm: u16 = paper_mm[points.clone()].iter().sum();
                print!(" ({:.0})", f64::from(total_mm) / points.len() as f64);
            }
            print!(" |");
        }
        println!();
    }
}
