//! `plils survey`, with the simulator as its hardware.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Stdio};

use serde_json::Value;

use crate::support::{fails, plils, succeeds};

/// A command to talk to. It is killed when dropped.
struct Dialogue {
    child: Child,
    output: BufReader<std::io::PipeReader>,
}

impl Dialogue {
    fn start(folder: &Path, arguments: &str) -> Self {
        let (output, input) = std::io::pipe().unwrap();
        let mut command = plils(folder, arguments);
        command
            .stdin(Stdio::piped())
            .stdout(input.try_clone().unwrap())
            .stderr(input);
        Self {
            child: command.spawn().unwrap(),
            output: BufReader::new(output),
        }
    }

    fn say(&mut self, line: &str) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    /// All that it prints up to the end of `words`.
    fn until(&mut self, words: &str) -> String {
        let mut seen = Vec::new();
        while !seen.ends_with(words.as_bytes()) {
            let read = self
                .output
                .read_until(*words.as_bytes().last().unwrap(), &mut seen);
            assert!(
                read.unwrap() > 0,
                "no `{words}` in: {}",
                String::from_utf8_lossy(&seen)
            );
        }
        String::from_utf8(seen).unwrap()
    }

    /// Carries the tag to the proposed point, and records there.
    fn follow(&mut self, simulator: &mut Self) {
        self.until("Go to (");
        simulator.say(&format!(
            "move 1 {}",
            self.until(")").replace([',', ')'], "")
        ));
        simulator.until("moved");
        self.say("");
        self.until("Saved");
    }
}

impl Drop for Dialogue {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

#[test]
fn a_survey_survives_a_kill_and_goes_on_through_a_running_reader() {
    let temporary = tempfile::tempdir().unwrap();
    let folder = temporary.path();
    succeeds(folder, "sim paper-room --out room");
    fs::remove_file(folder.join("room/survey.csv")).unwrap();
    let mut simulator = Dialogue::start(folder, "sim paper-room --pty tty --speed 20");
    simulator.until("Serving");
    assert!(fails(folder, "survey room --port tty").contains("say which you carry with --tag"));

    let mut survey = Dialogue::start(folder, "survey room --port tty --tag Toolbox");
    (0..5).for_each(|_| survey.follow(&mut simulator));
    survey.say("delete");
    survey.until("4 of 12 points covered");
    drop(survey);

    let mut reader = Dialogue::start(folder, "run room --port tty --listen 127.0.0.1:0");
    reader.until("http://");
    let mut survey = Dialogue::start(folder, "survey room --tag 1");
    assert!(
        survey
            .until("4 of 12 points covered")
            .contains("through the reader")
    );
    (4..12).for_each(|_| survey.follow(&mut simulator));
    survey.until("12 of 12 points covered");
    survey.say("train");
    survey.until("on 180 observations");
    survey.say("quit");
    survey.until("12 recording(s)");

    let figures = succeeds(
        folder,
        "evaluate --model room/model.plils room/test.csv --no-filter --json",
    );
    let mean_m = figures.parse::<Value>().unwrap()["mean_m"]
        .as_f64()
        .unwrap();
    println!("a guided survey of 12 points gives {mean_m:.2} m");
    assert!(mean_m < 0.4);
}

#[test]
fn a_house_is_surveyed_floor_by_floor() {
    let temporary = tempfile::tempdir().unwrap();
    let folder = temporary.path();
    succeeds(folder, "sim house --out house");
    fs::remove_file(folder.join("house/survey.csv")).unwrap();
    let mut simulator = Dialogue::start(folder, "sim house --pty tty --speed 10");
    simulator.until("Serving");
    let command = "survey house --port tty --tag keys --spacing 8 --samples 2";
    assert!(fails(folder, &format!("{command} --floor attic")).contains("no floor `attic`"));

    let mut survey = Dialogue::start(folder, &format!("{command} --floor Upstairs"));
    survey.until("Floor upstairs: 0 of 1 points covered. Go to (4");
    survey.say("");
    survey.until("1 of 1 points covered. Type `floor NAME` to go on with `ground`");
    drop(survey);

    let mut survey = Dialogue::start(folder, command);
    survey.until("Floor upstairs: 1 of 1");
    survey.say("floor ground");
    survey.until("Floor ground: 0 of 1 points covered. Go to (4");
    survey.say("");
    survey.until("Type `train`");
    survey.say("delete 4 3");
    survey.until("Deleted 1 recording(s)");
    let rows = fs::read_to_string(folder.join("house/survey.csv")).unwrap();
    assert!(
        rows.contains(",4.000,3.000,upstairs,") && !rows.contains("ground"),
        "{rows}"
    );
}

#[test]
fn a_flat_is_surveyed_room_by_room_and_a_measured_point_joins_them() {
    let temporary = tempfile::tempdir().unwrap();
    let folder = temporary.path();
    succeeds(folder, "sim lived-in --out flat");
    fs::remove_file(folder.join("flat/survey.csv")).unwrap();
    let mut simulator = Dialogue::start(folder, "sim lived-in --pty tty --speed 20");
    simulator.until("Serving");
    let rooms = plils_site::Site::open(&folder.join("flat"))
        .unwrap()
        .config
        .rooms();

    let mut survey = Dialogue::start(folder, "survey flat --port tty --tag 1 --samples 8");
    for walked in 0..rooms.len() {
        survey.until(&format!(
            "{walked} of {} rooms walked. Go into `",
            rooms.len()
        ));
        let name = survey.until("`").replace('`', "");
        let at = rooms.iter().find(|it| *it.name == name).unwrap().middle();
        simulator.say(&format!("move 1 {} {}", at.x_m, at.y_m));
        simulator.until("moved");
        survey.say("room");
        survey.until(&format!("Saved `{name}`: 8 samples"));
    }
    survey.until("Type `train`");
    for (typed, answer) in [
        ("redo", "Saved `"),
        ("delete", "Deleted 1"),
        ("undo", "Put back 8"),
        ("1 1", "Saved (1"),
        (
            "train",
            &format!("on {} observations", 8 * (rooms.len() + 1)),
        ),
    ] {
        survey.say(typed);
        survey.until(answer);
    }
    survey.say("room Attic");
    survey.until("there is no zone `Attic`");
}
