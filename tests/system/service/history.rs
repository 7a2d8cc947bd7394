//! What outlasts a kill, a restart, a full disk, and a user who moves the file.

use std::fs;
use std::process::Command;

use plils::ingest::time::Utc;
use rustix::process::Signal;
use serde_json::json;

use super::rig::{self, EAST, IMPATIENT, Reader, Receiver, WEST};
use crate::support::{fails, succeeds};

/// `plils`, where no file may grow past 10 kB.
fn cramped() -> Command {
    let mut command = Command::new("sh");
    let script = "trap '' XFSZ; ulimit -S -f 20; exec \"$0\" \"$@\"";
    command.args(["-c", script, env!("CARGO_BIN_EXE_plils")]);
    command
}

#[cfg(target_os = "linux")]
fn make_room(reader: &Reader) {
    use rustix::process::Resource::Fsize;
    use rustix::process::{Pid, getrlimit, prlimit};
    let pid = Pid::from_child(&reader.process.child);
    prlimit(Some(pid), Fsize, getrlimit(Fsize)).unwrap();
    reader.shows("health", "/history/working", true);
}

#[track_caller]
fn has_stored_zone(reader: &Reader, zone: &str) {
    reader.shows("history/last?tag=7", "/tags/0/zones", json!([zone]));
}

#[test]
fn a_kill_loses_no_published_event_and_the_restart_invents_none() {
    let site = rig::site(IMPATIENT);
    let link = site.path().join("north");
    let receiver = Receiver::plug_in(&link, &[(7, WEST), (8, WEST)]);
    let mut reader = Reader::start(site.path(), "--port north");
    let first_id = reader.shows("events", "/events/1/zone", "west")["events"][0]["id"].clone();
    let mut stream = reader.stream("", &[]);
    receiver.move_tag(7, EAST);
    stream.next_of("zone");
    let published = stream.next_of("zone");
    reader.process.end_with(Signal::KILL);
    let stored = succeeds(site.path(), "history . export --events");
    assert!(
        stored.contains(&format!("\n{},", published["id"])),
        "{stored}"
    );

    // Tag 7 stays in the east, and tag 8 leaves meanwhile.
    drop(receiver);
    let _receiver = Receiver::plug_in(&link, &[(7, EAST)]);
    let reader = Reader::start(site.path(), "--port north");
    reader.shows("tags/8", "/presence", "away");
    reader.shows("events", "/events/4/tag", "8");
    assert_eq!(
        reader.events()[2..],
        [
            "7 exit west moved",
            "7 entry east moved",
            "8 exit west timed_out"
        ]
    );

    let resumed = reader.stream("?fixes=false", &[&format!("Last-Event-ID: {first_id}")]);
    let (kinds, missed): (Vec<_>, Vec<_>) = resumed.skip(1).take(4).unzip();
    assert_eq!(kinds, ["zone"; 4]);
    assert_eq!(missed[2], published);
    assert!(missed[3]["id"].as_i64() > published["id"].as_i64());
}

#[test]
fn a_visit_that_ended_while_the_reader_was_off_is_not_lengthened() {
    let site = rig::site("");
    let receiver = Receiver::plug_in(&site.path().join("north"), &[(7, WEST)]);
    let mut reader = Reader::start(site.path(), "--port north");
    has_stored_zone(&reader, "west");
    reader.process.end_with(Signal::TERM);
    let dwell = || succeeds(site.path(), "history . dwell --zone west");
    let before = dwell();

    receiver.change(|script| script.ports.clear());
    let _receiver = Receiver::plug_in(&site.path().join("north"), &[(7, EAST)]);
    has_stored_zone(&Reader::start(site.path(), "--port north"), "east");
    assert_eq!(dwell(), before);
}

#[test]
fn a_kill_loses_at_most_the_last_second_of_fixes() {
    let site = rig::site("");
    let _receiver = Receiver::plug_in(&site.path().join("north"), &[(7, WEST)]);
    let mut reader = Reader::start(site.path(), "--port north");
    let last_seen = reader
        .stream("", &[])
        .filter(|(kind, _)| kind == "fix")
        .nth(25)
        .unwrap()
        .1;
    reader.process.end_with(Signal::KILL);
    let last_stored = succeeds(site.path(), "history . last");
    let time_ms = |text: &str| text[..24].parse::<Utc>().unwrap().unix_ms;
    let lost_ms =
        time_ms(last_seen["time"].as_str().unwrap()) - time_ms(last_stored.lines().nth(1).unwrap());
    assert!(lost_ms <= 1000, "{lost_ms} ms");
}

#[test]
fn ids_rise_and_the_gap_is_told_after_events_expire_or_history_is_deleted() {
    let site = rig::site("");
    let receiver = Receiver::plug_in(&site.path().join("north"), &[(7, WEST)]);
    let mut reader = Reader::start(site.path(), "--port north");
    let mut seen_id = reader.shows("events", "/events/0/zone", "west")["last_id"].clone();
    let expire: fn(&std::path::Path) = |path| {
        let limits = plils::tracking::history::Limits {
            retention: Default::default(),
            max_bytes: 1 << 30,
        };
        plils::tracking::history::History::open(path)
            .unwrap()
            .prune(limits, Utc::now())
            .unwrap();
    };
    for (lose, place, zone) in [
        (expire, EAST, "east"),
        (|path| fs::remove_file(path).unwrap(), WEST, "west"),
    ] {
        receiver.move_tag(7, place);
        reader.shows(&format!("events?after={seen_id}"), "/events/1/zone", zone);
        reader.process.end_with(Signal::TERM);
        lose(&site.path().join("history.sqlite"));
        reader = Reader::start(site.path(), "--port north");
        reader.shows("tags/7", "/presence", "live");
        let mut stream = reader.stream("?fixes=false", &[&format!("Last-Event-ID: {seen_id}")]);
        assert_eq!(
            stream.nth(1).unwrap(),
            ("gap".to_owned(), json!({ "after": seen_id }))
        );
        let page = reader.shows(&format!("events?after={seen_id}"), "/gap", true);
        assert!(page["last_id"].as_i64() > seen_id.as_i64());
        seen_id = page["last_id"].clone();
    }
}

#[test]
fn a_full_disk_stops_history_and_the_recording_but_not_positioning() {
    let site = rig::site("");
    let tags: Vec<_> = (1..=8).map(|tag| (tag, WEST)).collect();
    let receiver = Receiver::plug_in(&site.path().join("north"), &tags);
    let mut reader = Reader::start_with(cramped(), site.path(), "--port north --record day.csv");
    reader.process.logs("history has stopped");
    reader.process.logs("recording has stopped");
    reader.shows("tags/7", "/zones", json!(["west"]));
    receiver.move_tag(7, EAST);
    reader.shows("events?tag=7", "/events/2/zone", "east");
    assert_eq!(
        reader.shows("health", "/history/working", false)["status"],
        "degraded"
    );

    // With room again, the events that waited are stored.
    #[cfg(target_os = "linux")]
    {
        make_room(&reader);
        assert_eq!(
            succeeds(site.path(), "history . export 7 --events")
                .lines()
                .count(),
            4
        );
    }
    assert!(reader.process.end_with(Signal::TERM).success());
    assert!(
        succeeds(site.path(), "locate --model model.plils day.csv")
            .lines()
            .count()
            > 8
    );
}

#[test]
fn history_answers_and_erases_while_the_reader_runs() {
    let site = rig::site("tags = [{ id = 7, name = 'Visitor' }]\n[presence]\nstale_after_s = 2");
    fs::write(
        site.path().join("site.toml"),
        fs::read_to_string(site.path().join("site.toml"))
            .unwrap()
            .replace("'west'", "'=west'"),
    )
    .unwrap();
    let receiver = Receiver::plug_in(
        &site.path().join("north"),
        &[(7, WEST), (8, WEST), (9, EAST)],
    );
    let reader = Reader::start(site.path(), "--port north");
    reader.shows("history/dwell", "/dwell/2/tag", "9");
    receiver.change(|script| script.tags.retain(|&tag, _| tag == 9));
    reader.shows("tags/7", "/presence", "stale");
    let history = |question: &str| succeeds(site.path(), &format!("history . {question}"));
    assert!(history("last Visitor").contains(",'=west"));
    assert!(history("dwell --zone east --from 1h").contains("\n9,east,1,"));
    assert!(history("track 9 --step-s 1").lines().count() < history("track 9").lines().count());
    assert!(fails(site.path(), "history . erase Visiter").contains("no tag `Visiter`"));

    let first_page = reader.get("history/fixes?tag=9&limit=1");
    let rest = reader.get(&format!(
        "history/fixes?tag=9&from={}",
        first_page["next"].as_str().unwrap()
    ));
    let skipped = first_page["fixes"].as_array().unwrap().len();
    assert_eq!(
        rest["fixes"][0],
        reader.get("history/fixes?tag=9")["fixes"][skipped]
    );

    history("erase Visitor");
    reader.shows("tags/7", "/status", "never_heard");
    assert_eq!(reader.ask("DELETE /api/v1/tags/8", &[]).0, 200);
    assert_eq!(reader.ask("GET /api/v1/tags/8", &[]).0, 404);
    assert_eq!(reader.events(), ["9 entry east moved"]);
    assert!(
        history("export")
            .lines()
            .skip(1)
            .all(|row| row.contains("Z,9,"))
    );

    // A tag that still reports starts a new history, in the zone where it is.
    history("erase 9");
    reader.shows("history/last?tag=9", "/tags/0/zones/0", "east");
}

#[test]
fn with_history_off_nothing_is_stored() {
    let site = rig::site("history.enabled = false");
    let _receiver = Receiver::plug_in(&site.path().join("north"), &[(7, WEST)]);
    let reader = Reader::start(site.path(), "--port north");
    reader.shows("events", "/events/0/zone", "west");
    assert_eq!(reader.ask("GET /api/v1/history/last", &[]).0, 503);
    assert!(!site.path().join("history.sqlite").exists());
}

#[test]
fn history_agrees_with_the_live_zones_after_it_was_off_or_could_not_be_read() {
    let site = rig::site("");
    let receiver = Receiver::plug_in(&site.path().join("north"), &[(7, WEST)]);
    let mut reader = Reader::start(site.path(), "--port north");
    has_stored_zone(&reader, "west");
    rig::configure(site.path(), "history.enabled = false");
    reader.shows("health", "/history", json!(null));
    receiver.move_tag(7, EAST);
    reader.shows("tags/7", "/zones", json!(["east"]));
    rig::configure(site.path(), "");
    has_stored_zone(&reader, "east");
    reader.process.end_with(Signal::TERM);

    #[cfg(target_os = "linux")]
    {
        drop(receiver);
        let _receiver = Receiver::plug_in(&site.path().join("north"), &[(7, WEST)]);
        let reader = Reader::start_with(cramped(), site.path(), "--port north");
        reader.process.logs("history has stopped");
        reader.shows("tags/7", "/zones", json!(["west"]));
        make_room(&reader);
        has_stored_zone(&reader, "west");
    }
}

#[test]
fn a_history_that_is_moved_away_and_back_while_the_reader_runs_loses_nothing() {
    let (site, elsewhere) = (rig::site(""), rig::site(""));
    let [here, there] = [&site, &elsewhere].map(|it| it.path().join("history.sqlite"));
    let receiver = Receiver::plug_in(&site.path().join("north"), &[(7, WEST)]);
    let reader = Reader::start(site.path(), "--port north");
    has_stored_zone(&reader, "west");
    let export = |folder: &tempfile::TempDir| succeeds(folder.path(), "history . export");
    let before = export(&site);

    fs::rename(&here, &there).unwrap();
    rig::eventually(|| here.exists().then_some(()).ok_or("no new file".to_owned()));
    receiver.move_tag(7, EAST);
    has_stored_zone(&reader, "east");
    assert!(export(&elsewhere).starts_with(&before));

    fs::rename(&there, &here).unwrap();
    reader.shows("history/dwell?zone=east", "/dwell/0/visits", 1);
    has_stored_zone(&reader, "east");
    assert!(export(&site).starts_with(&before));
    assert_eq!(reader.get("health")["status"], "ok");
}

#[test]
fn events_go_out_while_history_cannot_be_written_and_are_stored_later() {
    let site = rig::site("");
    let receiver = Receiver::plug_in(&site.path().join("north"), &[(7, WEST)]);
    let reader = Reader::start(site.path(), "--port north");
    has_stored_zone(&reader, "west");
    let other = rusqlite::Connection::open(site.path().join("history.sqlite")).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    let mut stream = reader.stream("?fixes=false", &[]);
    receiver.move_tag(7, EAST);
    assert_eq!(stream.next_of("zone")["type"], "exit");
    assert_eq!(
        reader.get("health")["history"]["working"],
        true,
        "the writer has not yet given up"
    );
    other.execute_batch("COMMIT").unwrap();
    has_stored_zone(&reader, "east");
}

#[test]
fn a_tag_beyond_the_outline_leaves_its_zone_and_is_still_outside_after_a_restart() {
    let site = tempfile::TempDir::new().unwrap();
    let anchors = [(0.0, 0.0), (10.0, 0.0), (10.0, 8.0), (0.0, 8.0)];
    let rows = (0..)
        .zip(anchors)
        .map(|(id, (x_m, y_m))| format!("{id},{x_m},{y_m}\n"));
    let table = format!("anchor,x_m,y_m\n{}", rows.collect::<String>());
    fs::write(site.path().join("anchors.csv"), table).unwrap();
    let room = "[[0, 0], [10, 0], [10, 8], [0, 8]]";
    let config = format!(
        "device = 'mauwb'\noutline = {room}\nzones = [{{ name = 'room', corners = {room} }}]"
    );
    fs::write(site.path().join("site.toml"), config).unwrap();
    let kit = Receiver::plug_in(&site.path().join("kit"), &[]);
    let carry_to = |x_m: f64| {
        let [a, b, c, d] = anchors.map(|at| (100.0 * (x_m - at.0).hypot(4.0 - at.1)).round());
        let line = format!("{{\"id\":7,\"range\":[{a},{b},{c},{d},0,0,0,0]}}\n");
        kit.change(|script| (script.activity, script.chatter) = (None, line.into()));
    };
    carry_to(9.0);
    let mut reader = Reader::start(site.path(), "--port kit");
    has_stored_zone(&reader, "room");
    carry_to(13.0);
    assert_eq!(
        reader.shows("tags/7", "/zones", json!([]))["status"],
        "outside"
    );
    assert_eq!(reader.stream("", &[]).next_of("fix")["status"], "outside");
    reader.process.end_with(Signal::TERM);

    drop(kit);
    let reader = Reader::start(site.path(), "--port kit");
    let tag = reader.shows("tags/7", "/status", "outside");
    assert!(tag["x_m"].as_f64().unwrap() > 12.0);
    assert_eq!(reader.events(), ["7 entry room moved", "7 exit room moved"]);
    assert!(succeeds(site.path(), "history . export").contains(",outside"));
}
