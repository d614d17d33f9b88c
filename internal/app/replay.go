package app

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"whet/internal/change"
	"whet/internal/config"
	"whet/internal/improve/promote"
	"whet/internal/prove/replay"
	"whet/internal/store"
	"whet/internal/trace"
)

// ReplayOptions says what to replay, and against what.
type ReplayOptions struct {
	Turns     []string
	PatternID string
	// Sample is how many diverse turns of Agent to add.
	Sample int
	Suite  bool
	Agent  string

	ChangeID string
	Times    int
	Target   config.Replay
	Progress func(string)
}

// patternTurns is how many of a pattern's turns are replayed.
const patternTurns = 10

func (a *App) replayer(o ReplayOptions) replay.Replayer {
	r := a.Env(o.Progress).Replayer()
	r.Target = o.Target
	return r
}

// plan resolves the options to turns. A change alone means the turns that it should fix, and healthy ones.
func (a *App) plan(ctx context.Context, o ReplayOptions) (plan replay.Plan, err error) {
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
		turn, err := store.Turn(ctx, a.Store, id)
		add([]string{turn.ID}, err)
	}
	if o.PatternID != "" {
		p, err := store.Pattern(ctx, a.Store, o.PatternID)
		if err != nil {
			return plan, err
		}
		plan.PatternID = p.ID
		add(replay.OfPattern(ctx, a.Store, p.ID, patternTurns))
	}
	var c trace.Change
	if o.ChangeID != "" {
		if c, err = change.Get(ctx, a.Store, o.ChangeID); err != nil {
			return plan, err
		}
		plan.ChangeID, o.Agent = c.ID, c.Agent
	}
	if o.Sample > 0 {
		agent, err := a.SoleAgent(ctx, o.Agent)
		if err != nil {
			return plan, err
		}
		add(replay.Sample(ctx, a.Store, agent, o.Sample, false))
	}
	if o.Suite {
		add(replay.Suite(ctx, a.Store, o.Agent))
	} else if len(plan.Turns) == 0 && c.ID != "" {
		add(replay.TurnsFor(ctx, a.Store, c))
	}
	if err == nil && len(plan.Turns) == 0 {
		err = fmt.Errorf("%w: no turn was found to replay; a suite is filled with `whet replay --save TURN`", replay.ErrNotRun)
	}
	return plan, err
}

// Replay replays turns. After an error, it returns the results so far.
func (a *App) Replay(ctx context.Context, o ReplayOptions) ([]replay.Result, error) {
	plan, err := a.plan(ctx, o)
	switch {
	case err != nil:
		return nil, err
	case o.Suite:
		return a.replayer(o).RunSuite(ctx, plan)
	}
	return a.replayer(o).Run(ctx, plan)
}

// SaveSuite adds the selected turns to the regression suite, or with keep false takes them out.
func (a *App) SaveSuite(ctx context.Context, o ReplayOptions, keep bool) ([]string, error) {
	plan, err := a.plan(ctx, o)
	if err != nil {
		return nil, err
	}
	return plan.Turns, a.Store.Update(ctx, func(tx *store.Tx) error {
		if keep {
			return replay.Save(ctx, tx, plan.Turns)
		}
		return replay.Unsave(ctx, tx, plan.Turns)
	})
}

// Playbook advances an agent's playbook until it needs a person.
func (a *App) Playbook(ctx context.Context, o ReplayOptions, approve bool) (p replay.Playbook, err error) {
	if o.Agent, err = a.SoleAgent(ctx, o.Agent); err != nil {
		return p, err
	}
	unlock, err := a.Dir.Lock(ctx, "playbook")
	if err != nil {
		return p, err
	}
	defer unlock()
	return a.replayer(o).Advance(ctx, replay.Round{Agent: o.Agent, Sample: o.Sample, Times: o.Times, Approve: approve,
		Propose: func(ctx context.Context, item replay.Item) (string, error) {
			if id, err := a.proposeForPattern(ctx, item.PatternID); id != "" || err != nil {
				return id, err
			}
			return a.replayer(o).Draft(ctx, item)
		}})
}

// proposeForPattern returns the change that waits for a pattern, which it writes from a template if there has been none.
func (a *App) proposeForPattern(ctx context.Context, patternID string) (id string, err error) {
	if patternID == "" {
		return "", nil
	}
	d, err := a.Pattern(ctx, patternID, sampledEvidence)
	if err != nil {
		return "", err
	}
	if i := slices.IndexFunc(d.Changes, func(c trace.Change) bool { return c.Status == trace.ChangeProposed && c.Text != "" }); i >= 0 {
		return d.Changes[i].ID, nil
	}
	c, err := promote.Write(d.Pattern, d.Evidence)
	if err != nil || c.Text == "" || len(d.Changes) > 0 {
		return "", err
	}
	var sources []string
	for _, s := range d.Evidence {
		sources = append(sources, s.ConversationID)
	}
	return c.ID, a.Store.Update(ctx, func(tx *store.Tx) error {
		_, _, err := change.Propose(ctx, tx, c, sources...)
		return err
	})
}

// Replays is what replays have found.
type Replays struct {
	Page[replay.Result]
	Backlog []replay.Item
}

// Replays returns the open backlog and the latest results, or only the results of a run. agent and runID may be "".
func (a *App) Replays(ctx context.Context, agent, runID string, page int) (all Replays, err error) {
	const size = 20
	results, err := replay.Results(ctx, a.Store, replay.Filter{Agent: agent, RunID: runID, Limit: through(page, size)})
	all.Page = pageOf(results, page, size)
	if err == nil && runID == "" {
		all.Backlog, err = replay.OpenBacklog(ctx, a.Store, agent)
	}
	return all, err
}

// suiteReport is the JUnit file that a run of the suite leaves, unless another is named.
const suiteReport = "replay-junit.xml"

// WriteJUnit writes results to a file, or for "" to one in the workspace, and returns its path.
func (a *App) WriteJUnit(results []replay.Result, file string) (string, error) {
	file = cmp.Or(file, a.Dir.Path("run", suiteReport))
	var xml bytes.Buffer
	if err := errors.Join(replay.WriteJUnit(&xml, results), os.MkdirAll(filepath.Dir(file), 0o700)); err != nil {
		return "", err
	}
	return file, os.WriteFile(file, xml.Bytes(), 0o600)
}
