// Package hook speaks Claude Code's hook protocol, and edits the settings that name hooks.
package hook

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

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
	ToolUse    string          `json:"tool_use_id"`
	Subagent   string          `json:"agent_id"`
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

// OnlyReads reports whether the tool can change nothing, so that no gate need stand before it.
func (in Input) OnlyReads() bool {
	return slices.Contains([]string{"Read", "Grep", "Glob", "LS", "TodoWrite", "AskUserQuestion"}, in.Tool) || strings.HasPrefix(in.Tool, "mcp__whet__")
}

// repairMark is a comment with which the model says that a command repairs what a gate found.
const repairMark = "# whet: repair"

// Refuse stops a tool call, and tells the model why. What may be the repair is put to the user instead:
// an edit, or a command that opens with repairMark. Else a gate could forbid the only way to pass it.
func (in Input) Refuse(reason string) Output {
	decision, advice := "deny", ""
	switch in.Tool {
	case "Edit", "MultiEdit", "Write", "NotebookEdit":
		decision = "ask"
	case "Bash", "PowerShell":
		if strings.HasPrefix(strings.TrimSpace(gjson.GetBytes(in.ToolInput, "command").Str), repairMark) {
			decision = "ask"
		} else {
			advice = "\n\nTo ask the user to allow a command that repairs this, send it with the first line `" + repairMark + "`."
		}
	}
	return Output{Specific{Event: in.Event, Decision: decision, Reason: trace.Clip(reason, maxContext-len(advice)) + advice}}
}

// Deny stops a tool call that a check has blocked, and tells the model why.
func (in Input) Deny(reason string) Output {
	return Output{Specific{Event: in.Event, Decision: "deny", Reason: trace.Clip(reason, maxContext)}}
}

// Export gives gates the tool call, through this process's environment.
func (in Input) Export() error {
	const maxVariable = 24_000 // characters; a system refuses to start a program with much more
	return errors.Join(os.Setenv("WHET_TOOL", in.Tool), os.Setenv("WHET_TOOL_INPUT", trace.Clip(string(in.ToolInput), maxVariable)))
}
