-- A withheld turn is one that metadata marks sensitive. One that only holds personal data is masked, and sent.
-- Format 1 did not tell the two apart, so all of its sensitive turns stay.
ALTER TABLE turn ADD COLUMN withheld INTEGER NOT NULL DEFAULT 0;
UPDATE turn SET withheld = 1 WHERE sensitive;

-- A model found this to be the step at which its conversation failed.
ALTER TABLE signal ADD COLUMN decisive INTEGER NOT NULL DEFAULT 0;
