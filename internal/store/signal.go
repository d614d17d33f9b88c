package store

import (
	"context"
	"encoding/json"

	"whet/internal/trace"
)

// signal stores s. One that is noticed again keeps its pattern until it is grouped again.
func (w *writer) signal(s *trace.Signal) {
	detail, _ := json.Marshal(s.Detail) // strings and flags always encode
	w.exec(`INSERT INTO signal VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
		ON CONFLICT DO UPDATE SET kind = excluded.kind, severity = excluded.severity, evidence = excluded.evidence, detail = excluded.detail, seq = excluded.seq
		WHERE severity <> excluded.severity OR evidence IS NOT excluded.evidence OR detail IS NOT excluded.detail`,
		s.ID, s.Agent, s.ConversationID, s.TurnID, s.CallID, s.ToolCallID, s.PatternID, s.At.UnixMilli(),
		s.Source, s.Kind, string(s.Severity), w.text(s.Evidence), w.text(string(detail)), w.seq)
}

// Signals reads signals. rest is what follows FROM: a constant WHERE, ORDER BY and LIMIT.
func Signals(ctx context.Context, q Querier, rest string, args ...any) ([]trace.Signal, error) {
	return All(ctx, q, func(s *trace.Signal) []any {
		return []any{&s.ID, &s.Agent, &s.ConversationID, &s.TurnID, &s.CallID, &s.ToolCallID, &s.PatternID, Time(&s.At),
			&s.Source, &s.Kind, &s.Severity, Text(&s.Evidence), (*detailScanner)(&s.Detail)}
	}, `SELECT id, agent, conversation_id, turn_id, call_id, tool_call_id, pattern_id, at, source, kind, severity,
		(SELECT data FROM blobs WHERE hash = evidence), (SELECT data FROM blobs WHERE hash = detail) FROM signal `+rest, args...)
}

type detailScanner trace.Detail

func (d *detailScanner) Scan(src any) error {
	var text string
	if err := Text(&text).Scan(src); err != nil || text == "" {
		return err
	}
	return json.Unmarshal([]byte(text), (*trace.Detail)(d))
}

// Patterns reads patterns that have signals. rest continues a WHERE clause.
func Patterns(ctx context.Context, q Querier, rest string, args ...any) ([]trace.Pattern, error) {
	return All(ctx, q, func(p *trace.Pattern) []any {
		return []any{&p.ID, &p.Agent, &p.Kind, &p.Cause, &p.Title, &p.Template, &p.Status, &p.Severity,
			&p.Signals, &p.Conversations, Time(&p.FirstSeen), Time(&p.LastSeen)}
	}, `SELECT id, agent, kind, cause, title, template, status, severity, signals, conversations, first_seen, last_seen
		FROM pattern WHERE signals > 0 AND `+rest, args...)
}

// Pattern reads the pattern that has the id, or the only one whose id starts so.
// The id of a pattern that was merged leads to the one that took its signals.
func Pattern(ctx context.Context, q Querier, id string) (trace.Pattern, error) {
	found, err := Patterns(ctx, q, "id IN (SELECT iif(merged_into = '', id, merged_into) FROM pattern WHERE id >= ?1 AND id < ?1 || '~') LIMIT 2", id)
	return Only(found, err, "pattern", id, "whet patterns")
}

// Evidence returns a pattern's latest signals, from as many conversations as possible.
func Evidence(ctx context.Context, q Querier, patternID string, limit int) ([]trace.Signal, error) {
	return Signals(ctx, q, `JOIN (
			SELECT id AS picked, row_number() OVER (PARTITION BY conversation_id ORDER BY at, id) AS nth, at AS seen
			FROM (SELECT id, conversation_id, at FROM signal WHERE pattern_id = ?1 ORDER BY at DESC LIMIT max(?2, 1000))
			ORDER BY nth, seen DESC, id LIMIT ?2) ON picked = id
		ORDER BY nth, seen DESC, id`, patternID, limit)
}
