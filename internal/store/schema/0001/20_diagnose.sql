-- pattern_id is empty until the signal is grouped. evidence and detail are blobs.
CREATE TABLE signal (
  id TEXT PRIMARY KEY,
  agent TEXT NOT NULL,
  conversation_id TEXT NOT NULL,
  turn_id TEXT NOT NULL,
  call_id TEXT NOT NULL,
  tool_call_id TEXT NOT NULL,
  pattern_id TEXT NOT NULL,
  at INTEGER NOT NULL,
  source TEXT NOT NULL,
  kind TEXT NOT NULL,
  severity TEXT NOT NULL,
  evidence BLOB,
  detail BLOB,
  seq INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX signal_pattern ON signal (pattern_id, conversation_id, at);
CREATE INDEX signal_conversation ON signal (conversation_id);
CREATE INDEX signal_seq ON signal (seq);

CREATE TABLE pattern (
  id TEXT PRIMARY KEY,
  agent TEXT NOT NULL,
  kind TEXT NOT NULL,
  cause TEXT NOT NULL,
  title TEXT NOT NULL,
  template TEXT NOT NULL,
  status TEXT NOT NULL,
  severity TEXT NOT NULL,
  signals INTEGER NOT NULL DEFAULT 0,
  conversations INTEGER NOT NULL DEFAULT 0,
  first_seen INTEGER,
  last_seen INTEGER,
  score REAL NOT NULL DEFAULT 0,
  stale INTEGER NOT NULL DEFAULT 0 -- its counts need to be taken again
) STRICT, WITHOUT ROWID;
CREATE INDEX pattern_agent ON pattern (agent, score);

CREATE TRIGGER signal_retracted AFTER DELETE ON signal BEGIN
  UPDATE pattern SET stale = 1 WHERE id = old.pattern_id;
END;

-- The grouping keys that lead to a pattern.
CREATE TABLE pattern_key (key TEXT PRIMARY KEY, pattern_id TEXT NOT NULL) STRICT, WITHOUT ROWID;

-- The latest change in each conversation that the detectors have read.
CREATE TABLE scanned (conversation_id TEXT PRIMARY KEY, seq INTEGER NOT NULL) STRICT, WITHOUT ROWID;
