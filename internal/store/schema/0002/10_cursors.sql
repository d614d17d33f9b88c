-- cursors keeps only positions in the sequence. Everything else that format 1 kept there moves to a table of its own.

-- How many bytes of a journal segment are stored.
CREATE TABLE journal_offset (segment TEXT PRIMARY KEY, bytes INTEGER NOT NULL) STRICT, WITHOUT ROWID;
INSERT INTO journal_offset (segment, bytes) SELECT substr(name, 9), position FROM cursors WHERE name GLOB 'journal:*';
DELETE FROM cursors WHERE name GLOB 'journal:*';

-- The next record to read from a partition. Format 1 wrote fleet:TOPIC:PARTITION, or fleet:TOPIC for a topic of one
-- partition. A topic's name has a dot and no colon; the cursors fleet:TABLE have neither.
CREATE TABLE kafka_offset (
  topic TEXT NOT NULL, partition INTEGER NOT NULL, next INTEGER NOT NULL, PRIMARY KEY (topic, partition)
) STRICT, WITHOUT ROWID;
INSERT INTO kafka_offset (topic, partition, next)
  SELECT substr(place, 1, instr(place, ':') - 1), CAST(substr(place, instr(place, ':') + 1) AS INTEGER), position
  FROM (SELECT substr(name, 7) || ':0' AS place, position FROM cursors WHERE name GLOB 'fleet:*.*');
DELETE FROM cursors WHERE name GLOB 'fleet:*.*';

-- When a job last ran.
CREATE TABLE last_run (job TEXT PRIMARY KEY, at INTEGER NOT NULL) STRICT, WITHOUT ROWID;
INSERT INTO last_run (job, at) SELECT name, position FROM cursors
  WHERE name = 'pruned_at' OR name GLOB 'daily:*' OR name GLOB 'weekly:*' OR name GLOB 'harvester/*'
    OR name GLOB 'critic-burst:*';
DELETE FROM cursors WHERE name IN (SELECT job FROM last_run);
UPDATE last_run SET job = 'prune' WHERE job = 'pruned_at';

-- What holds of the store. A flag is set while it has a row.
CREATE TABLE flag (name TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;
INSERT INTO flag (name)
  SELECT iif(name = 'litter', iif(position = 2, 'litter_in_free_pages', 'litter_in_blobs'), name) FROM cursors
  WHERE position <> 0 AND (name IN ('sample', 'litter') OR name GLOB 'replay:*');
DELETE FROM cursors WHERE name IN ('sample', 'litter') OR name GLOB 'replay:*';

-- Numbers that only grow.
CREATE TABLE counter (name TEXT PRIMARY KEY, value INTEGER NOT NULL) STRICT, WITHOUT ROWID;
INSERT INTO counter (name, value) SELECT iif(name = 'erasure', 'erasures', 'passages'), position FROM cursors
  WHERE name IN ('erasure', 'index_passages');
DELETE FROM cursors WHERE name IN ('erasure', 'index_passages');

-- Up to which passage an agent's turns have a model's vectors. Format 1 wrote embed/HASH/MODEL.
CREATE TABLE embedded (
  agent_hash TEXT PRIMARY KEY, model TEXT NOT NULL, passage INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
INSERT OR REPLACE INTO embedded (agent_hash, model, passage)
  SELECT substr(place, 1, instr(place, '/') - 1), substr(place, instr(place, '/') + 1), position
  FROM (SELECT substr(name, 7) AS place, position FROM cursors WHERE name GLOB 'embed/*');
DELETE FROM cursors WHERE name GLOB 'embed/*';
