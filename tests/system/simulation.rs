//! `plils sim` and `plils demo`, and the whole chain from the firmware to positions.

use std::fs;

use plils_site::Site;
use serde_json::Value;

use crate::support::{fails, succeeds};

const SMALL: &str = "name = 'cupboard'\nsize_m = [4, 4]\nanchor_grid_m = 2\nsurvey = { windows = 2 }\n\
    test = { resting_tags = 3, walking_tags = 1 }\nrooms = [{ name = 'shelf', min = [0, 0], max = [1, 4] }]\n";

fn number(fix: &Value, key: &str) -> f64 {
    fix[key]
        .as_f64()
        .unwrap_or_else(|| panic!("no {key} in {fix}"))
}

#[test]
fn a_seed_fixes_the_site_and_a_changed_site_is_not_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let here = folder.path();
    fs::write(here.join("small.toml"), SMALL).unwrap();
    let survey = |arguments: &str| {
        succeeds(here, &format!("sim small.toml --out site {arguments}"));
        fs::read(here.join("site/survey.csv")).unwrap()
    };
    assert_eq!(survey("--seed 3"), survey("--seed 3"));
    assert_ne!(survey("--seed 3"), survey("--seed 4"));
    assert!(
        fs::read_to_string(here.join("site/site.toml"))
            .unwrap()
            .contains("shelf")
    );

    let real = "anchor,x_m,y_m\ndoor,1,2\n";
    fs::write(here.join("site/anchors.csv"), real).unwrap();
    assert!(fails(here, "sim small.toml --out site").contains("choose another folder"));
    assert_eq!(
        fs::read_to_string(here.join("site/anchors.csv")).unwrap(),
        real
    );
    assert!(fails(here, "sim attic --out other").contains("paper-room"));
}

#[test]
fn every_device_gives_a_site_with_floors_that_trains_and_tells_them_apart() {
    const COTTAGE: &str = "name = 'cottage'\nsize_m = [6, 6]\nanchor_grid_m = 3\n\
        survey = { spacing_m = 1.5, windows = 6 }\ntest = { resting_tags = 20, walking_tags = 0 }\n\
        [[floors]]\nname = 'ground'\nstairs = [{ foot = [1, 1], head = [1, 5] }]\n\
        [[floors]]\nname = 'top floor'\nrooms = [{ name = 'den', min = [0, 0], max = [3, 3] }]\n";
    let folder = tempfile::tempdir().unwrap();
    let here = folder.path();
    fs::write(here.join("cottage.toml"), COTTAGE).unwrap();
    for device in ["nrf24", "mauwb", "espresense", "openmqttgateway"] {
        succeeds(
            here,
            &format!("sim cottage.toml --device {device} --out {device}"),
        );
        let site = Site::open(&here.join(device)).unwrap();
        assert_eq!(site.layout().elevations_m(), [0.0, 3.0]);
        assert_eq!(&*site.config.zones[0].floor, "top floor");
        succeeds(here, &format!("train {device}"));
        let command = format!(
            "evaluate --model {device}/{} {device}/test.csv --json",
            Site::MODEL
        );
        let figures: Value = succeeds(here, &command).parse().unwrap();
        assert!(number(&figures, "right_floor") > 0.9, "{device}: {figures}");
    }
}

#[test]
fn scanners_go_on_a_broker_and_boards_on_a_port() {
    let folder = tempfile::tempdir().unwrap();
    let refusal =
        |arguments: &str| fails(folder.path(), &format!("sim flat --out site {arguments}"));
    assert!(refusal("--device espresense --pty link").contains("give --mqtt"));
    assert!(refusal("--mqtt mqtt://127.0.0.1").contains("--device espresense"));
    let mistyped = refusal("--device espresense --mqtt mqt://me:secret@127.0.0.1");
    assert!(mistyped.contains("--mqtt") && !mistyped.contains("secret"));
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn the_demo_locates_its_tags_from_an_empty_folder() {
    let folder = tempfile::tempdir().unwrap();
    let output = succeeds(
        folder.path(),
        "demo --seconds 4 --json --listen 127.0.0.1:0",
    );
    let fixes: Vec<Value> = output.lines().map(|line| line.parse().unwrap()).collect();
    let error_m = |fix: &Value| {
        let [x_m, y_m] =
            ["x_m", "y_m"].map(|key| number(fix, key) - number(fix, &format!("true_{key}")));
        x_m.hypot(y_m)
    };
    assert!(fixes.len() >= 9, "{output}");
    assert!(
        fixes.iter().map(error_m).sum::<f64>() < 0.8 * fixes.len() as f64,
        "{output}"
    );
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[cfg(unix)]
mod terminal {
    use std::io::{BufRead, BufReader, Lines, Write};
    use std::path::Path;
    use std::process::{Child, ChildStderr, Stdio};
    use std::sync::mpsc;
    use std::thread;
    use std::time::Duration;

    use nix::sys::signal::{Signal, kill};
    use nix::unistd::Pid;

    use super::*;
    use crate::support::plils;

    /// A process that ends with its test.
    struct Running(Child);

    impl Drop for Running {
        fn drop(&mut self) {
            _ = self.0.kill();
            _ = self.0.wait();
        }
    }

    /// `plils sim --pty` on a trained site, and `plils run` on its port.
    struct Rig {
        sim: Running,
        remarks: Lines<BufReader<ChildStderr>>,
        fixes: mpsc::Receiver<String>,
        _reader: Running,
    }

    impl Rig {
        fn start(here: &Path, scenario: &str) -> Self {
            succeeds(here, &format!("sim {scenario} --out site"));
            succeeds(here, "train site");
            let mut command = plils(here, &format!("sim {scenario} --pty link --speed 5"));
            command.stdin(Stdio::piped()).stderr(Stdio::piped());
            let mut sim = Running(command.spawn().unwrap());
            let mut remarks = BufReader::new(sim.0.stderr.take().unwrap()).lines();
            assert!(remarks.next().unwrap().unwrap().contains("Serving"));
            assert!(succeeds(here, "node list site --port link").contains("receiver"));

            let mut command = plils(here, "run site --port link --json --listen 127.0.0.1:0");
            command.stdout(Stdio::piped()).stderr(Stdio::null());
            let mut reader = Running(command.spawn().unwrap());
            let lines = BufReader::new(reader.0.stdout.take().unwrap()).lines();
            let (sender, fixes) = mpsc::channel();
            thread::spawn(move || {
                lines
                    .map_while(Result::ok)
                    .try_for_each(|it| sender.send(it))
            });
            Self {
                sim,
                remarks,
                fixes,
                _reader: reader,
            }
        }

        fn fixes_of(&self, tag: &str) -> impl Iterator<Item = Value> {
            let next = || self.fixes.recv_timeout(Duration::from_secs(60)).unwrap();
            let fixes = std::iter::repeat_with(next).map(|line| line.parse::<Value>().unwrap());
            fixes.filter(move |fix| fix["tag"] == tag)
        }

        /// The mean error of the first tag's next five fixes.
        fn error_m(&self, x_m: f64, y_m: f64) -> f64 {
            let error_m = |fix| (number(&fix, "x_m") - x_m).hypot(number(&fix, "y_m") - y_m);
            self.fixes_of("1").take(5).map(error_m).sum::<f64>() / 5.0
        }

        /// What the simulator answers to `line`.
        fn order(&mut self, line: &str) -> String {
            writeln!(self.sim.0.stdin.as_mut().unwrap(), "{line}").unwrap();
            self.remarks.next().unwrap().unwrap()
        }
    }

    #[test]
    fn firmware_air_terminal_and_reader_find_a_tag_that_is_moved() {
        let folder = tempfile::tempdir().unwrap();
        let mut rig = Rig::start(folder.path(), "paper-room --seed 5");
        assert!(rig.error_m(1.3, 2.8) < 0.8);

        assert!(rig.order("move ghost 1 1").contains("no tag `ghost`"));
        assert!(rig.order("move 1 9 9").contains("off the floor"));
        assert!(rig.order("move toolbox 4.8 1").contains("moved toolbox"));
        assert!((0..10).any(|_| rig.error_m(4.8, 1.0) < 0.8));

        kill(Pid::from_raw(rig.sim.0.id() as i32), Signal::SIGTERM).unwrap();
        assert!(rig.sim.0.wait().unwrap().success());
        assert!(folder.path().join("link").symlink_metadata().is_err());
    }

    #[test]
    fn a_tag_that_is_carried_upstairs_is_found_there() {
        let folder = tempfile::tempdir().unwrap();
        let mut rig = Rig::start(folder.path(), "house");
        for (tag, floor) in [("1", "ground"), ("3", "upstairs")] {
            assert!(rig.fixes_of(tag).take(5).all(|fix| fix["floor"] == floor));
        }
        for vague in ["move keys 2 2", "move keys 2 2 attic"] {
            assert!(rig.order(vague).contains("ground, upstairs"));
        }
        assert!(rig.order("move keys 2 2 Upstairs").ends_with("on upstairs"));
        assert!((rig.fixes_of("1").take(50)).any(|fix| fix["floor"] == "upstairs"));
        assert!((0..10).any(|_| rig.error_m(2.0, 2.0) < 1.0));
    }

    #[test]
    fn the_link_never_replaces_a_file() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("notes"), "mine").unwrap();
        assert!(fails(folder.path(), "sim paper-room --pty notes").contains("exists"));
        assert_eq!(
            fs::read_to_string(folder.path().join("notes")).unwrap(),
            "mine"
        );
    }
}
