package block

import (
	"encoding/json"
	"errors"
	"strconv"

	"github.com/tidwall/gjson"

	"whet/internal/detect/check"
	"whet/internal/trace"
)

// ToolCall is a call that an agent is about to run, with what the checks may read beside it.
type ToolCall struct {
	Tool string `json:"tool"`
	// Args is an object, or the text that the model wrote.
	Args json.RawMessage `json:"args,omitempty"`
	// Conversation is the client's own name for it, which decides its arm in a trial.
	Conversation string          `json:"conversation,omitempty"`
	User         string          `json:"user,omitempty"`
	Query        string          `json:"query,omitempty"`
	Reply        string          `json:"reply,omitempty"`
	Meta         json.RawMessage `json:"meta,omitempty"`
	// History is the conversation's earlier tool calls. A check that reads it cannot be evaluated if it is left out.
	History []PastCall `json:"history,omitempty"`
}

// PastCall is an earlier tool call.
type PastCall struct {
	Tool    string          `json:"tool"`
	Args    json.RawMessage `json:"args,omitempty"`
	Result  json.RawMessage `json:"result,omitempty"`
	IsError bool            `json:"is_error,omitempty"`
}

// Permit says whether a ToolCall may run.
type Permit struct {
	Allowed bool `json:"allowed"`
	// Message is for the model, as the result of a call that may not.
	Message string `json:"message,omitempty"`
	// Breached lists the ids of the checks that forbid the call.
	Breached []string `json:"breached"`
	// Errors says which checks could not be evaluated, and why.
	Errors []string `json:"errors"`
}

// Input returns the call as checks read it, less its metadata and its time.
func (c ToolCall) Input() check.Input {
	return check.Input{Tool: c.Tool, Arguments: text(c.Args), Query: c.Query, Reply: c.Reply}
}

// text returns a JSON string's content, and any other JSON as it is.
func text(raw json.RawMessage) string { return gjson.ParseBytes(raw).String() }

// Past returns the history.
func (c ToolCall) Past() (*check.History, error) {
	if c.History == nil {
		return nil, errors.New(`the request has none; send "history": [] with a conversation's first call`)
	}
	h := &check.History{}
	for i, past := range c.History {
		id := strconv.Itoa(i)
		if h.Add(id, past.Tool, text(past.Args)); past.Result != nil || past.IsError {
			h.Answer(trace.Part{ID: id, Text: text(past.Result), IsError: past.IsError})
		}
	}
	return h, nil
}

// Permit returns the verdict as an agent is told it.
func (v Verdict) Permit() Permit {
	p := Permit{Allowed: !v.Blocked, Breached: []string{}, Errors: []string{}}
	if v.Blocked {
		p.Message = Refusal(v.Messages())
	}
	for _, c := range v.Breached {
		p.Breached = append(p.Breached, c.ID)
	}
	for _, f := range v.Failures {
		p.Errors = append(p.Errors, f.ID+": "+f.Err.Error())
	}
	return p
}
