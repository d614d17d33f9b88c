package change

import (
	"context"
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

// Restore makes a new version with the list of an earlier one.
func Restore(ctx context.Context, tx *store.Tx, agent string, number int64) (trace.Version, error) {
	earlier, err := Version(ctx, tx, agent, number)
	if err != nil {
		return earlier, err
	}
	earlier.Entries = slices.DeleteFunc(earlier.Entries, func(e trace.Entry) bool { return e.Text == Erased })
	v, err := Current(ctx, tx, agent)
	if err != nil {
		return v, err
	}
	if slices.EqualFunc(v.Entries, earlier.Entries, func(a, b trace.Entry) bool { return a.ID == b.ID }) {
		return v, refuse("%s already runs with the changes of version %d", agent, number)
	}
	// A holdback belongs to a trial, and only the changes that stay applied still have theirs.
	for i, e := range earlier.Entries {
		earlier.Entries[i].Holdback = 0
		if j := indexOf(v.Entries, e.ID); j >= 0 {
			earlier.Entries[i].Holdback = v.Entries[j].Holdback
		}
	}
	reason := fmt.Sprintf("restored version %d", number)
	return commit(ctx, tx, v, earlier.Entries, reason, reason)
}

// SetHoldback makes a new version in which an applied change is withheld from another share of conversations.
func SetHoldback(ctx context.Context, tx *store.Tx, c trace.Change, holdback float64, reason string) error {
	v, err := Current(ctx, tx, c.Agent)
	i := indexOf(v.Entries, c.ID)
	if err != nil || i < 0 || v.Entries[i].Holdback == holdback {
		return err
	}
	entries := slices.Clone(v.Entries)
	entries[i].Holdback = holdback
	_, err = commit(ctx, tx, v, entries, reason, "")
	return err
}

// commit stores the version after v, and brings the statuses of changes and their patterns in line with it.
// reason goes with the version, and dropReason with each change that it reverts.
func commit(ctx context.Context, tx *store.Tx, v trace.Version, entries []trace.Entry, reason, dropReason string) (trace.Version, error) {
	next := trace.Version{Agent: v.Agent, Number: v.Number + 1, CreatedAt: time.Now().UTC(), Reason: reason, Entries: entries}
	if err := tx.Run(ctx, "INSERT INTO version VALUES (?, ?, ?, ?)", next.Agent, next.Number, next.CreatedAt.UnixMilli(), reason); err != nil {
		return next, err
	}
	var patterns []string
	for i, e := range entries {
		if err := tx.Run(ctx, "INSERT INTO version_entry VALUES (?, ?, ?, ?, ?)", next.Agent, next.Number, i, e.ID, e.Holdback); err != nil {
			return next, err
		}
		if indexOf(v.Entries, e.ID) >= 0 {
			continue
		}
		patterns = append(patterns, e.PatternID)
		if err := setStatus(ctx, tx, e.ID, trace.ChangeApplied, ""); err != nil {
			return next, err
		}
	}
	for _, e := range v.Entries {
		if indexOf(entries, e.ID) >= 0 {
			continue
		}
		status, why := trace.ChangeReverted, dropReason
		if i := slices.IndexFunc(entries, func(later trace.Entry) bool { return later.Replaces == e.ID }); i >= 0 {
			status, why = trace.ChangeSuperseded, "replaced by "+entries[i].ID
		}
		if i := slices.IndexFunc(entries, func(later trace.Entry) bool { return slices.Contains(later.Fold.Changes, e.ID) }); i >= 0 {
			status, why = trace.ChangeSuperseded, "folded into "+entries[i].ID
		} else { // a folded rule still answers its pattern
			patterns = append(patterns, e.PatternID)
		}
		if err := setStatus(ctx, tx, e.ID, status, why); err != nil {
			return next, err
		}
	}
	return next, tx.Run(ctx, `UPDATE pattern SET status = iif(
			EXISTS (SELECT 1 FROM change WHERE pattern_id = pattern.id AND status = 'applied' AND text <> ''), 'addressed', 'open')
		WHERE id IN (SELECT value FROM json_each(?)) AND status <> 'muted'`, store.List(patterns))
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
