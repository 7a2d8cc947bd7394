//! Tables 2 and 3 of the Plils paper, by its own procedure, in the simulator.
//!
//! Each run draws a new room, surveys its 96 cells on one channel, and rests a tag for 400 frames
//! at the centres of 40 cells drawn at random.

use anyhow::Result;
use plils::workflows::simulation::convert;
use plils_engine::{Filtering, Method, Observation, Point, Readings, StepLimit, Training, Variant};
use plils_protocol::radio_config::Channels;
use plils_sim::{Conditions, Room, Scenario};
use rand::seq::IndexedRandom;

use crate::report::{each_seed, heading, mean};

const TEST_CELLS: usize = 40;
const FRAMES: usize = 400;
const LAMBDAS_M: [f64; 3] = [0.5, 1.0, 1.5];

/// A method, its `k`, and the paper's error in centimetres at each λ, where it gives one.
type Contender = (Method, Option<usize>, [Option<f64>; 3]);

const fn paper(errors_cm: [f64; 3]) -> [Option<f64>; 3] {
    [Some(errors_cm[0]), Some(errors_cm[1]), Some(errors_cm[2])]
}

const CONTENDERS: [Contender; 7] = [
    (Method::SomSvmBp, Some(2), paper([83.12, 81.10, 89.42])),
    (Method::SomSvmBp, Some(3), paper([82.03, 77.65, 85.88])),
    (Method::SomSvmBp, Some(4), paper([80.11, 74.68, 83.12])),
    (Method::SomSvmBp, Some(5), paper([82.96, 78.41, 83.02])),
    (Method::Bp, None, paper([82.98, 84.73, 87.25])),
    (Method::Cmtl, None, [None, Some(89.59), None]),
    (Method::Landmarc, None, [None; 3]),
];
/// Which of the contenders each table shows.
const TABLES: [(&str, [usize; 4]); 2] = [("Table 2", [0, 1, 2, 3]), ("Table 3", [4, 2, 5, 6])];

/// Mean errors by contender and λ.
type ErrorsM = Vec<[f64; 3]>;

#[derive(clap::Args)]
pub struct Args {
    /// How many rooms to average over
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u64).range(1..))]
    runs: u64,
    /// Rest the tags anywhere, not on the very points that were surveyed
    #[arg(long)]
    anywhere: bool,
}

pub fn run(args: &Args) -> Result<()> {
    println!(
        "Mean error in cm over {} runs: ours, simulated (the paper's, measured).",
        args.runs
    );
    for (name, furnishing) in [("paper-room", "empty"), ("paper-lab", "furnished")] {
        let mut scenario = Scenario::built_in(name)?;
        scenario.radio.channels = Some(Channels::Count(1));
        let run = |seed| one_run(&Room::new(&scenario, seed)?, args.anywhere);
        let runs = each_seed(args.runs, run)?;
        for (title, shown) in TABLES {
            println!("\n{title}, {furnishing} room\n");
            print_table(&shown, &runs);
        }
    }
    Ok(())
}

fn one_run(room: &Room, anywhere: bool) -> Result<ErrorsM> {
    let layout = convert::layout(room);
    let survey: Vec<_> = room.survey().map(convert::sample).collect();
    let stays = stays(room, anywhere);
    let errors_m = |&(method, k, _): &Contender| {
        let variant: Variant = k.map(|k| ("k", k)).into_iter().collect();
        let training = Training {
            seed: room.seed(),
            ..Training::new(&layout, &survey)
        };
        let mut locator = plils_engine::train(method, &variant, training)?
            .model
            .locator(Filtering::Off);
        let (mut totals_m, mut fixes) = ([0.0; 3], 0);
        for (truth, frames) in &stays {
            let located = frames.iter().filter_map(|frame| locator.locate(frame).ok());
            let estimates: Vec<Point> = located.map(|fix| fix.position).collect();
            fixes += estimates.len();
            for (total_m, lambda_m) in totals_m.iter_mut().zip(LAMBDAS_M) {
                let limited = matches!(method, Method::SomSvmBp | Method::Bp);
                let lambda_m = if limited { lambda_m } else { f64::INFINITY };
                *total_m +=
                    total_error_m(&estimates, *truth, StepLimit { lambda_m }, room.window_s());
            }
        }
        Ok(totals_m.map(|total_m| total_m / fixes as f64))
    };
    CONTENDERS.iter().map(errors_m).collect()
}

/// Each test place with the frames of a tag resting there.
fn stays(room: &Room, anywhere: bool) -> Vec<(Point, Vec<Observation>)> {
    let (conditions, mut rng) = (Conditions::default(), room.rng(0));
    let mut candidates = room.survey_points();
    if anywhere {
        candidates = room.resting(&conditions).map(|sample| sample.at).collect();
        candidates.dedup();
    }
    let places: Vec<_> = candidates.sample(&mut rng, TEST_CELLS).copied().collect();
    let stay = |at| {
        let spot = room.spot(at, &conditions);
        let frame = |_| Observation {
            tag: "test".into(),
            time_s: None,
            readings: Readings::Counts(convert::window(&spot.window(&mut rng))),
        };
        (convert::point(at), (0..FRAMES).map(frame).collect())
    };
    places.into_iter().map(stay).collect()
}

/// λ only filters a model's estimates, so one training serves all three.
fn total_error_m(estimates: &[Point], truth: Point, limit: StepLimit, window_s: f64) -> f64 {
    let mut last = None;
    let error_m = |&estimate: &Point| {
        let fix = last.map_or(estimate, |last| limit.restrain(estimate, last, window_s));
        last = Some(fix);
        fix.distance_m(truth)
    };
    estimates.iter().map(error_m).sum()
}

fn print_table(shown: &[usize], runs: &[ErrorsM]) {
    let name = |&index: &usize| match CONTENDERS[index] {
        (method, Some(k), _) => format!(" | {method}, k = {k}"),
        (method, None, _) => format!(" | {method}"),
    };
    heading(&format!("λ{}", shown.iter().map(name).collect::<String>()));
    for (row, lambda_m) in LAMBDAS_M.iter().enumerate() {
        print!("| {lambda_m} m |");
        for &index in shown {
            print!(" {:.1}", 100.0 * mean(runs, |it| it[index][row]));
            match CONTENDERS[index].2[row] {
                Some(paper_cm) => print!(" ({paper_cm:.1}) |"),
                None => print!(" |"),
            }
        }
        println!();
    }
}
