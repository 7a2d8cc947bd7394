use plils_engine::FloorName;

use super::*;

fn name(floor: &str) -> FloorName {
    floor.parse().unwrap()
}

/// Always at the same x and y.
fn fix_on(floor: &str, time_s: i64) -> Record {
    let mut record = fix("a", time_s);
    if let Record::Fix { located, .. } = &mut record {
        (located.fix.position, located.fix.floor) = (Point::default(), name(floor));
    }
    record
}

fn floors_of_track(history: &History, step_ms: i64) -> Vec<String> {
    let mut floors = Vec::new();
    let take = |fix: StoredFix| {
        floors.push(fix.floor.unwrap_or_default().to_string());
        ControlFlow::<()>::Continue(())
    };
    history.fixes(&Filter::default(), step_ms, take).unwrap();
    floors
}

#[test]
fn a_thinned_track_keeps_every_change_of_floor() {
    let floors = ["down", "down", "up", "up", "down", "down"];
    let records: Vec<_> = (floors.iter().zip(0..))
        .map(|(it, s)| fix_on(it, s))
        .collect();
    let (_folder, history) = history(&records);
    assert_eq!(floors_of_track(&history, 0), floors);
    assert_eq!(floors_of_track(&history, 3_600_000), ["down", "up", "down"]);
    let then = history.places_at(at(3), Duration::from_secs(9)).unwrap();
    assert_eq!(then[0].fix.floor, Some(name("up")));
    let last = history.last_known(&Filter::default(), 9).unwrap();
    assert_eq!(last[0].located.fix.floor, name("down"));
}

#[test]
fn the_past_follows_a_floor_that_is_named_and_two_that_swap_names() {
    let renamed = |names: &[(&str, &str)]| {
        Record::FloorsRenamed(names.iter().map(|(a, b)| (name(a), name(b))).collect())
    };
    let (_folder, mut history) = history(&[fix_on("", 0)]);
    assert_eq!(history.floors().unwrap(), []);
    let named = [renamed(&[("", "a")]), fix_on("b", 1), fix_on("a", 2)];
    history.append(&named).unwrap();
    assert_eq!(floors_of_track(&history, 0), ["a", "b", "a"]);
    let swapped = [renamed(&[("A", "b"), ("b", "a")]), fix_on("", 3)];
    history.append(&swapped).unwrap();
    assert_eq!(floors_of_track(&history, 0), ["b", "a", "b", ""]);
}

#[test]
fn upgrading_reads_no_fix_and_leaves_a_sound_file() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join(FILE_NAME);
    let old = Connection::open(&path).unwrap();
    let format_2 = format!(
        "{} PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = 2;
         INSERT INTO tags VALUES (1, 'a', 0, 0, 0, 700, 'north', 0, 0, 0);
         WITH RECURSIVE times(ms) AS (SELECT 1 UNION ALL SELECT ms + 1 FROM times LIMIT 20000)
         INSERT INTO fixes SELECT ms, 0, 1, 0, 0, 700, 0 FROM times;",
        MIGRATIONS[..2].concat()
    );
    old.execute_batch(&format_2).unwrap();

    // The last pages hold fixes, so with those spoilt, reading them all would fail.
    let (spoilt, mut bytes) = (folder.path().join("spoilt"), std::fs::read(&path).unwrap());
    let end = bytes.len();
    bytes[end - 40_960..].fill(0xff);
    std::fs::write(&spoilt, bytes).unwrap();
    assert_eq!(History::create(&spoilt).unwrap().version, VERSION);

    let mut history = History::create(&path).unwrap();
    history.append(&[fix_on("up", 0)]).unwrap();
    let floors = floors_of_track(&history, 0);
    assert_eq!(
        (floors.len(), &*floors[0], &*floors[20_000]),
        (20_001, "", "up")
    );
    // A connection from before the upgrade sees the new column too.
    let sql = "SELECT sum(floor), (SELECT * FROM pragma_integrity_check) FROM fixes";
    let found: (i64, String) = old.query_one(sql, [], |row| row.try_into()).unwrap();
    assert_eq!(found, (1, "ok".to_owned()));
}
