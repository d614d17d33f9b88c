-- What the webhook has been told, or is still to be. subject is the id of a pattern or a change. due is NULL once it is delivered.
CREATE TABLE notice (
  event TEXT NOT NULL,
  subject TEXT NOT NULL,
  due INTEGER,
  attempts INTEGER NOT NULL DEFAULT 0,
  error TEXT NOT NULL DEFAULT '',
  PRIMARY KEY (event, subject)
) STRICT, WITHOUT ROWID;
