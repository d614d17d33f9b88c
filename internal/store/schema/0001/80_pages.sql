-- Rollups, by hours since 1970. Triggers keep them, so they are exact after a retraction or an erasure too.

-- A conversation counts in the hour of its last activity. It has failed if it has a signal above info.
CREATE TABLE agent_hour (
  agent TEXT NOT NULL,
  hour INTEGER NOT NULL,
  conversations INTEGER NOT NULL,
  failed INTEGER NOT NULL,
  PRIMARY KEY (agent, hour)
) STRICT, WITHOUT ROWID;

CREATE TABLE pattern_hour (pattern_id TEXT NOT NULL, hour INTEGER NOT NULL, signals INTEGER NOT NULL, PRIMARY KEY (pattern_id, hour)) STRICT, WITHOUT ROWID;

CREATE INDEX signal_failure ON signal (conversation_id, severity) WHERE severity <> 'info';
CREATE INDEX conversation_user ON conversation (user) WHERE user <> '';
CREATE INDEX conversation_rated ON conversation (agent, ended_at, outcome) WHERE outcome IS NOT NULL;

-- No upsert: one can abort, so SQLite would copy every page that each new conversation touches to a statement journal.
CREATE TRIGGER rollup_conversation_added AFTER INSERT ON conversation BEGIN
  INSERT OR IGNORE INTO agent_hour VALUES (new.agent, new.ended_at / 3600000, 0, 0);
  UPDATE OR IGNORE agent_hour SET conversations = conversations + 1,
    failed = failed + EXISTS (SELECT 1 FROM signal WHERE conversation_id = new.id AND severity <> 'info')
  WHERE agent = new.agent AND hour = new.ended_at / 3600000;
END;

CREATE TRIGGER rollup_conversation_moved AFTER UPDATE OF ended_at ON conversation WHEN old.ended_at / 3600000 <> new.ended_at / 3600000 BEGIN
  UPDATE agent_hour SET conversations = conversations - 1, failed = failed - EXISTS (SELECT 1 FROM signal WHERE conversation_id = old.id AND severity <> 'info')
  WHERE agent = old.agent AND hour = old.ended_at / 3600000;
  INSERT INTO agent_hour VALUES (new.agent, new.ended_at / 3600000, 1, EXISTS (SELECT 1 FROM signal WHERE conversation_id = new.id AND severity <> 'info'))
  ON CONFLICT DO UPDATE SET conversations = conversations + 1, failed = failed + excluded.failed;
END;

CREATE TRIGGER rollup_conversation_deleted AFTER DELETE ON conversation BEGIN
  UPDATE agent_hour SET conversations = conversations - 1, failed = failed - EXISTS (SELECT 1 FROM signal WHERE conversation_id = old.id AND severity <> 'info')
  WHERE agent = old.agent AND hour = old.ended_at / 3600000;
END;

CREATE TRIGGER rollup_signal_added AFTER INSERT ON signal BEGIN
  UPDATE agent_hour SET failed = failed + 1
  WHERE new.severity <> 'info' AND (agent, hour) = (SELECT agent, ended_at / 3600000 FROM conversation WHERE id = new.conversation_id)
    AND NOT EXISTS (SELECT 1 FROM signal WHERE conversation_id = new.conversation_id AND severity <> 'info' AND id <> new.id);
  INSERT INTO pattern_hour SELECT new.pattern_id, new.at / 3600000, 1 WHERE new.pattern_id <> '' ON CONFLICT DO UPDATE SET signals = signals + 1;
END;

CREATE TRIGGER rollup_signal_regraded AFTER UPDATE OF severity ON signal WHEN (old.severity = 'info') <> (new.severity = 'info') BEGIN
  UPDATE agent_hour SET failed = failed + iif(old.severity = 'info', 1, -1)
  WHERE (agent, hour) = (SELECT agent, ended_at / 3600000 FROM conversation WHERE id = new.conversation_id)
    AND NOT EXISTS (SELECT 1 FROM signal WHERE conversation_id = new.conversation_id AND severity <> 'info' AND id <> new.id);
END;

CREATE TRIGGER rollup_signal_moved AFTER UPDATE OF pattern_id ON signal WHEN old.pattern_id <> new.pattern_id BEGIN
  UPDATE pattern_hour SET signals = signals - 1 WHERE pattern_id = old.pattern_id AND hour = old.at / 3600000;
  INSERT INTO pattern_hour SELECT new.pattern_id, new.at / 3600000, 1 WHERE new.pattern_id <> '' ON CONFLICT DO UPDATE SET signals = signals + 1;
END;

CREATE TRIGGER rollup_signal_deleted AFTER DELETE ON signal BEGIN
  UPDATE agent_hour SET failed = failed - 1
  WHERE old.severity <> 'info' AND (agent, hour) = (SELECT agent, ended_at / 3600000 FROM conversation WHERE id = old.conversation_id)
    AND NOT EXISTS (SELECT 1 FROM signal WHERE conversation_id = old.conversation_id AND severity <> 'info');
  UPDATE pattern_hour SET signals = signals - 1 WHERE pattern_id = old.pattern_id AND hour = old.at / 3600000;
END;

CREATE TRIGGER rollup_pattern_deleted AFTER DELETE ON pattern BEGIN
  DELETE FROM pattern_hour WHERE pattern_id = old.id;
END;
