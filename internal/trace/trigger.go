package trace

import (
	"strings"
)

// Trigger is the occasion on which a change is given. The zero Trigger means always.
type Trigger struct {
	On Occasion `json:"on"`
	// Words must occur in the text, in any case and order: all of them, or Need of them if that is set.
	Words []string `json:"words,omitempty"`
	Need  int      `json:"need,omitempty"`
}

// Occasion is the kind of text that a Trigger looks at.
type Occasion string

// The occasions.
const (
	OnQuery     Occasion = "query"
	OnToolError Occasion = "tool_error"
)

// IsZero reports whether the change has no trigger.
func (t Trigger) IsZero() bool { return t.On == "" }

// Fires reports whether m is the trigger's occasion.
func (t Trigger) Fires(m Message) bool {
	if t.On == OnQuery {
		return m.OpensTurn() && t.Matches(m.Text())
	}
	for _, p := range m.Parts {
		if t.On == OnToolError && p.IsError && t.Matches(p.Text) {
			return true
		}
	}
	return false
}

// Matches reports whether text has the trigger's words.
func (t Trigger) Matches(text string) bool {
	present := map[string]bool{}
	for _, word := range Words(text) {
		present[word] = true
	}
	found := 0
	for _, word := range t.Words {
		if present[strings.ToLower(word)] {
			found++
		}
	}
	return found == len(t.Words) || t.Need > 0 && found >= t.Need
}
