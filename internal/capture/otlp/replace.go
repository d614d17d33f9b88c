package otlp

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"whet/internal/store"
	"whet/internal/trace"
)

// made is the rows that came from a chain of traces: a digest for each "table id".
type made map[string]string

func note[T any](m made, table string, rows []T, id func(T) string) {
	for _, row := range rows {
		data, _ := json.Marshal(row) // a cost that does not encode leaves the digest empty, which does no harm
		m[table+" "+id(row)] = trace.HashID(string(data))[:8]
	}
}

// replace stores b in the place of the rows that the chain gave before.
func (u *update) replace(chain []string, b *trace.Batch) {
	before, now, conversation := made{}, made{}, b.Conversations[0].ID
	for _, id := range chain {
		u.fail(json.Unmarshal([]byte(u.text("SELECT made FROM span_trace WHERE id = ?", id)), &before))
	}
	now["conversation "+conversation] = "-"
	note(now, "turn", b.Turns, func(t trace.Turn) string { return t.ID })
	note(now, "call", b.Calls, func(c trace.Call) string { return c.ID })
	note(now, "tool_call", b.ToolCalls, func(t trace.ToolCall) string { return t.ID })
	note(now, "event", b.Events, func(e trace.Event) string { return e.ID })
	data, err := json.Marshal(now)
	u.fail(err)
	u.run("UPDATE span_trace SET conversation_id = ?, made = iif(id = ?, ?, '{}') WHERE id IN (SELECT value FROM json_each(?))",
		conversation, chain[0], string(data), store.List(chain))

	for _, name := range slices.Sorted(maps.Keys(before)) {
		if table, id, _ := strings.Cut(name, " "); before[name] != now[name] {
			u.drop(table, id, now[name] == "")
		}
	}
	if u.err == nil {
		added, err := u.tx.Put(u.ctx, b)
		u.fail(err)
		u.added.Add(added)
	}
	if len(b.Conversations) == 0 { // Put found it forgotten, and its spans would keep its text in the store
		u.run("DELETE FROM span_trace WHERE id IN (SELECT value FROM json_each(?))", store.List(chain))
	}
	for name := range before {
		if id, ok := strings.CutPrefix(name, "conversation "); ok && id != conversation {
			u.added.Conversations -= u.count(`DELETE FROM conversation WHERE id = ?1
				AND NOT EXISTS (SELECT 1 FROM turn WHERE conversation_id = ?1) AND NOT EXISTS (SELECT 1 FROM event WHERE conversation_id = ?1)`, id)
		}
	}
}

// drop deletes a row that is outdated, or that is gone for good.
func (u *update) drop(table, id string, gone bool) {
	switch table {
	case "turn":
		u.added.Turns -= u.count("DELETE FROM turn WHERE id = ?", id)
	case "call":
		u.run("DELETE FROM signal WHERE source = ?2 AND call_id = ?1 AND conversation_id = (SELECT conversation_id FROM call WHERE id = ?1)",
			id, trace.SourceDetector) // the next cycle looks at the call again
		if gone {
			u.run(`DELETE FROM aliases
				WHERE name IN ('same:' || ?1, 'twin:' || ?2 || ':' || (SELECT target FROM aliases WHERE name = 'same:' || ?1))`, id, u.Source)
		}
		u.added.Calls -= u.count("DELETE FROM call WHERE id = ?", id)
	case "tool_call":
		u.added.ToolCalls -= u.count("DELETE FROM tool_call WHERE id = ?", id)
	case "event":
		u.added.Events -= u.count("DELETE FROM event WHERE id = ?", id)
	}
}

func (u *update) count(query string, args ...any) int {
	n, err := u.tx.Exec(u.ctx, query, args...)
	u.fail(err)
	return int(n)
}
