package tune

import (
	"context"

	"whet/internal/change"
	"whet/internal/store"
)

// Give returns as JSON the genome that an agent is to run with, and records that it has been given.
func Give(ctx context.Context, st *store.Store, spec *Spec) (string, error) {
	genome, id, err := Applied(ctx, st, spec)
	if err != nil {
		return "", err
	}
	return spec.Space.JSON(genome), st.Update(ctx, func(tx *store.Tx) error {
		return change.MarkReached(ctx, tx, []string{id})
	})
}
