package change

import (
	"context"

	"whet/internal/store"
	"whet/internal/trace"
)

// edit rewrites a proposed change. Any other is history, so its new text is
// proposed as a change of its own, which replaces it if it is applied.
func (d Decider) edit(ctx context.Context, tx *store.Tx, c trace.Change, text, shared string) (trace.Change, error) {
	edited := c
	edited.Text = text
	if c.IsStem() {
		edited.Trigger = trace.StemTrigger(c.Name, text)
	}
	switch err := d.validate(ctx, edited); {
	case err != nil:
		return c, err
	case text == "":
		return c, refuse("the text is empty; to drop %s, reject or revert it", c.ID)
	case c.Status == trace.ChangeProposed:
		return edited, tx.Run(ctx, "UPDATE change SET text = ?, trigger = ? WHERE id = ?",
			text, encodeTrigger(edited.Trigger), c.ID)
	case c.Status == trace.ChangeApplied && text == c.Text:
		return c, refuse("%s already reads so", c.ID)
	}
	sources, err := Sources(ctx, tx, c.ID)
	if err != nil {
		return c, err
	}
	edited.ID, edited.Replaces, edited.Confidence = "", "", nil
	edited.Author, edited.Rationale = ByOperator, "An edit of "+c.ID+"."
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

// setAudience changes whom a proposed change is for.
func setAudience(ctx context.Context, tx *store.Tx, c trace.Change, audience trace.Audience) (trace.Change, error) {
	if !audience.Valid() {
		return c, refuseAudience(audience)
	}
	taken, err := store.Column[string](ctx, tx, `SELECT id FROM change WHERE agent = ? AND kind = ? AND name = ?
		AND name <> '' AND audience = ? AND status = 'applied' AND text <> ''`, c.Agent, c.Kind, c.Name, audience)
	if err != nil {
		return c, err
	}
	if len(taken) > 0 {
		return c, refuse("%s already has %q for %s; add this text to it with `whet changes edit %s`",
			c.Agent, c.Name, audience, taken[0])
	}
	c.Audience = audience
	return c, tx.Run(ctx, "UPDATE change SET audience = ? WHERE id = ?", audience, c.ID)
}
