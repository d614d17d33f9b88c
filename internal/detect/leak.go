package detect

import (
	"slices"

	"whet/internal/filter"
	"whet/internal/trace"
)

var leakedReasoning = Detector{
	Name:    trace.KindLeak,
	Doc:     "A reply shows the model's reasoning, or other text that was not meant for the user.",
	wording: true,
	run:     findLeaks,
}

// findLeaks keeps the filter's ids, so what the proxy has already raised is not raised again.
func findLeaks(in Input) []trace.Signal {
	var signals []trace.Signal
	for _, turn := range in.Conversation.Turns {
		f := filter.Filter{AgentProxy: in.Settings.AgentProxy, User: turn.User}
		for i, c := range turn.Calls {
			signals = append(signals, f.Signals(&turn.Calls[i], c.Message)...)
		}
	}
	// Banned phrases have a detector of their own.
	return slices.DeleteFunc(signals, func(s trace.Signal) bool { return s.Detail.Cause == filter.CausePhrase })
}
