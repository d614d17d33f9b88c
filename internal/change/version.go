package change

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"whet/internal/store"
	"whet/internal/trace"
)

func entryFields(e *trace.Entry) []any { return append(fields(&e.Change), &e.Holdback) }

// Current returns an agent's latest version.
func Current(ctx context.Context, q store.Querier, agent string) (trace.Version, error) {
	number, err := store.Value[int64](ctx, q, "SELECT ifnull(max(number), 0) FROM version WHERE agent = ?", agent)
	if err != nil {
		return trace.Version{}, err
	}
	return Version(ctx, q, agent, number)
}

// Version returns one of an agent's versions.
func Version(ctx context.Context, q store.Querier, agent string, number int64) (trace.Version, error) {
	if number == 0 {
		return trace.Version{Agent: agent}, nil
	}
	found, err := store.All(ctx, q, func(v *trace.Version) []any { return []any{&v.Agent, &v.Number, store.Time(&v.CreatedAt), &v.Reason} },
		"SELECT agent, number, created_at, reason FROM version WHERE agent = ? AND number = ?", agent, number)
	v, err := store.Only(found, err, "version", fmt.Sprint(number), "whet versions --agent "+trace.ShellWord(agent))
	if err != nil {
		return v, err
	}
	v.Entries, err = store.All(ctx, q, entryFields, "SELECT "+columns+`, holdback FROM version_entry JOIN change USING (agent)
		WHERE id = change_id AND agent = ? AND number = ? ORDER BY position`, agent, number)
	return v, err
}

func indexOf(entries []trace.Entry, id string) int {
	return slices.IndexFunc(entries, func(e trace.Entry) bool { return e.ID == id })
}

// commit stores the version after v. It brings in line with it the status of each change that enters or leaves, and
// their trials and patterns. title goes with the version, and reason with the changes that the decision was about.
func (d Decider) commit(ctx context.Context, tx *store.Tx, v trace.Version, entries []trace.Entry,
	title, reason string) (trace.Version, error) {
	next := trace.Version{Agent: v.Agent, Number: v.Number + 1, CreatedAt: time.Now().UTC(), Reason: title,
		Entries: entries}
	errs := []error{tx.Run(ctx, "INSERT INTO version (agent, number, created_at, reason) VALUES (?, ?, ?, ?)",
		next.Agent, next.Number, next.CreatedAt.UnixMilli(), title)}
	var patterns []string
	for i, e := range entries {
		errs = append(errs, tx.Run(ctx, `INSERT INTO version_entry (agent, number, position, change_id, holdback)
			VALUES (?, ?, ?, ?, ?)`, next.Agent, next.Number, i, e.ID, e.Holdback))
		if indexOf(v.Entries, e.ID) >= 0 {
			continue
		}
		why := reason
		if e.Status != trace.ChangeProposed { // it only comes back
			why = ""
		}
		patterns = append(patterns, e.PatternID)
		errs = append(errs, setStatus(ctx, tx, e.ID, trace.ChangeApplied, why))
	}
	for _, e := range v.Entries {
		if indexOf(entries, e.ID) >= 0 {
			continue
		}
		e.Status, e.Reason = trace.ChangeReverted, reason
		if i := slices.IndexFunc(entries, func(later trace.Entry) bool { return later.Replaces == e.ID }); i >= 0 {
			e.Status, e.Reason = trace.ChangeSuperseded, "replaced by "+entries[i].ID
		}
		folds := func(later trace.Entry) bool { return slices.Contains(later.Fold.Changes, e.ID) }
		if i := slices.IndexFunc(entries, folds); i >= 0 {
			e.Status, e.Reason = trace.ChangeSuperseded, "folded into "+entries[i].ID
		} else { // a folded rule still answers its pattern
			patterns = append(patterns, e.PatternID)
		}
		errs = append(errs, setStatus(ctx, tx, e.ID, e.Status, e.Reason), d.Trials.End(ctx, tx, e.Change))
	}
	return next, errors.Join(append(errs, d.Patterns(ctx, tx, patterns))...)
}

// Around returns the agent's version without a change and with it: as it would be
// if the change is proposed, or was when the change was applied.
func Around(ctx context.Context, q store.Querier, c trace.Change) (before, after trace.Version, err error) {
	number, err := store.Value[int64](ctx, q, "SELECT ifnull(min(number), 0) FROM version_entry WHERE agent = ? AND change_id = ?", c.Agent, c.ID)
	if err != nil {
		return before, after, err
	}
	if number > 0 {
		if before, err = Version(ctx, q, c.Agent, number-1); err == nil {
			after, err = Version(ctx, q, c.Agent, number)
		}
		return before, after, err
	}
	if before, err = Current(ctx, q, c.Agent); err != nil {
		return before, after, err
	}
	if indexOf(before.Entries, c.Replaces) < 0 {
		c.Replaces = ""
	}
	c.Fold.Changes = slices.DeleteFunc(slices.Clone(c.Fold.Changes), func(id string) bool { return indexOf(before.Entries, id) < 0 })
	after = before
	after.Number++
	after.Entries, err = with(before.Entries, trace.Entry{Change: c})
	return before, after, err
}

// Arms returns the agent as it is now, but without a change and with it. One of the two is its current version.
func Arms(ctx context.Context, q store.Querier, c trace.Change) (heldBack, treated trace.Version, err error) {
	if heldBack, err = Current(ctx, q, c.Agent); err != nil {
		return heldBack, treated, err
	}
	if treated = heldBack; c.Status == trace.ChangeApplied {
		heldBack.Entries, err = without(ctx, q, treated.Entries, c)
	} else {
		treated.Entries, err = with(heldBack.Entries, trace.Entry{Change: c})
	}
	return heldBack, treated, err
}
