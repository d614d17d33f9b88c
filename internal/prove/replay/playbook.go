package replay

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"whet/internal/change"
	"whet/internal/store"
	"whet/internal/trace"
)

// Step is where a playbook stands.
type Step string

// The steps, in order. Two of them wait for a person.
const (
	StepSample         Step = "sample"
	StepReplay         Step = "replay"
	StepApproveBacklog Step = "approve backlog"
	StepPropose        Step = "propose"
	StepReplayAgain    Step = "replay again"
	StepApproveChanges Step = "approve changes"
	StepDone           Step = "done"
)

// Playbook is one round of improvement for an agent. It is stored after every step.
type Playbook struct {
	Agent   string   `json:"agent"`
	Step    Step     `json:"step"`
	RunID   string   `json:"run_id"`
	Turns   []string `json:"turns"`
	Backlog []Item   `json:"backlog"`
	Changes []string `json:"changes"`
	// Unanswered lists the backlog's items for which no change could be written.
	Unanswered []Item `json:"unanswered"`
	// Pending counts the failing turns whose replay nothing could judge. The backlog lacks them.
	Pending int `json:"pending"`
}

// Round says how to advance a playbook.
type Round struct {
	Agent         string
	Sample, Times int
	// Approve is a person's approval of the backlog that they were shown.
	Approve bool
	// Propose returns the proposed change for an item, or "" if it knows none.
	Propose func(context.Context, Item) (changeID string, err error)
}

// Advance runs an agent's playbook until it needs a person or is done. After that, the next call starts a new one.
func (r Replayer) Advance(ctx context.Context, round Round) (Playbook, error) {
	var p Playbook
	state, err := store.Value[string](ctx, r.Store, "SELECT state FROM playbook WHERE agent = ?", round.Agent)
	if err == nil {
		err = json.Unmarshal([]byte(state), &p)
	}
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return p, err
	}
	if round.Approve && p.Step != StepApproveBacklog {
		return p, fmt.Errorf("%w: no backlog is waiting for approval; run `whet replay --playbook` first", change.ErrRefused)
	}
	if p.Step == "" || p.Step == StepDone {
		p = Playbook{Agent: round.Agent, Step: StepSample, RunID: trace.NewID(), Backlog: []Item{}, Changes: []string{}, Unanswered: []Item{}}
	}
	for {
		next, err := r.step(ctx, &p, round)
		if err != nil || next == p.Step {
			return p, err
		}
		p.Step = next
		data, err := json.Marshal(p)
		if err == nil {
			err = r.Store.Update(ctx, func(tx *store.Tx) error {
				return tx.Run(ctx, `INSERT OR REPLACE INTO playbook (agent, state) VALUES (?, ?)`,
					p.Agent, string(data))
			})
		}
		if err != nil {
			return p, err
		}
	}
}

// step does the playbook's present step, and returns the next.
func (r Replayer) step(ctx context.Context, p *Playbook, round Round) (next Step, err error) {
	switch p.Step {
	case StepSample:
		if err := r.Available(p.Agent); err != nil {
			return "", err
		}
		p.Turns, err = r.playbookSample(ctx, round)
		return StepReplay, err
	case StepReplay:
		results, err := r.Run(ctx, Plan{RunID: p.RunID, Turns: p.Turns, Times: round.Times})
		if err == nil && len(results) > 0 && allFailed(results) {
			err = fmt.Errorf("%w: no turn could be replayed: %s", ErrStopped, results[0].Note)
		}
		if errors.Is(err, ErrStopped) { // the next round starts afresh
			return "", errors.Join(err, r.Store.Update(ctx, func(tx *store.Tx) error {
				return tx.Run(ctx, "DELETE FROM playbook WHERE agent = ?", p.Agent)
			}))
		}
		p.Backlog, p.Pending = Backlog(results), tally(results, "").Pending
		if len(p.Backlog) == 0 {
			return StepDone, err
		}
		return StepApproveBacklog, err
	case StepApproveBacklog:
		if round.Approve {
			return StepPropose, nil
		}
	case StepPropose:
		return StepReplayAgain, p.propose(ctx, round)
	case StepReplayAgain:
		for _, id := range p.Changes {
			c, err := change.Get(ctx, r.Store, id)
			if err == nil {
				_, err = r.Check(ctx, c)
			}
			if err != nil {
				return "", err
			}
		}
		return StepApproveChanges, nil
	case StepApproveChanges:
		waiting, err := change.List(ctx, r.Store, change.Filter{IDs: p.Changes, Status: trace.ChangeProposed})
		if len(waiting) == 0 {
			return StepDone, err
		}
	}
	return p.Step, nil
}

func allFailed(results []Result) bool {
	return !slices.ContainsFunc(results, func(r Result) bool { return r.Verdict != Error })
}

// playbookSample adds to a diverse sample two turns of each of the worst patterns, which a small one would miss.
func (r Replayer) playbookSample(ctx context.Context, round Round) ([]string, error) {
	turns, err := Sample(ctx, r.Store, round.Agent, round.Sample, false)
	if err != nil {
		return nil, err
	}
	patterns, err := store.Patterns(ctx, r.Store, store.PatternFilter{Agent: round.Agent, Unresolved: true, Limit: 3})
	for _, p := range patterns {
		failing, err := OfPattern(ctx, r.Store, p.ID, 2)
		if err != nil {
			return nil, err
		}
		for _, turn := range failing {
			if !slices.Contains(turns, turn) {
				turns = append(turns, turn)
			}
		}
	}
	return turns, err
}

func (p *Playbook) propose(ctx context.Context, round Round) error {
	p.Changes, p.Unanswered = []string{}, []Item{}
	for _, item := range p.Backlog {
		switch id, err := round.Propose(ctx, item); {
		case err != nil:
			return err
		case id == "":
			p.Unanswered = append(p.Unanswered, item)
		case !slices.Contains(p.Changes, id):
			p.Changes = append(p.Changes, id)
		}
	}
	return nil
}
