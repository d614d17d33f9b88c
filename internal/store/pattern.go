package store

import (
	"context"

	"whet/internal/trace"
)

// Patterns reads patterns that have signals.
func Patterns(ctx context.Context, q Querier, f PatternFilter) ([]trace.Pattern, error) {
	const columns = `id, agent, kind, cause, title, template, status, severity, signals, conversations,
		first_seen, last_seen`
	return load(ctx, q, f.selection(), columns, func(p *trace.Pattern) []any {
		return []any{&p.ID, &p.Agent, &p.Kind, &p.Cause, &p.Title, &p.Template, &p.Status, &p.Severity,
			&p.Signals, &p.Conversations, Time(&p.FirstSeen), Time(&p.LastSeen)}
	})
}

// Pattern reads the pattern that has the id, or the only one whose id starts so.
// The id of a pattern that was merged leads to the one that took its signals.
func Pattern(ctx context.Context, q Querier, id string) (trace.Pattern, error) {
	found, err := Pick(ctx, q, Patterns, `SELECT id FROM pattern
		WHERE signals > 0 AND id IN (SELECT iif(merged_into = '', id, merged_into) FROM pattern WHERE id >= ?1
			AND id < ?1 || '~') LIMIT 2`, id)
	return Only(found, err, "pattern", id, "whet patterns")
}

// Evidence returns a pattern's latest signals, from as many conversations as possible.
func Evidence(ctx context.Context, q Querier, patternID string, limit int) ([]trace.Signal, error) {
	return Pick(ctx, q, Signals, `SELECT id
		FROM (SELECT id, conversation_id, at FROM signal WHERE pattern_id = ?1 ORDER BY at DESC LIMIT max(?2, 1000))
		ORDER BY row_number() OVER (PARTITION BY conversation_id ORDER BY at, id), at DESC, id LIMIT ?2`,
		patternID, limit)
}
