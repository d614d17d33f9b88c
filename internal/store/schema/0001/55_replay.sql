-- One replayed turn. Replays are never calls, so they stay out of production figures. attempts is a blob of JSON.
CREATE TABLE replay (
  id TEXT NOT NULL PRIMARY KEY,
  run_id TEXT NOT NULL,
  at INTEGER NOT NULL,
  agent TEXT NOT NULL,
  conversation_id TEXT NOT NULL,
  turn_id TEXT NOT NULL,
  change_id TEXT NOT NULL,
  change_text TEXT NOT NULL, -- a hash, which shows that the change was edited since
  version INTEGER NOT NULL,
  pattern_id TEXT NOT NULL,
  known_bad INTEGER NOT NULL,
  partial INTEGER NOT NULL,
  verdict TEXT NOT NULL,
  diagnosis TEXT NOT NULL,
  place TEXT NOT NULL,
  divergences INTEGER NOT NULL,
  note TEXT NOT NULL,
  attempts BLOB
) STRICT;
CREATE INDEX replay_run ON replay (run_id);
CREATE INDEX replay_change ON replay (change_id);
CREATE INDEX replay_turn ON replay (turn_id);

-- The regression suite. passed is whether a known-bad turn has been seen fixed, after which failing again is a regression.
CREATE TABLE suite (turn_id TEXT PRIMARY KEY, agent TEXT NOT NULL, conversation_id TEXT NOT NULL, passed INTEGER NOT NULL) STRICT, WITHOUT ROWID;

CREATE TABLE playbook (agent TEXT PRIMARY KEY, state TEXT NOT NULL) STRICT, WITHOUT ROWID;

CREATE VIEW replays AS
SELECT id, run_id, whet_time(at) AS at, agent, conversation_id, turn_id, nullif(change_id, '') AS change_id, version,
  nullif(pattern_id, '') AS pattern_id, known_bad, partial, verdict, nullif(diagnosis, '') AS diagnosis, nullif(place, '') AS place,
  divergences, note, (SELECT whet_text(data) FROM blobs WHERE hash = attempts) AS attempts
FROM replay;
