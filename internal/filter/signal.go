package filter

import (
	"slices"

	"whet/internal/config"
	"whet/internal/trace"
)

// Source is the source of the signals that the proxy's filter raises.
const Source = "filter"

var summaries = map[string]string{
	CauseMarkup:     "Replies show the model's reasoning",
	CauseUntagged:   "Replies think aloud before they answer",
	CauseMarker:     "Replies repeat the runtime's markers",
	CauseTranscript: "Replies make up a transcript",
	CauseRepetition: "Replies repeat the same lines",
	CausePattern:    "Replies match a pattern that the operator has banned",
	CausePhrase:     "Replies use a banned phrase",
}

// Signals returns a signal for each cause of trouble in a call's reply, before filtering and whatever the mode.
// reply must already be redacted. The proxy and the leak detector both call this, and the ids agree, so a leak counts once.
func (f Filter) Signals(c *trace.Call, reply trace.Message) []trace.Signal {
	narrates := f.Filter != config.FilterStrict && reply.Has(trace.PartToolCall) // agents are asked to say what they will do
	f.Filter, f.StartsInReasoning, f.Agent = config.FilterWatch, false, c.Agent
	var signals []trace.Signal
	for _, hit := range f.Text(reply.Text()).Hits {
		same := func(s trace.Signal) bool {
			return s.Detail.Cause == hit.Cause || s.Detail.Cause == CauseMarkup && hit.Cause == CauseUntagged
		}
		if slices.ContainsFunc(signals, same) || narrates && hit.Cause == CauseUntagged {
			continue
		}
		s := trace.Signal{ID: trace.SignalID(Source, trace.KindLeak, c.ID, hit.Cause), Agent: c.Agent, ConversationID: c.ConversationID,
			TurnID: c.TurnID, CallID: c.ID, At: c.StartedAt, Source: Source, Kind: trace.KindLeak, Severity: trace.Warning,
			Evidence: hit.Sample, Detail: trace.Detail{Cause: hit.Cause, Subject: hit.Subject, Summary: summaries[hit.Cause]}}
		if hit.Cause == CauseMarkup {
			s.Severity = trace.Critical
		}
		signals = append(signals, s)
	}
	return signals
}
