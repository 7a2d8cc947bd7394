//! The figures of `docs/results/network.md`, from the real firmware in the simulator.

use anyhow::Result;
use plils::workflows::planning::battery::{life_days, tag_ma};
use plils::workflows::simulation::convert;
use plils_engine::{Filtering, Method, Model, Observation, Readings, Training, Variant};
use plils_protocol::settings::{Pace, RoleKind};
use plils_sim::trials::{Steady, Trial, WIFI_CHANNELS, divided, with_resting_tags};
use plils_sim::{Room, Scenario, Window};

use crate::relaying;
use crate::report::{each_seed, heading, least, mean, most};

#[derive(clap::Args)]
pub struct Args {
    /// What to measure
    topic: Topic,
    /// How many rooms to try
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u64).range(1..))]
    runs: u64,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Topic {
    /// Start-up, collisions and delivery
    Steady,
    /// One room for an hour
    Hour,
    /// A dead timing leader, and islands that meet
    Healing,
    /// Delivery and error with a Wi-Fi channel jammed
    Jamming,
    /// Error against a target's current
    Battery,
    /// Delivery and latency on whole floors
    Floors,
    /// Position errors there, against those with every frame delivered
    Positions,
    /// Frames lost when a receiver or a busy reference dies
    Failover,
    /// Delivery with more tags than one receiver can take
    Overload,
}

pub fn run(args: &Args) -> Result<()> {
    let room = Scenario::built_in("paper-room")?;
    let hall = Scenario::built_in("hall")?;
    let mut crowded_hall = hall.clone();
    crowded_hall.radio.slots = Some(48);
    match args.topic {
        Topic::Steady => {
            heading(STEADY_COLUMNS);
            for (site, scenario, tags, windows) in [
                ("paper-room", room, 100, 20),
                ("hall", hall, 50, 60),
                ("hall in 48 slots", crowded_hall, 50, 60),
            ] {
                let name = format!("{site}, {tags} tags");
                steady(
                    &name,
                    &with_resting_tags(scenario, tags),
                    windows,
                    args.runs,
                )?;
            }
            Ok(())
        }
        Topic::Hour => {
            heading(STEADY_COLUMNS);
            steady("paper-room, one hour", &room, 3600, 1)
        }
        Topic::Healing => {
            heading("Site | Leader dies | Islands meet");
            healing("paper-room", &room, args.runs)?;
            healing("hall", &hall, args.runs)?;
            healing("hall in 48 slots", &crowded_hall, args.runs)
        }
        Topic::Jamming => jamming(&with_resting_tags(room, 20), args.runs),
        Topic::Battery => battery(&with_resting_tags(room, 20), args.runs),
        Topic::Floors => relaying::floors(args.runs),
        Topic::Positions => relaying::positions(args.runs),
        Topic::Failover => relaying::failover(args.runs),
        Topic::Overload => relaying::overload(args.runs),
    }
}

const STEADY_COLUMNS: &str = "Site | Clocks agree within | Then apart by at most | \
    Beacons that overlap | Lost to collisions | Frames delivered | Beacons listened for";

fn settle_and_watch(scenario: &Scenario, windows: u32, runs: u64) -> Result<Vec<(f64, Steady)>> {
    each_seed(runs, |seed| {
        let mut trial = Trial::start(scenario, seed)?;
        Ok((trial.settle(), trial.watch(windows)))
    })
}

fn steady(name: &str, scenario: &Scenario, windows: u32, runs: u64) -> Result<()> {
    let runs = settle_and_watch(scenario, windows, runs)?;
    println!(
        "| {name} | {:.1} s | {:.0} µs | {:.2}% | {:.2}% (worst {:.2}%) | {:.2}% (worst {:.2}%) | {} |",
        most(&runs, |run| run.0),
        most(&runs, |run| run.1.widest_spread_us),
        100.0 * mean(&runs, |run| run.1.overlapped),
        100.0 * mean(&runs, |run| run.1.collided),
        100.0 * most(&runs, |run| run.1.collided),
        100.0 * mean(&runs, |run| run.1.delivered),
        100.0 * least(&runs, |run| run.1.delivered),
        least(&runs, |run| run.1.fewest_beacons.into()),
    );
    Ok(())
}

fn healing(name: &str, scenario: &Scenario, runs: u64) -> Result<()> {
    let runs = each_seed(runs, |seed| {
        let mut whole = Trial::start(scenario, seed)?;
        whole.settle();
        whole.network.power_off(whole.timing_leader());
        let mut split = Trial::start(&divided(scenario.clone()), seed)?;
        split.wait(10.0);
        split.network.remove_walls();
        Ok([whole.time_to_resume(), split.time_to_resume()])
    })?;
    let [leader, islands] = [0, 1].map(|i| {
        format!(
            "{:.1} s (worst {:.1} s)",
            mean(&runs, |run| run[i]),
            most(&runs, |run| run[i])
        )
    });
    println!("| {name} | {leader} | {islands} |");
    Ok(())
}

/// The default method, trained on the room's undisturbed survey.
pub fn train(room: &Room) -> Result<Model> {
    let survey: Vec<_> = room.survey().map(convert::sample).collect();
    let layout = convert::layout(room);
    Ok(plils_engine::train(
        Method::Bayes,
        &Variant::default(),
        Training::new(&layout, &survey),
    )?
    .model)
}

/// The mean unfiltered error of the trial's frames from number `since` on. Its tags rest.
fn error_m(trial: &Trial, model: &Model, since: usize) -> f64 {
    let mut locator = model.locator(Filtering::Off);
    let first_target = trial.network.boards_of(RoleKind::Target).start;
    let errors_m: Vec<_> = (trial.inbox.frames[since..].iter())
        .filter_map(|(_, frame)| {
            let readings = Readings::Counts(convert::window(&Window::of_frame(frame)));
            let fix = locator
                .locate(&Observation {
                    tag: "tag".into(),
                    time_s: None,
                    readings,
                })
                .ok()?;
            let truth = trial
                .network
                .position(first_target + usize::from(frame.head.id.tag.0) - 1, 0.0);
            Some(fix.position.distance_m(convert::point(truth)))
        })
        .collect();
    mean(&errors_m, |error_m| *error_m)
}

fn jamming(scenario: &Scenario, runs: u64) -> Result<()> {
    let bands: Vec<_> = [None].into_iter().chain(WIFI_CHANNELS.map(Some)).collect();
    let runs = each_seed(runs, |seed| {
        let mut trial = Trial::start(scenario, seed)?;
        let model = train(trial.network.room())?;
        trial.settle();
        let measure = |band: &Option<(u8, _)>| {
            trial
                .network
                .jam(band.clone().map(|(_, channels)| channels));
            trial.wait(2.0);
            let since = trial.inbox.frames.len();
            [trial.watch(10).delivered, error_m(&trial, &model, since)]
        };
        Ok(bands.iter().map(measure).collect::<Vec<_>>())
    })?;
    heading("Jammed | Frames delivered | Mean error | Growth");
    for (row, band) in bands.iter().enumerate() {
        let name = band.as_ref().map_or("nothing".to_owned(), |(number, _)| {
            format!("Wi-Fi channel {number}")
        });
        let [delivered, error_m] = [0, 1].map(|i| mean(&runs, |run| run[row][i]));
        let growth = error_m / mean(&runs, |run| run[0][1]) - 1.0;
        println!(
            "| {name} | {:.1}% | {error_m:.2} m | {:.0}% |",
            100.0 * delivered,
            100.0 * growth
        );
    }
    Ok(())
}

fn battery(scenario: &Scenario, runs: u64) -> Result<()> {
    const PACES: [(u8, u8); 7] = [(24, 1), (8, 1), (4, 1), (2, 1), (8, 5), (8, 15), (8, 60)];
    let runs = each_seed(runs, |seed| {
        let model = train(&Room::new(scenario, seed)?)?;
        let measure = |(sweeps, report_every)| {
            let mut trial = Trial::start(scenario, seed)?;
            trial.wait(2.0);
            trial.set_pace(Pace {
                sweeps,
                report_every,
            });
            trial.wait(4.0);
            let since = trial.inbox.frames.len();
            let radio_ma =
                trial.target_radio_ma(f64::from(report_every.max(8) / report_every * report_every));
            Ok([error_m(&trial, &model, since), radio_ma])
        };
        PACES.into_iter().map(measure).collect::<Result<Vec<_>>>()
    })?;
    let row = |name: String, error: String, radio_ma: f64| {
        let total_ma = tag_ma(radio_ma);
        println!(
            "| {name} | {error} | {radio_ma:.2} mA | {total_ma:.1} mA | {:.0} |",
            life_days(total_ma)
        );
    };
    heading("Listening | Mean error | Radio | With the Pico | Days from 2,000 mAh");
    let sweep_ms = Room::new(scenario, 0)?.schedule().plan().sweep_ticks();
    for (index, (sweeps, every)) in PACES.into_iter().enumerate() {
        let [error_m, radio_ma] = [0, 1].map(|i| mean(&runs, |run| run[index][i]));
        row(
            format!("{} ms in every {every} s", sweep_ms * u32::from(sweeps)),
            format!("{error_m:.2} m"),
            radio_ma,
        );
    }
    let mut lost = Trial::start(scenario, 1)?;
    lost.wait(2.0);
    lost.network
        .boards_of(RoleKind::Reference)
        .for_each(|board| lost.network.power_off(board));
    lost.wait(60.0);
    row(
        "out of range".to_owned(),
        "no fix".to_owned(),
        lost.target_radio_ma(600.0),
    );
    Ok(())
}
