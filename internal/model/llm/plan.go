package llm

import (
	"errors"

	"whet/internal/model/price"
	"whet/internal/trace"
)

// ErrDryRun is the answer to every call of a client that only plans.
var ErrDryRun = errors.New("dry run: nothing was sent")

// Plan is the calls that a dry run would have made.
type Plan struct {
	Calls []Planned `json:"calls"`
	// Notes says what would not be sent, and what would be cut.
	Notes []string `json:"notes"`
}

// Planned is one call that was not made. Its counts are estimates, and its cost is nil for a model without a price.
type Planned struct {
	Agent        string   `json:"agent"`
	Stage        string   `json:"stage"`
	Model        string   `json:"model"`
	Turns        int      `json:"turns"`
	InputTokens  int64    `json:"input_tokens"`
	OutputTokens int64    `json:"output_tokens"`
	CostUSD      *float64 `json:"cost_usd"`
	Text         string   `json:"text"`
}

// DryRun returns a client that adds its calls to plan and sends nothing. It is not for concurrent use.
func (c *Client) DryRun(plan *Plan) *Client {
	dry := *c
	dry.plan = plan
	return &dry
}

// Dry reports whether the client only plans.
func (c *Client) Dry() bool { return c.plan != nil }

// Remark adds to a dry run's notes. Otherwise it does nothing.
func (c *Client) Remark(notes ...string) {
	if c.plan != nil {
		c.plan.Notes = append(c.plan.Notes, notes...)
	}
}

// note takes four bytes for a token, and expects an answer to use a quarter of its limit.
func (c *Client) note(e entry) {
	p := Planned{Agent: e.agent, Stage: e.stage, Model: e.modelName(), Turns: len(e.turns),
		InputTokens: int64(e.maxInput / 4), OutputTokens: int64(e.maxOutput / 4), Text: e.sent}
	p.CostUSD = price.Cost(c.cfg, e.model.Name, trace.Usage{Input: &p.InputTokens, Output: &p.OutputTokens})
	c.plan.Calls = append(c.plan.Calls, p)
}
