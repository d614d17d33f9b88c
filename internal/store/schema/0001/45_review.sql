-- What a person should know before approving a change. Any note keeps it from auto-apply.
CREATE TABLE change_note (change_id TEXT NOT NULL, is_conflict INTEGER NOT NULL, text TEXT NOT NULL, UNIQUE (change_id, text)) STRICT;

-- The signal that a change answers, through which it finds its pattern once the signal is grouped.
CREATE TABLE change_signal (change_id TEXT PRIMARY KEY, signal_id TEXT NOT NULL) STRICT, WITHOUT ROWID;

-- What a model stage has read: a turn, an event or a signal, as it stood at seq.
CREATE TABLE examined (
  stage TEXT NOT NULL,
  id TEXT NOT NULL,
  conversation_id TEXT NOT NULL,
  seq INTEGER NOT NULL,
  PRIMARY KEY (stage, id)
) STRICT, WITHOUT ROWID;
CREATE INDEX examined_conversation ON examined (conversation_id);

CREATE TABLE review (
  id TEXT NOT NULL PRIMARY KEY,
  agent TEXT NOT NULL,
  at INTEGER NOT NULL,
  kind TEXT NOT NULL,
  critical INTEGER NOT NULL,
  warnings INTEGER NOT NULL,
  suggestions INTEGER NOT NULL,
  markdown TEXT NOT NULL,
  json TEXT NOT NULL
) STRICT;

-- The conversations that a report quotes.
CREATE TABLE review_source (conversation_id TEXT NOT NULL, review_id TEXT NOT NULL, PRIMARY KEY (conversation_id, review_id)) STRICT, WITHOUT ROWID;

CREATE TRIGGER reviewed_conversation_deleted AFTER DELETE ON conversation BEGIN
  DELETE FROM review WHERE id IN (SELECT review_id FROM review_source WHERE conversation_id = old.id);
  DELETE FROM review_source WHERE conversation_id = old.id;
  DELETE FROM examined WHERE conversation_id = old.id;
END;

CREATE TRIGGER noted_change_deleted AFTER DELETE ON change BEGIN
  DELETE FROM change_note WHERE change_id = old.id;
  DELETE FROM change_signal WHERE change_id = old.id;
END;

-- Forgetting a change empties its rationale. What else quotes it goes too.
CREATE TRIGGER noted_change_forgotten AFTER UPDATE OF rationale ON change WHEN new.rationale = '' BEGIN
  DELETE FROM change_note WHERE change_id = old.id;
  UPDATE change_note SET text = 'It contradicts a rule that has been forgotten (' || rowid || ').' WHERE instr(text, old.id);
  UPDATE change SET fold = '' WHERE id = old.id;
END;

CREATE VIEW reviews AS
SELECT id, agent, whet_time(at) AS at, kind, critical, warnings, suggestions, markdown, json FROM review;
