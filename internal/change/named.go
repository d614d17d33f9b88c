package change

import (
	"context"
	"slices"

	"whet/internal/store"
	"whet/internal/trace"
)

// Latest returns an agent's named changes of one kind as they would stand if all that author has proposed were approved.
func Latest(ctx context.Context, q store.Querier, agent string, kind trace.ChangeKind, author string) ([]trace.Change, error) {
	all, err := store.Pick(ctx, q, List, `SELECT id FROM change
		WHERE agent = ? AND kind = ? AND name <> '' AND (status = 'applied' OR status = 'proposed' AND author = ?)
		ORDER BY status, change.rowid`, agent, string(kind), author)
	var latest []trace.Change
	for _, c := range all {
		latest = slices.DeleteFunc(latest, func(old trace.Change) bool { return old.Name == c.Name && old.Audience == c.Audience })
		latest = append(latest, c)
	}
	return slices.DeleteFunc(latest, func(c trace.Change) bool { return c.Text == "" }), err
}

// Revise proposes c as the next text of the thing that it names, in place of any that its author still has waiting.
// It inherits the sources of what it builds on. It returns no id if c would change nothing.
func Revise(ctx context.Context, tx *store.Tx, c trace.Change, sources ...string) (id string, err error) {
	c.Text = tidy(c.Text)
	// The applied text sorts before the one that waits.
	earlier, err := store.Pick(ctx, tx, List, `SELECT id FROM change
		WHERE agent = ? AND kind = ? AND name = ? AND audience = ?
		AND (status = 'applied' OR status = 'proposed' AND author = ?) ORDER BY status`,
		c.Agent, string(c.Kind), c.Name, string(c.Audience), c.Author)
	if err != nil || len(earlier) > 0 && earlier[len(earlier)-1].Text == c.Text {
		return "", err
	}
	var (
		applied             string
		conflicts, cautions []string
	)
	for _, old := range earlier {
		inherited, err := Sources(ctx, tx, old.ID)
		if err != nil {
			return "", err
		}
		sources = append(sources, inherited...)
		if old.Status == trace.ChangeApplied {
			c.Replaces, applied = old.ID, old.Text
			continue
		}
		if conflicts, cautions, err = Notes(ctx, tx, old.ID); err != nil {
			return "", err
		}
		if err := setStatus(ctx, tx, old.ID, trace.ChangeSuperseded, "a later proposal took its place"); err != nil {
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
