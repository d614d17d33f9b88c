package otlp

import (
	"cmp"
	"slices"

	"whet/internal/capture/assemble"
	"whet/internal/trace"
)

// transcript turns the calls of one conversation into rows.
type transcript struct {
	*assemble.Transcript
	seen      []trace.Message     // the history so far
	positions []assemble.Position // before each of those
	query     trace.Key           // the message that opened the turn
}

// addCalls adds calls, which are in order, to a conversation.
func addCalls(rows *assemble.Assembler, c trace.Conversation, calls, tools []*Span) {
	t := &transcript{Transcript: rows.Open(c, "")}
	answers, strays := results(calls, tools)
	for i, call := range calls {
		id := call.Trace + "/" + call.ID
		entry := assemble.Entry{ID: id, At: call.Start, User: call.User, Meta: call.Meta.With("trace_id", call.Trace)}
		entry.Personal = call.Sensitive
		if call.Marked {
			entry.Meta = entry.Meta.WithRaw("sensitive", "true")
		}
		system, messages := call.history()
		t.System(system)
		t.Tools(call.Tools)
		if len(messages) > 0 {
			t.catchUp(messages, entry)
		}
		row := trace.Call{
			ID: id, Model: call.Model, ResponseID: call.ResponseID, FinishReason: call.FinishReason, StartedAt: call.Start,
			Usage: call.Usage, CostUSD: call.CostUSD, Partial: len(messages) == 0,
			Meta: trace.Meta("").With("trace_id", call.Trace).With("span_id", call.ID),
		}
		if call.End.After(call.Start) {
			row.LatencyMS = new(call.End.Sub(call.Start).Milliseconds())
		}
		if call.Failed {
			row.Status, row.ErrorText = trace.CallError, call.Error
		}
		call.Output.Role = trace.RoleAssistant
		t.see(call.Output)
		t.Reply(call.Output, row)
		if result := trace.ToolMessage(answers[call]...); len(result.Parts) > 0 {
			if i+1 < len(calls) && len(calls[i+1].Input) == 0 {
				t.see(result)
				t.History(result)
			} else {
				t.Answer(result)
			}
		}
	}
	t.Close()
	for _, tool := range strays {
		rows.Event(trace.Event{ID: trace.HashID("event", c.Agent, tool.Trace, tool.ID), Agent: c.Agent, ConversationID: c.ID, At: tool.Start,
			Kind: "tool", Text: cmp.Or(tool.Output.Parts[0].Text, tool.Error), Meta: trace.Meta("").With("name", tool.Input[0].Parts[0].Name)})
	}
}

func (t *transcript) see(m trace.Message) {
	t.seen = append(t.seen, m)
	t.positions = append(t.positions, t.Position())
}

// catchUp makes the history that of the next call. Only its last user message can open a turn, and only if that is news.
func (t *transcript) catchUp(messages []trace.Message, entry assemble.Entry) {
	shared := 0
	for shared < min(len(messages), len(t.seen)) && same(messages[shared], t.seen[shared]) {
		shared++
	}
	continues := shared == len(t.seen)
	if !continues {
		t.Rewind(t.positions[shared])
		t.seen, t.positions = t.seen[:shared], t.positions[:shared]
	}
	query := len(messages) - 1
	for query >= shared && !messages[query].OpensTurn() {
		query--
	}
	for i := shared; i < len(messages); i++ {
		m := messages[i]
		t.see(m)
		if i == query && (continues || m.Key() != t.query) {
			t.query = m.Key()
			t.Input(m, entry)
		} else {
			t.History(m)
		}
	}
}

func same(a, b trace.Message) bool {
	return a.Role == b.Role && (slices.Equal(a.Parts, b.Parts) || a.Key() == b.Key())
}
