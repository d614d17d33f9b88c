-- What the evolver took from one day in one scene. witnesses and items are JSON arrays.
CREATE TABLE extraction (
  id TEXT NOT NULL PRIMARY KEY,
  agent TEXT NOT NULL, -- the first member, for a team
  day TEXT NOT NULL,
  audience TEXT NOT NULL,
  nameless INTEGER NOT NULL,
  witnesses TEXT NOT NULL,
  items TEXT NOT NULL
) STRICT;

CREATE TABLE extraction_source (conversation_id TEXT NOT NULL, extraction_id TEXT NOT NULL, PRIMARY KEY (conversation_id, extraction_id)) STRICT, WITHOUT ROWID;

-- The items of an extraction that a step of synthesis has dealt with.
CREATE TABLE synthesised (extraction_id TEXT NOT NULL, item INTEGER NOT NULL, step TEXT NOT NULL, PRIMARY KEY (extraction_id, step, item)) STRICT, WITHOUT ROWID;

CREATE TRIGGER extracted_conversation_deleted AFTER DELETE ON conversation BEGIN
  DELETE FROM synthesised WHERE extraction_id IN (SELECT extraction_id FROM extraction_source WHERE conversation_id = old.id);
  DELETE FROM extraction WHERE id IN (SELECT extraction_id FROM extraction_source WHERE conversation_id = old.id);
  DELETE FROM extraction_source WHERE conversation_id = old.id;
END;

CREATE VIEW extractions AS SELECT id, agent, day, audience, witnesses, items FROM extraction;

-- The files that `knowledge add` read, as they were then, so that edits can be exported as a patch.
CREATE TABLE knowledge_source (
  agent TEXT NOT NULL,
  name TEXT NOT NULL,
  path TEXT NOT NULL,
  text TEXT NOT NULL,
  PRIMARY KEY (agent, name)
) STRICT;
