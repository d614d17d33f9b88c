package detect

import (
	"cmp"
	"slices"
	"strings"

	"whet/internal/trace"
)

var truncatedReplies = Detector{
	Name: trace.KindTruncated,
	Doc:  "A reply ran into the limit on output tokens.",
	run:  findTruncated,
}

var limitReasons = []string{"length", "max_tokens", "max_output_tokens", "model_length"}

func findTruncated(in Input) []trace.Signal {
	var signals []trace.Signal
	for _, c := range calls(in.Conversation) {
		// Clients probe a key or a quota by asking for one token.
		probe := c.Usage.Output != nil && *c.Usage.Output <= 1
		if slices.Contains(limitReasons, strings.ToLower(c.FinishReason)) && !probe {
			s := onCall(c, trace.KindTruncated, trace.Warning)
			s.Evidence = cmp.Or(trace.ClipStart(c.Message.Text(), 200), "(no text before the limit)")
			s.Detail = trace.Detail{Cause: "token_limit", Summary: "Replies are cut off at the token limit"}
			signals = append(signals, s)
		}
	}
	return signals
}
