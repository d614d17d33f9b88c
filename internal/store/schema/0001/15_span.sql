-- The spans of recent traces, kept so that one that comes late finds the others.
-- data is JSON, in which all text is the hash of a blob.
CREATE TABLE span (trace TEXT NOT NULL, id TEXT NOT NULL, data TEXT NOT NULL, PRIMARY KEY (trace, id)) STRICT, WITHOUT ROWID;

-- A trace follows another when its first call's history (prior) ends with the other's last reply (last).
-- made is a JSON object of the rows that were made from it, and their digests.
CREATE TABLE span_trace (
  id TEXT PRIMARY KEY,
  follows TEXT UNIQUE,
  prior INTEGER,
  last INTEGER,
  started_at INTEGER NOT NULL DEFAULT 0,
  seen_at INTEGER NOT NULL,
  conversation_id TEXT,
  made TEXT NOT NULL DEFAULT '{}'
) STRICT, WITHOUT ROWID;
CREATE INDEX span_trace_prior ON span_trace (prior) WHERE follows IS NULL;
CREATE INDEX span_trace_last ON span_trace (last);
CREATE INDEX span_trace_seen ON span_trace (seen_at);
CREATE INDEX span_trace_conversation ON span_trace (conversation_id);

CREATE TRIGGER span_trace_deleted AFTER DELETE ON span_trace BEGIN
  DELETE FROM span WHERE trace = old.id;
END;

-- A conversation that is deleted must not come back with a late span.
CREATE TRIGGER span_conversation_deleted AFTER DELETE ON conversation BEGIN
  DELETE FROM span_trace WHERE conversation_id = old.id;
END;
