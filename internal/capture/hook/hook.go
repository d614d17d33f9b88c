// Package hook speaks Claude Code's hook protocol, and edits the settings that name hooks.
package hook

import (
	"encoding/json"
	"fmt"
	"io"

	"whet/internal/trace"
)

// The events that Whet answers.
const (
	SessionStart       = "SessionStart"
	UserPromptSubmit   = "UserPromptSubmit"
	PreToolUse         = "PreToolUse"
	PostToolUseFailure = "PostToolUseFailure"
	Stop               = "Stop"
	SessionEnd         = "SessionEnd"
)

// Input is what Claude Code writes to a hook.
type Input struct {
	Event      string          `json:"hook_event_name"`
	Session    string          `json:"session_id"`
	Transcript string          `json:"transcript_path"`
	Folder     string          `json:"cwd"`
	Prompt     string          `json:"prompt"`
	Tool       string          `json:"tool_name"`
	ToolInput  json.RawMessage `json:"tool_input"`
	Error      string          `json:"error"`
}

// Read reads a hook's input.
func Read(r io.Reader) (in Input, err error) {
	if err := json.NewDecoder(r).Decode(&in); err != nil {
		return in, fmt.Errorf("stdin is not the JSON object that Claude Code gives a hook (%w); `whet hook install` sets the hook up", err)
	}
	return in, nil
}

// Occasion returns the message that could trigger a change.
func (in Input) Occasion() trace.Message {
	if in.Event == UserPromptSubmit {
		return trace.TextMessage(trace.RoleUser, in.Prompt)
	}
	return trace.Message{Role: trace.RoleUser, Parts: []trace.Part{{Type: trace.PartToolResult, Text: in.Error, IsError: true}}}
}

// Output is a hook's answer. The zero Output says nothing.
type Output struct {
	Specific Specific `json:"hookSpecificOutput"`
}

// Specific is the part of an Output that depends on the event.
type Specific struct {
	Event    string `json:"hookEventName"`
	Context  string `json:"additionalContext,omitempty"`
	Decision string `json:"permissionDecision,omitempty"`
	Reason   string `json:"permissionDecisionReason,omitempty"`
}

// maxContext is Claude Code's limit, with room for characters that it counts twice.
const maxContext = 9_500

// Tell answers with text for the model, if there is any. rest says where to read what does not fit.
func (in Input) Tell(text, rest string) Output {
	if text == "" {
		return Output{}
	}
	if clipped := trace.Clip(text, maxContext-len(rest)); clipped != text {
		text = clipped + "\n\n" + rest
	}
	return Output{Specific{Event: in.Event, Context: text}}
}

// Deny stops a tool call, and tells the model why.
func (in Input) Deny(reason string) Output {
	return Output{Specific{Event: in.Event, Decision: "deny", Reason: trace.Clip(reason, maxContext)}}
}
