package store

import (
	"context"

	"whet/internal/trace"
)

// Turn reads a turn with its text and calls. id may be the start of its id, or the id of one of its calls.
func Turn(ctx context.Context, q Querier, id string) (trace.Turn, error) {
	found, err := Turns(ctx, q, "WHERE id >= ?1 AND id < ?1 || '~' OR id = (SELECT turn_id FROM call WHERE id = ?1) LIMIT 2", id)
	if err == nil && len(found) == 1 {
		err = Fill(ctx, q, found)
	}
	return Only(found, err, "turn", id, `whet sql "SELECT id, query FROM turns"`)
}
