CREATE TABLE change (
  id TEXT NOT NULL PRIMARY KEY,
  agent TEXT NOT NULL,
  kind TEXT NOT NULL,
  status TEXT NOT NULL,
  pattern_id TEXT NOT NULL,
  name TEXT NOT NULL,
  trigger TEXT NOT NULL,
  text TEXT NOT NULL,
  audience TEXT NOT NULL,
  replaces TEXT NOT NULL,
  confidence REAL,
  author TEXT NOT NULL,
  rationale TEXT NOT NULL,
  reason TEXT NOT NULL DEFAULT '',
  created_at INTEGER NOT NULL,
  decided_at INTEGER,
  reached_at INTEGER,
  fold TEXT NOT NULL DEFAULT '',
  shared TEXT NOT NULL DEFAULT ''
) STRICT;
CREATE INDEX change_agent ON change (agent, status);
CREATE INDEX change_pattern ON change (pattern_id);

-- The conversations that a change was derived from.
CREATE TABLE change_source (
  change_id TEXT NOT NULL,
  conversation_id TEXT NOT NULL,
  PRIMARY KEY (change_id, conversation_id)
) STRICT, WITHOUT ROWID;

CREATE TABLE version (
  agent TEXT NOT NULL,
  number INTEGER NOT NULL,
  created_at INTEGER NOT NULL,
  reason TEXT NOT NULL,
  PRIMARY KEY (agent, number)
) STRICT, WITHOUT ROWID;

CREATE TABLE version_entry (
  agent TEXT NOT NULL,
  number INTEGER NOT NULL,
  position INTEGER NOT NULL,
  change_id TEXT NOT NULL,
  holdback REAL NOT NULL,
  PRIMARY KEY (agent, number, position)
) STRICT, WITHOUT ROWID;

-- The text of each plain file as Whet last wrote or read it, against which a
-- person's edit shows. pending is text that is being written, and counts as Whet's own.
CREATE TABLE plain_file (
  agent TEXT NOT NULL,
  name TEXT NOT NULL,
  text TEXT NOT NULL,
  pending TEXT,
  PRIMARY KEY (agent, name)
) STRICT, WITHOUT ROWID;
