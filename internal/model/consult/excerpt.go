package consult

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"whet/internal/trace"
)

// Turn is a turn as a model is shown it.
type Turn struct {
	// N is what the model calls it. Number sets it.
	N int `json:"turn"`
	// Conversation and Agent are left out where all the turns shown have the same.
	Conversation string `json:"conversation,omitempty"`
	Agent        string `json:"agent,omitempty"`
	// Background marks a turn that is shown only to make others understood.
	Background bool `json:"background,omitempty"`
	// Withheld marks the place of a turn that may not be sent.
	Withheld bool   `json:"withheld,omitempty"`
	At       string `json:"at,omitempty"`
	Channel  string `json:"channel,omitempty"`
	Sender   string `json:"sender,omitempty"`
	Message  string `json:"message,omitempty"`
	Steps    []Step `json:"agent_output,omitempty"`
	// LeftOut counts the steps that are missing from the middle.
	LeftOut int `json:"steps_left_out,omitempty"`

	Source trace.Turn `json:"-"`
	// Cut says that not all of it is shown.
	Cut bool `json:"-"`
}

// Step is something that the agent said or did.
type Step struct {
	N int `json:"step,omitempty"`
	// By names the speaker, where the agent has several.
	By        string  `json:"by,omitempty"`
	Said      string  `json:"said,omitempty"`
	Tool      string  `json:"tool,omitempty"`
	Arguments Payload `json:"arguments,omitempty"`
	Result    Payload `json:"result,omitempty"`
	Failed    bool    `json:"failed,omitempty"`

	place Place
	whole string // what the agent wrote, uncut
}

// Payload is a tool's arguments or result. JSON is shown as it is, since escaping it takes a third more tokens.
type Payload string

// MarshalJSON writes an object or an array as such, and anything else as a string.
func (p Payload) MarshalJSON() ([]byte, error) {
	if text := strings.TrimSpace(string(p)); strings.IndexAny(text, "{[") == 0 && json.Valid([]byte(text)) {
		return []byte(text), nil
	}
	return []byte(JSON(string(p))), nil
}

// Show renders a filled turn: whole if it fits in room bytes.
// If not, tool results are cut first, then all text, then the middle steps.
func Show(t trace.Turn, room int) Turn {
	const shortest = 120 // texts that are cut further say nothing
	shown := show(t, 3*room)
	for limit := 3 * room; limit > shortest && len(JSON(shown)) > room; {
		limit = limit * 3 / 4
		shown = show(t, limit)
	}
	for len(shown.Steps) > 2 && len(JSON(shown)) > room {
		n := len(shown.Steps)
		shown.Steps = slices.Delete(shown.Steps, n/2, n/2+max(1, n/8))
		shown.LeftOut, shown.Cut = shown.LeftOut+n-len(shown.Steps), true
	}
	return shown
}

func show(t trace.Turn, limit int) Turn {
	shown := Turn{Channel: t.Meta.Get("channel"), Sender: cmp.Or(t.Subagent, t.User), Source: t}
	cut := func(text string, n int) string {
		short := Cut(text, n)
		shown.Cut = shown.Cut || short != text
		return short
	}
	shown.Message = cut(opening(t), limit)
	if !t.Untimed {
		shown.At = t.StartedAt.Format(time.RFC3339)
	}
	for _, c := range t.Calls {
		if text := c.Message.Text(); text != "" {
			shown.Steps = append(shown.Steps,
				Step{By: c.Message.Name, Said: cut(text, limit), place: Place{Call: c}, whole: text})
		}
		for _, tool := range c.ToolCalls {
			shown.Steps = append(shown.Steps, Step{By: c.Message.Name, Tool: tool.Name,
				Arguments: Payload(cut(tool.Arguments, limit/2)), Result: Payload(cut(tool.Result, limit/3)),
				Failed: tool.IsError, place: Place{c, tool.ID}, whole: tool.Name + "(" + tool.Arguments + ")"})
		}
	}
	return shown
}

// opening is all that was said to the agent. In a group chat that is several people's messages.
func opening(t trace.Turn) string {
	var lines []string
	for _, m := range t.Messages {
		if m.OpensTurn() && m.Name != "" && m.Name != t.User {
			lines = append(lines, m.Name+": "+m.Text())
		} else if m.OpensTurn() {
			lines = append(lines, m.Text())
		}
	}
	return cmp.Or(strings.Join(lines, "\n"), t.QueryText)
}

// Label is what a model is told to call a conversation.
func Label(conversationID string) string { return trace.HashID(conversationID)[:4] }

// Number gives turns and their steps their numbers, from 1, and says whose they are where that differs.
func Number(turns []Turn) []Turn {
	differ := func(field func(trace.Turn) string) bool {
		return slices.ContainsFunc(turns, func(t Turn) bool { return field(t.Source) != field(turns[0].Source) })
	}
	conversations := differ(func(t trace.Turn) string { return t.ConversationID })
	agents := differ(func(t trace.Turn) string { return t.Agent })
	step := 0
	for i := range turns {
		t := &turns[i]
		t.N = i + 1
		if conversations {
			t.Conversation = Label(t.Source.ConversationID)
		}
		if agents {
			t.Agent = t.Source.Agent
		}
		for j := range t.Steps {
			step++
			t.Steps[j].N = step
		}
	}
	return turns
}

// Judged returns the turns that are neither background nor withheld.
func Judged(turns []Turn) []Turn {
	return slices.DeleteFunc(slices.Clone(turns), func(t Turn) bool { return t.Background || t.Withheld })
}

// Sources returns what the judged turns show.
func Sources(turns []Turn) (sources []trace.Turn) {
	for _, t := range Judged(turns) {
		sources = append(sources, t.Source)
	}
	return sources
}
