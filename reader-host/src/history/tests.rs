use std::ops::ControlFlow;

use plils_engine::{Fix, Point};
use tempfile::TempDir;

use super::*;
use crate::time::{Moment, Utc};
use crate::tracking::Cause::{self, Moved, TimedOut};
use crate::tracking::Direction::{self, Entry, Exit};
use crate::tracking::{Crossing, Event, Located};

const DAY_S: i64 = 86_400;
const ROOMY: Limits = Limits {
    retention: Duration::from_secs(30 * 86_400),
    max_bytes: 1 << 30,
};

fn at(time_s: i64) -> Utc {
    Moment::at(time_s as f64).utc
}

fn fix(tag: &str, time_s: i64) -> Record {
    let fix = Fix::new(Point::new(time_s as f64 / 10.0, -1.25), 0.7);
    let time = at(time_s);
    Record::Fix {
        tag: tag.into(),
        input: "north".into(),
        period: Duration::from_secs(2),
        located: Located { time, fix },
    }
}

fn event(id: i64, tag: &str, time_s: i64, direction: Direction, cause: Cause) -> Record {
    let crossing = Crossing {
        time: at(time_s),
        tag: tag.into(),
        zone: "dock".into(),
        direction,
        cause,
    };
    Record::Event(Event { id, crossing })
}

fn history(records: &[Record]) -> (TempDir, History) {
    let folder = TempDir::new().unwrap();
    let mut history = History::create(&folder.path().join(FILE_NAME)).unwrap();
    history.append(records).unwrap();
    (folder, history)
}

fn track(history: &History, tag: &str, step_ms: i64) -> Vec<f64> {
    let filter = Filter {
        tag: Some(tag.to_owned()),
        ..Filter::default()
    };
    let mut places_m = Vec::new();
    let take = |fix: StoredFix| {
        places_m.push(fix.x_m);
        ControlFlow::<()>::Continue(())
    };
    history.fixes(&filter, step_ms, take).unwrap();
    places_m
}

fn prune(history: &mut History, limits: Limits, time_s: i64) {
    while history.prune(limits, at(time_s)).unwrap() {}
}

/// In the dock from 10 to 30 s, and again from 100 s until its last fix at 110 s.
fn two_visits(tag: &str, first_id: i64) -> Vec<Record> {
    vec![
        fix(tag, 10),
        event(first_id, tag, 10, Entry, Moved),
        fix(tag, 30),
        event(first_id + 1, tag, 90, Exit, TimedOut),
        fix(tag, 100),
        event(first_id + 2, tag, 100, Entry, Moved),
        fix(tag, 110),
    ]
}

#[test]
fn tracks_and_last_places_come_back_as_stored() {
    let hostile = "o'brien\"; DROP TABLE fixes; --";
    let (_folder, history) = history(&[two_visits("a", 1), two_visits(hostile, 4)].concat());
    assert_eq!(track(&history, hostile, 0), [1.0, 3.0, 10.0, 11.0]);
    assert_eq!(track(&history, "a", 60_000), [1.0, 10.0]);
    assert_eq!(track(&history, "nobody", 0), [0.0; 0]);
    let [last] = &history.last_known(Some("a"), 9).unwrap()[..] else {
        panic!("one tag was asked for");
    };
    assert_eq!(last.located.fix.position, Point::new(11.0, -1.25));
    assert_eq!(last.period, Duration::from_secs(2));
    assert_eq!(last.zones, ["dock".into()]);
}

#[test]
fn dwell_ends_at_the_last_fix_and_is_clipped_to_the_question() {
    let (_folder, history) = history(&two_visits("a", 1));
    let dwell = |from_s, to_s| {
        let filter = Filter {
            from: Some(at(from_s)),
            to: Some(at(to_s)),
            ..Filter::default()
        };
        let rows = history.dwell(&filter, 9).unwrap();
        rows.first().map(|row| (row.visits, row.time_s))
    };
    assert_eq!(dwell(0, 1000), Some((2, 30.0)));
    assert_eq!(dwell(25, 102), Some((2, 7.0)));
    assert_eq!(dwell(40, 80), None);
}

#[test]
fn a_week_with_the_reader_off_is_not_time_in_a_zone() {
    let mut records = two_visits("a", 1);
    records.extend([fix("a", 7 * DAY_S), fix("a", 7 * DAY_S + 5)]);
    let (_folder, history) = history(&records);
    assert_eq!(
        history.dwell(&Filter::default(), 9).unwrap()[0].time_s,
        35.0
    );
    assert_eq!(
        history.last_known(None, 9).unwrap()[0].zones,
        ["dock".into()]
    );
}

#[test]
fn retention_takes_the_old_and_tells_of_the_gap_but_ids_live_on() {
    let mut records = two_visits("old", 1);
    records.push(event(4, "old", 200, Exit, TimedOut));
    records.extend([
        fix("new", 20 * DAY_S),
        event(5, "new", 20 * DAY_S, Entry, Moved),
    ]);
    let (_folder, mut history) = history(&records);
    prune(&mut history, ROOMY, 29 * DAY_S);
    assert_eq!(track(&history, "old", 0).len(), 4);
    prune(&mut history, ROOMY, 31 * DAY_S);
    assert!(!history.knows("old").unwrap());
    assert_eq!(track(&history, "new", 0).len(), 1);
    assert_eq!(history.dwell(&Filter::default(), 9).unwrap().len(), 1);
    assert_eq!(history.complete_after().unwrap(), 4);
    prune(&mut history, ROOMY, 99 * DAY_S);
    assert_eq!(history.events(&Filter::default(), 0, 9).unwrap(), []);
    assert_eq!(history.newest_event_id().unwrap(), 5);
}

#[test]
fn the_size_cap_holds_under_passing_tags_and_keeps_the_newest() {
    let limits = Limits {
        max_bytes: 300_000,
        ..ROOMY
    };
    let (folder, mut history) = history(&[]);
    for batch in 0..30 {
        let pass = |second: i64| {
            let tag = format!("tag-{second}");
            let entry = event(2 * second + 1, &tag, second, Entry, Moved);
            let exit = event(2 * second + 2, &tag, second, Exit, Moved);
            [fix(&tag, second), entry, exit, fix("regular", second)]
        };
        let records: Vec<_> = (batch * 500..(batch + 1) * 500).flat_map(pass).collect();
        history.append(&records).unwrap();
        prune(&mut history, limits, batch * 500);
    }
    let kept = track(&history, "regular", 0);
    assert!(
        kept.len() > 500 && kept.ends_with(&[1499.9]),
        "{}",
        kept.len()
    );
    drop(history);
    let size = std::fs::metadata(folder.path().join(FILE_NAME))
        .unwrap()
        .len();
    assert!(size <= limits.max_bytes, "{size}");
}

#[test]
fn an_erased_tag_leaves_no_trace_on_disk_while_the_reader_runs() {
    let mut records = [two_visits("Hildegard", 1), two_visits("other", 4)].concat();
    records.extend((200..25_200).map(|second| fix("Hildegard", second)));
    let (folder, reader) = history(&records);
    let mut command = History::open(&folder.path().join(FILE_NAME)).unwrap();
    assert_eq!(command.erase("Hildegard").unwrap(), (25_004, 3));
    assert_eq!(track(&reader, "other", 0).len(), 4);
    for file in std::fs::read_dir(folder.path()).unwrap() {
        let bytes = std::fs::read(file.unwrap().path()).unwrap();
        assert!(!String::from_utf8_lossy(&bytes).contains("Hildegard"));
    }
}

#[test]
fn a_newer_foreign_or_damaged_file_is_refused_by_name() {
    let (folder, history) = history(&[]);
    let path = folder.path().join(FILE_NAME);
    let complaint = || History::create(&path).unwrap_err().to_string();
    history.db.execute_batch("PRAGMA user_version = 2").unwrap();
    assert!(complaint().contains("history.sqlite has history format 2"));
    history
        .db
        .execute_batch("PRAGMA application_id = 0")
        .unwrap();
    assert!(complaint().contains("not a Plils history"));
    drop(history);
    std::fs::write(&path, "not a database at all, but long enough").unwrap();
    assert!(complaint().contains("history.sqlite: file is not a database"));
}
