package change

import (
	"context"
	"errors"

	"whet/internal/store"
)

// Note records what a person should know before approving a change: what it contradicts, and any other cause for care.
func Note(ctx context.Context, tx *store.Tx, id string, conflicts, cautions []string) error {
	const insert = "INSERT OR IGNORE INTO change_note (change_id, is_conflict, text) SELECT ?, ?, value FROM json_each(?)"
	return errors.Join(tx.Run(ctx, insert, id, true, store.List(conflicts)), tx.Run(ctx, insert, id, false, store.List(cautions)))
}

// Notes reads what Note recorded. Neither list is nil, so each encodes as an array.
func Notes(ctx context.Context, q store.Querier, id string) (conflicts, cautions []string, err error) {
	const query = "SELECT text FROM change_note WHERE change_id = ? AND is_conflict = ? ORDER BY rowid"
	if conflicts, err = store.Column[string](ctx, q, query, id, true); err == nil {
		cautions, err = store.Column[string](ctx, q, query, id, false)
	}
	return append([]string{}, conflicts...), append([]string{}, cautions...), err
}

// Answers records that a change answers a signal, which may have no pattern yet.
func Answers(ctx context.Context, tx *store.Tx, id, signalID string) error {
	return tx.Run(ctx, "INSERT OR IGNORE INTO change_signal (change_id, signal_id) VALUES (?, ?)", id, signalID)
}

// LinkPatterns gives each waiting change the pattern of the signal that it answers.
func LinkPatterns(ctx context.Context, tx *store.Tx) error {
	return tx.Run(ctx, `UPDATE change SET pattern_id = signal.pattern_id FROM change_signal JOIN signal ON signal.id = signal_id
		WHERE change.id = change_id AND change.status = 'proposed' AND change.pattern_id = ''`)
}

// MovePattern gives the changes of one pattern to another, which has taken its signals.
func MovePattern(ctx context.Context, tx *store.Tx, from, into string) error {
	return tx.Run(ctx, "UPDATE change SET pattern_id = ? WHERE pattern_id = ?", into, from)
}
