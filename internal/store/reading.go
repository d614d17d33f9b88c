package store

import (
	"context"
	"time"

	"whet/internal/trace"
)

// reading stores r. A new one touches its conversation, so that trials look at it again.
func (w *writer) reading(r *trace.Reading) {
	seq := r.Seq
	if r.Reader == trace.ByEvaluator { // it has read what is stored by now
		seq = w.seq
	}
	if w.exec(`INSERT INTO reading (conversation_id, reader, turn_id, kind, seq) VALUES (?, ?, ?, ?, ?)
		ON CONFLICT DO UPDATE SET seq = excluded.seq WHERE seq < excluded.seq`,
		r.ConversationID, string(r.Reader), r.TurnID, r.Kind, seq) {
		w.touch(r.ConversationID, "")
	}
}

// Evaluations returns what evaluators have said that they read of a conversation, less what a turn has outdated by
// coming or changing later: the one named, or else any that began by until. Thumbs stand, as none can ask again.
func Evaluations(ctx context.Context, q Querier, conversationID, turnID string, until time.Time) (
	[]trace.Reading, error) {
	return All(ctx, q, func(r *trace.Reading) []any { return []any{&r.ConversationID, &r.Reader, &r.TurnID, &r.Kind} },
		`SELECT conversation_id, reader, turn_id, kind FROM reading r WHERE conversation_id = ?1 AND reader = ?2
			AND (kind = ?3 OR NOT EXISTS (SELECT 1 FROM turn t
				WHERE t.conversation_id = ?1 AND t.seq > r.seq AND r.turn_id IN ('', t.id) AND iif(?4 <> '', t.id = ?4,
					t.started_at <= max(?5, (SELECT min(started_at) FROM turn WHERE conversation_id = ?1)))))`,
		conversationID, string(trace.ByEvaluator), trace.KindFeedback, turnID, until.UnixMilli())
}

// MarkReached records that an agent was given these changes, unless it was before.
func (tx *Tx) MarkReached(ctx context.Context, changeIDs []string, at time.Time) error {
	return tx.Run(ctx, `INSERT OR IGNORE INTO delivery (change_id, at)
		SELECT value, ? FROM json_each(?) WHERE value <> ''`, at.UnixMilli(), List(changeIDs))
}
