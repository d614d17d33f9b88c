-- One use of `whet tune`. Tunings with the same study share their history. state is JSON, from which it resumes.
CREATE TABLE tuning (
  id TEXT NOT NULL PRIMARY KEY,
  agent TEXT NOT NULL,
  name TEXT NOT NULL,
  study TEXT NOT NULL,
  goal TEXT NOT NULL,
  started_at INTEGER NOT NULL,
  finished_at INTEGER,
  change_id TEXT NOT NULL,
  state TEXT NOT NULL
) STRICT;

-- One run of one genome. Its id is that of its conversation. fitness is NULL if it failed.
CREATE TABLE tune_run (
  id TEXT NOT NULL PRIMARY KEY,
  tuning_id TEXT NOT NULL,
  at INTEGER NOT NULL,
  generation INTEGER NOT NULL,
  purpose TEXT NOT NULL,
  genome TEXT NOT NULL,
  seed INTEGER NOT NULL,
  fitness REAL,
  failure TEXT NOT NULL
) STRICT;
CREATE INDEX tune_run_tuning ON tune_run (tuning_id);

-- What runs have found out, for later runs to read.
CREATE TABLE tune_knowledge (agent TEXT NOT NULL, text TEXT NOT NULL, conversation_id TEXT NOT NULL, UNIQUE (agent, text)) STRICT;

CREATE VIEW tunings AS
SELECT id, agent, name, goal, whet_time(started_at) AS started_at, whet_time(finished_at) AS finished_at, state ->> 'generation' AS generations,
  state -> 'incumbent' AS genome, state ->> 'fitness' AS fitness, state ->> 'start_fitness' AS start_fitness,
  json_array_length(state, '$.search.exhausted') AS plateaus, nullif(change_id, '') AS change_id
FROM tuning;

CREATE VIEW tune_runs AS
SELECT r.id, tuning_id, agent, whet_time(at) AS at, generation, purpose, genome, seed, fitness, nullif(failure, '') AS failure
FROM tune_run r JOIN tuning t ON t.id = tuning_id;
