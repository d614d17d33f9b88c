-- A JSON list of the faults that the agent's passed runs show about as often as its failed ones.
ALTER TABLE run_basis ADD COLUMN commonplace TEXT NOT NULL DEFAULT '[]';
