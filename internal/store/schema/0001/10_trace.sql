-- Times are Unix milliseconds. A BLOB column of 16 bytes is the hash of a row
-- in blobs or nodes. A seq column holds the sequence number of the row's latest change.

CREATE TABLE settings (name TEXT PRIMARY KEY, value ANY NOT NULL) STRICT, WITHOUT ROWID;
INSERT INTO settings VALUES ('seq', 0), ('arm_key', randomblob(32));

-- How far a reader has got: a stage through the sequence, or the store through a journal segment.
CREATE TABLE cursors (name TEXT PRIMARY KEY, position INTEGER NOT NULL) STRICT, WITHOUT ROWID;

-- What could not be captured, by reason.
CREATE TABLE losses (reason TEXT PRIMARY KEY, count INTEGER NOT NULL, last_at INTEGER NOT NULL) STRICT, WITHOUT ROWID;

CREATE TABLE aliases (name TEXT PRIMARY KEY, target TEXT NOT NULL) STRICT, WITHOUT ROWID;

CREATE TABLE sources (agent TEXT NOT NULL, source TEXT NOT NULL, PRIMARY KEY (agent, source)) STRICT, WITHOUT ROWID;

CREATE TABLE blobs (hash BLOB NOT NULL UNIQUE, data BLOB NOT NULL) STRICT;

CREATE TABLE nodes (id BLOB PRIMARY KEY, parent BLOB, blobs BLOB) STRICT, WITHOUT ROWID;

CREATE TABLE conversation (
  id TEXT PRIMARY KEY,
  agent TEXT NOT NULL,
  key TEXT NOT NULL,
  user TEXT NOT NULL,
  source TEXT NOT NULL,
  stream TEXT NOT NULL,
  started_at INTEGER NOT NULL,
  ended_at INTEGER NOT NULL,
  untimed INTEGER NOT NULL,
  signed INTEGER NOT NULL,
  outcome REAL,
  meta TEXT NOT NULL,
  seq INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX conversation_seq ON conversation (seq);
CREATE INDEX conversation_agent ON conversation (agent, ended_at);
CREATE INDEX conversation_stream ON conversation (stream, ended_at) WHERE stream <> '';

CREATE TABLE turn (
  id TEXT PRIMARY KEY,
  conversation_id TEXT NOT NULL,
  agent TEXT NOT NULL,
  user TEXT NOT NULL,
  subagent TEXT NOT NULL,
  started_at INTEGER NOT NULL,
  ord INTEGER NOT NULL,
  opening BLOB,
  query BLOB,
  sensitive INTEGER NOT NULL,
  meta TEXT NOT NULL,
  seq INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX turn_conversation ON turn (conversation_id, started_at, ord);

CREATE TABLE call (
  id TEXT NOT NULL PRIMARY KEY,
  conversation_id TEXT NOT NULL,
  turn_id TEXT NOT NULL,
  agent TEXT NOT NULL,
  source TEXT NOT NULL,
  dialect TEXT NOT NULL,
  model TEXT NOT NULL,
  response_id TEXT NOT NULL,
  status TEXT NOT NULL,
  http_status INTEGER NOT NULL,
  finish_reason TEXT NOT NULL,
  started_at INTEGER NOT NULL,
  ord INTEGER NOT NULL,
  latency_ms INTEGER,
  input_tokens INTEGER,
  cache_read_tokens INTEGER,
  cache_write_tokens INTEGER,
  output_tokens INTEGER,
  cost_usd REAL,
  meta TEXT NOT NULL,
  system BLOB,
  tools BLOB,
  params BLOB,
  input BLOB,
  reply BLOB,
  delivered BLOB,
  error BLOB,
  pin INTEGER NOT NULL,
  partial INTEGER NOT NULL,
  reply_key INTEGER NOT NULL,
  match BLOB,
  seq INTEGER NOT NULL
) STRICT;
CREATE INDEX call_turn ON call (turn_id, started_at, ord);
CREATE INDEX call_response ON call (response_id) WHERE response_id <> '';
-- A match ends with the key of the last message sent.
CREATE INDEX call_reply ON call (reply_key, substr(match, -8)) WHERE match IS NOT NULL;

CREATE TABLE tool_call (
  id TEXT PRIMARY KEY,
  call_id TEXT NOT NULL,
  turn_id TEXT NOT NULL,
  conversation_id TEXT NOT NULL,
  agent TEXT NOT NULL,
  name TEXT NOT NULL,
  request BLOB NOT NULL,
  request_part INTEGER NOT NULL,
  answer BLOB,
  answer_part INTEGER NOT NULL,
  is_error INTEGER NOT NULL,
  seq INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX tool_call_turn ON tool_call (turn_id);

CREATE TABLE event (
  id TEXT PRIMARY KEY,
  agent TEXT NOT NULL,
  conversation_id TEXT NOT NULL,
  at INTEGER NOT NULL,
  ord INTEGER NOT NULL,
  kind TEXT NOT NULL,
  body BLOB,
  meta TEXT NOT NULL,
  seq INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX event_seq ON event (seq);
CREATE INDEX event_agent ON event (agent, at, ord);
CREATE INDEX event_conversation ON event (conversation_id, at, ord);

-- text and arms are blobs, since most pins share them. arms is a JSON object of change id to arm.
-- insertions is a JSON array.
CREATE TABLE pin (
  conversation_id TEXT NOT NULL,
  ord INTEGER NOT NULL,
  agent TEXT NOT NULL,
  version INTEGER NOT NULL,
  text BLOB,
  arms BLOB,
  inherited INTEGER NOT NULL,
  used_at INTEGER NOT NULL,
  insertions TEXT NOT NULL,
  seq INTEGER NOT NULL,
  rewrite BLOB, -- a JSON object, where a distilled prompt may replace the app's
  PRIMARY KEY (conversation_id, ord)
) STRICT, WITHOUT ROWID;
