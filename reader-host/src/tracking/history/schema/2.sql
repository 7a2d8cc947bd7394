-- From format 1 to 2.

-- 1 for a fix beyond the site's outline.
ALTER TABLE fixes ADD COLUMN outside INTEGER NOT NULL DEFAULT 0;
ALTER TABLE tags ADD COLUMN outside INTEGER NOT NULL DEFAULT 0;

-- None of the tag's fixes is dated after both this and `time_ms`, even if the clock stepped back.
ALTER TABLE tags ADD COLUMN ahead_ms INTEGER NOT NULL DEFAULT 0;

-- A clock that steps leaves events out of order, so they cannot expire by id.
CREATE INDEX event_times ON events (time_ms);

-- The stretches of time that the system clock has run through without a leap, in that order.
CREATE TABLE spans (
    id      INTEGER PRIMARY KEY,
    from_ms INTEGER NOT NULL,
    to_ms   INTEGER NOT NULL
) STRICT;

-- A gap of over 15 minutes in a tag's fixes splits its visits, and so does a clock that went back
-- while the reader was off. Only a new fix sets the radius; a correction of dates does not.
DROP TRIGGER unwatched_time;
CREATE TRIGGER unwatched_time AFTER UPDATE OF radius_mm ON tags
WHEN new.time_ms - old.time_ms NOT BETWEEN -5000 AND 15 * 60 * 1000
BEGIN
    INSERT INTO visits (tag, zone, entered_ms, left_ms)
        SELECT tag, zone, entered_ms, max(entered_ms, old.time_ms) FROM visits
        WHERE tag = new.name AND left_ms IS NULL;
    UPDATE visits SET entered_ms = new.time_ms WHERE tag = new.name AND left_ms IS NULL;
END;
