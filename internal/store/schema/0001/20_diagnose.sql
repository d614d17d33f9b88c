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
CREATE INDEX signal_latest ON signal (pattern_id, at);

-- Finds what is new in a conversation that never ends.
CREATE INDEX turn_changed ON turn (conversation_id, seq);

-- Finds a looping agent's few heartbeats, metrics and runs among its many events.
CREATE INDEX event_declared ON event (agent, lower(kind), at, ord) WHERE lower(kind) IN ('heartbeat', 'metric', 'run_start', 'exit');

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
  harm REAL NOT NULL DEFAULT 0, -- the score before it fades with age
  wasted_tokens INTEGER,
  outcome_gap REAL, -- how much worse its conversations end than the agent's others, from -1 to 1
  merged_into TEXT NOT NULL DEFAULT '',
  stale INTEGER NOT NULL DEFAULT 0 -- its title and its harm need to be worked out again
) STRICT, WITHOUT ROWID;
CREATE INDEX pattern_agent ON pattern (agent, score);
CREATE INDEX pattern_stale ON pattern (stale) WHERE stale;

-- Triggers keep the counts, so that a new signal costs the same however many its pattern has.
CREATE TRIGGER signal_added AFTER INSERT ON signal WHEN new.pattern_id <> '' BEGIN
  UPDATE pattern SET stale = 1, signals = signals + 1, conversations = conversations + (new.conversation_id <> ''
    AND NOT EXISTS (SELECT 1 FROM signal WHERE pattern_id = new.pattern_id AND conversation_id = new.conversation_id AND id <> new.id))
  WHERE id = new.pattern_id;
END;

CREATE TRIGGER signal_moved AFTER UPDATE OF pattern_id ON signal WHEN old.pattern_id <> new.pattern_id BEGIN
  UPDATE pattern SET stale = 1, signals = signals - 1, conversations = conversations - (old.conversation_id <> ''
    AND NOT EXISTS (SELECT 1 FROM signal WHERE pattern_id = old.pattern_id AND conversation_id = old.conversation_id))
  WHERE id = old.pattern_id;
  UPDATE pattern SET stale = 1, signals = signals + 1, conversations = conversations + (new.conversation_id <> ''
    AND NOT EXISTS (SELECT 1 FROM signal WHERE pattern_id = new.pattern_id AND conversation_id = new.conversation_id AND id <> new.id))
  WHERE id = new.pattern_id;
END;

CREATE TRIGGER signal_retracted AFTER DELETE ON signal BEGIN
  UPDATE pattern SET stale = 1, signals = signals - 1, conversations = conversations - (old.conversation_id <> ''
    AND NOT EXISTS (SELECT 1 FROM signal WHERE pattern_id = old.pattern_id AND conversation_id = old.conversation_id))
  WHERE id = old.pattern_id;
END;

-- The wordings that lead to a pattern. Only shapes of one family and size can share a template.
CREATE TABLE pattern_key (
  key TEXT PRIMARY KEY,
  pattern_id TEXT NOT NULL,
  founded TEXT NOT NULL, -- the id that the wording has as a pattern of its own
  agent TEXT NOT NULL,
  family TEXT NOT NULL,
  size INTEGER NOT NULL,
  shape TEXT NOT NULL,
  template TEXT NOT NULL,
  placed INTEGER NOT NULL, -- a person put it here, so grouping leaves it
  conversation_id TEXT NOT NULL -- where the shape was first seen
) STRICT, WITHOUT ROWID;
CREATE INDEX pattern_key_family ON pattern_key (agent, family, size);
CREATE INDEX pattern_key_pattern ON pattern_key (pattern_id);

CREATE TABLE pattern_vector (pattern_id TEXT PRIMARY KEY, model TEXT NOT NULL, vector BLOB NOT NULL) STRICT;

CREATE TRIGGER pattern_deleted AFTER DELETE ON pattern BEGIN
  DELETE FROM pattern_key WHERE pattern_id = old.id;
  DELETE FROM pattern_vector WHERE pattern_id = old.id;
END;

-- The latest change in each conversation that the detectors have read.
CREATE TABLE scanned (conversation_id TEXT PRIMARY KEY, seq INTEGER NOT NULL) STRICT, WITHOUT ROWID;

-- The patterns that were put to an agent in pending.json. seq is when it was last asked.
CREATE TABLE pending (
  pattern_id TEXT PRIMARY KEY,
  agent TEXT NOT NULL,
  since INTEGER NOT NULL,
  seq INTEGER NOT NULL,
  escalations INTEGER NOT NULL DEFAULT 0,
  answer TEXT,
  answered_at INTEGER,
  answered_signals INTEGER -- how many signals the pattern had then
) STRICT, WITHOUT ROWID;

-- What search can find: a turn or an event. Its words are in passage_words, and its text stays in blobs.
CREATE TABLE passage (
  n INTEGER PRIMARY KEY,
  id TEXT NOT NULL UNIQUE,
  is_event INTEGER NOT NULL,
  agent TEXT NOT NULL,
  conversation_id TEXT NOT NULL,
  seq INTEGER NOT NULL
) STRICT;
CREATE INDEX passage_conversation ON passage (conversation_id, is_event, seq);
CREATE VIRTUAL TABLE passage_words USING fts5 (text, content = '', contentless_delete = 1, tokenize = 'porter unicode61 remove_diacritics 2');
CREATE TABLE passage_vector (n INTEGER PRIMARY KEY, model TEXT NOT NULL, vector BLOB NOT NULL) STRICT;

CREATE TRIGGER passage_deleted AFTER DELETE ON passage BEGIN
  DELETE FROM passage_words WHERE rowid = old.n;
  DELETE FROM passage_vector WHERE n = old.n;
END;
