package store

import "context"

// Follow moves a cursor through the rows of a table that have changed, about size at a time. read is given a range of
// sequence numbers, from excluded, and returns what to commit along with the cursor. table is one of Whet's own names.
func (s *Store) Follow(ctx context.Context, cursor, table string, size int, read func(from, to int64) (commit func(*Tx) error, err error)) error {
	from, err := Cursor(ctx, s, cursor)
	if err != nil {
		return err
	}
	end, err := Seq(ctx, s) // what arrives meanwhile waits for the next call, so that this one ends
	for err == nil && from < end {
		var to int64
		to, err = Value[int64](ctx, s, "SELECT ifnull(max(seq), 0) FROM (SELECT seq FROM "+table+" WHERE seq > ? ORDER BY seq LIMIT ?)", from, size)
		if err != nil || to == 0 {
			break
		}
		var commit func(*Tx) error
		if commit, err = read(from, to); err != nil {
			break
		}
		from, err = to, s.Update(ctx, func(tx *Tx) error {
			if err := commit(tx); err != nil {
				return err
			}
			return tx.SetCursor(ctx, cursor, to)
		})
	}
	return err
}
