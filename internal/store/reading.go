package store

import (
	"context"
	"time"

	"whet/internal/trace"
)

// reading stores r. A new one touches its conversation, so that trials look at it again.
func (w *writer) reading(r *trace.Reading) {
	if w.exec(`INSERT INTO reading (conversation_id, reader, turn_id, kind, seq) VALUES (?, ?, ?, ?, ?)
		ON CONFLICT DO UPDATE SET seq = excluded.seq WHERE seq < excluded.seq`,
		r.ConversationID, string(r.Reader), r.TurnID, r.Kind, r.Seq) {
		w.touch(r.ConversationID, "")
	}
}

// Evaluations returns what evaluators have said that they read of a conversation.
func Evaluations(ctx context.Context, q Querier, conversationID string) ([]trace.Reading, error) {
	return All(ctx, q, func(r *trace.Reading) []any { return []any{&r.ConversationID, &r.Reader, &r.TurnID, &r.Kind} },
		"SELECT conversation_id, reader, turn_id, kind FROM reading WHERE conversation_id = ? AND reader = ?",
		conversationID, string(trace.ByEvaluator))
}

// MarkReached records that an agent was given these changes, unless it was before.
func (tx *Tx) MarkReached(ctx context.Context, changeIDs []string, at time.Time) error {
	return tx.Run(ctx, `INSERT OR IGNORE INTO delivery (change_id, at)
		SELECT value, ? FROM json_each(?) WHERE value <> ''`, at.UnixMilli(), List(changeIDs))
}
