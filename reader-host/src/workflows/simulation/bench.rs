//! Simulated hardware, in real time.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use plils_sim::{Point, Scenario};

/// How often simulated time catches up with the wall clock.
pub(super) const STEP: Duration = Duration::from_millis(10);
/// A simulation that cannot keep up runs slower, in steps no longer than this.
const LONGEST_STEP_S: f64 = 0.25;

/// The tags of a running simulation.
pub trait Tags {
    /// What is simulated.
    fn scenario(&self) -> &Scenario;

    /// Carries the scenario's tag number `index` to `at`, and leaves it there.
    fn put(&mut self, index: usize, at: Point);

    /// The name that the reader gives to the scenario's tag number `index`.
    fn tag_id(&self, index: usize) -> String;
}

/// Hardware behind one serial port.
pub trait Bench: Tags {
    /// Lets `seconds` pass, and gives the bytes that the hardware sent meanwhile.
    fn advance(&mut self, seconds: f64) -> Vec<u8>;

    /// Takes bytes from the reader.
    fn write(&mut self, bytes: &[u8]);
}

/// Carries out a line `move TAG X Y [FLOOR]`, where `TAG` is a tag's name or id, and says what it
/// did.
pub fn carry_out(tags: &mut dyn Tags, line: &str) -> Result<String> {
    let scenario = tags.scenario();
    let (tag, at) = parse_move(scenario, line)?;
    let known = || {
        (0..)
            .zip(&scenario.tags)
            .map(|(index, it)| (tags.tag_id(index), &it.name))
    };
    let index = known()
        .position(|(id, name)| id == tag || *name == tag)
        .with_context(|| {
            let tags: Vec<_> = known().map(|(id, name)| format!("{id} ({name})")).collect();
            format!("there is no tag `{tag}`; the tags are {}", tags.join(", "))
        })?;
    let (Point { x_m, y_m, .. }, [width_m, depth_m]) = (at, scenario.size_m);
    ensure!(
        at.is_within(Point::default(), scenario.size_m.into()),
        "({x_m}, {y_m}) is off the floor, which is {width_m} by {depth_m} m"
    );
    let done = match scenario.floor_name(at.floor) {
        "" => format!("moved {tag} to ({x_m}, {y_m})"),
        floor => format!("moved {tag} to ({x_m}, {y_m}) on {floor}"),
    };
    tags.put(index, at);
    Ok(done)
}

/// The tag and the place of a `move` line, which ends in a floor if there are several. The names of
/// both may hold spaces and numbers.
fn parse_move(scenario: &Scenario, line: &str) -> Result<(String, Point)> {
    let words: Vec<_> = line.split_whitespace().collect();
    let split_at = |end: usize| {
        let (["move", tag @ .., x_m, y_m], floor) = words.split_at(end) else {
            return None;
        };
        let floor = match floor {
            [] => (scenario.floor_count() == 1).then_some(0),
            name => scenario.floor_named(&name.join(" ")),
        };
        let at = Point::new(x_m.parse().ok()?, y_m.parse().ok()?);
        Some((tag.join(" "), scenario.on_floor(at, floor?)))
    };
    (0..=words.len())
        .find_map(split_at)
        .with_context(|| match &scenario.floors[..] {
            [] | [_] => "expected `move TAG X Y`, in metres, such as `move 1 2.5 1`".to_owned(),
            floors => {
                let names: Vec<_> = floors.iter().map(|floor| &*floor.name).collect();
                format!(
                    "expected `move TAG X Y FLOOR`, in metres; the floors are {}",
                    names.join(", ")
                )
            }
        })
}

/// Keeps a simulation in time with the wall clock.
pub struct Pacer {
    speed: f64,
    last: Instant,
}

impl Pacer {
    /// Starts now, at `speed` simulated seconds a second.
    pub fn new(speed: f64) -> Self {
        Self {
            speed,
            last: Instant::now(),
        }
    }

    /// Waits for the next step, and gives its length in simulated seconds.
    pub fn step_s(&mut self) -> f64 {
        thread::sleep(STEP.saturating_sub(self.last.elapsed()));
        let before = std::mem::replace(&mut self.last, Instant::now());
        (self.last - before).as_secs_f64().min(LONGEST_STEP_S) * self.speed
    }
}
