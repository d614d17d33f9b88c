package trace

import (
	"slices"
	"strings"
	"time"

	"github.com/segmentio/encoding/json"
)

// Arm is the side of a trial that a conversation is on.
type Arm string

// The arms.
const (
	Treated  Arm = "treated"
	HeldBack Arm = "held_back"
)

// Pin is what one conversation was given. A pin that lapses is followed by another.
type Pin struct {
	ConversationID string `json:"conversation_id"`
	// Ord is the time of pinning in milliseconds, raised if need be to follow the previous pin.
	Ord     int64          `json:"ord"`
	Agent   string         `json:"agent"`
	Version int64          `json:"version"`
	Text    string         `json:"text,omitempty"`
	Arms    map[string]Arm `json:"arms,omitempty"` // by change id
	Rewrite Rewrite        `json:"rewrite,omitzero"`
	// Inherited marks a pin that was kept from an ambiguous match, so its arms were not drawn.
	Inherited bool      `json:"inherited,omitempty"`
	UsedAt    time.Time `json:"used_at"`
	// Insertions only ever grows.
	Insertions []Insertion `json:"insertions,omitempty"`
}

// Insertion is text that was attached to a message. Clients never echo it, so it is repeated on every request.
type Insertion struct {
	ChangeID string `json:"change_id"`
	Anchor   Key    `json:"anchor"`
	// Before is the key of the message before the anchor, which tells equal messages apart.
	Before Key    `json:"before,omitempty"`
	Blob   Hash   `json:"blob"` // the anchor as stored
	Text   string `json:"text"`
}

// Rewrite replaces a system prompt that reads exactly From.
type Rewrite struct {
	From string `json:"from"`
	To   string `json:"to"`
	// Added follows To, in place of the pin's text.
	Added string `json:"added"`
}

// Fits reports whether a request's system prompt is the one to replace, or is the new one already.
func (r Rewrite) Fits(system Message) bool {
	return r.From != "" && len(system.Parts) == 1 && (system.Text() == r.From || system.Text() == r.To)
}

// ArmsJSON writes a pin's arms as a JSON object with sorted keys, or "" if there are none.
// It runs twice for every new conversation, where encoding/json would be slow.
func ArmsJSON(arms map[string]Arm) string {
	if len(arms) == 0 {
		return ""
	}
	type entry struct {
		id  string
		arm Arm
	}
	entries := make([]entry, 0, 32)
	for id, arm := range arms {
		entries = append(entries, entry{id, arm})
	}
	slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(a.id, b.id) })
	b := make([]byte, 0, 32*len(arms))
	for _, e := range entries {
		b = json.AppendEscape(append(b, ','), e.id, json.EscapeHTML)
		b = json.AppendEscape(append(b, ':'), string(e.arm), json.EscapeHTML)
	}
	b[0] = '{' // in the place of the first comma
	return string(append(b, '}'))
}
