package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"whet/internal/change"
	"whet/internal/store"
	"whet/internal/trace"
)

// Selection says what to replay, and against what.
type Selection struct {
	Turns     []string
	PatternID string
	// Sample is how many diverse turns to add, of Agent or of the change's agent.
	Sample int
	Suite  bool
	Agent  string

	ChangeID string
	Times    int
}

// patternTurns is how many of a pattern's turns are replayed.
const patternTurns = 10

// plan resolves a selection to turns. A change alone means the turns that it should fix, and healthy ones.
func (r Replayer) plan(ctx context.Context, o Selection) (plan Plan, err error) {
	plan.Times = o.Times
	add := func(turns []string, failure error) {
		err = errors.Join(err, failure)
		for _, id := range turns {
			if failure == nil && !slices.Contains(plan.Turns, id) {
				plan.Turns = append(plan.Turns, id)
			}
		}
	}
	for _, id := range o.Turns {
		turn, err := store.Turn(ctx, r.Store, id)
		add([]string{turn.ID}, err)
	}
	if o.PatternID != "" {
		p, err := store.Pattern(ctx, r.Store, o.PatternID)
		if err != nil {
			return plan, err
		}
		plan.PatternID = p.ID
		add(OfPattern(ctx, r.Store, p.ID, patternTurns))
	}
	var c trace.Change
	if o.ChangeID != "" {
		if c, err = change.Get(ctx, r.Store, o.ChangeID); err != nil {
			return plan, err
		}
		plan.ChangeID, o.Agent = c.ID, c.Agent
	}
	if o.Sample > 0 {
		add(Sample(ctx, r.Store, o.Agent, o.Sample, false))
	}
	if o.Suite {
		add(Suite(ctx, r.Store, o.Agent))
	} else if len(plan.Turns) == 0 && c.ID != "" {
		add(TurnsFor(ctx, r.Store, c))
	}
	if err == nil && len(plan.Turns) == 0 {
		err = fmt.Errorf("%w: no turn was found to replay; a suite is filled with `whet replay --save TURN`", ErrNotRun)
	}
	return plan, err
}

// Replay replays turns. After an error, it returns the results so far.
func (r Replayer) Replay(ctx context.Context, o Selection) ([]Result, error) {
	plan, err := r.plan(ctx, o)
	switch {
	case err != nil:
		return nil, err
	case o.Suite:
		return r.RunSuite(ctx, plan)
	}
	return r.Run(ctx, plan)
}

// SaveSuite adds the selected turns to the regression suite, or with keep false takes them out.
func (r Replayer) SaveSuite(ctx context.Context, o Selection, keep bool) ([]string, error) {
	plan, err := r.plan(ctx, o)
	if err != nil {
		return nil, err
	}
	return plan.Turns, r.Store.Update(ctx, func(tx *store.Tx) error {
		if keep {
			return Save(ctx, tx, plan.Turns)
		}
		return Unsave(ctx, tx, plan.Turns)
	})
}

// Proposer returns the id of a change that waits for a pattern, or "" if it has none to offer.
type Proposer func(ctx context.Context, st *store.Store, patternID string) (string, error)

// Play advances an agent's playbook until it needs a person. A model drafts what propose has no change for.
func (r Replayer) Play(ctx context.Context, o Selection, approve bool, propose Proposer) (p Playbook, err error) {
	unlock, err := r.Dir.Lock(ctx, "playbook")
	if err != nil {
		return p, err
	}
	defer unlock()
	return r.Advance(ctx, Round{Agent: o.Agent, Sample: o.Sample, Times: o.Times, Approve: approve,
		Propose: func(ctx context.Context, item Item) (string, error) {
			if id, err := propose(ctx, r.Store, item.PatternID); id != "" || err != nil {
				return id, err
			}
			return r.Draft(ctx, item)
		}})
}

// SuiteReport is the JUnit file that a run of the suite leaves, unless another is named.
const SuiteReport = "replay-junit.xml"

// Report writes results to a file, or for "" to one in the workspace, and returns its path.
func (r Replayer) Report(results []Result, file string) (string, error) {
	file = cmp.Or(file, r.Dir.Path("run", SuiteReport))
	return file, suiteOf(results).WriteFile(file)
}
