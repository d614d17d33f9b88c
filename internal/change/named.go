package change

import (
	"context"
	"errors"
	"slices"
	"strings"

	"whet/internal/store"
	"whet/internal/trace"
)

// Latest returns an agent's named changes of one kind as they would stand if all that author has proposed were approved.
func Latest(ctx context.Context, q store.Querier, agent string, kind trace.ChangeKind, author string) ([]trace.Change, error) {
	all, err := List(ctx, q, `WHERE agent = ? AND kind = ? AND name <> '' AND (status = 'applied' OR status = 'proposed' AND author = ?)
		ORDER BY status, change.rowid`, agent, string(kind), author)
	var latest []trace.Change
	for _, c := range all {
		latest = append(slices.DeleteFunc(latest, func(old trace.Change) bool { return old.Name == c.Name && old.Audience == c.Audience }), c)
	}
	return slices.DeleteFunc(latest, func(c trace.Change) bool { return c.Text == "" }), err
}

// Revise proposes c as the next text of the thing that it names, in place of any that its author still has waiting.
// It inherits the sources of what it builds on. It returns no id if c would change nothing.
func Revise(ctx context.Context, tx *store.Tx, c trace.Change, sources ...string) (id string, err error) {
	earlier, err := List(ctx, tx, `WHERE agent = ? AND kind = ? AND name = ? AND audience = ? AND (status = 'applied' OR status = 'proposed' AND author = ?)
		ORDER BY status`, c.Agent, string(c.Kind), c.Name, string(c.Audience), c.Author)
	if c.Text = tidy(c.Text); err != nil || len(earlier) > 0 && earlier[len(earlier)-1].Text == c.Text {
		return "", err
	}
	var (
		applied             string
		conflicts, cautions []string
	)
	for _, old := range earlier {
		more, err := Sources(ctx, tx, old.ID)
		if sources = append(sources, more...); old.Status == trace.ChangeApplied {
			c.Replaces, applied = old.ID, old.Text
		} else if err == nil {
			if conflicts, cautions, err = Notes(ctx, tx, old.ID); err == nil {
				err = setStatus(ctx, tx, old.ID, trace.ChangeSuperseded, "a later proposal took its place")
			}
		}
		if err != nil {
			return "", err
		}
	}
	if c.Text == applied {
		return "", nil
	}
	if c, _, err = Propose(ctx, tx, c, sources...); err != nil {
		return "", err
	}
	return c.ID, Note(ctx, tx, c.ID, conflicts, cautions)
}

// ApproveAll applies proposed changes of one agent in a single version, without trials.
func ApproveAll(ctx context.Context, tx *store.Tx, agent string, ids []string, reason string) error {
	v, err := Current(ctx, tx, agent)
	entries := v.Entries
	for i := 0; i < len(ids) && err == nil; i++ {
		var c trace.Change
		if c, err = waiting(ctx, tx, ids[i], "approved"); err == nil {
			entries, err = with(entries, trace.Entry{Change: c})
		}
	}
	if err == nil && len(ids) > 0 {
		_, err = commit(ctx, tx, v, entries, reason, "")
	}
	return err
}

// SetAudience changes whom a proposed change is for.
func SetAudience(ctx context.Context, tx *store.Tx, id string, audience trace.Audience) error {
	if !audience.Valid() {
		return refuse("audience %q must be everyone, role:NAME, channel:NAME or user:NAME", audience)
	}
	_, err := withCopies(ctx, tx, id, func(id string) (trace.Change, error) {
		c, err := waiting(ctx, tx, id, "given another audience")
		if err != nil || c.Audience == audience {
			return c, err
		}
		taken, err := List(ctx, tx, "WHERE agent = ? AND kind = ? AND name = ? AND name <> '' AND audience = ? AND status = 'applied' AND text <> ''",
			c.Agent, string(c.Kind), c.Name, string(audience))
		if len(taken) > 0 {
			return c, refuse("%s already has %q for %s; add this text to it with `whet changes edit %s`", c.Agent, c.Name, audience, taken[0].ID)
		}
		return c, errors.Join(err, tx.Run(ctx, "UPDATE change SET audience = ? WHERE id = ?", string(audience), c.ID))
	})
	return err
}

// withCopies decides a change, and then the copies that its teammates hold in the same status.
func withCopies(ctx context.Context, tx *store.Tx, id string, decide func(id string) (trace.Change, error)) (trace.Change, error) {
	before, err := Get(ctx, tx, id)
	if err != nil {
		return before, err
	}
	c, err := decide(before.ID)
	if err != nil || before.Shared == "" {
		return c, err
	}
	copies, err := List(ctx, tx, "WHERE shared = ? AND status = ? AND id <> ?", before.Shared, string(before.Status), before.ID)
	for i := 0; i < len(copies) && err == nil; i++ {
		_, err = decide(copies[i].ID)
	}
	return c, err
}

// checkReplay refuses a whole new prompt whose present text made a turn worse when that was last replayed.
func checkReplay(ctx context.Context, q store.Querier, c trace.Change) error {
	worse, err := store.Column[string](ctx, q, `SELECT turn_id FROM replay WHERE verdict = 'regression'
		AND rowid IN (SELECT max(rowid) FROM replay WHERE change_id = ? AND change_text = ? GROUP BY turn_id)`, c.ID, trace.HashID(c.Text))
	if err == nil && len(worse) > 0 {
		return refuse("a replay of %s shows a regression, in turn %s; edit it and run `whet replay --change %[1]s`, or reject it", c.ID, strings.Join(worse, ", "))
	}
	return err
}
