package block

import (
	"strings"

	"whet/internal/trace"
)

// MaxAsks is how often a model is asked for one reply: once, and again twice.
const MaxAsks = 3

// What a model is told of the other calls in a reply that was blocked.
const (
	UnderWay = "This call is already under way, so do not make it again."
	Withheld = "Not run, since another call of the same reply was blocked. Make it again if it is still needed."
)

const maxQuoted = 400

// Note is what stands beside the user's message when the model is asked afresh.
// sent are the calls of the same reply that the client already has.
func Note(messages []string, sent []trace.Part) string {
	lines := []string{"Important: " + strings.Join(messages, " ")}
	for _, call := range sent {
		lines = append(lines, call.Name+" "+trace.Clip(call.Text, maxQuoted)+": "+UnderWay)
	}
	return strings.Join(lines, "\n")
}

// Notice is the reply that the client gets when every ask was blocked.
func Notice(tool string, messages []string) string {
	return "I did not run " + tool + ", because a check blocked it: " + strings.Join(messages, " ")
}
