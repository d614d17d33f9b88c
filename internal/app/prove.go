package app

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"whet/internal/change"
	"whet/internal/config"
	"whet/internal/improve/promote"
	"whet/internal/prove/inspect"
	"whet/internal/prove/replay"
	"whet/internal/store"
	"whet/internal/trace"
	"whet/internal/workspace"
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
	d, err := a.Pattern(ctx, patternID, 60)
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

// Inspect writes a turn into a folder, by default one in the workspace that git ignores.
func (a *App) Inspect(ctx context.Context, turnID, folder string) (turn inspect.Turn, written string, err error) {
	if turn, err = inspect.Lay(ctx, a.Store, turnID); err != nil {
		return turn, "", err
	}
	if folder == "" {
		folder = a.Dir.Path("run", "inspect", turn.ID)
	}
	for _, f := range turn.Files {
		if err := workspace.WriteFile(filepath.Join(folder, f.Name), []byte(f.Text)); err != nil {
			return turn, folder, err
		}
	}
	return turn, folder, nil
}
