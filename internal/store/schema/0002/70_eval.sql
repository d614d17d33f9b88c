-- Two versions of an agent, compared on the operator's tasks. key is a hash of all that makes two evals the same,
-- by which an unfinished one resumes. result is JSON.
CREATE TABLE eval (
  id TEXT NOT NULL PRIMARY KEY,
  agent TEXT NOT NULL,
  key TEXT NOT NULL,
  subject TEXT NOT NULL,
  started_at INTEGER NOT NULL,
  finished_at INTEGER,
  result TEXT NOT NULL
) STRICT;
CREATE INDEX eval_key ON eval (key);

-- The changes that only its treated arm had. text is a hash, which shows that one was edited since.
CREATE TABLE eval_change (
  change_id TEXT NOT NULL, eval_id TEXT NOT NULL, text TEXT NOT NULL, PRIMARY KEY (change_id, eval_id)
) STRICT, WITHOUT ROWID;

-- ord is its place in the eval's random order. outcome is NULL after an error.
CREATE TABLE eval_run (
  eval_id TEXT NOT NULL,
  ord INTEGER NOT NULL,
  task TEXT NOT NULL,
  arm TEXT NOT NULL,
  conversation_id TEXT NOT NULL,
  outcome REAL,
  error TEXT NOT NULL,
  tokens INTEGER,
  cost_usd REAL,
  took_ms INTEGER NOT NULL,
  PRIMARY KEY (eval_id, ord)
) STRICT, WITHOUT ROWID;

CREATE VIEW evals AS
SELECT id, agent, (SELECT iif(count(*) = 1, min(change_id), NULL) FROM eval_change WHERE eval_id = id) AS change_id,
  result ->> 'verdict' AS verdict, result ->> 'pairs' AS pairs, result ->> 'tasks' AS tasks,
  (result ->> '$.treated.errors') + (result ->> '$.held_back.errors') AS errors,
  result ->> 'effect' AS effect, result ->> 'effect_low' AS effect_low, result ->> 'effect_high' AS effect_high,
  result ->> '$.treated.outcome' AS treated_outcome, result ->> '$.held_back.outcome' AS held_back_outcome,
  result ->> '$.treated.errors' AS treated_errors, result ->> '$.held_back.errors' AS held_back_errors,
  result ->> '$.treated.tokens' AS treated_tokens, result ->> '$.held_back.tokens' AS held_back_tokens,
  result ->> '$.treated.seconds' AS treated_seconds, result ->> '$.held_back.seconds' AS held_back_seconds,
  result ->> 'cost_usd' AS cost_usd, result ->> 'runs_needed' AS runs_needed, subject,
  whet_time(started_at) AS started_at, whet_time(finished_at) AS finished_at, result ->> 'summary' AS summary
FROM eval;

CREATE VIEW eval_runs AS
SELECT eval_id, agent, task, arm, conversation_id, outcome, nullif(error, '') AS error, tokens, cost_usd, took_ms
FROM eval_run JOIN eval ON id = eval_id;

-- An eval's conversation gets no signal from Whet until it is shown to diagnosis. So the faults of a change that was
-- never applied do not become the agent's, and tasks that are set aside stay unseen.
ALTER TABLE conversation ADD COLUMN shown INTEGER NOT NULL DEFAULT 0;
CREATE TRIGGER signal_unshown BEFORE INSERT ON signal WHEN new.source NOT IN ('person', 'agent', 'challenge')
  AND EXISTS (SELECT 1 FROM conversation WHERE id = new.conversation_id AND source = 'eval' AND NOT shown) BEGIN
  SELECT RAISE(IGNORE);
END;

-- An eval's conversations are no traffic, so the rollups leave them out.
DROP TRIGGER rollup_conversation_added;
CREATE TRIGGER rollup_conversation_added AFTER INSERT ON conversation WHEN new.source <> 'eval' BEGIN
  INSERT OR IGNORE INTO agent_hour (agent, hour, conversations, failed) VALUES (new.agent, new.ended_at / 3600000, 0, 0);
  UPDATE OR IGNORE agent_hour SET conversations = conversations + 1,
    failed = failed + EXISTS (SELECT 1 FROM signal WHERE conversation_id = new.id AND severity <> 'info')
  WHERE agent = new.agent AND hour = new.ended_at / 3600000;
END;

DROP TRIGGER rollup_conversation_moved;
CREATE TRIGGER rollup_conversation_moved AFTER UPDATE OF ended_at ON conversation
WHEN new.source <> 'eval' AND old.ended_at / 3600000 <> new.ended_at / 3600000 BEGIN
  UPDATE agent_hour SET conversations = conversations - 1,
    failed = failed - EXISTS (SELECT 1 FROM signal WHERE conversation_id = old.id AND severity <> 'info')
  WHERE agent = old.agent AND hour = old.ended_at / 3600000;
  INSERT INTO agent_hour (agent, hour, conversations, failed) VALUES (new.agent, new.ended_at / 3600000, 1,
    EXISTS (SELECT 1 FROM signal WHERE conversation_id = new.id AND severity <> 'info'))
  ON CONFLICT DO UPDATE SET conversations = conversations + 1, failed = failed + excluded.failed;
END;

DROP TRIGGER rollup_conversation_deleted;
CREATE TRIGGER rollup_conversation_deleted AFTER DELETE ON conversation WHEN old.source <> 'eval' BEGIN
  UPDATE agent_hour SET conversations = conversations - 1,
    failed = failed - EXISTS (SELECT 1 FROM signal WHERE conversation_id = old.id AND severity <> 'info')
  WHERE agent = old.agent AND hour = old.ended_at / 3600000;
END;

DROP TRIGGER rollup_signal_added;
CREATE TRIGGER rollup_signal_added AFTER INSERT ON signal BEGIN
  UPDATE agent_hour SET failed = failed + 1
  WHERE new.severity <> 'info'
    AND (agent, hour) = (SELECT agent, ended_at / 3600000 FROM conversation
      WHERE id = new.conversation_id AND source <> 'eval')
    AND NOT EXISTS (SELECT 1 FROM signal WHERE conversation_id = new.conversation_id AND severity <> 'info' AND id <> new.id);
  INSERT INTO pattern_hour (pattern_id, hour, signals) SELECT new.pattern_id, new.at / 3600000, 1
  WHERE new.pattern_id <> '' ON CONFLICT DO UPDATE SET signals = signals + 1;
END;

DROP TRIGGER rollup_signal_regraded;
CREATE TRIGGER rollup_signal_regraded AFTER UPDATE OF severity ON signal
WHEN (old.severity = 'info') <> (new.severity = 'info') BEGIN
  UPDATE agent_hour SET failed = failed + iif(old.severity = 'info', 1, -1)
  WHERE (agent, hour) = (SELECT agent, ended_at / 3600000 FROM conversation
      WHERE id = new.conversation_id AND source <> 'eval')
    AND NOT EXISTS (SELECT 1 FROM signal WHERE conversation_id = new.conversation_id AND severity <> 'info' AND id <> new.id);
END;

DROP TRIGGER rollup_signal_deleted;
CREATE TRIGGER rollup_signal_deleted AFTER DELETE ON signal BEGIN
  UPDATE agent_hour SET failed = failed - 1
  WHERE old.severity <> 'info'
    AND (agent, hour) = (SELECT agent, ended_at / 3600000 FROM conversation
      WHERE id = old.conversation_id AND source <> 'eval')
    AND NOT EXISTS (SELECT 1 FROM signal WHERE conversation_id = old.conversation_id AND severity <> 'info');
  UPDATE pattern_hour SET signals = signals - 1 WHERE pattern_id = old.pattern_id AND hour = old.at / 3600000;
END;
