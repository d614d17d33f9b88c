package agent

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"whet/internal/change"
	"whet/internal/store"
	"whet/internal/trace"
	"whet/internal/workspace"
)

// listFile is a plain file that lists an agent's changes of one kind, and that people edit.
type listFile struct {
	name, header string
	kind         trace.ChangeKind
	// parse returns the texts in a file, tidy gives a change's text as parse would, and item writes one.
	parse      func(file string) []string
	tidy, item func(text string) string
	// alike says that one text is an edit of the other.
	same, alike func(a, b string) bool
	// fault says why a file cannot be read. It is then left as it is.
	fault func(f Files, file string) error
}

var errFaulty = errors.New("the file has a fault")

// syncList turns a person's edits of a file into proposed changes, then brings the file up to date.
func (f Files) syncList(ctx context.Context, l listFile, agent string) error {
	text, err := workspace.ReadText(filepath.Join(f.Dir.Agent(agent), l.name))
	if err == nil {
		err = f.takeEdit(ctx, agent, l.name, text, func(tx *store.Tx, old string) error {
			if l.fault(f, text) != nil {
				return errFaulty
			}
			return f.proposeEdits(ctx, tx, l, agent, l.parse(old), l.parse(text))
		})
	} else if errors.Is(err, fs.ErrNotExist) { // a deleted file is written again, and removes nothing
		err = nil
	}
	if errors.Is(err, errFaulty) { // a slip in a file must not stop the command that would revert a change
		return nil
	} else if err != nil {
		return err
	}
	shown, err := l.shown(ctx, f.Store, agent)
	if err != nil {
		return err
	}
	var want []string
	rendered := l.header
	for _, c := range shown {
		want = append(want, c.Text)
		rendered += l.item(c.Text) + "\n"
	}
	if slices.EqualFunc(l.parse(text), want, l.same) {
		return nil
	}
	return f.replace(ctx, agent, l.name, text, rendered)
}

// shown returns the applied changes under the file's undecided edits, so that those are never overwritten.
func (l listFile) shown(ctx context.Context, q store.Querier, agent string) ([]trace.Change, error) {
	version, err := change.Current(ctx, q, agent)
	if err != nil {
		return nil, err
	}
	edits, err := change.List(ctx, q,
		change.Filter{Agent: agent, Status: trace.ChangeProposed, Kind: l.kind, Author: change.ByFile})
	var shown []trace.Change
	for _, e := range version.Entries {
		if e.Kind == l.kind {
			shown = append(shown, e.Change)
		}
	}
	for _, edit := range edits {
		if i := slices.IndexFunc(shown, func(c trace.Change) bool { return c.ID == edit.Replaces }); i >= 0 {
			shown[i] = edit
		} else {
			shown = append(shown, edit)
		}
	}
	for i := range shown {
		shown[i].Text = l.tidy(shown[i].Text)
	}
	return slices.DeleteFunc(shown, func(c trace.Change) bool { return c.Text == "" }), err
}

// proposeEdits proposes the difference between two lists. A new item that is like a removed one is an edit of it.
func (f Files) proposeEdits(ctx context.Context, tx *store.Tx, l listFile, agent string, before, after []string) error {
	shown, err := l.shown(ctx, tx, agent)
	if err != nil {
		return err
	}
	find := func(text string) int {
		return slices.IndexFunc(shown, func(c trace.Change) bool { return l.same(c.Text, f.Redactor.String(text)) })
	}
	added := slices.DeleteFunc(l.without(after, before), func(text string) bool { return find(text) >= 0 })
	var proposals []trace.Change
	for _, text := range l.without(before, after) {
		i := find(text)
		if i < 0 {
			continue
		}
		old := shown[i]
		edit := trace.Change{Replaces: old.ID, PatternID: old.PatternID, Audience: old.Audience}
		if j := slices.IndexFunc(added, func(a string) bool { return l.alike(a, text) }); j >= 0 {
			edit.Text = added[j]
			added = slices.Delete(added, j, j+1)
		}
		if old.Status == trace.ChangeProposed {
			if err := f.reject(ctx, tx, "edited again in "+l.name, old.ID); err != nil {
				return err
			}
			edit.Replaces = old.Replaces
		}
		proposals = append(proposals, edit)
	}
	for _, text := range added {
		proposals = append(proposals, trace.Change{Text: text})
	}
	for _, c := range proposals {
		if err := f.proposeEdit(ctx, tx, l, agent, c); err != nil {
			return err
		}
	}
	return nil
}

// proposeEdit proposes c, unless it only undoes an edit that was still waiting.
func (f Files) proposeEdit(ctx context.Context, tx *store.Tx, l listFile, agent string, c trace.Change) error {
	c.Agent, c.Kind = agent, l.kind
	c.Text = f.Redactor.String(c.Text)
	c.Author = change.ByFile
	c.Rationale = "An edit of " + l.name + "."
	version, err := change.Current(ctx, tx, agent)
	if err != nil || c.Text == "" && c.Replaces == "" {
		return err
	}
	for _, e := range version.Entries {
		if e.Kind == l.kind && c.Text != "" && l.same(l.tidy(e.Text), c.Text) {
			undone, err := store.Column[string](ctx, tx,
				"SELECT id FROM change WHERE replaces = ? AND status = 'proposed' AND author = ?", e.ID, change.ByFile)
			return errors.Join(err, f.reject(ctx, tx, "undone in the file", undone...))
		}
	}
	_, _, err = change.Propose(ctx, tx, c)
	return err
}

func (f Files) reject(ctx context.Context, tx *store.Tx, reason string, ids ...string) (err error) {
	for i := 0; i < len(ids) && err == nil; i++ {
		_, err = f.Decider.Decide(ctx, tx, change.Decision{Action: change.Reject, ID: ids[i],
			By: change.By{Reason: reason}})
	}
	return err
}

// without returns the distinct texts of a that b lacks.
func (l listFile) without(a, b []string) []string {
	var rest []string
	for _, text := range a {
		same := func(other string) bool { return l.same(text, other) }
		if !slices.ContainsFunc(b, same) && !slices.ContainsFunc(rest, same) {
			rest = append(rest, text)
		}
	}
	return rest
}
