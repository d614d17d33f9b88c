-- A tool call that a check kept from running, or that was withheld beside one.
ALTER TABLE tool_call ADD COLUMN blocked INTEGER NOT NULL DEFAULT 0;

DROP VIEW tool_calls;
CREATE VIEW tool_calls AS
SELECT id, call_id, conversation_id, agent, name,
  (SELECT whet_part(data, request_part) FROM blobs WHERE hash = request) AS arguments,
  (SELECT whet_part(data, answer_part) FROM blobs WHERE hash = answer) AS result,
  is_error, turn_id, blocked
FROM tool_call;
