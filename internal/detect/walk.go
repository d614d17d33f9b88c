package detect

import (
	"cmp"
	"slices"
	"strings"

	"whet/internal/trace"
)

// reply is a call that answers the user, and asks for no tool.
type reply struct {
	*trace.Call
	turn *trace.Turn
	text string
}

func replies(c *trace.Conversation) []reply {
	var all []reply
	for _, turn := range ownTurns(c) {
		for i := range turn.Calls {
			call := &turn.Calls[i]
			if call.Status == trace.CallOK && !call.Message.Has(trace.PartToolCall) && i == len(turn.Calls)-1 {
				all = append(all, reply{call, turn, strings.TrimSpace(call.Message.Text())})
			}
		}
	}
	return all
}

// ownTurns lists the turns that are not a subagent's.
func ownTurns(c *trace.Conversation) []*trace.Turn {
	var all []*trace.Turn
	for i := range c.Turns {
		if c.Turns[i].Subagent == "" {
			all = append(all, &c.Turns[i])
		}
	}
	return all
}

// calls lists a conversation's calls in order.
func calls(c *trace.Conversation) []*trace.Call {
	var all []*trace.Call
	for i := range c.Turns {
		for j := range c.Turns[i].Calls {
			all = append(all, &c.Turns[i].Calls[j])
		}
	}
	return all
}

// placedCall is a call by its place in its turn.
type placedCall struct {
	turn  *trace.Turn
	index int
}

func (p placedCall) call() *trace.Call { return &p.turn.Calls[p.index] }

// asRecorded lists a conversation's calls in the order in which they became known. The proxy records a call
// when it ends, so one that overtakes another comes first, and is judged the same before and after the other is in.
func asRecorded(c *trace.Conversation) (all []placedCall) {
	proxied := true
	for i := range c.Turns {
		for j := range c.Turns[i].Calls {
			all = append(all, placedCall{&c.Turns[i], j})
			proxied = proxied && c.Turns[i].Calls[j].Source == trace.SourceProxy
		}
	}
	if proxied {
		end := func(p placedCall) int64 { return p.call().StartedAt.UnixMilli() + known(p.call().LatencyMS) }
		slices.SortStableFunc(all, func(a, b placedCall) int { return cmp.Compare(end(a), end(b)) })
	}
	return all
}

// action is a tool call in its place.
type action struct {
	*trace.ToolCall
	call *trace.Call
	turn *trace.Turn
}

func (a action) signal(kind string, severity trace.Severity) trace.Signal {
	s := onCall(a.call, kind, severity)
	s.ToolCallID, s.Detail.Subject = a.ID, a.Name
	return s
}

// actions lists the tool calls that ran, in order, the agent's own and each subagent's apart.
func actions(c *trace.Conversation) [][]action {
	var lines [][]action
	index := map[string]int{}
	for i := range c.Turns {
		turn := &c.Turns[i]
		if _, ok := index[turn.Subagent]; !ok {
			index[turn.Subagent], lines = len(lines), append(lines, nil)
		}
		line := &lines[index[turn.Subagent]]
		for j := range turn.Calls {
			for k := range turn.Calls[j].ToolCalls {
				if t := &turn.Calls[j].ToolCalls[k]; t.Answered() && !t.Blocked {
					*line = append(*line, action{t, &turn.Calls[j], turn})
				}
			}
		}
	}
	return lines
}
