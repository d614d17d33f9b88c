package assemble

import (
	"slices"
	"strconv"
	"strings"

	"whet/internal/trace"
)

// Unanswered is the tool calls that still wait for a result, oldest first.
type Unanswered struct{ waiting []request }

type request struct {
	row    trace.ToolCall
	wireID string
}

// Request returns the rows for the tool calls among parts, which are those of
// the stored message blob that call answered with, and waits for their results.
func (u *Unanswered) Request(call *trace.Call, blob trace.Hash, parts []trace.Part) []trace.ToolCall {
	var rows []trace.ToolCall
	for i, p := range parts {
		if p.Type != trace.PartToolCall {
			continue
		}
		row := trace.ToolCall{
			ID: call.ID + "." + strconv.Itoa(len(rows)), CallID: call.ID, TurnID: call.TurnID, ConversationID: call.ConversationID,
			Agent: call.Agent, Name: p.Name, Request: trace.PartRef{Blob: blob, Index: i},
		}
		rows = append(rows, row)
		u.waiting = append(u.waiting, request{row, p.ID})
	}
	return rows
}

// Answer returns the rows that the results among parts complete. Logs reuse
// ids, so a result belongs to the nearest earlier unanswered call with its id;
// within one reply, to the first. Without ids, the tool's name decides.
func (u *Unanswered) Answer(blob trace.Hash, parts []trace.Part) []trace.ToolCall {
	var rows []trace.ToolCall
	for i, p := range parts {
		if p.Type != trace.PartToolResult {
			continue
		}
		found := -1
		for j, r := range slices.Backward(u.waiting) {
			if found >= 0 && r.row.CallID != u.waiting[found].row.CallID {
				break
			}
			if r.answeredBy(p) {
				found = j
			}
		}
		if found < 0 {
			continue
		}
		row := u.waiting[found].row
		row.Answer, row.IsError = trace.PartRef{Blob: blob, Index: i}, p.IsError
		row.Blocked = p.IsError && strings.Contains(p.Text[:min(len(p.Text), 200)], trace.BlockedMark) // by the hook
		rows = append(rows, row)
		u.waiting = slices.Delete(u.waiting, found, found+1)
	}
	return rows
}

func (r request) answeredBy(result trace.Part) bool {
	if result.ID != "" && r.wireID != "" {
		return result.ID == r.wireID
	}
	return result.Name == "" || result.Name == r.row.Name
}
