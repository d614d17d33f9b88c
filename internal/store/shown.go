package store

import (
	"context"
	"errors"
)

// Show lets diagnosis read some conversations of an eval.
func Show(ctx context.Context, tx *Tx, ids ...string) error {
	const listed = " IN (SELECT value FROM json_each(?1))"
	seq, err := tx.NextSeq(ctx)
	return errors.Join(err, tx.Run(ctx, "DELETE FROM scanned WHERE conversation_id"+listed, List(ids)),
		tx.Run(ctx, "UPDATE conversation SET shown = 1, seq = ?2 WHERE id"+listed, List(ids), seq))
}
