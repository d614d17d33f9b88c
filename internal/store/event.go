package store

import (
	"context"

	"whet/internal/trace"
)

// Events reads events with their text. rest is what follows FROM.
func Events(ctx context.Context, q Querier, rest string, args ...any) ([]trace.Event, error) {
	return All(ctx, q, func(e *trace.Event) []any {
		return []any{&e.ID, &e.Agent, &e.ConversationID, Time(&e.At), &e.Ord, &e.Kind, &e.Body, &e.Meta, Text(&e.Text)}
	}, "SELECT id, agent, conversation_id, at, ord, kind, body, meta, (SELECT data FROM blobs WHERE hash = body) FROM event "+rest, args...)
}
