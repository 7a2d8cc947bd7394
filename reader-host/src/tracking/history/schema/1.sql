-- Times are milliseconds since 1970, UTC. Lengths are whole millimetres, which take less room.

-- Each tag with its last fix.
CREATE TABLE tags (
    id        INTEGER PRIMARY KEY,
    name      TEXT NOT NULL UNIQUE,
    time_ms   INTEGER NOT NULL,
    x_mm      INTEGER NOT NULL,
    y_mm      INTEGER NOT NULL,
    radius_mm INTEGER NOT NULL,
    input     TEXT NOT NULL,
    period_ms INTEGER NOT NULL
) STRICT;

-- In order of time alone. An index by tag would rewrite a page for every tag at every commit,
-- which wears out an SD card; without one, a commit only appends.
CREATE TABLE fixes (
    time_ms   INTEGER NOT NULL,
    serial    INTEGER NOT NULL,
    tag       INTEGER NOT NULL,
    x_mm      INTEGER NOT NULL,
    y_mm      INTEGER NOT NULL,
    radius_mm INTEGER NOT NULL,
    PRIMARY KEY (time_ms, serial)
) STRICT, WITHOUT ROWID;

CREATE TABLE events (
    id      INTEGER PRIMARY KEY,
    time_ms INTEGER NOT NULL,
    tag     TEXT NOT NULL,
    zone    TEXT NOT NULL,
    type    TEXT NOT NULL,
    cause   TEXT NOT NULL
) STRICT;

-- From an entry to its exit. `left_ms` is NULL while the tag is still inside.
CREATE TABLE visits (
    tag        TEXT NOT NULL,
    zone       TEXT NOT NULL,
    entered_ms INTEGER NOT NULL,
    left_ms    INTEGER
) STRICT;
CREATE UNIQUE INDEX open_visits ON visits (tag, zone) WHERE left_ms IS NULL;
CREATE INDEX closed_visits ON visits (left_ms) WHERE left_ms IS NOT NULL;

-- A tag keeps its zones while the reader is off or blind, but nobody knows that it was there. No tag
-- reports more rarely than every ten minutes, so a longer gap in its fixes splits its visits.
CREATE TRIGGER unwatched_time AFTER UPDATE OF time_ms ON tags
WHEN new.time_ms - old.time_ms > 15 * 60 * 1000
BEGIN
    INSERT INTO visits (tag, zone, entered_ms, left_ms)
        SELECT tag, zone, entered_ms, max(entered_ms, old.time_ms) FROM visits
        WHERE tag = new.name AND left_ms IS NULL;
    UPDATE visits SET entered_ms = new.time_ms WHERE tag = new.name AND left_ms IS NULL;
END;

-- One row. Every event with an id above `complete_after` is in `events`, unless its tag was erased.
CREATE TABLE event_ids (
    complete_after INTEGER NOT NULL,
    newest         INTEGER NOT NULL
) STRICT;
INSERT INTO event_ids VALUES (0, 0);
