-- state is JSON, from which a sweep resumes.
CREATE TABLE sweep (
  id TEXT NOT NULL PRIMARY KEY,
  agent TEXT NOT NULL,
  repository TEXT NOT NULL,
  started_at INTEGER NOT NULL,
  finished_at INTEGER,
  state TEXT NOT NULL
) STRICT;

-- One worker on one file. Its id is that of its conversation. round counts the attempts on that file.
CREATE TABLE sweep_attempt (
  id TEXT NOT NULL PRIMARY KEY,
  sweep_id TEXT NOT NULL,
  at INTEGER NOT NULL,
  file TEXT NOT NULL,
  round INTEGER NOT NULL,
  strategy TEXT NOT NULL,
  outcome TEXT NOT NULL,
  reason TEXT NOT NULL,
  findings INTEGER NOT NULL,
  fixed INTEGER NOT NULL,
  tokens INTEGER,
  cost_usd REAL
) STRICT;
CREATE INDEX sweep_attempt_sweep ON sweep_attempt (sweep_id);

-- An attempt's findings, by the linter's rule.
CREATE TABLE sweep_rule (
  rule TEXT NOT NULL,
  attempt_id TEXT NOT NULL,
  findings INTEGER NOT NULL,
  fixed INTEGER NOT NULL,
  PRIMARY KEY (rule, attempt_id)
) STRICT, WITHOUT ROWID;

CREATE VIEW sweeps AS
SELECT id, agent, repository, whet_time(started_at) AS started_at, whet_time(finished_at) AS finished_at, state ->> 'branch' AS branch,
  state ->> 'findings' AS findings, (state ->> 'findings') - (state ->> 'remaining') AS fixed, state ->> 'remaining' AS remaining,
  state ->> 'fixed_by_linter' AS fixed_by_linter, nullif(state ->> 'stopped', '') AS stopped,
  (SELECT count(*) FROM sweep_attempt WHERE sweep_id = s.id) AS attempts,
  (SELECT sum(tokens) FROM sweep_attempt WHERE sweep_id = s.id) AS tokens,
  (SELECT sum(cost_usd) FROM sweep_attempt WHERE sweep_id = s.id) AS cost_usd
FROM sweep s;

CREATE VIEW sweep_attempts AS
SELECT id, sweep_id, whet_time(at) AS at, file, round, strategy, outcome, nullif(reason, '') AS reason, findings, fixed, tokens, cost_usd
FROM sweep_attempt;
