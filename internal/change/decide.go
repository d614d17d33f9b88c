package change

import (
	"context"
	"slices"
	"strings"
	"time"

	"whet/internal/store"
	"whet/internal/trace"
)

func setStatus(ctx context.Context, tx *store.Tx, id string, status trace.ChangeStatus, reason string) error {
	return tx.Run(ctx, "UPDATE change SET status = ?, reason = ?, decided_at = ? WHERE id = ?", string(status), reason, time.Now().UnixMilli(), id)
}

// waiting returns a change if it is proposed, and otherwise refuses what verb names.
func waiting(ctx context.Context, tx *store.Tx, id, verb string) (trace.Change, error) {
	c, err := Get(ctx, tx, id)
	switch {
	case err != nil || c.Status == trace.ChangeProposed:
		return c, err
	case c.Status == trace.ChangeApplied:
		return c, refuse("%s is already applied; `whet changes revert %[1]s` takes it back", c.ID)
	}
	return c, refuse("%s was %s, and only a proposed change can be %s; `whet changes edit %[1]s` proposes it afresh", c.ID, c.Status, verb)
}

func indexOf(entries []trace.Entry, id string) int {
	return slices.IndexFunc(entries, func(e trace.Entry) bool { return e.ID == id })
}

// Approve applies a proposed change in a new version, withheld from the given share of new conversations.
func Approve(ctx context.Context, tx *store.Tx, id string, holdback float64) (trace.Change, error) {
	return withCopies(ctx, tx, id, func(id string) (trace.Change, error) { return approve(ctx, tx, id, holdback) })
}

func approve(ctx context.Context, tx *store.Tx, id string, holdback float64) (trace.Change, error) {
	c, err := waiting(ctx, tx, id, "approved")
	if err == nil && c.Kind == trace.ChangePrompt {
		err = checkReplay(ctx, tx, c)
	}
	if err != nil {
		return c, err
	}
	v, err := Current(ctx, tx, c.Agent)
	if err != nil {
		return c, err
	}
	for _, e := range v.Entries {
		if c.Text != "" && e.Text == c.Text && e.Kind == c.Kind && e.Name == c.Name && e.Audience == c.Audience && e.ID != c.Replaces {
			return c, refuse("%s already has this %s, as %s", c.Agent, c.Kind, e.ID)
		}
	}
	entries, err := with(v.Entries, trace.Entry{Change: c, Holdback: holdback})
	if err != nil {
		return c, err
	}
	if _, err := commit(ctx, tx, v, entries, "applied "+c.ID, ""); err != nil {
		return c, err
	}
	return Get(ctx, tx, c.ID)
}

// with returns entries with e at the end, or in the place of the change that it replaces.
func with(entries []trace.Entry, e trace.Entry) ([]trace.Entry, error) {
	entries = slices.Clone(entries)
	for _, id := range e.Fold.Changes {
		i := indexOf(entries, id)
		if i < 0 {
			return nil, refuse("%s holds the rule %s, which is no longer applied; reject it, and run `whet distill` again", e.ID, id)
		}
		entries = slices.Delete(entries, i, i+1)
	}
	if e.Replaces == "" {
		return append(entries, e), nil
	}
	i := indexOf(entries, e.Replaces)
	if i < 0 {
		return nil, refuse("%s replaces %s, which is no longer applied; reject it", e.ID, e.Replaces)
	}
	entries[i] = e
	return entries, nil
}

// Reject turns a proposed change down.
func Reject(ctx context.Context, tx *store.Tx, id, reason string) (trace.Change, error) {
	return withCopies(ctx, tx, id, func(id string) (trace.Change, error) { return reject(ctx, tx, id, reason) })
}

func reject(ctx context.Context, tx *store.Tx, id, reason string) (trace.Change, error) {
	c, err := waiting(ctx, tx, id, "rejected")
	if err == nil {
		err = setStatus(ctx, tx, c.ID, trace.ChangeRejected, reason)
	}
	if err != nil {
		return c, err
	}
	return Get(ctx, tx, c.ID)
}

// Edit rewrites a proposed change. Any other is history, so its new text is
// proposed as a change of its own, which replaces it if it is applied.
func Edit(ctx context.Context, tx *store.Tx, id, text string) (trace.Change, error) {
	shared := trace.NewID()
	return withCopies(ctx, tx, id, func(id string) (trace.Change, error) { return edit(ctx, tx, id, text, shared) })
}

func edit(ctx context.Context, tx *store.Tx, id, text, shared string) (trace.Change, error) {
	text = tidy(text)
	c, err := Get(ctx, tx, id)
	switch {
	case err != nil:
		return c, err
	case text == "":
		return c, refuse("the text is empty; to drop %s, reject or revert it", c.ID)
	case c.Status == trace.ChangeProposed:
		c = reworded(c, text)
		return c, tx.Run(ctx, "UPDATE change SET text = ?, trigger = ? WHERE id = ?", text, encodeTrigger(c.Trigger), c.ID)
	case c.Status == trace.ChangeApplied && text == c.Text:
		return c, refuse("%s already reads so", c.ID)
	}
	sources, err := Sources(ctx, tx, c.ID)
	if err != nil {
		return c, err
	}
	edited := reworded(c, text)
	edited.ID, edited.Replaces, edited.Confidence = "", "", nil
	edited.Author = ByOperator
	edited.Rationale = "An edit of " + c.ID + "."
	if c.Status == trace.ChangeApplied {
		edited.Replaces = c.ID
		edited.Fold.Changes = nil // they have left the version already
	}
	if c.Shared != "" {
		edited.Shared = shared
	}
	edited, _, err = Propose(ctx, tx, edited, sources...)
	return edited, err
}

// reworded returns c with another text. A stem's trigger follows its text.
func reworded(c trace.Change, text string) trace.Change {
	c.Text = text
	if c.IsStem() {
		c.Trigger = trace.StemTrigger(c.Name, text)
	}
	return c
}

// Revert drops an applied change in a new version. What it replaced or folded comes back.
func Revert(ctx context.Context, tx *store.Tx, id, reason string) (trace.Change, error) {
	return withCopies(ctx, tx, id, func(id string) (trace.Change, error) { return revert(ctx, tx, id, reason) })
}

func revert(ctx context.Context, tx *store.Tx, id, reason string) (trace.Change, error) {
	c, err := Get(ctx, tx, id)
	if err != nil {
		return c, err
	}
	v, err := Current(ctx, tx, c.Agent)
	if err != nil {
		return c, err
	}
	i := indexOf(v.Entries, c.ID)
	if i < 0 {
		return c, notApplied(ctx, tx, c)
	}
	entries := slices.Clone(v.Entries)
	// What comes back has no holdback, since its trial ended when it left.
	if c.Replaces == "" {
		entries = slices.Delete(entries, i, i+1)
	} else {
		replaced, err := Get(ctx, tx, c.Replaces)
		if err != nil {
			return c, err
		}
		entries[i] = trace.Entry{Change: replaced}
	}
	for _, id := range c.Fold.Changes {
		rule, err := Get(ctx, tx, id)
		if err != nil {
			return c, err
		}
		entries = append(entries, trace.Entry{Change: rule})
	}
	if _, err := commit(ctx, tx, v, entries, "reverted "+c.ID, reason); err != nil {
		return c, err
	}
	return Get(ctx, tx, c.ID)
}

// notApplied says why a change that is not in the current version cannot be reverted.
func notApplied(ctx context.Context, q store.Querier, c trace.Change) error {
	later, err := store.Column[string](ctx, q, `WITH RECURSIVE later(id, depth) AS (SELECT ?, 0 UNION ALL
			SELECT c.id, depth + 1 FROM change c JOIN later ON c.replaces = later.id OR instr(c.fold, '"' || later.id || '"')
			WHERE status IN ('applied', 'superseded'))
		SELECT id FROM later WHERE depth > 0 ORDER BY depth DESC`, c.ID)
	switch {
	case err != nil:
		return err
	case len(later) > 0:
		return refuse("later changes build on %s; first revert %s", c.ID, strings.Join(later, ", then "))
	case c.Status == trace.ChangeProposed:
		return refuse("%s is not applied; `whet changes reject %[1]s` turns it down", c.ID)
	}
	return refuse("%s is not applied: it was %s", c.ID, c.Status)
}

// ApproveAll applies proposed changes of one agent in a single version, without trials.
func ApproveAll(ctx context.Context, tx *store.Tx, agent string, ids []string, reason string) error {
	v, err := Current(ctx, tx, agent)
	if err != nil || len(ids) == 0 {
		return err
	}
	entries := v.Entries
	for _, id := range ids {
		c, err := waiting(ctx, tx, id, "approved")
		if err != nil {
			return err
		}
		if entries, err = with(entries, trace.Entry{Change: c}); err != nil {
			return err
		}
	}
	_, err = commit(ctx, tx, v, entries, reason, "")
	return err
}

// SetAudience changes whom a proposed change is for.
func SetAudience(ctx context.Context, tx *store.Tx, id string, audience trace.Audience) error {
	if !audience.Valid() {
		return refuseAudience(audience)
	}
	_, err := withCopies(ctx, tx, id, func(id string) (trace.Change, error) { return setAudience(ctx, tx, id, audience) })
	return err
}

func setAudience(ctx context.Context, tx *store.Tx, id string, audience trace.Audience) (trace.Change, error) {
	c, err := waiting(ctx, tx, id, "given another audience")
	if err != nil || c.Audience == audience {
		return c, err
	}
	taken, err := store.Pick(ctx, tx, List, `SELECT id FROM change
		WHERE agent = ? AND kind = ? AND name = ? AND name <> '' AND audience = ? AND status = 'applied' AND text <> ''`,
		c.Agent, string(c.Kind), c.Name, string(audience))
	if err != nil {
		return c, err
	}
	if len(taken) > 0 {
		return c, refuse("%s already has %q for %s; add this text to it with `whet changes edit %s`", c.Agent, c.Name, audience, taken[0].ID)
	}
	return c, tx.Run(ctx, "UPDATE change SET audience = ? WHERE id = ?", string(audience), c.ID)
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
	copies, err := store.Pick(ctx, tx, List, `SELECT id FROM change
		WHERE shared = ? AND status = ? AND id <> ?`, before.Shared, string(before.Status), before.ID)
	if err != nil {
		return c, err
	}
	for _, other := range copies {
		if _, err := decide(other.ID); err != nil {
			return c, err
		}
	}
	return c, nil
}

// checkReplay refuses a whole new prompt whose present text made a turn worse when that was last replayed.
func checkReplay(ctx context.Context, q store.Querier, c trace.Change) error {
	worse, err := store.Column[string](ctx, q, `SELECT turn_id FROM replay WHERE verdict = 'regression'
		AND rowid IN (SELECT max(rowid) FROM replay WHERE change_id = ? AND change_text = ? GROUP BY turn_id)`, c.ID, trace.HashID(c.Text))
	if err != nil || len(worse) == 0 {
		return err
	}
	return refuse("a replay of %s shows a regression, in turn %s; edit it and run `whet replay --change %[1]s`, or reject it",
		c.ID, strings.Join(worse, ", "))
}
