-- The conversations that have an outcome, as contrast last read them. finding says why a failed one has no signal.
CREATE TABLE run (
  conversation_id TEXT PRIMARY KEY,
  agent TEXT NOT NULL,
  task TEXT NOT NULL,
  failed INTEGER NOT NULL,
  ended_at INTEGER NOT NULL,
  due INTEGER NOT NULL,
  finding TEXT NOT NULL DEFAULT ''
) STRICT, WITHOUT ROWID;
CREATE INDEX run_task ON run (agent, task, failed, ended_at);
CREATE INDEX run_due ON run (agent, task) WHERE due;

-- The runs that a failed one's signals rest on or quote. nearest marks the one that is shown beside it.
CREATE TABLE run_peer (
  conversation_id TEXT NOT NULL, peer_id TEXT NOT NULL, nearest INTEGER NOT NULL, PRIMARY KEY (conversation_id, peer_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX run_peer_peer ON run_peer (peer_id);

-- What runs are found by where the task will not do: the hash of their agent and of a record that they touched.
CREATE TABLE run_record (
  record TEXT NOT NULL, failed INTEGER NOT NULL, ended_at INTEGER NOT NULL, conversation_id TEXT NOT NULL,
  PRIMARY KEY (record, failed, ended_at, conversation_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX run_record_conversation ON run_record (conversation_id);

-- The tasks, and the records, whose runs have changed since their failed ones were contrasted.
CREATE TABLE run_news (
  agent TEXT NOT NULL, task TEXT NOT NULL, record TEXT NOT NULL, PRIMARY KEY (agent, task, record)
) STRICT, WITHOUT ROWID;

-- The threshold under which an agent's runs were read.
CREATE TABLE run_basis (agent TEXT PRIMARY KEY, failed_below REAL NOT NULL) STRICT, WITHOUT ROWID;

CREATE TABLE tool_effect (
  agent TEXT NOT NULL,
  name TEXT NOT NULL,
  effect TEXT NOT NULL,
  read_only INTEGER,
  calls INTEGER NOT NULL,
  lookups INTEGER NOT NULL,
  PRIMARY KEY (agent, name)
) STRICT, WITHOUT ROWID;

-- Signals that quote an erased conversation go with it, and what is left of its task is contrasted again.
CREATE TRIGGER run_erased AFTER DELETE ON conversation WHEN old.outcome IS NOT NULL BEGIN
  DELETE FROM signal
  WHERE source = 'contrast' AND conversation_id IN (SELECT conversation_id FROM run_peer WHERE peer_id = old.id);
  UPDATE run SET due = 1 WHERE conversation_id IN (SELECT conversation_id FROM run_peer WHERE peer_id = old.id);
  DELETE FROM run_peer WHERE peer_id = old.id;
  DELETE FROM run WHERE conversation_id = old.id;
  DELETE FROM run_record WHERE conversation_id = old.id;
  INSERT OR IGNORE INTO run_news (agent, task, record) SELECT old.agent, old.task, ''
  WHERE old.task <> '' AND EXISTS (SELECT 1 FROM run WHERE agent = old.agent AND task = old.task);
  DELETE FROM run_news WHERE agent = old.agent AND task = old.task AND old.task <> ''
    AND NOT EXISTS (SELECT 1 FROM run WHERE agent = old.agent AND task = old.task);
END;
