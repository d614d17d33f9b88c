-- A model or an evaluator has looked for failures here. An empty turn_id stands for every turn, and an empty kind
-- for every kind. seq is the turn's when it was read. What the detectors have read is in scanned.
CREATE TABLE reading (
  conversation_id TEXT NOT NULL,
  reader TEXT NOT NULL,
  turn_id TEXT NOT NULL,
  kind TEXT NOT NULL,
  seq INTEGER NOT NULL,
  PRIMARY KEY (conversation_id, reader, turn_id, kind)
) STRICT, WITHOUT ROWID;
-- The critic's marks are left out, since it also marked turns that it was not shown.
INSERT INTO reading (conversation_id, reader, turn_id, kind, seq)
  SELECT conversation_id, 'model', id, '', seq FROM examined WHERE stage = 'review';

CREATE VIEW readings AS
SELECT conversation_id, agent, reader, nullif(turn_id, '') AS turn_id, nullif(kind, '') AS kind
FROM reading JOIN conversation ON id = conversation_id;

-- A conversation without a pin whose log shows that it had a change, from the turn that began at since.
CREATE TABLE exposure (
  conversation_id TEXT NOT NULL,
  change_id TEXT NOT NULL,
  since INTEGER NOT NULL,
  PRIMARY KEY (conversation_id, change_id)
) STRICT, WITHOUT ROWID;

-- The minutes since 1970 in which a gate ran.
CREATE TABLE gate_run (
  change_id TEXT NOT NULL, minute INTEGER NOT NULL, PRIMARY KEY (change_id, minute)
) STRICT, WITHOUT ROWID;

-- progress is JSON: how far the trial has looked.
ALTER TABLE trial ADD COLUMN progress TEXT NOT NULL DEFAULT '{}';
UPDATE trial SET progress = json_object('watched', seq) WHERE NOT open AND seq > 1e12;
ALTER TABLE trial DROP COLUMN seq;

-- counted has a bit for each measure that has counted the conversation; failed stays NULL until the target has.
-- due says that it has to be looked at, for the first time or because something about it is new.
ALTER TABLE trial_entry ADD COLUMN counted INTEGER NOT NULL DEFAULT 0;
ALTER TABLE trial_entry ADD COLUMN due INTEGER NOT NULL DEFAULT 1;
UPDATE trial_entry SET counted = 15, due = 0 WHERE failed IS NOT NULL;
CREATE INDEX trial_due ON trial_entry (change_id, assigned_at) WHERE due;

CREATE VIEW trials AS
SELECT change_id, method, verdict,
  tally ->> '$.target.treated' AS treated, tally ->> '$.target.treated_failures' AS treated_failures,
  tally ->> '$.target.held_back' AS held_back, tally ->> '$.target.held_back_failures' AS held_back_failures,
  t.agent, c.pattern_id, iif(open AND method = 'randomised', holdback, 0) AS holdback, open,
  finding ->> 'effect' AS effect, finding ->> 'effect_low' AS effect_low, finding ->> 'effect_high' AS effect_high,
  finding ->> 'needed' AS conversations_needed,
  iif(method = 'observational', design ->> '$.before.triggered', NULL) AS before,
  iif(method = 'observational', design ->> '$.before.failures', NULL) AS before_failures,
  (SELECT whet_time(at) FROM delivery WHERE change_id = c.id) AS started_at,
  whet_time(t.decided_at) AS decided_at, summary,
  ifnull(tally ->> 'pending', 0) AS pending,
  iif(design ->> 'by_outcome', 'outcome', 'pattern') AS target
FROM trial t JOIN change c ON c.id = change_id;

-- A trial's summary is written by cycles, and until the next one it would go on saying that its change has not arrived.
CREATE TRIGGER change_delivered AFTER INSERT ON delivery BEGIN
  UPDATE trial SET summary = 'The change has reached ' || agent || '. Counting starts with the next cycle.'
  WHERE change_id = new.change_id AND open;
END;
