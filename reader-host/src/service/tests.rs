//! The pipeline, the journal and history's writer together, with no threads and a clock in hand.

mod alerts;

use std::fs;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::Duration;

use plils_engine::{Observation, Point, Range, Readings};
use tempfile::TempDir;

use super::archive::Writer;
use super::deployment::{Deployment, Overrides};
use super::health::Health;
use super::pipeline::Pipeline;
use super::problems::Part;
use super::reader::Reader;
use crate::ingest::devices::Counters;
use crate::ingest::inputs::{Batch, Heard, InputHealth, InputState, Receipt, Working};
use crate::ingest::time::{Clock, ClockStep, Moment};
use crate::tracking::history::{FILE_NAME, Filter, History};
use crate::tracking::{Cause, Direction, Event, Notice, Presence};

const ANCHORS: &str = "anchor,x_m,y_m\n0,0,0\n1,8,0\n2,8,4\n3,0,4\n";
const CONFIG: &str = "device = 'trek1000'
inputs = [{ port = 'north' }]
zones = [{ name = 'dock', corners = [[0, 0], [3, 0], [3, 4], [0, 4]] }]\n";
const DOCK: Point = Point::new(1.5, 2.0);
const STEP_MS: u64 = 100;

struct Rig {
    reader: Reader,
    pipeline: Pipeline,
    writer: Writer,
    now_ms: u64,
    /// When the input last began to work, while it does.
    working_since: Option<Duration>,
    /// While it is stalled, the writer takes no step.
    is_disk_stalled: bool,
    /// Whether there is a second input, which does not work.
    has_dead_input: bool,
    /// What tags say of their batteries.
    battery_v: Option<f64>,
    folder: TempDir,
}

fn site() -> TempDir {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("anchors.csv"), ANCHORS).unwrap();
    fs::write(folder.path().join("site.toml"), CONFIG).unwrap();
    folder
}

impl Rig {
    fn start(folder: TempDir) -> Self {
        Self::start_at(folder, 0)
    }

    fn start_at(folder: TempDir, now_ms: u64) -> Self {
        let deployment = Deployment::load(folder.path(), Overrides::default()).unwrap();
        let (path, now) = (
            folder.path().join(FILE_NAME),
            Moment::at(now_ms as f64 / 1000.0),
        );
        let address = ([127, 0, 0, 1], 0).into();
        let (reader, writer) =
            Reader::new(deployment, address, Some(path), Clock::start(), now).unwrap();
        Self {
            pipeline: Pipeline::new(&reader, None, now),
            reader,
            writer,
            now_ms,
            working_since: Some(now.uptime),
            is_disk_stalled: false,
            has_dead_input: false,
            battery_v: None,
            folder,
        }
    }

    fn end(mut self) -> TempDir {
        self.reader.archive.close();
        assert!(self.writer.step(self.now()).is_break());
        self.folder
    }

    fn now(&self) -> Moment {
        Moment::at(self.now_ms as f64 / 1000.0)
    }

    fn path(&self) -> PathBuf {
        self.folder.path().join(FILE_NAME)
    }

    fn working(&self, until: Moment) -> Option<Working> {
        let until = until.uptime;
        self.working_since.map(|since| Working { until, since })
    }

    /// Hands over the exact ranges from `at` to the first `anchors` anchors.
    fn deliver(&mut self, tag: &str, at: Point, anchors: usize, sent: Moment) {
        let layout = self.reader.deployment.get().layout.clone();
        let ranges = layout.iter().take(anchors).map(|(anchor, it)| Range {
            anchor,
            range_m: it.position.unwrap().distance_m(at),
        });
        let heard = Heard {
            observation: Observation {
                tag: tag.into(),
                time_s: Some(sent.utc.unix_s()),
                readings: Readings::Ranges(ranges.collect()),
            },
            receipt: Receipt {
                measured: sent,
                sent,
                input: "north".into(),
                input_working: self.working(sent).unwrap(),
                battery_v: self.battery_v,
                missed: 0,
                period: Duration::from_millis(STEP_MS),
            },
        };
        let batch = Batch {
            heard: vec![heard],
            ..Batch::default()
        };
        self.pipeline.take(batch, self.now());
    }

    fn pass_ms(&mut self, ms: u64) {
        for _ in 0..ms / STEP_MS {
            self.now_ms += STEP_MS;
            let input = InputHealth {
                name: "north".into(),
                state: (self.working_since).map_or(InputState::Absent, |_| InputState::Working),
                advice: None,
                notices: Vec::new(),
                last_heard: None,
                bytes: 0,
                messages: Counters::default(),
                working: self.working(self.now()),
            };
            let dead = InputHealth {
                name: "south".into(),
                state: InputState::Absent,
                working: None,
                ..input.clone()
            };
            let inputs = [input]
                .into_iter()
                .chain(self.has_dead_input.then_some(dead));
            self.pipeline
                .review(inputs.collect(), Vec::new(), None, self.now());
            if !self.is_disk_stalled {
                assert!(self.writer.step(self.now()).is_continue());
            }
        }
    }

    /// Lets the cart report from the dock until the reader has it there, and gives its reports.
    fn bring_cart_in(&mut self) -> usize {
        (1..50)
            .find(|_| {
                self.pass_ms(STEP_MS);
                self.deliver("cart", DOCK, 4, self.now());
                !self.reader.tags.get("cart").unwrap().zones.is_empty()
            })
            .unwrap()
    }

    fn published(&self) -> Vec<Event> {
        let events = self.reader.journal.notices();
        let page = events.recall(&Filter::default(), events.base_id(), usize::MAX);
        page.unwrap()
            .notices
            .into_iter()
            .filter_map(Notice::of_zone)
            .collect()
    }

    fn stored_events(&self) -> Vec<Event> {
        let history = History::open(&self.path()).unwrap();
        let stored = history.notices(&Filter::default(), 0, 100).unwrap();
        stored.into_iter().filter_map(Notice::of_zone).collect()
    }

    fn stored_fixes(&self) -> usize {
        let (history, mut count) = (History::open(&self.path()).unwrap(), 0);
        let add = |_| {
            count += 1;
            ControlFlow::<()>::Continue(())
        };
        history.fixes(&Filter::default(), 0, add).unwrap();
        count
    }

    fn has_problem(&self, part: Part) -> bool {
        let health = Health::of(&self.reader, self.now());
        health.problems.iter().any(|problem| problem.part == part)
    }
}

#[test]
fn an_event_is_published_only_once_it_is_stored() {
    let mut rig = Rig::start(site());
    rig.bring_cart_in();
    assert_eq!(rig.published(), []);
    rig.pass_ms(STEP_MS);
    assert_eq!(rig.published()[0].crossing.direction, Direction::Entry);
    assert_eq!(rig.stored_events(), rig.published());
}

#[test]
fn a_stalled_disk_holds_an_event_back_for_half_a_second_and_loses_nothing() {
    let mut rig = Rig::start(site());
    rig.is_disk_stalled = true;
    let reports = rig.bring_cart_in();
    rig.pass_ms(400);
    assert_eq!(rig.published(), []);
    rig.pass_ms(200);
    assert_eq!((rig.published().len(), rig.stored_events().len()), (1, 0));

    rig.is_disk_stalled = false;
    rig.pass_ms(STEP_MS);
    assert_eq!(rig.stored_events(), rig.published());
    assert_eq!(rig.stored_fixes(), reports);
}

#[test]
fn history_that_cannot_be_written_is_a_problem_until_it_has_caught_up() {
    let folder = site();
    fs::create_dir(folder.path().join(FILE_NAME)).unwrap();
    let mut rig = Rig::start(folder);
    let reports = rig.bring_cart_in();
    rig.pass_ms(20_000);
    assert!(rig.has_problem(Part::History) && rig.published().len() == 1);

    fs::remove_dir(rig.path()).unwrap();
    rig.pass_ms(4000);
    assert!(!rig.has_problem(Part::History));
    assert_eq!(rig.stored_events(), rig.published());
    assert_eq!(rig.stored_fixes(), reports);
}

#[test]
fn a_restart_keeps_the_zones_and_the_ids_rise() {
    let mut rig = Rig::start(site());
    let reports = rig.bring_cart_in();
    let mut rig = Rig::start(rig.end());
    assert_eq!(rig.stored_fixes(), reports);
    let cart = rig.reader.tags.get("cart").unwrap();
    assert_eq!(
        (cart.presence, &*cart.zones[0]),
        (Presence::Unknown, "dock")
    );

    rig.pass_ms(61_000);
    let [entry, exit] = &rig.stored_events()[..] else {
        panic!("{:?}", rig.stored_events());
    };
    assert!(entry.id < exit.id && exit.crossing.cause == Cause::TimedOut);
}

#[test]
fn a_silent_tag_times_out_only_while_its_input_works() {
    let mut rig = Rig::start(site());
    rig.bring_cart_in();
    rig.pass_ms(30_000);
    rig.working_since = None;
    rig.pass_ms(600_000);
    let presence = |rig: &Rig| rig.reader.tags.get("cart").unwrap().presence;
    assert_eq!(
        (presence(&rig), rig.published().len()),
        (Presence::Unknown, 1)
    );

    rig.working_since = Some(rig.now().uptime);
    rig.pass_ms(29_000);
    assert_eq!(presence(&rig), Presence::Stale);
    rig.pass_ms(2000);
    assert_eq!((presence(&rig), rig.published().len()), (Presence::Away, 2));
}

#[test]
fn a_backlog_does_not_bring_an_erased_tag_back() {
    let mut rig = Rig::start(site());
    rig.is_disk_stalled = true;
    rig.bring_cart_in();
    let before = rig.now();
    rig.pass_ms(STEP_MS);
    rig.reader.tags.withdraw("cart", rig.now());
    rig.deliver("cart", DOCK, 4, before);
    rig.is_disk_stalled = false;
    rig.pass_ms(1000);
    assert!(rig.reader.tags.get("cart").is_none());
    assert_eq!((rig.published().len(), rig.stored_fixes()), (0, 0));

    rig.deliver("cart", DOCK, 4, rig.now());
    assert!(rig.reader.tags.get("cart").is_some());
}

#[test]
fn a_clock_that_is_corrected_leaves_a_tag_as_recent_as_it_was() {
    let mut rig = Rig::start(site());
    rig.bring_cart_in();
    let (from, to) = (rig.now().utc, rig.now().utc.plus_ms(-3_600_000));
    let batch = Batch {
        clock_step: Some(ClockStep { from, to }),
        ..Batch::default()
    };
    rig.pipeline.take(batch, rig.now());
    let cart = rig.reader.tags.get("cart").unwrap();
    assert_eq!((cart.last_heard, cart.presence), (Some(to), Presence::Live));
}

#[test]
fn a_track_bridges_a_poor_round_after_the_model_has_changed() {
    let mut rig = Rig::start(site());
    for _ in 0..30 {
        rig.pass_ms(STEP_MS);
        rig.deliver("cart", DOCK, 4, rig.now());
    }
    let renumbered = ANCHORS.replace("y_m\n", "y_m\n4,4,0\n");
    fs::write(rig.folder.path().join("anchors.csv"), renumbered).unwrap();
    rig.reader.deployment.reload().unwrap();
    rig.pipeline.deploy(rig.reader.deployment.get(), rig.now());

    rig.pass_ms(STEP_MS);
    let [cart, newcomer] = ["cart", "newcomer"].map(|tag| {
        rig.deliver(tag, DOCK, 2, rig.now());
        rig.reader.tags.get(tag).unwrap()
    });
    assert_eq!((cart.status, newcomer.status), ("ok", "too_few_ranges"));
    let place = Point::new(cart.place.x_m.unwrap(), cart.place.y_m.unwrap());
    assert!(place.distance_m(DOCK) < 0.1, "{place}");
}
