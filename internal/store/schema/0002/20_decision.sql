-- Who decided what, and why. subject is the id of a change or a pattern, or a version as AGENT@NUMBER.
CREATE TABLE decision (
  at INTEGER NOT NULL,
  operator TEXT NOT NULL,
  action TEXT NOT NULL,
  subject TEXT NOT NULL,
  agent TEXT NOT NULL,
  reason TEXT NOT NULL
) STRICT;
CREATE INDEX decision_subject ON decision (subject);

CREATE VIEW decisions AS
SELECT rowid AS id, whet_time(at) AS at, operator, action, subject, nullif(reason, '') AS reason, agent FROM decision;

-- When an agent was first given a change. Capture learns of it, and a change is written by deciding alone.
CREATE TABLE delivery (change_id TEXT PRIMARY KEY, at INTEGER NOT NULL) STRICT, WITHOUT ROWID;
INSERT INTO delivery (change_id, at) SELECT id, reached_at FROM change WHERE reached_at IS NOT NULL;

DROP VIEW changes;
DROP VIEW trials;
ALTER TABLE change DROP COLUMN reached_at;

CREATE VIEW changes AS
SELECT id, agent, kind, status, nullif(pattern_id, '') AS pattern_id, text, confidence, author, audience,
  nullif(name, '') AS name, nullif(trigger, '') AS trigger, nullif(replaces, '') AS replaces,
  nullif(rationale, '') AS rationale, nullif(reason, '') AS reason,
  whet_time(created_at) AS created_at, whet_time(decided_at) AS decided_at,
  (SELECT whet_time(at) FROM delivery WHERE change_id = id) AS reached_at
FROM change;
