//! `plils sim` and `plils demo`, and the whole chain from the firmware to positions.

use std::fs;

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
    use std::io::{BufRead, BufReader, Write};
    use std::process::{Child, Stdio};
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

    #[test]
    fn firmware_air_terminal_and_reader_find_a_tag_that_is_moved() {
        let folder = tempfile::tempdir().unwrap();
        let here = folder.path();
        succeeds(here, "sim paper-room --seed 5 --out site");
        succeeds(here, "train site");
        let mut command = plils(here, "sim paper-room --seed 5 --pty link --speed 5");
        let mut sim = Running(
            command
                .stdin(Stdio::piped())
                .stderr(Stdio::piped())
                .spawn()
                .unwrap(),
        );
        let mut remarks = BufReader::new(sim.0.stderr.take().unwrap())
            .lines()
            .map(Result::unwrap);
        assert!(remarks.next().unwrap().contains("Serving"));
        assert!(succeeds(here, "node list site --port link").contains("receiver"));

        let mut command = plils(here, "run site --port link --json --listen 127.0.0.1:0");
        let mut reader = Running(
            command
                .stdout(Stdio::piped())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        );
        let (lines, (sender, fixes)) = (
            BufReader::new(reader.0.stdout.take().unwrap()).lines(),
            mpsc::channel(),
        );
        thread::spawn(move || {
            lines
                .map_while(Result::ok)
                .try_for_each(|line| sender.send(line))
        });
        // The mean error of the first tag's next five fixes.
        let error_m = |x_m: f64, y_m: f64| {
            let next = || {
                fixes
                    .recv_timeout(Duration::from_secs(60))
                    .unwrap()
                    .parse::<Value>()
                    .unwrap()
            };
            let own = std::iter::repeat_with(next)
                .filter(|fix| fix["tag"] == "1")
                .take(5);
            own.map(|fix| (number(&fix, "x_m") - x_m).hypot(number(&fix, "y_m") - y_m))
                .sum::<f64>()
                / 5.0
        };
        assert!(error_m(1.3, 2.8) < 0.8);

        let orders = sim.0.stdin.as_mut().unwrap();
        writeln!(orders, "move ghost 1 1\nmove 1 9 9\nmove toolbox 4.8 1").unwrap();
        for expected in ["no tag `ghost`", "off the floor", "moved toolbox"] {
            assert!(remarks.next().unwrap().contains(expected));
        }
        assert!((0..10).any(|_| error_m(4.8, 1.0) < 0.8));

        kill(Pid::from_raw(sim.0.id() as i32), Signal::SIGTERM).unwrap();
        assert!(sim.0.wait().unwrap().success());
        assert!(here.join("link").symlink_metadata().is_err());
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
