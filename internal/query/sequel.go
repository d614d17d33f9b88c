package query

import (
	"slices"
	"strings"

	"whet/internal/trace"
)

// follow notes what came of each block among a turn's calls. A block changes the delivered reply, as the filter does.
func (t *Transcript) follow(calls []trace.Call) {
	for i, c := range calls {
		joined := hasBlocked(c) || i > 0 && hasBlocked(calls[i-1])
		t.Filtered[c.ID] = !c.Delivered.IsZero() &&
			(!joined || !hasBlocked(c) && !strings.HasSuffix(c.DeliveredText, c.Message.Text()))
		switch {
		case joined && !c.Delivered.IsZero() && (hasBlocked(c) || c.Status == trace.CallError):
			t.Sequels[c.ID] = "Whet asked no more. The client got: " + trace.Clip(c.DeliveredText, 600)
		case hasBlocked(c) && i+1 < len(calls):
			t.Sequels[c.ID] = "Told of the check, the model " + sequel(calls[i+1]) + "."
		}
	}
}

func hasBlocked(c trace.Call) bool {
	return slices.ContainsFunc(c.ToolCalls, func(t trace.ToolCall) bool { return t.Blocked })
}

func sequel(next trace.Call) string {
	var tools []string
	for _, t := range next.ToolCalls {
		tools = append(tools, t.Name)
	}
	switch {
	case hasBlocked(next):
		return "was blocked again"
	case next.Status != trace.CallOK:
		return "gave no answer"
	case !next.Message.Has(trace.PartToolCall):
		return "answered without a tool"
	}
	return "called " + strings.Join(slices.Compact(tools), " and ") + ", which the checks allowed"
}
