-- The views are public: docs/sql.md describes them, and columns are only ever added.

CREATE VIEW conversations AS
SELECT id, agent, whet_time(started_at) AS started_at, outcome, whet_time(ended_at) AS ended_at,
  nullif(key, '') AS key, nullif(user, '') AS user, source, nullif(meta, '') AS meta
FROM conversation;

CREATE VIEW turns AS
SELECT t.id, t.conversation_id, t.agent, nullif(t.user, '') AS user, whet_time(t.started_at) AS started_at,
  (SELECT whet_text(data) FROM blobs WHERE hash = t.query) AS query,
  (SELECT whet_text(data) FROM call JOIN blobs ON hash = reply
    WHERE turn_id = t.id AND whet_text(data) <> '' ORDER BY started_at DESC, ord DESC LIMIT 1) AS response,
  (SELECT count(*) FROM call WHERE turn_id = t.id) AS calls,
  (SELECT count(*) FROM tool_call WHERE turn_id = t.id) AS tool_calls,
  (SELECT max(started_at + latency_ms) - t.started_at FROM call WHERE turn_id = t.id) AS latency_ms,
  (SELECT sum(input_tokens) FROM call WHERE turn_id = t.id) AS input_tokens,
  (SELECT sum(output_tokens) FROM call WHERE turn_id = t.id) AS output_tokens,
  (SELECT iif(total(cost_usd IS NULL AND status = 'ok') = 0, sum(cost_usd), NULL) FROM call WHERE turn_id = t.id) AS cost_usd,
  nullif(t.meta, '') ->> 'route' AS route, t.sensitive, nullif(t.meta, '') AS meta, nullif(t.subagent, '') AS subagent
FROM turn t;

CREATE VIEW calls AS
SELECT id, conversation_id, turn_id, agent, nullif(model, '') AS model, status, nullif(finish_reason, '') AS finish_reason,
  (SELECT whet_text(data) FROM blobs WHERE hash = reply) AS response,
  input_tokens, cache_read_tokens, cache_write_tokens, output_tokens, cost_usd,
  whet_time(started_at) AS started_at, latency_ms, source, nullif(http_status, 0) AS http_status,
  (SELECT whet_text(data) FROM blobs WHERE hash = error) AS error,
  (SELECT whet_text(data) FROM blobs WHERE hash = system) AS system_prompt,
  (SELECT whet_text(data) FROM blobs WHERE hash = call.delivered) AS delivered
FROM call;

CREATE VIEW tool_calls AS
SELECT id, call_id, conversation_id, agent, name,
  (SELECT whet_part(data, request_part) FROM blobs WHERE hash = request) AS arguments,
  (SELECT whet_part(data, answer_part) FROM blobs WHERE hash = answer) AS result,
  is_error, turn_id
FROM tool_call;

CREATE VIEW events AS
SELECT id, agent, nullif(conversation_id, '') AS conversation_id, whet_time(at) AS at, kind,
  (SELECT whet_text(data) FROM blobs WHERE hash = body) AS text, nullif(meta, '') AS meta
FROM event;

CREATE VIEW signals AS
SELECT id, agent, nullif(conversation_id, '') AS conversation_id, nullif(call_id, '') AS call_id,
  nullif(pattern_id, '') AS pattern_id, source, kind, severity,
  (SELECT whet_text(data) FROM blobs WHERE hash = evidence) AS evidence,
  whet_time(at) AS at, nullif(turn_id, '') AS turn_id, nullif(tool_call_id, '') AS tool_call_id
FROM signal;

CREATE VIEW patterns AS
SELECT id, agent, kind, title, status, signals, conversations,
  whet_time(first_seen) AS first_seen, whet_time(last_seen) AS last_seen, severity, score
FROM pattern WHERE signals > 0;

CREATE VIEW changes AS
SELECT id, agent, kind, status, nullif(pattern_id, '') AS pattern_id, text, confidence, author,
  audience, nullif(name, '') AS name, nullif(trigger, '') AS trigger, nullif(replaces, '') AS replaces, nullif(rationale, '') AS rationale, nullif(reason, '') AS reason,
  whet_time(created_at) AS created_at, whet_time(decided_at) AS decided_at, whet_time(reached_at) AS reached_at
FROM change;

-- ORDER BY inside an aggregate would keep SQLite before 3.44 from opening the file at all.
CREATE VIEW versions AS
SELECT agent, number AS version, whet_time(created_at) AS created_at, reason,
  (SELECT json_group_array(change_id) FROM (SELECT change_id FROM version_entry e WHERE e.agent = v.agent AND e.number = v.number ORDER BY position)) AS changes
FROM version v;

CREATE VIEW pins AS
SELECT DISTINCT p.conversation_id, p.version, arm.key AS change_id, arm.value AS arm
FROM pin p LEFT JOIN json_each((SELECT whet_text(data) FROM blobs WHERE hash = p.arms)) arm;
