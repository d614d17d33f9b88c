package hone

import (
	"context"
	"fmt"
	"strings"

	"whet/internal/change"
	"whet/internal/store"
	"whet/internal/trace"
)

// Changes returns what was kept.
func (f Found) Changes() (changes []trace.Change) {
	for _, a := range f.Kept() {
		changes = append(changes, a.Change)
	}
	return changes
}

// Propose puts what was kept in the inbox. Its proof is the eval on the tasks that were set aside.
func (f Found) Propose(ctx context.Context, st *store.Store) error {
	return st.Update(ctx, func(tx *store.Tx) error {
		for _, a := range f.Kept() {
			c := a.Change
			c.Rationale = strings.TrimSpace(fmt.Sprintf("%s Picked from %s for gaining %+.0f points on the %s that it was "+
				"drawn from, which flatters it. Its eval is on others.", c.Rationale,
				trace.Count(len(f.Tried), "candidate"), a.points(), trace.Count(a.Tasks, "task")))
			if _, _, err := change.Propose(ctx, tx, c, a.sources...); err != nil {
				return err
			}
		}
		return nil
	})
}
