-- One row for each model call of Whet's own, written before the call goes out.
-- charged_* is what counts against the budget: the worst case until the provider says otherwise.
CREATE TABLE ledger (
  id TEXT NOT NULL PRIMARY KEY,
  at INTEGER NOT NULL,
  agent TEXT NOT NULL,
  stage TEXT NOT NULL,
  model TEXT NOT NULL,
  input_tokens INTEGER,
  output_tokens INTEGER,
  cost_usd REAL,
  outcome TEXT NOT NULL,
  error TEXT NOT NULL,
  charged_tokens INTEGER NOT NULL,
  charged_usd REAL NOT NULL,
  sent BLOB,
  cycle_id TEXT NOT NULL DEFAULT ''
) STRICT;
CREATE INDEX ledger_at ON ledger (at, charged_tokens, charged_usd);

-- The turns whose text a call held.
CREATE TABLE ledger_turn (turn_id TEXT NOT NULL, ledger_id TEXT NOT NULL, PRIMARY KEY (turn_id, ledger_id)) STRICT, WITHOUT ROWID;

CREATE VIEW spend AS
SELECT id, agent, stage, model, input_tokens, output_tokens, cost_usd, outcome, whet_time(at) AS at, nullif(error, '') AS error,
  (SELECT whet_text(data) FROM blobs WHERE hash = sent) AS sent, cycle_id
FROM ledger;
