package detect

import (
	"regexp"
	"strings"

	"whet/internal/trace"
)

var leakedReasoning = Detector{
	Name: trace.KindLeak,
	Doc:  "A reply shows the model's reasoning to the user.",
	run:  findLeaks,
}

var (
	code            = regexp.MustCompile("(?s)```.*?(```|$)|`[^`\n]*`")
	reasoningMarkup = regexp.MustCompile(`</?(think|thinking|reasoning)>|<\|channel\|>analysis|assistantfinal`)
)

func findLeaks(in Input) []trace.Signal {
	var signals []trace.Signal
	for _, c := range calls(in.Conversation) {
		text := c.Message.Text()
		if !reasoningMarkup.MatchString(text) {
			continue
		}
		text = code.ReplaceAllString(text, "")
		if at := reasoningMarkup.FindStringIndex(text); at != nil {
			s := onCall(c, trace.KindLeak, trace.Critical)
			s.Evidence = trace.ClipStart(text[:at[0]], 100) + trace.Clip(text[at[0]:], 200)
			s.Detail = trace.Detail{Cause: "reasoning_markup", Summary: "Replies show the model's reasoning",
				Subject: strings.Replace(text[at[0]:at[1]], "/", "", 1)}
			signals = append(signals, s)
		}
	}
	return signals
}
