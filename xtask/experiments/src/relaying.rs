//! The figures of `docs/results/relaying.md`, from the real firmware in the simulator.

use anyhow::{Context, Result};
use plils::workflows::simulation::convert;
use plils_engine::{Filtering, Model, Observation, Readings};
use plils_protocol::settings::RoleKind;
use plils_sim::network::BoardId;
use plils_sim::trials::{Delivered, Fleet, Trial, with_fleets};
use plils_sim::{Conditions, Scenario, Window};

use crate::network::train;
use crate::report::{each_seed, heading, least, mean, most};

/// The slow tags report once in this many windows, which is once a minute.
const SLOW_EVERY: u8 = 60;
/// Resting, walking and driving.
const SPEEDS_M_S: [f64; 3] = [0.0, 0.8, 3.0];

/// A scenario with tags that report every second, and resting ones that do every minute.
#[derive(Clone, Copy)]
struct Floor {
    scenario: &'static str,
    fast: usize,
    slow: usize,
}

const HALL: Floor = Floor {
    scenario: "hall",
    fast: 50,
    slow: 0,
};
const RACKS: Floor = Floor {
    scenario: "racks",
    fast: 28,
    slow: 150,
};
const WAREHOUSE: Floor = Floor {
    scenario: "warehouse",
    fast: 80,
    slow: 1200,
};
const ROOM: Floor = Floor {
    scenario: "paper-room",
    fast: 100,
    slow: 0,
};

impl Floor {
    /// The largest floor takes too long for more than one seed.
    fn runs(self, wanted: u64) -> u64 {
        if self.slow > 1000 { 1 } else { wanted }
    }

    /// Its network, once every tag has reported by the final clock.
    fn running(self, speed_m_s: f64, seed: u64) -> Result<Trial> {
        let fleets = [
            Fleet::moving(self.fast, speed_m_s),
            Fleet::resting(self.slow, SLOW_EVERY),
        ];
        let mut trial = Trial::start(
            &with_fleets(Scenario::built_in(self.scenario)?, &fleets),
            seed,
        )?;
        trial.settle();
        trial.wait(if self.slow > 0 {
            SLOW_EVERY.into()
        } else {
            5.0
        });
        Ok(trial)
    }
}

fn least_share(delivered: &Delivered) -> f64 {
    delivered.shares().fold(1.0, f64::min)
}

pub fn floors(runs: u64) -> Result<()> {
    heading("Floor | Speed | Delivered | Worst tag | Slow tags | Median latency | p99 | Most hops");
    for floor in [HALL, RACKS, WAREHOUSE, ROOM] {
        // Long enough that a slow tag has several frames due.
        let seconds = if floor.slow > 0 { 300.0 } else { 60.0 };
        for speed_m_s in SPEEDS_M_S {
            let runs = each_seed(floor.runs(runs), |seed| {
                Ok(floor.running(speed_m_s, seed)?.deliveries(seconds))
            })?;
            let slow = |it: &Delivered| it.of(floor.fast..floor.fast + floor.slow).share();
            let hops = |it: &Delivered| {
                it.receipts()
                    .map(|it| it.hops + 1)
                    .max()
                    .unwrap_or(0)
                    .into()
            };
            println!(
                "| `{}` | {speed_m_s} m/s | {:.2}% ({:.2}%) | {:.1}% | {} | {:.2} s | {:.2} s ({:.2} s) | {} |",
                floor.scenario,
                100.0 * mean(&runs, Delivered::share),
                100.0 * least(&runs, Delivered::share),
                100.0 * least(&runs, least_share),
                if floor.slow > 0 {
                    format!("{:.2}%", 100.0 * mean(&runs, slow))
                } else {
                    String::new()
                },
                mean(&runs, |it| it.latency_s(0.5)),
                mean(&runs, |it| it.latency_s(0.99)),
                most(&runs, |it| it.latency_s(0.99)),
                most(&runs, hops),
            );
        }
    }
    Ok(())
}

/// The mean error of one tag's fixes, from its windows with the middle of their counting. Each second
/// without a window counts too, with the fix that a user would still be looking at.
fn track_error_m(trial: &Trial, model: &Model, board: BoardId, windows: &[(f64, Window)]) -> f64 {
    let (mut locator, mut errors_m) = (model.locator(Filtering::On), Vec::new());
    for (index, (time_s, window)) in windows.iter().enumerate() {
        let observation = Observation {
            tag: "tag".into(),
            time_s: Some(*time_s),
            readings: Readings::Counts(convert::window(window)),
        };
        let gap_s = windows
            .get(index + 1)
            .map_or(1.0, |(next_s, _)| next_s - time_s);
        if let Ok(fix) = locator.locate(&observation) {
            let truth =
                |second| convert::point(trial.network.position(board, time_s + f64::from(second)));
            let seconds = 0..(gap_s.round() as u32).max(1);
            errors_m.extend(seconds.map(|it| fix.position.distance_m(truth(it))));
        }
    }
    mean(&errors_m, |error_m| *error_m)
}

/// The mean error with the frames that arrive, and with a whole window for every second.
fn errors_m(floor: Floor, speed_m_s: f64, seed: u64) -> Result<[f64; 2]> {
    const SECONDS: u32 = 60;
    let mut trial = floor.running(speed_m_s, seed)?;
    let (since, start_s) = (trial.inbox.frames.len(), trial.network.time_s());
    let start = trial.network.latest_tick().context("no reference sends")?;
    trial.wait(SECONDS.into());
    let (room, model) = (trial.network.room(), train(trial.network.room())?);
    let (mut rng, sweep_s) = (
        room.rng(0),
        f64::from(room.schedule().plan().sweep_ticks()) / 1000.0,
    );
    let of_tag = |(board, id): (BoardId, u16)| {
        let frames = trial.inbox.frames[since..].iter().map(|(_, frame)| frame);
        let mut arrived: Vec<_> = (frames.filter(|it| it.head.id.tag.0 == id))
            .map(|frame| {
                let end_s =
                    start_s + f64::from(room.schedule().lead(frame.head.tick, start)) / 1000.0;
                (
                    end_s - f64::from(frame.head.sent) * sweep_s / 4.0,
                    Window::of_frame(frame),
                )
            })
            .collect();
        arrived.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (route, nominal) = (trial.network.route(board), Conditions::default());
        let times_s = (0..SECONDS).map(|second| start_s + f64::from(second));
        let whole: Vec<_> = times_s
            .map(|it| (it, room.moving_window(route, it, &nominal, &mut rng)))
            .collect();
        [arrived, whole].map(|windows| track_error_m(&trial, &model, board, &windows))
    };
    let tags = trial.network.boards_of(RoleKind::Target).zip(1..);
    let errors_m: Vec<_> = tags.take(floor.fast).map(of_tag).collect();
    Ok([0, 1].map(|i| mean(&errors_m, |it| it[i])))
}

pub fn positions(runs: u64) -> Result<()> {
    heading("Floor | Speed | As delivered | With every frame | Growth");
    for floor in [HALL, RACKS, WAREHOUSE] {
        for speed_m_s in SPEEDS_M_S {
            let runs = each_seed(floor.runs(runs), |seed| errors_m(floor, speed_m_s, seed))?;
            let [delivered_m, whole_m] = [0, 1].map(|i| mean(&runs, |it| it[i]));
            println!(
                "| `{}` | {speed_m_s} m/s | {delivered_m:.3} m | {whole_m:.3} m | {:.1}% |",
                floor.scenario,
                100.0 * (delivered_m / whole_m - 1.0)
            );
        }
    }
    Ok(())
}

/// The reference that has lately handed on the most.
fn busiest_reference(trial: &Trial) -> BoardId {
    let recent = trial
        .inbox
        .reports
        .iter()
        .rev()
        .take(trial.network.room().anchors().len());
    let busiest = recent
        .map(|(_, it)| it.health)
        .max_by_key(|it| it.workload.relayed);
    busiest.map_or(0, |it| usize::from(it.reference.get()) - 1)
}

pub fn failover(runs: u64) -> Result<()> {
    type Failure = fn(&mut Trial);
    let reference_dies: Failure = |trial| trial.network.power_off(busiest_reference(trial));
    let receiver_dies: Failure =
        |trial| (trial.network).power_off(trial.network.boards_of(RoleKind::Receiver).start);
    let reader_stops: Failure = |trial| {
        (trial.network).set_host_reading(trial.network.boards_of(RoleKind::Receiver).start, false)
    };
    heading(
        "Floor | Failure | Frames lost in 10 s | Last second with under 95% | Delivered in the next 20 s",
    );
    for (floor, name, failure) in [
        (HALL, "The busiest reference dies", reference_dies),
        (RACKS, "The busiest reference dies", reference_dies),
        (RACKS, "A receiver dies", receiver_dies),
        (RACKS, "A receiver is not read", reader_stops),
        (WAREHOUSE, "A receiver dies", receiver_dies),
    ] {
        let runs = each_seed(floor.runs(runs), |seed| {
            let mut trial = floor.running(0.0, seed)?;
            trial.wait(20.0);
            failure(&mut trial);
            let tags = trial.deliveries(30.0).of(0..floor.fast).by_tag;
            let lost = |second: usize| {
                tags.iter()
                    .filter(|it| matches!(it.get(second), Some(None)))
                    .count() as f64
            };
            let last_bad = (0..30).rfind(|&it| lost(it) > 0.05 * floor.fast as f64);
            Ok([
                (0..10).map(lost).sum(),
                last_bad.map_or(0.0, |it| it as f64 + 1.0),
                1.0 - (10..30).map(lost).sum::<f64>() / (20 * floor.fast) as f64,
            ])
        })?;
        println!(
            "| `{}` | {name} | {:.1} ({}) | {:.1} ({}) | {:.2}% ({:.2}%) |",
            floor.scenario,
            mean(&runs, |it| it[0]),
            most(&runs, |it| it[0]),
            mean(&runs, |it| it[1]),
            most(&runs, |it| it[1]),
            100.0 * mean(&runs, |it| it[2]),
            100.0 * least(&runs, |it| it[2]),
        );
    }
    Ok(())
}

pub fn overload(runs: u64) -> Result<()> {
    const SLOW: usize = 100;
    heading(
        "Fast tags | Frames a second | Delivered | Worst fast tag | Slow tags | Median latency",
    );
    for fast in [70, 100, 150, 300] {
        let floor = Floor {
            fast,
            slow: SLOW,
            ..HALL
        };
        let runs = each_seed(runs, |seed| Ok(floor.running(0.0, seed)?.deliveries(60.0)))?;
        println!(
            "| {fast} | {:.0} | {:.1}% | {:.0}% ({:.0}%) | {:.1}% | {:.2} s |",
            mean(&runs, |it| it.receipts().count() as f64 / 60.0),
            100.0 * mean(&runs, |it| it.of(0..fast).share()),
            100.0 * mean(&runs, |it| least_share(&it.of(0..fast))),
            100.0 * least(&runs, |it| least_share(&it.of(0..fast))),
            100.0 * mean(&runs, |it| it.of(fast..fast + SLOW).share()),
            mean(&runs, |it| it.latency_s(0.5)),
        );
    }
    Ok(())
}
