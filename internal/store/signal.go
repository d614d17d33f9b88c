package store

import (
	"context"
	"encoding/json"

	"whet/internal/trace"
)

// signal stores s. One that is noticed again keeps its pattern until it is grouped again.
func (w *writer) signal(s *trace.Signal) {
	detail, _ := json.Marshal(s.Detail) // strings and flags always encode
	changed := w.exec(`INSERT INTO signal (id, agent, conversation_id, turn_id, call_id, tool_call_id, pattern_id, at,
		source,
		kind, severity, evidence, detail, seq, decisive) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
		ON CONFLICT DO UPDATE SET kind = excluded.kind, severity = excluded.severity,
			evidence = excluded.evidence, detail = excluded.detail, seq = excluded.seq, decisive = excluded.decisive
		WHERE severity <> excluded.severity OR evidence IS NOT excluded.evidence OR detail IS NOT excluded.detail`,
		s.ID, s.Agent, s.ConversationID, s.TurnID, s.CallID, s.ToolCallID, s.PatternID, s.At.UnixMilli(),
		s.Source, s.Kind, string(s.Severity), w.text(s.Evidence), w.text(string(detail)), w.seq, s.Detail.Decisive)
	if changed && s.Reader() != trace.ByDetectors { // it may come long after the conversation, and a trial may wait for it
		w.touch(s.ConversationID, "")
	}
}

// Signals reads signals.
func Signals(ctx context.Context, q Querier, f SignalFilter) ([]trace.Signal, error) {
	const columns = `id, agent, conversation_id, turn_id, call_id, tool_call_id, pattern_id, at, source, kind, severity,
		(SELECT data FROM blobs WHERE hash = evidence), (SELECT data FROM blobs WHERE hash = detail)`
	return load(ctx, q, f.selection(), columns, func(s *trace.Signal) []any {
		return []any{&s.ID, &s.Agent, &s.ConversationID, &s.TurnID, &s.CallID, &s.ToolCallID, &s.PatternID, Time(&s.At),
			&s.Source, &s.Kind, &s.Severity, Text(&s.Evidence), (*detailScanner)(&s.Detail)}
	})
}

type detailScanner trace.Detail

func (d *detailScanner) Scan(src any) error {
	var text string
	if err := Text(&text).Scan(src); err != nil || text == "" {
		return err
	}
	return json.Unmarshal([]byte(text), (*trace.Detail)(d))
}
