package logs

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"whet/internal/trace"
)

var archive = Format{
	Name: "whet",
	Doc:  "what `whet export` wrote",
	detect: func(f *file) bool {
		return f.sampled(func(r gjson.Result) bool { return r.Get("whet").Type == gjson.Number })
	},
	read: readArchive,
}

func readArchive(f *file) error {
	for r := range f.records() {
		f.markAt(r, "")
		var a trace.Archive
		switch err := json.Unmarshal([]byte(r.json.Raw), &a); {
		case a.Version > trace.ArchiveVersion:
			return fmt.Errorf("line %d was exported by a later release of Whet; upgrade to read it", r.line)
		case err != nil || a.Version == 0:
			f.damaged(r.line, "not a line of an export")
		default:
			f.assign(&a.Batch)
			f.rows.Restore(a)
		}
	}
	return nil
}

// assign gives rows to their agents. Those that change hands get new ids, so the originals can stay.
func (f *file) assign(b *trace.Batch) {
	give := func(agent *string, ids ...*string) {
		was := *agent
		*agent = f.agent(was)
		if *agent == was {
			return
		}
		for _, id := range ids {
			if own, part, isToolCall := strings.Cut(*id, "."); isToolCall {
				*id = trace.HashID(*agent, own) + "." + part
			} else if own != "" {
				*id = trace.HashID(*agent, own)
			}
		}
	}
	for i := range b.Conversations {
		c := &b.Conversations[i]
		give(&c.Agent, &c.ID, &c.Stream)
	}
	for i := range b.Turns {
		t := &b.Turns[i]
		give(&t.Agent, &t.ID, &t.ConversationID)
	}
	for i := range b.Calls {
		c := &b.Calls[i]
		give(&c.Agent, &c.ID, &c.TurnID, &c.ConversationID)
	}
	for i := range b.ToolCalls {
		t := &b.ToolCalls[i]
		give(&t.Agent, &t.ID, &t.CallID, &t.TurnID, &t.ConversationID)
	}
	for i := range b.Events {
		e := &b.Events[i]
		give(&e.Agent, &e.ID, &e.ConversationID)
	}
	for i := range b.Signals {
		s := &b.Signals[i]
		give(&s.Agent, &s.ID, &s.ToolCallID, &s.CallID, &s.TurnID, &s.ConversationID)
	}
}
