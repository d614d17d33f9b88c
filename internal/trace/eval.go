package trace

import (
	"context"
	"time"
)

// SourceEval is the source of the conversations that an eval runs. They are diagnosed like any other,
// and count in no trial and in no figure about production.
const SourceEval = "eval"

// Task is one of the operator's test cases.
type Task struct {
	// Name is what its conversations have as their task. Tasks of one name are repeats of each other.
	Name string
	// Line is what the operator's command reads.
	Line string
}

// Run is one attempt at a task.
type Run struct {
	Task           string
	ConversationID string
	// Outcome is from 0 to 1. It is nil if the run crashed or printed none, and Error then says why.
	Outcome *float64
	Error   string
	Tokens  *int64
	CostUSD *float64
	Took    time.Duration
}

// Score is a run's outcome, with an error as the worst: a change that crashes the agent must never look good.
func (r Run) Score() float64 {
	if r.Outcome == nil {
		return 0
	}
	return *r.Outcome
}

// Runner attempts a task with a version of an agent, which need not be stored.
// An error means that no run can be made, or that ctx has ended.
type Runner func(ctx context.Context, v Version, t Task) (Run, error)
