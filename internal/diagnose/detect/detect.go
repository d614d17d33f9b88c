// Package detect finds trouble in conversations without a model. A detector is a
// plain function of trace values, so a cycle, a replay and a fleet worker all run the same ones.
package detect

import (
	"cmp"

	"whet/internal/config"
	"whet/internal/trace"
)

// Detector looks for one kind of trouble. To add one, write it in a file of its own and list it in Detectors.
type Detector struct {
	Name string
	Doc  string
	run  func(Input) []trace.Signal
}

// Detectors lists every detector.
var Detectors = []*Detector{&toolErrors, &repeatedCalls, &truncatedReplies, &leakedReasoning}

// Input is what detectors look at.
type Input struct {
	// Conversation has its turns, or the latest of them, with their text.
	Conversation *trace.Conversation
	Settings     config.Agent
}

// Run returns what all detectors find. The same input gives the same signals, with the same ids.
func Run(in Input) []trace.Signal {
	var all []trace.Signal
	for _, d := range Detectors {
		for _, s := range d.run(in) {
			s.Source, s.Agent, s.ConversationID = trace.SourceDetector, in.Conversation.Agent, in.Conversation.ID
			s.ID = cmp.Or(s.ID, trace.SignalID(s.Source, s.Kind, cmp.Or(s.ToolCallID, s.CallID, s.TurnID)))
			s.Evidence = trace.Clip(s.Evidence, maxEvidence)
			all = append(all, s)
		}
	}
	return all
}

const maxEvidence = 1000

// onCall starts a signal about a call.
func onCall(c *trace.Call, kind string, severity trace.Severity) trace.Signal {
	return trace.Signal{TurnID: c.TurnID, CallID: c.ID, At: c.StartedAt, Kind: kind, Severity: severity}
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

// actions lists the answered tool calls in order, the agent's own and each subagent's apart.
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
				if t := &turn.Calls[j].ToolCalls[k]; t.Answered() {
					*line = append(*line, action{t, &turn.Calls[j], turn})
				}
			}
		}
	}
	return lines
}
