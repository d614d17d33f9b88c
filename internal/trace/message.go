package trace

import "strings"

// Role says who wrote a message.
type Role string

// The roles. A provider's other names for them are mapped when a message is read.
const (
	RoleSystem    Role = "system"
	RoleUser      Role = "user"
	RoleAssistant Role = "assistant"
	RoleTool      Role = "tool"
)

// PartType says what a part of a message holds.
type PartType string

// The part types.
const (
	PartText       PartType = "text"
	PartReasoning  PartType = "reasoning"
	PartToolCall   PartType = "tool_call"
	PartToolResult PartType = "tool_result"
	// PartOther keeps an image, a server tool's block or anything unknown as its provider's JSON.
	PartOther PartType = "other"
)

// Part is one block of a message.
type Part struct {
	Type PartType `json:"type"`
	// Text is the text, the reasoning, a tool call's arguments, its result, or another block's JSON.
	Text string `json:"text,omitempty"`
	// ID ties a tool result to its call. Logs reuse these ids.
	ID string `json:"id,omitempty"`
	// Name is the tool's name, or the provider's type for PartOther.
	Name string `json:"name,omitempty"`
	// Signature is a provider's seal on reasoning. It binds everything that came before.
	Signature string `json:"signature,omitempty"`
	IsError   bool   `json:"is_error,omitempty"`
}

// Message is one message in a form common to all providers.
type Message struct {
	Role  Role   `json:"role"`
	Name  string `json:"name,omitempty"` // the sender, in a group chat
	Parts []Part `json:"parts"`
}

// TextMessage returns a message of one text part, or of none if text is empty.
func TextMessage(role Role, text string) Message {
	if text == "" {
		return Message{Role: role}
	}
	return Message{Role: role, Parts: []Part{{Type: PartText, Text: text}}}
}

// ToolMessage returns a message of tool results.
func ToolMessage(results ...Part) Message { return Message{Role: RoleTool, Parts: results} }

// Text joins the text parts. An assistant's blocks are fragments of one reply,
// as with citations; anyone else's are separate paragraphs.
func (m Message) Text() string {
	sep := "\n\n"
	if m.Role == RoleAssistant {
		sep = ""
	}
	texts := make([]string, 0, 4)
	for _, p := range m.Parts {
		if p.Type == PartText {
			texts = append(texts, p.Text)
		}
	}
	return strings.Join(texts, sep)
}

// Has reports whether the message has a part of type t.
func (m Message) Has(t PartType) bool {
	for _, p := range m.Parts {
		if p.Type == t {
			return true
		}
	}
	return false
}

// Signature returns the first signature in the message, or "".
func (m Message) Signature() string {
	for _, p := range m.Parts {
		if p.Signature != "" {
			return p.Signature
		}
	}
	return ""
}

// OpensTurn reports whether a user wrote the message. Some providers send tool results in the user's role.
func (m Message) OpensTurn() bool {
	return m.Role == RoleUser && !m.Has(PartToolResult)
}
