package promote

import (
	"context"
	"errors"
	"slices"

	"whet/internal/change"
	"whet/internal/store"
	"whet/internal/trace"
)

// ProposeFor returns the change that waits for a pattern, which it writes from a template if there has been none.
func ProposeFor(ctx context.Context, st *store.Store, patternID string) (id string, err error) {
	if patternID == "" {
		return "", nil
	}
	p, err := store.Pattern(ctx, st, patternID)
	if err != nil {
		return "", err
	}
	signals, evidenceErr := evidence(ctx, st, p.ID)
	tried, err := change.List(ctx, st, change.Filter{PatternID: p.ID, Order: store.Latest})
	if err := errors.Join(evidenceErr, err); err != nil {
		return "", err
	}
	waits := func(c trace.Change) bool { return c.Status == trace.ChangeProposed && c.Text != "" }
	if i := slices.IndexFunc(tried, waits); i >= 0 {
		return tried[i].ID, nil
	}
	c, err := Write(p, signals)
	if err != nil || c.Text == "" || len(tried) > 0 {
		return "", err
	}
	return c.ID, st.Update(ctx, func(tx *store.Tx) error {
		_, _, err := change.Propose(ctx, tx, c, sources(signals)...)
		return err
	})
}
