-- How far each conversation has been published from this store.
CREATE TABLE fleet_sent (conversation_id TEXT PRIMARY KEY, seq INTEGER NOT NULL) STRICT, WITHOUT ROWID;

-- The pieces of a large record, until all have come.
CREATE TABLE fleet_piece (id TEXT NOT NULL, n INTEGER NOT NULL, at INTEGER NOT NULL, data BLOB NOT NULL, PRIMARY KEY (id, n)) STRICT;
