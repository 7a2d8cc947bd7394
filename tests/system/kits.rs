//! Each UWB kit from its lines to fixes: in a saved log, and over a pseudo-terminal.

use std::fs;
use std::path::Path;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{fails, plils, succeeds};

/// A site with nothing but four anchors of these names, which the lines below put a tag at (1, 1) in.
fn bare_site(names: [&str; 4]) -> TempDir {
    let folder = TempDir::new().unwrap();
    let [a, b, c, d] = names;
    let rows = format!("anchor,x_m,y_m,z_m\n{a},0,0,2\n{b},4,0,2\n{c},4,3,2\n{d},0,3,2\n");
    fs::create_dir(folder.path().join("site")).unwrap();
    fs::write(folder.path().join("site/anchors.csv"), rows).unwrap();
    folder
}

const HEX_IDS: [&str; 4] = ["1A01", "1A02", "0B03", "C404"];
const NUMBERS: [&str; 4] = ["0", "1", "2", "3"];
const LES: &str = "1A01[0.00,0.00,2.00]=1.73 1A02[4.00,0.00,2.00]=3.32 0B03[4.00,3.00,2.00]=3.74 C404[0.00,3.00,2.00]=2.45 le_us=2810 est[1.01,0.99,1.04,88]\r\n";
const MC: &str = "mc 0f 000006c4 00000cf5 00000e9e 00000991 01a4 {n} 0001d4c0 a7:0\r\nmr 0f 00000652 00000ca1 00000e51 0000092f 01a4 {n} 40344034 a7:0\r\n";
const FROM: &str = "from: 1A01\t Range: 1.73 m\t RX power: -61.20 dBm\r\nfrom: 1A02\t Range: 3.32 m\t RX power: -66.85 dBm\r\nfrom: B03\t Range: 3.74 m\t RX power: -67.10 dBm\r\nfrom: C404\t Range: 2.45 m\t RX power: -63.00 dBm\r\n";
const AT: &str = "AT+RANGE=tid:7,mask:0F,seq:{n},range:(173,332,374,245,0,0,0,0),rssi:(-71.20,-76.45,-78.02,-74.90,0.00,0.00,0.00,0.00)\r\n";
const NTF: &str = "SESSION_INFO_NTF: {session_handle=1, sequence_number={n}, block_index={n}, n_measurements=4\r\n [mac_address=0x0000, status=\"SUCCESS\", distance[cm]=173];\r\n [mac_address=0x0001, status=\"SUCCESS\", distance[cm]=332];\r\n [mac_address=0x0002, status=\"SUCCESS\", distance[cm]=374];\r\n [mac_address=0x0003, status=\"SUCCESS\", distance[cm]=245]}\r\n";
/// Each device with its anchors' names, a round, and the tag of that round in a file or port `kit`.
const KITS: [(&str, [&str; 4], &str, &str); 5] = [
    ("dwm3001", NUMBERS, NTF, "kit"),
    ("dwm1001", HEX_IDS, LES, "kit"),
    ("trek1000", NUMBERS, MC, "7"),
    ("arduino-dw1000", HEX_IDS, FROM, "kit"),
    ("mauwb", NUMBERS, AT, "7"),
];

fn numbered(round: &str, number: usize) -> String {
    round.replace("{n}", &format!("{:02}", number % 100))
}

fn replay(folder: &Path, log: &[u8], options: &str) -> String {
    fs::write(folder.join("kit.log"), log).unwrap();
    succeeds(folder, "train site --method robust");
    format!("locate --model site/model.plils kit.log {options}")
}

#[test]
fn a_saved_log_replays_at_a_stated_rate() {
    for (device, names, round, tag) in KITS {
        let folder = bare_site(names);
        let log = [
            b"\xff\xfd booting\r\n",
            [1, 2, 3].map(|n| numbered(round, n)).concat().as_bytes(),
            &round.as_bytes()[..20],
        ]
        .concat();
        let command = replay(folder.path(), &log, &format!("--device {device}"));
        let output = plils(folder.path(), &command).output().unwrap();
        let remarks = String::from_utf8(output.stderr).unwrap();
        assert!(
            remarks.contains("3 rounds; skipped") && remarks.contains(" Hz; --rate"),
            "{remarks}"
        );

        let fixes = succeeds(folder.path(), &format!("{command} --rate 2"));
        let rows: Vec<Vec<&str>> = fixes.lines().map(|row| row.split(',').collect()).collect();
        assert_eq!(rows.len(), 4, "{fixes}");
        assert_eq!([rows[3][0], rows[3][1], rows[3][5]], ["1", tag, "ok"]);
        let is_one = |cell: &&str| (cell.parse::<f64>().unwrap() - 1.0).abs() < 0.01;
        assert!(rows[3][2..4].iter().all(is_one), "{fixes}");
    }
}

#[test]
fn a_log_that_cannot_serve_says_why() {
    let folder = bare_site(HEX_IDS);
    let refusal = |log: &str, options| {
        fails(
            folder.path(),
            &replay(folder.path(), numbered(log, 1).as_bytes(), options),
        )
    };
    assert!(refusal(AT, "--device dwm1001").contains("--device mauwb"));
    assert!(
        refusal("POS,0,5E21,1.01,0.99,1.04,88,x03", "--device dwm1001").contains("tag's own port")
    );
    assert!(refusal(NTF, "--device dwm1001").contains("--device dwm3001"));
    assert!(!refusal("time_s,anchor,range_m\nnow,1,2.50", "").contains("--device"));
    assert!(refusal(LES, "").contains("--device dwm1001"));
    assert!(refusal("hello\r\nd=1 r=2\r\nbye", "--device mauwb").contains("line 2: `d=1 r=2`"));
    assert!(refusal("\n\nDIST,4,AN0", "--device dwm1001").contains("line 3: `DIST,4,AN0`"));
    assert!(refusal(MC, "--device trek1000").contains("(0, 1, 2, 3)"));
    assert!(refusal(LES, "--device dwm1001 --rate 0").contains("0.001 to 500"));
}

#[test]
fn published_tables_locate_and_the_columns_that_are_not_read_are_named() {
    let folder = bare_site(NUMBERS);
    let here = folder.path();
    let anchors = "ID,X (mm),Y (mm),Z (mm),Tilt\n0,0,0,2000,5\n1,4000,0,2000,5\n2,4000,3000,2000,5\n3,0,3000,2000,5";
    fs::write(here.join("site/anchors.csv"), anchors).unwrap();
    let training = plils(here, "train site --method robust").output().unwrap();
    assert!(String::from_utf8_lossy(&training.stderr).contains("not read: `Tilt`"));
    fs::write(
        here.join("ranges.csv"),
        "t,d0,d1,d2,d3\n0,1.73,3.32,3.74,2.45",
    )
    .unwrap();
    let fixes = succeeds(here, "locate --model site/model.plils ranges.csv");
    let cells: Vec<&str> = fixes.lines().nth(1).unwrap().split(',').collect();
    let is_one = |cell: &&str| (cell.parse::<f64>().unwrap() - 1.0).abs() < 0.01;
    assert!(cells[2..4].iter().all(is_one), "{fixes}");
}

#[test]
fn a_simulated_site_trains_and_a_ranging_site_needs_no_survey() {
    let folder = TempDir::new().unwrap();
    let here = folder.path();
    succeeds(here, "sim uwb-room --out site");
    let mean_m = || {
        assert!(succeeds(here, "train site").contains("Trained robust"));
        let json = succeeds(
            here,
            "evaluate --model site/model.plils site/test.csv --json",
        );
        json.parse::<Value>().unwrap()["mean_m"].as_f64().unwrap()
    };
    let surveyed_m = mean_m();
    fs::remove_file(here.join("site/survey.csv")).unwrap();
    assert!(surveyed_m < 0.1 && mean_m() < 0.15);
    fs::remove_file(here.join("site/site.toml")).unwrap();
    fs::write(
        here.join("site/survey.csv"),
        "time_s,tag,x_m,y_m,z_m,anchor,range_m\n",
    )
    .unwrap();
    assert!(mean_m() < 0.15);
    assert!(fails(here, "sim uwb-hall --device trek1000 --out hall").contains("0 to 7"));
}

#[cfg(unix)]
mod terminal {
    use std::io::{BufRead, BufReader, Read, Write};
    use std::process::{Child, Stdio};
    use std::sync::mpsc::{Receiver, channel};
    use std::thread;
    use std::time::{Duration, Instant};

    use plils::workflows::simulation::pty::Pty;

    use super::*;

    const PATIENCE: Duration = Duration::from_secs(60);

    /// A process that ends with its test, and the lines of its output and its log.
    struct Running {
        child: Child,
        output: Receiver<String>,
        log: Receiver<String>,
    }

    impl Running {
        fn start(folder: &Path, arguments: &str) -> Self {
            fn lines(pipe: impl Read + Send + 'static) -> Receiver<String> {
                let (sender, receiver) = channel();
                let mut lines = BufReader::new(pipe).lines().map_while(Result::ok);
                thread::spawn(move || lines.try_for_each(|line| sender.send(line)));
                receiver
            }
            let mut command = plils(folder, arguments);
            command.stdin(Stdio::piped()).stdout(Stdio::piped());
            let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
            Self {
                output: lines(child.stdout.take().unwrap()),
                log: lines(child.stderr.take().unwrap()),
                child,
            }
        }

        fn reader(folder: &Path, device: &str) -> Self {
            let options = format!("--device {device} --json --listen 127.0.0.1:0");
            Self::start(folder, &format!("run site --port ./kit {options}"))
        }
    }

    impl Drop for Running {
        fn drop(&mut self) {
            _ = self.child.kill();
            _ = self.child.wait();
        }
    }

    /// Waits for a line that is `wanted`, calling `meanwhile` ten times a second.
    #[track_caller]
    fn await_line(
        lines: &Receiver<String>,
        wanted: impl Fn(&str) -> bool,
        mut meanwhile: impl FnMut(),
    ) {
        let (started, mut last) = (Instant::now(), String::new());
        while !wanted(&last) {
            assert!(started.elapsed() < PATIENCE, "the last line was: {last}");
            match lines.try_recv() {
                Ok(line) => last = line,
                Err(_) => {
                    meanwhile();
                    thread::sleep(Duration::from_millis(100));
                }
            }
        }
    }

    fn is_fix(line: &str, tag: &str, [x_m, y_m]: [f64; 2], within_m: f64) -> bool {
        let fix = line.parse::<Value>().unwrap_or_default();
        let place = fix["x_m"].as_f64().zip(fix["y_m"].as_f64());
        fix["tag"] == tag && place.is_some_and(|(x, y)| (x - x_m).hypot(y - y_m) < within_m)
    }

    #[test]
    fn each_kit_works_with_only_anchors_and_is_sent_nothing_while_it_streams() {
        thread::scope(|scope| {
            for (device, names, round, tag) in KITS {
                scope.spawn(move || {
                    let folder = bare_site(names);
                    let mut pty = Pty::create(&folder.path().join("kit")).unwrap();
                    let reader = Running::reader(folder.path(), device);
                    let (started, mut typed) = (Instant::now(), Vec::new());
                    // Long enough for a reader that heard nothing to open the shell.
                    let is_late = || started.elapsed() > Duration::from_secs(5);
                    let wanted = |line: &str| is_late() && is_fix(line, tag, [1.0, 1.0], 0.02);
                    let mut rounds = (0..).map(|number| numbered(round, number));
                    await_line(&reader.output, wanted, || {
                        let round = rounds.next().unwrap();
                        pty.send(format!("a banner\r\n{}\r\n{round}", &round[..15]).into());
                        typed.extend(pty.receive());
                    });
                    assert_eq!(String::from_utf8_lossy(&typed), "", "{device}");
                });
            }
        });
    }

    #[test]
    fn each_simulated_kit_is_followed_to_where_its_tag_is_carried() {
        thread::scope(|scope| {
            for (device, _, _, tag) in KITS {
                scope.spawn(move || {
                    let folder = TempDir::new().unwrap();
                    let arguments = format!("sim uwb-room --device {device} --out site --pty kit");
                    let mut sim = Running::start(folder.path(), &arguments);
                    await_line(&sim.log, |line| line.contains("Serving"), || {});
                    succeeds(folder.path(), "train site");
                    let reader = Running::reader(folder.path(), device);
                    await_line(&reader.output, |line| line.contains("ok"), || {});
                    writeln!(sim.child.stdin.as_mut().unwrap(), "move trolley 5 3").unwrap();
                    let tag = if tag == "kit" { tag } else { "0" };
                    await_line(
                        &reader.output,
                        |line| is_fix(line, tag, [5.0, 3.0], 0.2),
                        || {},
                    );
                });
            }
        });
    }

    #[test]
    fn each_input_has_its_own_device_and_two_devices_do_not_share_a_tag() {
        let folder = bare_site(NUMBERS);
        let config = "device = 'dwm3001'\ninputs = [{ port = './a' }, \
            { port = './b', device = 'trek1000' }, { port = './c', device = 'mauwb' }]";
        fs::write(folder.path().join("site/site.toml"), config).unwrap();
        let [a, b, c] = ["a", "b", "c"].map(|name| Pty::create(&folder.path().join(name)).unwrap());
        let reader = Running::start(folder.path(), "run site --json --listen 127.0.0.1:0");
        let mut numbers = 0..;
        let mut send = |others_tag: &str| {
            let number = numbers.next().unwrap();
            a.send(numbered(NTF, number).into());
            b.send(numbered(MC, number).into());
            c.send(numbered(&AT.replace("tid:7", others_tag), number).into());
        };
        for tag in ["a", "7", "8"] {
            let is_its_fix = |line: &str| is_fix(line, tag, [1.0, 1.0], 0.02);
            await_line(&reader.output, is_its_fix, || send("tid:8"));
        }
        let notice =
            "input ./c: its tag `7` is not located, since a `trek1000` tag has the same id";
        await_line(&reader.log, |line| line.contains(notice), || send("tid:7"));

        let mixed = config.replace("device = 'dwm3001'", "# The default is nrf24.");
        fs::write(folder.path().join("site/site.toml"), mixed).unwrap();
        let refusal = fails(folder.path(), "check site");
        let cause = "line 2, `inputs[1].device`: `trek1000` gives ranges, and the first input's";
        assert!(refusal.contains(cause), "{refusal}");
    }

    #[test]
    fn the_wrong_kit_and_the_wrong_board_are_named() {
        for (device, text, advice) in [
            ("nrf24", MC, "--device trek1000"),
            ("mauwb", FROM, "--device arduino-dw1000"),
            (
                "dwm1001",
                "0) 5E21[1.02,0.98,1.03,86,x04]\r\n",
                "the tag's own port",
            ),
        ] {
            let folder = bare_site(NUMBERS);
            let pty = Pty::create(&folder.path().join("kit")).unwrap();
            let reader = Running::reader(folder.path(), device);
            await_line(
                &reader.log,
                |line| line.contains(advice),
                || pty.send(numbered(text, 1).into()),
            );
        }
    }
}
