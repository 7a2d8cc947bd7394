use std::ops::ControlFlow;

use plils_engine::{Fix, Point};
use tempfile::TempDir;

use super::*;
use crate::ingest::time::{ClockStep, Moment, Utc};
use crate::tracking::Cause::{self, Moved, TimedOut};
use crate::tracking::Direction::{self, Entry, Exit};
use crate::tracking::{Crossing, Event, Located, Notice};

const DAY_S: i64 = 86_400;
const ROOMY: Limits = Limits {
    retention: Duration::from_secs(30 * 86_400),
    max_bytes: 1 << 30,
};

/// When the clock shows 1970.
const UNSET_S: i64 = -1_800_000_000;

fn at(time_s: i64) -> Utc {
    Moment::at(0.0).utc.plus_ms(1000 * time_s)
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
    Record::Notice(Notice::Zone(Event { id, crossing }))
}

fn history(records: &[Record]) -> (TempDir, History) {
    let folder = TempDir::new().unwrap();
    let mut history = History::create(&folder.path().join(FILE_NAME)).unwrap();
    history.append(records).unwrap();
    (folder, history)
}

fn only(tag: &str) -> Filter {
    Filter {
        tags: Some([tag.into()].into()),
        ..Filter::default()
    }
}

fn track(history: &History, tag: &str, step_ms: i64) -> Vec<f64> {
    let mut places_m = Vec::new();
    let take = |fix: StoredFix| {
        places_m.push(fix.x_m);
        ControlFlow::<()>::Continue(())
    };
    history.fixes(&only(tag), step_ms, take).unwrap();
    places_m
}

fn prune(history: &mut History, limits: Limits, time_s: i64) {
    prune_after(history, limits, time_s, Duration::ZERO);
}

fn prune_after(history: &mut History, limits: Limits, time_s: i64, elapsed: Duration) {
    history.note_time(limits, at(time_s), elapsed).unwrap();
    while history.prune(limits, at(time_s)).unwrap() {}
}

/// Lets a reader run from `start_s` on, and gives the tags that then have fixes.
fn run(history: &mut History, start_s: i64, days: i64) -> Vec<&'static str> {
    prune(history, ROOMY, start_s);
    for day in 1..=days {
        let elapsed = Duration::from_secs(DAY_S as u64);
        prune_after(history, ROOMY, start_s + day * DAY_S, elapsed);
    }
    let tags = ["old", "new", "odd"].into_iter();
    tags.filter(|tag| !track(history, tag, 0).is_empty())
        .collect()
}

fn step(from_s: i64, to_s: i64) -> Record {
    let (from, to) = (at(from_s), at(to_s));
    Record::ClockStep(ClockStep { from, to })
}

/// The visits and the seconds in them.
fn dwell(history: &History) -> Vec<(u32, f64)> {
    let rows = history.dwell(&Filter::default(), 9).unwrap();
    rows.iter().map(|row| (row.visits, row.time_s)).collect()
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
    let [last] = &history.last_known(&only("a"), 9).unwrap()[..] else {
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
        history.last_known(&Filter::default(), 9).unwrap()[0].zones,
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
    run(&mut history, 0, 29);
    assert_eq!(track(&history, "old", 0).len(), 4);
    run(&mut history, 29 * DAY_S, 2);
    assert!(!history.knows("old").unwrap());
    assert_eq!(track(&history, "new", 0).len(), 1);
    assert_eq!(history.dwell(&Filter::default(), 9).unwrap().len(), 1);
    assert_eq!(history.complete_after().unwrap(), 4);
    run(&mut history, 31 * DAY_S, 68);
    assert_eq!(history.notices(&Filter::default(), 0, 9).unwrap(), []);
    assert_eq!(history.newest_event_id().unwrap(), 5);
}

#[test]
fn a_clock_that_is_ahead_deletes_nothing_however_often_the_reader_starts() {
    for ahead_s in [2 * DAY_S, 4 * DAY_S, 40 * DAY_S, 4000 * DAY_S] {
        let (folder, _) = history(&[fix("old", 0), fix("new", 29 * DAY_S)]);
        for start in 1..4 {
            let mut history = History::create(&folder.path().join(FILE_NAME)).unwrap();
            let start_s = 29 * DAY_S + ahead_s + 100 * start;
            run(&mut history, start_s, 0);
            history.append(&[fix("odd", start_s)]).unwrap();
            assert_eq!(run(&mut history, start_s, 0), ["old", "new", "odd"]);
        }
        // The clock is put right, and all expire in their turn.
        let mut history = History::create(&folder.path().join(FILE_NAME)).unwrap();
        assert_eq!(run(&mut history, 29 * DAY_S + 999, 2), ["new", "odd"]);
        assert!(!run(&mut history, 31 * DAY_S + 999, 29).contains(&"new"));
        assert_eq!(run(&mut history, 60 * DAY_S + 999, 40), [""; 0]);
    }
}

#[test]
fn a_year_off_delays_expiry_and_a_weekend_does_not() {
    for (off_days, days_left) in [(365, 20), (2, 18)] {
        let (_folder, mut history) = history(&[fix("old", 100)]);
        run(&mut history, 0, 10);
        let start_s = (10 + off_days) * DAY_S;
        assert_eq!(run(&mut history, start_s, days_left), ["old"]);
        assert_eq!(run(&mut history, start_s + days_left * DAY_S, 1), [""; 0]);
    }
}

#[test]
fn a_leap_that_was_taken_back_never_comes_to_count() {
    let (_folder, mut history) = history(&[fix("old", 100)]);
    for (start_day, days) in [(0, 26), (28, 0), (26, 3)] {
        run(&mut history, start_day * DAY_S, days);
    }
    assert_eq!(run(&mut history, 31 * DAY_S, 0), ["old"]);
}

#[test]
fn a_reader_that_runs_every_other_day_keeps_history_for_about_its_time() {
    let (_folder, mut history) = history(&[fix("old", 100)]);
    let last_day = (0..60)
        .step_by(2)
        .find(|day| run(&mut history, day * DAY_S, 1).is_empty());
    assert_eq!(last_day, Some(30));
}

#[test]
fn what_is_stored_in_1970_gets_its_true_date_or_else_its_full_time() {
    for is_set_while_running in [true, false] {
        let (_folder, mut history) = history(&[fix("old", 0)]);
        run(&mut history, 0, 1);
        let entry = event(1, "odd", UNSET_S + 10, Entry, Moved);
        let records = [fix("odd", UNSET_S + 10), entry, fix("odd", UNSET_S + 30)];
        history.append(&records).unwrap();
        assert_eq!(run(&mut history, UNSET_S + 5, 0), ["old", "odd"]);
        if is_set_while_running {
            let records = [step(UNSET_S + 40, 2 * DAY_S), fix("odd", 2 * DAY_S + 5)];
            history.append(&records).unwrap();
            assert_eq!(dwell(&history), [(1, 35.0)]);
            let events = history.notices(&Filter::default(), 0, 9).unwrap();
            assert_eq!(events[0].time(), at(2 * DAY_S - 30));
        }
        assert_eq!(run(&mut history, 2 * DAY_S, 27), ["old", "odd"]);
        assert_eq!(run(&mut history, 29 * DAY_S, 4), [""; 0]);
    }
}

#[test]
fn a_visit_keeps_its_length_through_a_step_of_the_clock() {
    for by_s in [-3600, -20, 300, 400 * DAY_S, UNSET_S] {
        for is_seen in [true, false].into_iter().filter(|&it| it || by_s != 300) {
            let mut records = vec![fix("a", 10), event(1, "a", 10, Entry, Moved), fix("a", 40)];
            records.extend(is_seen.then(|| step(40, 40 + by_s)));
            records.extend([fix("a", 40 + by_s), fix("a", 54 + by_s)]);
            records.push(event(2, "a", 54 + by_s, Exit, Moved));
            assert_eq!(dwell(&history(&records).1)[0].1, 44.0, "{by_s} {is_seen}");
        }
    }
}

#[test]
fn an_event_in_the_future_holds_up_no_other() {
    let mut records = vec![event(1, "odd", 4000 * DAY_S, Entry, Moved)];
    records.extend(two_visits("old", 2));
    records.push(fix("new", 40 * DAY_S));
    let (_folder, mut history) = history(&records);
    assert_eq!(run(&mut history, 40 * DAY_S, 0), ["new"]);
    assert_eq!(history.notices(&Filter::default(), 0, 9).unwrap().len(), 1);
}

#[test]
fn the_live_zones_overrule_the_stored_visits() {
    let (_folder, mut history) =
        history(&[two_visits("left", 1), two_visits("stayed", 4)].concat());
    let mut live = history.last_known(&only("stayed"), 1).unwrap();
    live[0].located.time = at(200);
    live[0].located.fix.outside = true;
    live[0].zones.push("yard".into());
    let records = [Record::Occupants(live.clone()), fix("left", 300)];
    history.append(&records).unwrap();
    assert_eq!(history.last_known(&only("stayed"), 1).unwrap(), live);
    assert!(
        history.last_known(&only("left"), 1).unwrap()[0]
            .zones
            .is_empty()
    );
    assert_eq!(dwell(&history), [(2, 30.0), (2, 120.0), (1, 0.0)]);
}

#[test]
fn an_export_that_waits_does_not_keep_an_erased_tag_on_disk_and_another_reader_is_told_of() {
    let (folder, mut history) =
        history(&[two_visits("Hildegard", 1), two_visits("Otto", 4)].concat());
    let other = History::open(&folder.path().join(FILE_NAME)).unwrap();
    let erase = |_| ControlFlow::Break(history.erase("Hildegard").unwrap());
    assert_eq!(
        other.fixes(&Filter::default(), 0, erase).unwrap(),
        Some((4, 3))
    );

    other
        .db
        .execute_batch("BEGIN; SELECT count(*) FROM fixes")
        .unwrap();
    assert!(matches!(
        history.erase("Otto"),
        Err(HistoryError::StillOnDisk)
    ));
    other.db.execute_batch("COMMIT").unwrap();
    assert_eq!(history.erase("Otto").unwrap(), (0, 0));
    assert!(!is_on_disk(&folder, "Otto") && !is_on_disk(&folder, "Hildegard"));
}

#[test]
fn damage_in_the_middle_is_found() {
    let records: Vec<_> = (0..30_000).map(|second| fix("a", second)).collect();
    let (folder, _) = history(&records);
    let path = folder.path().join(FILE_NAME);
    let inspect = || {
        let (history, mut inspection) = (History::open(&path)?, Inspection::default());
        while inspection.advance(&history)? {}
        Ok::<_, HistoryError>(())
    };
    inspect().unwrap();
    let mut bytes = std::fs::read(&path).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle..middle + 5000].fill(0x55);
    std::fs::write(&path, bytes).unwrap();
    assert!(inspect().unwrap_err().is_damage());
}

#[cfg(unix)]
#[test]
fn a_file_that_is_copied_moved_or_replaced_is_whole_and_so_is_its_successor() {
    let folder = TempDir::new().unwrap();
    let file = |name: &str| folder.path().join(name);
    let (mut store, mut uptime) = (Store::new(file(FILE_NAME)), Duration::ZERO);
    let mut write = |time_s, before_flush: &dyn Fn()| {
        while let Err(error) = store.history(uptime) {
            assert!(matches!(error, HistoryError::Changing), "{error}");
            uptime += Duration::from_millis(400);
        }
        let history = store.history(uptime).unwrap();
        history.append(&[fix("a", time_s)]).unwrap();
        before_flush();
        store.flush().unwrap();
    };
    let places_m = |name| track(&History::open(&file(name)).unwrap(), "a", 0);
    let rename = |from, to| std::fs::rename(file(from), file(to)).unwrap();
    let copy = |from, to| _ = std::fs::copy(file(from), file(to)).unwrap();

    write(10, &|| ());
    copy(FILE_NAME, "copy");
    write(20, &|| rename(FILE_NAME, "moved"));
    write(30, &|| ());
    assert_eq!(places_m("copy"), [1.0]);
    assert_eq!(places_m("moved"), [1.0, 2.0]);
    assert_eq!(places_m(FILE_NAME), [3.0]);

    let vacuum = format!("VACUUM INTO '{}'", file("backup").display());
    History::open(&file("moved"))
        .unwrap()
        .db
        .execute_batch(&vacuum)
        .unwrap();
    write(40, &|| rename("backup", FILE_NAME));
    write(50, &|| ());
    assert_eq!(places_m(FILE_NAME), [1.0, 2.0, 5.0]);
    assert!(file("history.sqlite-wal").exists());

    write(60, &|| {
        copy("copy", FILE_NAME);
        // The two writes must not fall into one tick of the file system's clock.
        let restored = std::fs::File::open(file(FILE_NAME)).unwrap();
        restored.set_modified(std::time::UNIX_EPOCH).unwrap();
    });
    write(70, &|| ());
    assert_eq!(places_m(FILE_NAME), [1.0, 7.0]);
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
    assert!(!is_on_disk(&folder, "Hildegard"));
}

fn is_on_disk(folder: &TempDir, text: &str) -> bool {
    std::fs::read_dir(folder.path()).unwrap().any(|file| {
        let bytes = std::fs::read(file.unwrap().path()).unwrap();
        String::from_utf8_lossy(&bytes).contains(text)
    })
}

#[test]
fn a_newer_foreign_or_damaged_file_is_refused_by_name() {
    let (folder, history) = history(&[]);
    let path = folder.path().join(FILE_NAME);
    let complaint = || History::create(&path).unwrap_err().to_string();
    history.db.execute_batch("PRAGMA user_version = 5").unwrap();
    assert!(complaint().contains("history.sqlite has history format 5"));
    history
        .db
        .execute_batch("PRAGMA application_id = 0")
        .unwrap();
    assert!(complaint().contains("not a Plils history"));
    drop(history);
    std::fs::write(&path, "not a database at all, but long enough").unwrap();
    assert!(complaint().contains("history.sqlite: file is not a database"));
}

mod floors;
