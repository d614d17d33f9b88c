package block

import (
	"strings"

	"whet/internal/trace"
)

// MaxAsks is how often a model is asked for one reply: once, and again twice.
const MaxAsks = 3

const maxQuoted = 400

// Note is what stands beside the user's message when the model is asked again. The model is asked afresh, since one
// that is shown its blocked call tends to copy it. So blocked is given only when a note without it has failed.
// sent are the calls of the same reply that the client already has.
func Note(messages []string, blocked, sent []trace.Part) string {
	lines := []string{"Important: " + strings.Join(messages, " ")}
	for _, call := range blocked {
		lines = append(lines, "This call breaks that, and would not run: "+quoted(call))
	}
	for _, call := range sent {
		lines = append(lines, "This call is already under way, so do not make it again: "+quoted(call))
	}
	return strings.Join(lines, "\n")
}

func quoted(call trace.Part) string { return call.Name + " " + trace.Clip(call.Text, maxQuoted) }

// Notice is the reply that the client gets when every ask was blocked.
func Notice(tool string, messages []string) string {
	return "I did not run " + tool + ", because a check blocked it: " + strings.Join(messages, " ")
}
