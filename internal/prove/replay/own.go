package replay

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"whet/internal/agent"
	"whet/internal/config"
	"whet/internal/redact"
	"whet/internal/shell"
	"whet/internal/trace"
	"whet/internal/workspace"
)

// question is what the user's own agent is sent. docs/replay.md has the contract.
type question struct {
	TurnID  string          `json:"turn_id"`
	Agent   string          `json:"agent"`
	Query   string          `json:"query"`
	History []spoken        `json:"history"`
	User    string          `json:"user"`
	Role    string          `json:"role"`
	Channel string          `json:"channel"`
	Time    time.Time       `json:"time"`
	Context string          `json:"context"`
	Meta    json.RawMessage `json:"meta,omitempty"`
}

type spoken struct {
	Role    trace.Role `json:"role"`
	Name    string     `json:"name,omitempty"`
	Content string     `json:"content"`
}

const (
	ownTimeout = 10 * time.Minute
	maxAnswer  = 32 << 20
)

var errUnknownUser = errors.New("refused: the turn's user is unknown, so your agent could not apply that user's permissions; " +
	"send X-Whet-User, or import with --map user=FIELD")

// ownRunner calls the user's own agent, as the original user.
func ownRunner(target config.Replay, dir workspace.Dir, redactor *redact.Redactor) runner {
	return func(ctx context.Context, rec *recorded) (a Attempt, err error) {
		if rec.recipient().User == "" {
			return a, errUnknownUser
		}
		data, err := json.Marshal(rec.question())
		if err != nil {
			return a, err
		}
		ctx, cancel := context.WithTimeout(ctx, ownTimeout)
		defer cancel()
		if target.URL != "" {
			data, err = post(ctx, string(target.URL), data)
		} else {
			data, err = run(ctx, target.Command, dir, data)
		}
		if err != nil {
			return a, errors.New(redactor.String(err.Error()))
		}
		return readAnswer(string(data), redactor)
	}
}

func (rec *recorded) question() question {
	to := rec.recipient()
	q := question{TurnID: rec.turn.ID, Agent: rec.turn.Agent, Query: rec.turn.QueryText, History: []spoken{}, User: to.User, Role: to.Role,
		Channel: to.Channel, Time: rec.turn.StartedAt, Context: rec.added, Meta: json.RawMessage(rec.turn.Meta)}
	for _, c := range rec.triggered {
		if c.Trigger.Fires(trace.TextMessage(trace.RoleUser, q.Query)) {
			q.Context = strings.TrimSpace(q.Context + "\n\n" + agent.InsertionText(c))
		}
	}
	for _, m := range rec.input.Messages {
		if text := m.Text(); text != "" {
			q.History = append(q.History, spoken{m.Role, m.Name, text})
		}
	}
	for i, m := range slices.Backward(q.History) {
		if m.Role == trace.RoleUser && m.Content == q.Query {
			q.History = q.History[:i]
			break
		}
	}
	return q
}

func readAnswer(text string, redactor *redact.Redactor) (a Attempt, err error) {
	answer := gjson.Parse(text)
	if !trace.ValidJSON(text) || answer.Get("response").Type != gjson.String {
		return a, fmt.Errorf(`your agent must answer with one JSON object such as {"response": "…"}, and answered %q`, trace.Clip(redactor.String(text), 120))
	}
	// Each tool call stands as a call of its own, since their order is all that is known.
	for _, t := range answer.Get("tool_calls").Array() {
		a.add(trace.Call{Status: trace.CallOK, ToolCalls: []trace.ToolCall{{
			Name:      t.Get("name").Str,
			Arguments: redactor.String(t.Get("arguments").String()),
			Result:    redactor.String(t.Get("result").String()),
			IsError:   t.Get("is_error").Bool(),
			Answer:    trace.PartRef{Blob: trace.Hash{1}}, // any hash marks it as answered
		}}})
	}
	a.add(trace.Call{Status: trace.CallOK, FinishReason: answer.Get("finish_reason").Str,
		Message: trace.TextMessage(trace.RoleAssistant, redactor.String(answer.Get("response").Str))})
	a.Route = answer.Get("route").Str
	return a, nil
}

func post(ctx context.Context, address string, body []byte) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := http.DefaultClient.Do(req)
	if quoted, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("cannot reach your agent at %s: %w", req.URL.Host, quoted.Err)
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	data, err := io.ReadAll(io.LimitReader(resp.Body, maxAnswer))
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("your agent answered %s: %s", resp.Status, trace.Clip(trace.OneLine(string(data)), 200))
	}
	return data, err
}

// run gives the question to a shell command on stdin, so no logged text is ever part of a command line.
func run(ctx context.Context, command string, dir workspace.Dir, stdin []byte) ([]byte, error) {
	r, err := shell.Job{Args: shell.Line(command), Stdin: string(stdin), Keep: maxAnswer,
		Env: append(os.Environ(), "WHET_REPLAY=1", "WHET_DIR="+string(dir))}.Run(ctx)
	if err == nil && r.Failure() != "" {
		err = errors.New("your agent's command failed: " + r.Failure())
	}
	return []byte(r.Stdout), err
}
