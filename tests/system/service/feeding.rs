//! Other programs feed Plils, through the API and through standard input.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::rig::{Process, Reader, eventually};
use crate::support::{plils, succeeds};

const SQUARE: &str = "anchor,x_m,y_m\nA,0,0\nB,6,0\nC,6,8\nD,0,8\n";
/// Each anchor's range from the middle of that square.
const MIDDLE: &str = "tag,A,B,C,D\ncart,5,5,5,5\n";

/// A site that has only anchors.
fn bare_site(anchors: &str) -> TempDir {
    let site = TempDir::new().unwrap();
    fs::write(site.path().join("anchors.csv"), anchors).unwrap();
    site
}

fn feed(reader: &Reader, body: &str) -> (u16, String) {
    reader.post_text("POST observations", "text/plain", body)
}

/// Each line's tag, position, radius, floor and status.
fn places(json_lines: &str) -> Vec<[Value; 6]> {
    let fixes = json_lines.lines().map(|it| it.parse::<Value>().unwrap());
    let keys = ["tag", "x_m", "y_m", "radius_m", "floor", "status"];
    fixes.map(|fix| keys.map(|key| fix[key].clone())).collect()
}

/// A trained site that names no device, and whose `test.csv` is short.
fn trained_site(simulation: &str) -> TempDir {
    let site = TempDir::new().unwrap();
    let path = |name| site.path().join(name);
    succeeds(site.path(), &format!("sim {simulation} --out ."));
    let test = fs::read_to_string(path("test.csv")).unwrap();
    fs::write(
        path("test.csv"),
        String::from_iter(test.split_inclusive('\n').take(400)),
    )
    .unwrap();
    let survey = fs::read_to_string(path("survey.csv")).unwrap();
    fs::write(path("survey.csv"), survey.lines().next().unwrap()).unwrap();
    succeeds(site.path(), "train .");
    let config = fs::read_to_string(path("site.toml")).unwrap();
    let lines = config.split_inclusive('\n');
    fs::write(
        path("site.toml"),
        String::from_iter(lines.filter(|it| !it.starts_with("device"))),
    )
    .unwrap();
    site
}

#[test]
fn every_kind_gives_the_files_fixes_when_posted_piped_and_replayed() {
    for simulation in ["paper-room", "uwb-room", "house --device espresense"] {
        let site = trained_site(simulation);
        let (folder, test) = (site.path(), site.path().join("test.csv"));
        let of_file = succeeds(folder, "locate --model model.plils test.csv");
        let has_floor = of_file.lines().next().unwrap().ends_with("status,floor");
        assert_eq!(has_floor, simulation.starts_with("house"));
        let mut piped = plils(folder, "locate --model model.plils -");
        let piped = piped.stdin(fs::File::open(&test).unwrap()).output();
        assert_eq!(String::from_utf8(piped.unwrap().stdout).unwrap(), of_file);

        let expected = places(&succeeds(
            folder,
            "locate --model model.plils test.csv --json",
        ));
        assert!(expected.len() > 20 && expected[10][5] == "ok");
        let mut reader = Reader::start(folder, "--json --record fed.csv");
        let (status, answer) = feed(&reader, &fs::read_to_string(&test).unwrap());
        assert_eq!(status, 200, "{answer}");
        assert!(reader.process.end_with(Signal::TERM).success());
        assert_eq!(places(&reader.process.output()), expected, "{simulation}");
        let replayed = succeeds(folder, "locate --model model.plils fed.csv --json");
        assert_eq!(places(&replayed), expected, "{simulation}");
    }
}

#[test]
fn a_fix_is_printed_while_standard_input_is_still_open() {
    let site = bare_site(SQUARE);
    succeeds(site.path(), "train . --method robust");
    let mut command = plils(site.path(), "locate --model model.plils --json -");
    let mut locate = Process::start(command.stdin(Stdio::piped()));
    let mut input = locate.child.stdin.take().unwrap();
    let rows = "time_s,anchor,range_m\n0,A,5\n0,B,5\n0,C,5\n0,D,5\n";
    for (count, rows) in (1..).zip([rows, "1,A,5\n1,B,5\n1,C,5\n\n"]) {
        input.write_all(rows.as_bytes()).unwrap();
        eventually(|| {
            (places(&locate.output()).len() == count)
                .then_some(())
                .ok_or(locate.log())
        });
    }
    assert_eq!(places(&locate.output())[1][1..3], [3.0, 4.0]);
    input.write_all(b"2,E,5\n").unwrap();
    locate.logs("standard input, line 10: unknown anchor `E`");
    assert_eq!(locate.child.wait().unwrap().code(), Some(1));
}

#[test]
fn a_wrong_or_foreign_request_is_refused_whole() {
    let site = bare_site(SQUARE);
    let reader = Reader::start(site.path(), "--record fed.csv");
    reader.shows("health", "/status", "blind");
    let row = json!({ "tag": "van", "anchor": "A", "range_m": 5 });
    for (body, cause) in [
        (format!("{MIDDLE}van,5,five,5,5"), "line 3: `B` is `five`"),
        (
            format!("{row}\n{}", row.to_string().replace('A', "E")),
            "line 2: unknown anchor `E`",
        ),
        (format!("{row}\n{{"), "line 2: this is not JSON"),
        (
            json!({ "rssi": { "A": -60 } }).to_string(),
            "line 1: the keys are",
        ),
        (String::new(), "it is empty"),
    ] {
        let (status, answer) = feed(&reader, &body);
        assert!(status == 400 && answer.contains(cause), "{answer}");
    }
    let too_many = MIDDLE.to_owned() + &"cart,5,5,5,5\n".repeat(50_000);
    assert_eq!(feed(&reader, &too_many).0, 413);
    let foreign = ["Origin: http://example.com", "Content-Length: 0"];
    assert_eq!(reader.ask("POST /api/v1/observations", &foreign).0, 403);
    assert_eq!(reader.get("health")["observations"], 0);

    assert_eq!(feed(&reader, MIDDLE).0, 200);
    assert_eq!(reader.shows("tags/cart", "/x_m", 3.0)["input"], "api");
    reader.shows("health", "/status", "ok");
    let (status, answer) = feed(&reader, "tag,anchor,rssi_dbm\nvan,A,-60");
    assert!(
        status == 422 && answer.contains("the site takes ranges"),
        "{answer}"
    );
    let operations = &reader.get("openapi.json")["paths"]["/api/v1/observations"];
    assert!(operations["post"]["requestBody"]["content"]["text/csv"].is_object());
    assert!(operations["get"].is_object());

    let config = "http.token = 'a-long-enough-token'\n";
    fs::write(site.path().join("site.toml"), config).unwrap();
    eventually(
        || match reader.ask("POST /api/v1/observations", &foreign[1..]) {
            (401, _) => Ok(()),
            (_, answer) => Err(answer),
        },
    );
    let recording = fs::read_to_string(site.path().join("fed.csv")).unwrap();
    assert!(recording.starts_with("time_s,tag,x_m,y_m,z_m,anchor,range_m\n"));
    assert_eq!(recording.lines().count(), 5);
}

#[test]
fn a_tag_that_is_no_longer_posted_goes_away() {
    let site = bare_site(SQUARE);
    fs::write(site.path().join("site.toml"), super::rig::IMPATIENT).unwrap();
    let reader = Reader::start(site.path(), "");
    assert_eq!(feed(&reader, MIDDLE).0, 200);
    reader.shows("tags/cart", "/presence", "away");
}

#[test]
#[ignore = "needs Python"]
fn the_manuals_python_example_locates_its_tag() {
    let manual = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/api.md");
    let manual = fs::read_to_string(manual).unwrap();
    let block = |language: &str| {
        let (_, rest) = manual.split_once(&format!("```{language}\n")).unwrap();
        rest.split_once("```").unwrap().0
    };
    assert!(block("python").lines().count() <= 10);
    let site = bare_site(block("csv"));
    let reader = Reader::start(site.path(), "");
    let mut python = Command::new("python3");
    python
        .args(["-I", "-c", block("python")])
        .env("no_proxy", "*");
    let python = Process::start(python.env("PLILS_URL", format!("http://{}", reader.address)));
    let printed = eventually(|| {
        Some(python.output())
            .filter(|it| !it.is_empty())
            .ok_or(python.log())
    });
    assert!(printed.starts_with("cart is at 2.0, 3.0"), "{printed}");
}
