-- The hashes of the conversations, turns and users that were forgotten, so that importing their logs again adds nothing.
CREATE TABLE forgotten (name TEXT PRIMARY KEY, at INTEGER NOT NULL) STRICT, WITHOUT ROWID;
