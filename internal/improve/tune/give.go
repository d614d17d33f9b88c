package tune

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/tidwall/gjson"

	"whet/internal/store"
	"whet/internal/trace"
)

// Give returns as JSON the genome that an agent is to run with, and records that it has been given.
func Give(ctx context.Context, st *store.Store, spec *Spec) (string, error) {
	genome, id, err := Applied(ctx, st, spec)
	if err != nil {
		return "", err
	}
	return spec.Space.JSON(genome), st.Update(ctx, func(tx *store.Tx) error {
		return tx.MarkReached(ctx, []string{id}, time.Now())
	})
}

// Validate refuses text that is no genome of any spec. Whether it fits the ranges shows when a spec reads it.
func Validate(text string) error {
	var genes map[string]json.RawMessage
	if err := json.Unmarshal([]byte(text), &genes); err != nil || len(genes) == 0 {
		return fmt.Errorf(`%w: a genome is a JSON object of genes, such as {"n": 3}, so nothing was recorded`,
			trace.ErrInvalid)
	}
	for name, value := range genes {
		if gene := gjson.ParseBytes(value); gene.Type == gjson.JSON || gene.Type == gjson.Null {
			return fmt.Errorf("%w: the gene %q must be a number, a string, true or false", trace.ErrInvalid, name)
		}
	}
	return nil
}
