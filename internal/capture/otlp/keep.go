package otlp

import (
	"context"
	"encoding/json"
	"fmt"

	"whet/internal/redact"
	"whet/internal/store"
	"whet/internal/trace"
)

// kept is a span as it waits in the store.
type kept struct {
	Span
	Messages trace.Hashes `json:"messages"` // the output, the tools, the error, and then the input
}

// shelf redacts spans, and gathers their text.
type shelf struct {
	redactor *redact.Redactor
	batch    trace.Batch
	seen     map[trace.Hash]shelved // by the hash before redaction, since each call repeats the history
}

type shelved struct {
	hash      trace.Hash
	sensitive bool
}

func (sh *shelf) keep(s Span) kept {
	r := sh.redactor
	s.Agent = r.Name(s.Agent)
	s.Service = r.Name(s.Service)
	s.Named = r.Name(s.Named)
	s.Conversation, s.User = r.Name(s.Conversation), r.Name(s.User)
	s.Task = r.Name(s.Task)
	s.Marked = s.Meta.Sensitive()
	s.Meta, s.Sensitive = r.Meta(s.Meta)
	k := kept{Span: s}
	if s.Kind == "" {
		return k
	}
	for _, m := range append([]trace.Message{s.Output, trace.TextMessage("", s.Tools), trace.TextMessage("", s.Error)}, s.Input...) {
		raw := trace.NewBlob(m).Hash
		stored, ok := sh.seen[raw]
		if !ok {
			m, stored.sensitive = r.Message(m)
			stored.hash = sh.batch.Add(trace.NewBlob(m))
			sh.seen[raw] = stored
		}
		k.Messages = append(k.Messages, stored.hash)
		if stored.sensitive && m.Role != trace.RoleSystem && m.Role != "" { // a prompt or a tool list would mark every turn
			k.Sensitive = true
		}
	}
	return k
}

// load reads a trace's spans.
func load(ctx context.Context, q store.Querier, id string) (*tree, error) {
	rows, err := store.Column[[]byte](ctx, q, "SELECT data FROM span WHERE trace = ?", id)
	if err != nil {
		return nil, err
	}
	all, wanted := make([]kept, len(rows)), map[trace.Hash]bool{}
	var hashes trace.Hashes
	for i, data := range rows {
		if err := json.Unmarshal(data, &all[i]); err != nil {
			return nil, fmt.Errorf("a stored span of trace %s: %w", id, err)
		}
		for _, h := range all[i].Messages {
			if !wanted[h] {
				wanted[h] = true
				hashes = append(hashes, h)
			}
		}
	}
	messages, err := store.Messages(ctx, q, hashes)
	if err != nil {
		return nil, err
	}
	spans := make([]Span, len(all))
	for i, k := range all {
		if h := k.Messages; len(h) >= 3 {
			k.Output = messages[h[0]]
			k.Tools = messages[h[1]].Text()
			k.Error = messages[h[2]].Text()
			for _, input := range h[3:] {
				k.Input = append(k.Input, messages[input])
			}
		}
		if k.Kind == KindTool && (len(k.Output.Parts) == 0 || len(k.Input) == 0 || len(k.Input[0].Parts) == 0) { // its text was erased
			k.Kind = ""
		}
		spans[i] = k.Span
	}
	return newTree(spans), nil
}
