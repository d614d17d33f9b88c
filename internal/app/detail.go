package app

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"whet/internal/agent"
	"whet/internal/change"
	"whet/internal/improve/promote"
	"whet/internal/prove/replay"
	"whet/internal/prove/trial"
	"whet/internal/store"
	"whet/internal/trace"
)

// ChangeDetail is a change with all that a person needs to decide it.
type ChangeDetail struct {
	trace.Change
	Pattern  *trace.Pattern
	Evidence []trace.Signal
	Diff     string
	// Delivery says whether an applied change has reached the agent, and if not, how it will.
	Delivery string
	Replay   replay.Check
	Trial    *trial.Trial // nil if it has none
	// Conflicts says in plain words which rules, or what in the identity, the change contradicts.
	Conflicts []string
	// Cautions says what else a person should know first. Either keeps a rule from being applied without one.
	Cautions []string
}

// Change describes a change, with up to evidence signals.
func (a *App) Change(ctx context.Context, id string, evidence int) (d ChangeDetail, err error) {
	if d.Change, err = change.Get(ctx, a.Store, id); err != nil {
		return d, err
	}
	before, after, err := change.Around(ctx, a.Store, d.Change)
	if err != nil {
		return d, err
	}
	d.Diff = agent.Diff(before, after)
	if d.Conflicts, d.Cautions, err = change.Notes(ctx, a.Store, d.ID); err != nil {
		return d, err
	}
	if d.Replay, err = a.Env(nil).Replayer().CheckOf(ctx, d.Change); err != nil {
		return d, err
	}
	if d.Trial, err = trial.Of(ctx, a.Store, d.ID); err != nil {
		return d, err
	}
	if d.Delivery, err = a.Delivery(ctx, d.Change); err != nil || d.PatternID == "" {
		return d, err
	}
	p, err := store.Pattern(ctx, a.Store, d.PatternID)
	if errors.Is(err, store.ErrNotFound) { // its signals were retracted or erased
		return d, nil
	} else if err != nil {
		return d, err
	}
	d.Pattern = &p
	d.Evidence, err = store.Evidence(ctx, a.Store, p.ID, evidence)
	return d, err
}

// Delivery says how an applied change that has not reached its agent will. For any other it is "".
func (a *App) Delivery(ctx context.Context, c trace.Change) (string, error) {
	if c.Status != trace.ChangeApplied || !c.ReachedAt.IsZero() {
		return "", nil
	}
	sources, err := store.Column[string](ctx, a.Store, "SELECT source FROM sources WHERE agent = ?", c.Agent)
	name := trace.ShellWord(c.Agent)
	how := fmt.Sprintf("Add the output of `whet context --agent %s` to its prompt, or send its calls through `whet serve`.", name)
	switch {
	case c.Kind == trace.ChangeGenome:
		how = "Start it with the output of `whet tune genome SPEC`."
	case slices.Contains(sources, "claude-code"):
		how = fmt.Sprintf("Its sessions get it from the hook: in the project, run `whet --dir %s hook install --agent %s` once.", trace.ShellWord(string(a.Dir)), name)
	case c.Kind == trace.ChangeGate:
		how = fmt.Sprintf("Run `whet gate --agent %s` before each iteration.", name)
	case slices.Contains(sources, store.SourceProxy):
		how = "The proxy gives it to the next new conversation."
	case slices.Contains(sources, "run"):
		how = "`whet run` gives it to the next run."
	}
	return Undelivered(c.Agent) + how, err
}

// Undelivered is how every Delivery opens.
func Undelivered(agent string) string { return "It has not reached " + agent + " yet. " }

// PatternDetail is a pattern with its evidence and what was tried.
type PatternDetail struct {
	trace.Pattern
	Evidence []trace.Signal
	Changes  []trace.Change
	// NeedsRemedy means that only the operator can say what the agent should do.
	NeedsRemedy bool
}

// Pattern describes a pattern, with up to evidence signals.
func (a *App) Pattern(ctx context.Context, id string, evidence int) (d PatternDetail, err error) {
	if d.Pattern, err = store.Pattern(ctx, a.Store, id); err != nil {
		return d, err
	}
	if evidence > 0 {
		if d.Evidence, err = store.Evidence(ctx, a.Store, d.ID, evidence); err != nil {
			return d, err
		}
	}
	if d.Changes, err = change.List(ctx, a.Store, "WHERE pattern_id = ? ORDER BY change.rowid DESC", d.ID); err != nil {
		return d, err
	}
	d.NeedsRemedy, err = promote.NeedsRemedy(ctx, a.Store, d.Pattern)
	return d, err
}

// ChangeRow returns a change's row of the view, with its diff, delivery, replay result and its evidence added.
func (a *App) ChangeRow(ctx context.Context, d ChangeDetail) (store.Row, error) {
	row, err := store.RowByID(ctx, a.Store, "changes", d.ID)
	evidence := make([]store.Row, len(d.Evidence))
	for i, s := range d.Evidence {
		if err == nil {
			evidence[i], err = store.RowByID(ctx, a.Store, "signals", s.ID)
		}
	}
	row.Columns, row.Values = append(row.Columns, "diff", "delivery", "replay", "evidence"), append(row.Values, d.Diff, d.Delivery, d.Replay, evidence)
	row.Columns, row.Values = append(row.Columns, "conflicts", "cautions"), append(row.Values, d.Conflicts, d.Cautions)
	return row, err
}
