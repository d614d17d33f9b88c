package replay

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"whet/internal/store"
	"whet/internal/trace"
)

// Check is how a change did in its latest replay.
type Check struct {
	Ran bool `json:"ran"`
	// Bad counts the turns that it should fix, and Healthy those that it should leave alone.
	// One that could not be run is in Errors alone.
	Bad         int    `json:"bad_turns"`
	Fixed       int    `json:"fixed"`
	Pending     int    `json:"pending"`
	Healthy     int    `json:"healthy_turns"`
	Regressions int    `json:"regressions"`
	Errors      int    `json:"errors"`
	Diverged    int    `json:"diverged"`
	Partial     int    `json:"partial"`
	Summary     string `json:"summary"`
}

// Clean reports whether the change was replayed and broke nothing. A replay that failed is not a pass.
func (c Check) Clean() bool { return c.Ran && c.Regressions == 0 && c.Errors == 0 }

// Check replays a change on TurnsFor it, unless its present text has been replayed.
// One that was interrupted goes on where it stopped. After ErrStopped it is over, and its errors stand.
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
	_, stopped := r.Run(ctx, plan)
	if stopped != nil && !errors.Is(stopped, ErrStopped) {
		return check, stopped
	}
	if err := r.Store.Update(ctx, func(tx *store.Tx) error { return tx.SetFlag(ctx, checked(c)) }); err != nil {
		return check, err
	}
	check, err = r.CheckOf(ctx, c)
	return check, errors.Join(stopped, err)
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
	results, err := store.All(ctx, r.Store, (*Result).fields, selectResults+`WHERE rowid IN (
		SELECT max(rowid) FROM replay WHERE change_id = ? AND change_text = ? AND (run_id <> ? OR ?) GROUP BY turn_id)`,
		c.ID, trace.HashID(c.Text), checkRun(c), complete)
	if len(results) > 0 {
		return tally(results, c.ID), err
	}
	if c.Kind == trace.ChangeCheck {
		check.Summary = "not needed: a check adds nothing to the prompt, and `whet checks test` is its backtest"
		return check, err
	}
	check.Summary = "not run; `whet replay --change " + c.ID + "` runs it"
	if r.Available(c.Agent) != nil {
		check.Summary = "not run: there is no model or agent to replay against"
	}
	return check, err
}

func tally(results []Result, changeID string) Check {
	check, cause := Check{Ran: true}, ""
	count := func(n *int, is bool) {
		if is {
			*n++
		}
	}
	for _, result := range results {
		if result.Verdict == Error {
			check.Errors, cause = check.Errors+1, result.Note
			continue
		}
		count(&check.Bad, result.KnownBad)
		count(&check.Healthy, !result.KnownBad)
		count(&check.Fixed, result.Verdict == Fixed)
		count(&check.Pending, result.Verdict == Pending)
		count(&check.Regressions, result.Verdict == Regression)
		count(&check.Diverged, result.Divergences > 0)
		count(&check.Partial, result.Partial)
	}
	var parts []string
	if check.Errors < len(results) {
		fixes := fmt.Sprintf("fixes %d of %s", check.Fixed, trace.Count(check.Bad, "failing turn"))
		if check.Bad == 0 {
			fixes = "no failing turn was replayed"
		}
		parts = append(parts, fixes, fmt.Sprintf("%s, with %s replayed",
			trace.Count(check.Regressions, "regression"), trace.Count(check.Healthy, "healthy turn")))
	}
	mention := func(n int, what string) {
		if n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, what))
		}
	}
	mention(check.Pending, "pending, since nothing that can see the failure has read the whole new reply")
	mention(check.Diverged, "left the record")
	mention(check.Partial, "partial")
	mention(check.Errors, fmt.Sprintf("could not be run (%s); `whet replay --change %s` tries again", cause, changeID))
	check.Summary = strings.Join(parts, "; ")
	return check
}
