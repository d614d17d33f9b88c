package detect

import (
	"cmp"
	"context"
	"slices"

	"whet/internal/config"
	"whet/internal/store"
	"whet/internal/trace"
)

const (
	cursor = "detect"
	// lookBack is how many unchanged turns before a changed one are read again, for context and for late remedies.
	lookBack = 30
	// pageSize is about how many conversations are committed together.
	pageSize = 200
)

// Scan runs the detectors on what has changed since the last scan, and returns how many turns that was.
func Scan(ctx context.Context, st *store.Store, cfg *config.Config, progress func(turns int)) (turns int, err error) {
	from, err := store.Cursor(ctx, st, cursor)
	if err != nil {
		return 0, err
	}
	end, err := store.Seq(ctx, st)
	if err != nil {
		return 0, err
	}
	for {
		to, err := store.Value[int64](ctx, st, "SELECT ifnull(max(seq), 0) FROM (SELECT seq FROM conversation WHERE seq > ? ORDER BY seq LIMIT ?)", from, pageSize)
		if err != nil || to == 0 {
			return turns, err
		}
		page, err := store.Conversations(ctx, st, "WHERE seq > ? AND seq <= ?", from, to)
		if err != nil {
			return turns, err
		}
		var found findings
		for i := range page {
			if err := found.scan(ctx, st, cfg, &page[i]); err != nil {
				return turns, err
			}
		}
		if err := st.Update(ctx, func(tx *store.Tx) error { return found.commit(ctx, tx, to) }); err != nil {
			return turns, err
		}
		if turns, from = turns+found.changed, to; progress != nil {
			progress(turns)
		}
		if to >= end {
			return turns, nil
		}
	}
}

// findings is the result of scanning some conversations.
type findings struct {
	changed       int
	conversations []string
	marks         []int64  // for each of them, the latest change that was read
	judged        []string // the turns whose signals are all in signals
	signals       []trace.Signal
}

func (f *findings) scan(ctx context.Context, q store.Querier, cfg *config.Config, c *trace.Conversation) error {
	// A busy conversation keeps moving ahead of the cursor, so each has a mark of its own.
	scanned, err := store.Value[int64](ctx, q, "SELECT ifnull(max(seq), 0) FROM scanned WHERE conversation_id = ?", c.ID)
	if err != nil {
		return err
	}
	turns, err := store.Turns(ctx, q, "WHERE conversation_id = ? ORDER BY started_at, ord", c.ID)
	first := slices.IndexFunc(turns, func(t trace.Turn) bool { return t.Seq > scanned })
	if err != nil || first < 0 {
		return err
	}
	c.Turns = turns[max(0, first-lookBack):]
	if err := store.Fill(ctx, q, c.Turns); err != nil {
		return err
	}
	// The oldest turns read lack their own context, so what was found in them before stands.
	judged := map[string]bool{}
	for _, t := range turns[max(0, first-lookBack/2):] {
		judged[t.ID], f.judged = true, append(f.judged, t.ID)
	}
	for _, s := range Run(Input{Conversation: c, Settings: cfg.Agent(c.Agent)}) {
		if judged[s.TurnID] {
			f.signals = append(f.signals, s)
		}
	}
	f.marks = append(f.marks, slices.MaxFunc(turns, func(a, b trace.Turn) int { return cmp.Compare(a.Seq, b.Seq) }).Seq)
	f.changed, f.conversations = f.changed+len(turns)-first, append(f.conversations, c.ID)
	return nil
}

// commit stores the signals, retracts those that no longer hold, and moves the cursor.
func (f *findings) commit(ctx context.Context, tx *store.Tx, to int64) error {
	ids := make([]string, len(f.signals))
	for i, s := range f.signals {
		ids[i] = s.ID
	}
	err := tx.Run(ctx, `DELETE FROM signal WHERE conversation_id IN (SELECT value FROM json_each(?)) AND source = ?
		AND turn_id IN (SELECT value FROM json_each(?)) AND id NOT IN (SELECT value FROM json_each(?))`,
		store.List(f.conversations), trace.SourceDetector, store.List(f.judged), store.List(ids))
	if err != nil {
		return err
	}
	if _, err := tx.Put(ctx, &trace.Batch{Signals: f.signals}); err != nil {
		return err
	}
	for i, id := range f.conversations {
		if err := tx.Run(ctx, "INSERT OR REPLACE INTO scanned VALUES (?, ?)", id, f.marks[i]); err != nil {
			return err
		}
	}
	return tx.SetCursor(ctx, cursor, to)
}
