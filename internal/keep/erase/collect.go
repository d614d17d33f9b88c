package erase

import (
	"context"
	"errors"
	"regexp"
	"slices"

	"whet/internal/store"
	"whet/internal/trace"
)

// hexHash finds the blobs that a stored span names in its JSON.
var hexHash = regexp.MustCompile(`\b[0-9a-f]{32}\b`)

// collectBlobs deletes the blobs and history nodes that nothing refers to.
func collectBlobs(ctx context.Context, tx *store.Tx) error {
	errs := []error{
		tx.Run(ctx, `DELETE FROM nodes WHERE id NOT IN (WITH RECURSIVE live(id) AS (SELECT input FROM call WHERE input IS NOT NULL
			UNION SELECT parent FROM nodes JOIN live USING (id) WHERE parent IS NOT NULL) SELECT id FROM live)`),
	}
	// The columns that are left out hold other bytes than blobs' hashes.
	referring, err := columns(ctx, tx, selectColumns+`c.type = 'BLOB' AND t.name NOT IN ('blobs', 'fleet_piece')
		AND c.name NOT IN ('vector', 'match', 'input', 'id', 'parent')`)
	live := map[trace.Hash]struct{}{}
	for _, c := range referring {
		errs = append(errs, each(ctx, tx, `SELECT "`+c.name+`" FROM "`+c.table+`"`, func(hashes trace.Hashes) {
			for _, h := range hashes {
				live[h] = struct{}{}
			}
		}))
	}
	errs = append(errs, err, each(ctx, tx, "SELECT data FROM span", func(span string) {
		for _, text := range hexHash.FindAllString(span, -1) {
			var h trace.Hash
			if h.UnmarshalText([]byte(text)) == nil {
				live[h] = struct{}{}
			}
		}
	}))
	var dead []string
	errs = append(errs, each(ctx, tx, "SELECT hash FROM blobs", func(h trace.Hash) {
		if _, ok := live[h]; !ok {
			dead = append(dead, h.String())
		}
	}))
	for some := range slices.Chunk(dead, 10_000) {
		errs = append(errs, tx.Run(ctx, "DELETE FROM blobs WHERE hash IN (SELECT unhex(value) FROM json_each(?))", store.List(some)))
	}
	return errors.Join(append(errs, tx.NoteErasure(ctx), tx.NoteCollected(ctx))...)
}

// each reads one column without holding all of it.
func each[T any](ctx context.Context, q store.Querier, query string, fn func(T)) error {
	rows, err := q.Query(ctx, query)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		var value T
		if err := rows.Scan(&value); err != nil {
			return err
		}
		fn(value)
	}
	return rows.Err()
}
