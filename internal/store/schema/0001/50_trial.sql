CREATE INDEX pin_seq ON pin (seq);

-- design is fixed at approval. tally and finding are the evidence so far. All three are JSON.
-- A trial is open while it still counts. Its arms are drawn by the versions from first_version on.
CREATE TABLE trial (
  change_id TEXT NOT NULL PRIMARY KEY,
  agent TEXT NOT NULL,
  method TEXT NOT NULL,
  verdict TEXT NOT NULL,
  open INTEGER NOT NULL,
  holdback REAL NOT NULL,
  first_version INTEGER NOT NULL,
  design TEXT NOT NULL,
  tally TEXT NOT NULL,
  finding TEXT NOT NULL,
  summary TEXT NOT NULL,
  decided_at INTEGER,
  seq INTEGER NOT NULL -- how far it has read: a sequence number while it is observational, a time once it is only watched
) STRICT;

-- A conversation in a trial. since is 0 unless it joined midway, when its pin was renewed.
CREATE TABLE trial_entry (
  change_id TEXT NOT NULL,
  conversation_id TEXT NOT NULL,
  arm TEXT NOT NULL,
  assigned_at INTEGER NOT NULL,
  since INTEGER NOT NULL,
  failed INTEGER, -- NULL until it is counted
  report TEXT, -- what a fleet's worker saw of it, as JSON
  PRIMARY KEY (change_id, conversation_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX trial_waiting ON trial_entry (change_id, assigned_at) WHERE failed IS NULL;

CREATE VIEW trials AS
SELECT change_id, method, verdict,
  tally ->> '$.target.treated' AS treated, tally ->> '$.target.treated_failures' AS treated_failures,
  tally ->> '$.target.held_back' AS held_back, tally ->> '$.target.held_back_failures' AS held_back_failures,
  t.agent, c.pattern_id, iif(open AND method = 'randomised', holdback, 0) AS holdback, open,
  finding ->> 'effect' AS effect, finding ->> 'effect_low' AS effect_low, finding ->> 'effect_high' AS effect_high,
  finding ->> 'needed' AS conversations_needed,
  iif(method = 'observational', design ->> '$.before.triggered', NULL) AS before,
  iif(method = 'observational', design ->> '$.before.failures', NULL) AS before_failures,
  whet_time(c.reached_at) AS started_at, whet_time(t.decided_at) AS decided_at, summary
FROM trial t JOIN change c ON c.id = change_id;
