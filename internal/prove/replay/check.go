package replay

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"whet/internal/store"
	"whet/internal/trace"
)

// checkTurns is how many turns of each kind a change is checked on.
const checkTurns = 5

// Check is how a change did in its latest replay.
type Check struct {
	Ran bool `json:"ran"`
	// Bad counts the turns that it should fix, and Healthy those that it should leave alone.
	Bad         int    `json:"bad_turns"`
	Fixed       int    `json:"fixed"`
	Healthy     int    `json:"healthy_turns"`
	Regressions int    `json:"regressions"`
	Errors      int    `json:"errors"`
	Diverged    int    `json:"diverged"`
	Partial     int    `json:"partial"`
	Summary     string `json:"summary"`
}

// Clean reports whether the change was replayed and broke nothing. A replay that failed is not a pass.
func (c Check) Clean() bool { return c.Ran && c.Regressions == 0 && c.Errors == 0 }

// TurnsFor returns turns that a change should fix, then healthy ones.
func TurnsFor(ctx context.Context, q store.Querier, c trace.Change) (turns []string, err error) {
	if c.PatternID != "" {
		if turns, err = OfPattern(ctx, q, c.PatternID, checkTurns); err != nil {
			return nil, err
		}
	}
	healthy, err := Sample(ctx, q, c.Agent, checkTurns, true)
	return slices.Concat(turns, healthy), err
}

// Check replays a change on TurnsFor it, unless its present text has been replayed. One that was cut short goes on where it stopped.
func (r Replayer) Check(ctx context.Context, c trace.Change) (Check, error) {
	check, err := r.CheckOf(ctx, c)
	if err != nil || check.Ran || r.Available(c.Agent) != nil {
		return check, err
	}
	turns, err := TurnsFor(ctx, r.Store, c)
	if err != nil {
		return check, err
	}
	plan := Plan{RunID: checkRun(c), Turns: turns, ChangeID: c.ID}
	if _, err := r.Run(ctx, plan); err != nil {
		return check, err
	}
	if err := r.Store.Update(ctx, func(tx *store.Tx) error { return tx.SetFlag(ctx, checked(c)) }); err != nil {
		return check, err
	}
	return r.CheckOf(ctx, c)
}

// checkRun is the id of the run that checks a change's text. Its results count once it is complete.
func checkRun(c trace.Change) string { return trace.HashID("check", c.ID, c.Text) }

// checked is set once that run is complete.
func checked(c trace.Change) store.Flag { return store.Flag("replay:" + checkRun(c)) }

// CheckOf reads how a change did, as its text now stands.
func (r Replayer) CheckOf(ctx context.Context, c trace.Change) (check Check, err error) {
	complete, err := store.IsSet(ctx, r.Store, checked(c))
	if err != nil {
		return check, err
	}
	results, err := Results(ctx, r.Store, `WHERE rowid IN (SELECT max(rowid) FROM replay WHERE change_id = ?1 AND change_text = ?2
		AND (run_id <> ?3 OR ?4) GROUP BY turn_id)`, c.ID, trace.HashID(c.Text), checkRun(c), complete)
	if len(results) == 0 {
		check.Summary = "not run; `whet replay --change " + c.ID + "` runs it"
		if r.Available(c.Agent) != nil {
			check.Summary = "not run: there is no model or agent to replay against"
		}
		return check, err
	}
	count := func(n *int, is bool) {
		if is {
			*n++
		}
	}
	for _, result := range results {
		count(&check.Bad, result.KnownBad)
		count(&check.Healthy, !result.KnownBad)
		count(&check.Fixed, result.Verdict == Fixed)
		count(&check.Regressions, result.Verdict == Regression)
		count(&check.Errors, result.Verdict == Error)
		count(&check.Diverged, result.Divergences > 0)
		count(&check.Partial, result.Partial)
	}
	parts := []string{fmt.Sprintf("fixes %d of %s", check.Fixed, trace.Count(check.Bad, "failing turn")),
		fmt.Sprintf("%s, with %s replayed", trace.Count(check.Regressions, "regression"), trace.Count(check.Healthy, "healthy turn"))}
	mention := func(n int, what string) {
		if n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, what))
		}
	}
	mention(check.Errors, "could not be run")
	mention(check.Diverged, "left the record")
	mention(check.Partial, "partial")
	check.Ran, check.Summary = true, strings.Join(parts, "; ")
	return check, err
}
