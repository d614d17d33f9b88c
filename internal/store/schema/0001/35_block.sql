-- The files in which `context --write` keeps a block, and the version that each last got.
CREATE TABLE context_block (
  path TEXT PRIMARY KEY,
  agent TEXT NOT NULL,
  user TEXT NOT NULL,
  role TEXT NOT NULL,
  channel TEXT NOT NULL,
  version INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
