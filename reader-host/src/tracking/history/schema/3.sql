-- From format 2 to 3.

-- Fixes refer to a floor by its number, which takes less room and lets it be renamed at once. The
-- only floor of a site has an empty name. Renaming can leave several rows with one name.
CREATE TABLE floors (
    id   INTEGER PRIMARY KEY,
    name TEXT NOT NULL
) STRICT;
INSERT INTO floors VALUES (0, '');

ALTER TABLE tags ADD COLUMN floor INTEGER NOT NULL DEFAULT 0;

-- `ADD COLUMN` would check every row of a strict table, which can take minutes. It changes no row,
-- so the column is added to the table's text, in the way that SQLite documents for such changes.
-- The statements above have raised the schema's version, so other connections will read it anew.
PRAGMA writable_schema = ON;
UPDATE sqlite_schema
SET sql = replace(sql, 'PRIMARY KEY', 'floor INTEGER NOT NULL DEFAULT 0, PRIMARY KEY')
WHERE name = 'fixes';
PRAGMA writable_schema = RESET;
