CREATE VIEW checks AS
SELECT id, agent, status, ifnull(value ->> 'mode', 'watch') AS mode, value ->> 'tool' AS tool,
  value ->> 'forbid' AS forbid, value ->> 'ask' AS ask, value ->> 'message' AS message, value ->> 'quote' AS quote,
  audience, author, whet_time(created_at) AS created_at
FROM (SELECT *, whet_fields(text) AS value FROM change
  WHERE kind = 'check' AND status IN ('proposed', 'applied') AND text <> '');
