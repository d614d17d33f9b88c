package fleet

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"whet/internal/keep/export"
	"whet/internal/store"
)

// Archive writes the raw topic to Parquet and JSONL files below out, every so often, until ctx ends.
func (n Node) Archive(ctx context.Context, out string, every, lookBack time.Duration) error {
	return n.consume(ctx, consumer{group: "archive", topic: topicRaw, lookBack: lookBack, take: takeRows, gather: every,
		output: func(ctx context.Context, _ *kgo.Client) error {
			from, err := store.Cursor(ctx, n.Store, ArchivedCursor)
			if err != nil {
				return err
			}
			to, err := store.Seq(ctx, n.Store) // only this goroutine adds rows
			if err != nil || to == from {
				return err
			}
			if err := export.Append(ctx, n.Store, out, from); err != nil {
				return err
			}
			return n.Store.Update(ctx, func(tx *store.Tx) error { return tx.SetCursor(ctx, ArchivedCursor, to) })
		}})
}
