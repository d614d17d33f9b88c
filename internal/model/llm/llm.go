// Package llm makes Whet's own model calls. Each needs the operator's consent, is
// entered in the ledger before it goes out, and stays within the budget.
package llm

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"whet/internal/config"
	"whet/internal/redact"
	"whet/internal/store"
	"whet/internal/trace"
	"whet/internal/wire"
)

// The reasons for which a call is not made.
var (
	ErrNoModel   = errors.New("no model is set; name one under `model` in whet.yaml")
	ErrNoConsent = errors.New("model calls are off")
	ErrSensitive = errors.New("the text is marked sensitive, and stays here unless the agent has `send_sensitive: true`")
	ErrBudget    = errors.New("the budget does not cover this call")
)

// Ending is how a call ended.
type Ending string

// The endings.
const (
	OK        Ending = "ok"
	Refused   Ending = "refused"
	Truncated Ending = "truncated"
	Malformed Ending = "malformed"
	Failed    Ending = "error"
)

// Error is a call that was made and gave no usable answer.
type Error struct {
	Ending Ending
	Reason string

	retryable bool
	wait      time.Duration // what the provider asked for
	unbilled  bool          // it certainly used no tokens
}

func (e *Error) Error() string { return fmt.Sprintf("model call: %s: %s", e.Ending, e.Reason) }

// Request is one question to a model. Its text must already be redacted; personal data is masked here.
type Request struct {
	Agent, Stage string
	System       string
	Messages     []trace.Message
	Tools        []Tool
	MaxTokens    int
	Temperature  *float64
	// Turns lists the turns whose text is in the request, and Sensitive says whether any is marked so.
	Turns     []string
	Sensitive bool
	// CacheUpTo, if set, is text in the first message before which successive requests are the same.
	CacheUpTo string
	// Enums limits string fields of Ask's answer, by name and at any depth, to listed values.
	Enums map[string][]string

	schema json.RawMessage
}

// Tool is a tool that the model may ask for. Whet never runs it.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Parameters  json.RawMessage `json:"parameters"`
}

// Text is the request as a command is given it. As with any provider, reasoning and images stay behind.
func (r Request) Text() string {
	blocks := []string{r.System}
	for _, m := range r.Messages {
		for _, p := range m.Parts {
			if p.Type == trace.PartReasoning || p.Type == trace.PartOther {
				continue
			}
			if len(r.Messages) == 1 {
				blocks = append(blocks, p.Text)
			} else {
				blocks = append(blocks, fmt.Sprintf("[%s]\n%s", strings.TrimSpace(string(m.Role)+" "+p.Name), p.Text))
			}
		}
	}
	return strings.TrimSpace(strings.Join(blocks, "\n\n"))
}

// overhead bounds the tokens of what Text leaves out: the schema, the tools, and what a provider puts around each part.
func (r Request) overhead() int {
	const perRequest, perMessage, perTool = 256, 16, 64
	tokens := perRequest + len(r.schema) + perMessage*len(r.Messages)
	for _, tool := range r.Tools {
		tokens += perTool + len(tool.Name) + len(tool.Description) + len(tool.Parameters)
	}
	return tokens
}

const (
	defaultMaxTokens = 1024
	maxAttempts      = 3
	maxWait          = time.Minute
	callTimeout      = 10 * time.Minute
)

// Client is safe for concurrent use.
type Client struct {
	st       *store.Store
	cfg      *config.Config
	redactor *redact.Redactor
	http     *http.Client
	backoff  time.Duration
	plan     *Plan
}

// New returns a client for the models in cfg.
func New(st *store.Store, cfg *config.Config) *Client {
	// A redirect would carry the key and the text to a host that the operator did not name.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{st: st, cfg: cfg, redactor: redact.New(cfg.Redact), http: &http.Client{CheckRedirect: stay}, backoff: 500 * time.Millisecond}
}

// Allowed returns nil if a stage may call a model about an agent, and otherwise why not.
func (c *Client) Allowed(agent, stage string) error {
	if c.plan != nil { // a person may want to see the text before consenting
		return nil
	}
	if _, ok := c.cfg.ModelFor(stage); !ok {
		return ErrNoModel
	}
	return c.consent(agent)
}

func (c *Client) consent(agent string) error {
	if !c.cfg.Agent(agent).ModelCalls {
		return fmt.Errorf("%w for %s; set `model_calls: true` under that agent in whet.yaml", ErrNoConsent, agent)
	}
	return nil
}

// Complete returns the model's reply as it is, even if it was cut short or is a refusal.
func (c *Client) Complete(ctx context.Context, req Request) (wire.Reply, error) {
	reply, err := c.call(ctx, req, nil)
	if failure, ok := errors.AsType[*Error](err); ok && (failure.Ending == Truncated || failure.Ending == Refused) {
		return reply, nil
	}
	return reply, err
}

// call asks the stage's model. check, if set, says what is wrong with an answer.
func (c *Client) call(ctx context.Context, req Request, check func(string) error) (reply wire.Reply, err error) {
	if err := c.Allowed(req.Agent, req.Stage); err != nil {
		return reply, err
	}
	if req.Sensitive && !c.cfg.Agent(req.Agent).SendSensitive {
		return reply, ErrSensitive
	}
	model, _ := c.cfg.ModelFor(req.Stage)
	req.MaxTokens = cmp.Or(req.MaxTokens, defaultMaxTokens)
	req, unmask, err := c.mask(ctx, req)
	if err != nil {
		return reply, err
	}
	out := prepare(model, req)
	e := entry{agent: req.Agent, stage: req.Stage, model: model, sent: c.redactor.String(out.text), turns: req.Turns,
		maxInput: len(req.Text()) + req.overhead(), maxOutput: req.MaxTokens}
	if c.plan != nil {
		c.note(e)
		return reply, ErrDryRun
	}
	err = c.attempt(ctx, e, func(ctx context.Context) (bill, *Error) {
		got, stated, failure := c.send(ctx, model, req, out)
		reply = got
		reply.Message = unmask(got.Message)
		if failure == nil {
			failure = failureOf(reply, check)
		}
		return bill{reply.Usage, stated}, failure
	})
	return reply, err
}

// The finish reasons of all providers, in lower case.
var (
	truncations = []string{"length", "max_tokens", "model_context_window_exceeded"}
	refusals    = []string{"refusal", "content_filter", "safety", "prohibited_content", "blocklist", "recitation", "spii"}
)

// failureOf says what makes a reply unusable, or returns nil.
func failureOf(reply wire.Reply, check func(string) error) *Error {
	switch reason := strings.ToLower(reply.FinishReason); {
	case reply.Error != "":
		return &Error{Ending: Failed, Reason: reply.Error}
	case !reply.Complete:
		return &Error{Ending: Failed,
			Reason: "the server's answer is not a reply in the provider's format; check base_url and provider"}
	case slices.Contains(truncations, reason):
		return &Error{Ending: Truncated, Reason: "the reply ran into the token limit"}
	case slices.Contains(refusals, reason):
		return &Error{Ending: Refused, Reason: cmp.Or(trace.Clip(reply.Message.Text(), 200), reason)}
	case check != nil:
		if err := check(reply.Message.Text()); err != nil {
			return &Error{Ending: Malformed, Reason: trace.Clip(err.Error(), 300)}
		}
	}
	return nil
}

// attempt runs try under the budget, again if the provider says that it may work later. Each try is a row in the ledger.
func (c *Client) attempt(ctx context.Context, e entry, try func(context.Context) (bill, *Error)) error {
	for n := 1; ; n++ {
		id, err := c.reserve(ctx, e)
		if err != nil {
			return err
		}
		limited, cancel := context.WithTimeout(ctx, callTimeout)
		used, failure := try(limited)
		cancel()
		if err := c.settle(context.WithoutCancel(ctx), id, e, used, failure); err != nil || failure == nil {
			return err
		}
		if !failure.retryable || n == maxAttempts || failure.wait > maxWait {
			return failure
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(cmp.Or(failure.wait, c.backoff<<(n-1))):
		}
	}
}

func (c *Client) send(
	ctx context.Context, model config.Model, req Request, out outgoing,
) (reply wire.Reply, cost *float64, failure *Error) {
	if out.body == nil {
		return runCommand(ctx, model, req)
	}
	p := providerOf(model)
	answer, failure := c.exchange(ctx, model, out.path, out.body)
	if failure != nil {
		return reply, nil, failure
	}
	reader := wire.For(p.base(model) + out.path).NewReader()
	reader.Body(answer)
	reply = reader.Reply()
	if p.refused(answer) {
		reply.FinishReason, reply.Complete, reply.Error = "refusal", true, ""
	}
	return reply, nil, nil
}
