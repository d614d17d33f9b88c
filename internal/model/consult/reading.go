package consult

import (
	"context"

	"whet/internal/store"
	"whet/internal/trace"
)

// MarkRead records that a model has looked for failures in these turns as they stand, which lets trials count them.
func MarkRead(ctx context.Context, tx *store.Tx, turns []Turn) error {
	var b trace.Batch
	for _, t := range Judged(turns) {
		b.Readings = append(b.Readings, trace.Reading{ConversationID: t.Source.ConversationID, TurnID: t.Source.ID,
			Seq: t.Source.Seq, Reader: trace.ByModel})
	}
	if len(b.Readings) == 0 {
		return nil
	}
	_, err := tx.Put(ctx, &b)
	return err
}

// Unread returns a conversation's turns that no model has read as they stand. It returns none if any of them may not
// be sent, since reading the others would be paid for and could not make the conversation count.
func (e Env) Unread(ctx context.Context, conversationID string) ([]trace.Turn, error) {
	turns, err := store.Pick(ctx, e.Store, store.Turns, `SELECT id FROM turn t WHERE conversation_id = ?1
		AND NOT EXISTS (SELECT 1 FROM reading r
			WHERE r.conversation_id = ?1 AND reader = 'model' AND turn_id = t.id AND r.seq >= t.seq)
		ORDER BY started_at, ord`, conversationID)
	if len(e.Sendable(turns)) < len(turns) {
		return nil, err
	}
	return turns, err
}
