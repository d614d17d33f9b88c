-- A trial's summary is written by cycles, and until the next one it would go on saying that its change has not arrived.
CREATE TRIGGER change_delivered AFTER UPDATE OF reached_at ON change
WHEN old.reached_at IS NULL AND new.reached_at IS NOT NULL BEGIN
  UPDATE trial SET summary = 'The change has reached ' || agent || '. Counting starts with the next cycle.'
  WHERE change_id = new.id AND open;
END;
