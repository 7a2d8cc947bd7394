-- From format 3 to 4.

-- Each raising and clearing of an alert. The ids are from the same run as those of `events`, and
-- `event_ids` speaks for both tables.
CREATE TABLE alerts (
    id        INTEGER PRIMARY KEY,
    time_ms   INTEGER NOT NULL,
    state     TEXT NOT NULL,
    name      TEXT NOT NULL,
    condition TEXT NOT NULL,
    tag       TEXT NOT NULL,
    zone      TEXT,
    since_ms  INTEGER NOT NULL,
    tag_name  TEXT,
    tag_group TEXT
) STRICT;
CREATE INDEX alert_times ON alerts (time_ms);

-- The conditions that hold now. `raised_ms` is NULL until one has held for long enough.
CREATE TABLE episodes (
    name      TEXT NOT NULL,
    condition TEXT NOT NULL,
    tag       TEXT NOT NULL,
    zone      TEXT,
    since_ms  INTEGER NOT NULL,
    raised_ms INTEGER,
    PRIMARY KEY (tag, name)
) STRICT, WITHOUT ROWID;

-- How far each webhook has got. Its URL may be a secret, so it is known by the URL's SHA-256.
CREATE TABLE deliveries (
    url_hash BLOB NOT NULL,
    last_id  INTEGER NOT NULL
) STRICT;
