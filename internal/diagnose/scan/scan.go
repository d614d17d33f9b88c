// Package scan feeds the detectors what is new in the store, and keeps what they find.
package scan

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"whet/internal/config"
	"whet/internal/detect"
	"whet/internal/pattern"
	"whet/internal/redact"
	"whet/internal/store"
	"whet/internal/trace"
	"whet/internal/workspace"
)

const (
	// Cursor says up to where conversations have been scanned.
	Cursor = "detect"
	// EventCursor does so for events.
	EventCursor = "detect_events"
	// lookBack is how many unchanged turns before a changed one are read again, for context and for late remedies.
	lookBack = 30
	// pageSize is about how many conversations are committed together.
	pageSize = 200
)

// Scanner reads one workspace.
type Scanner struct {
	Dir      workspace.Dir
	Store    *store.Store
	Config   *config.Config
	Redactor *redact.Redactor
	// Pace, if set, is called between pages of conversations.
	Pace func(context.Context)
}

// Sees reports whether the detector for a kind of signal runs for an agent. A kind that has none of its own is seen.
func (sc Scanner) Sees(agent, kind string) bool {
	return !slices.ContainsFunc(detect.Detectors, func(d *detect.Detector) bool {
		_, on := d.For(sc.Config.Agent(agent))
		return d.Name == kind && !on
	})
}

// Scanned returns up to where in the sequence the detectors have read.
func (Scanner) Scanned(ctx context.Context, q store.Querier) (conversations, events int64, err error) {
	if conversations, err = store.Cursor(ctx, q, Cursor); err == nil {
		events, err = store.Cursor(ctx, q, EventCursor)
	}
	return conversations, events, err
}

func (sc Scanner) pace(ctx context.Context) {
	if sc.Pace != nil {
		sc.Pace(ctx)
	}
}

// Conversations runs the detectors on the turns that have changed since the last scan, and returns how many those were.
func (sc Scanner) Conversations(ctx context.Context, progress func(turns int)) (turns int, err error) {
	st, agents := sc.Store, &surveys{Scanner: sc, byAgent: map[string]*detect.Survey{}, samples: map[string][]detect.Sample{}}
	err = st.Follow(ctx, Cursor, "conversation", pageSize, func(from, to int64) (func(*store.Tx) error, error) {
		page, err := store.Conversations(ctx, st,
			store.ConversationFilter{Changed: store.Span{After: from, Through: to}})
		found := findings{prompts: map[trace.Hash]string{}, marks: map[string]int64{},
			tools: map[trace.Hash]trace.Declarations{}}
		for i := 0; i < len(page) && err == nil; i++ {
			err = found.scan(ctx, agents, &page[i])
			if (i+1)%pageSize == 0 { // all that one transaction wrote is in one page, which can be thousands
				progress(turns + found.changed)
				sc.pace(ctx)
			}
		}
		turns += found.changed
		progress(turns)
		sc.pace(ctx)
		return func(tx *store.Tx) error { return found.commit(ctx, tx) }, err
	})
	return turns, err
}

// findings is the result of scanning some conversations.
type findings struct {
	changed       int
	conversations []string
	marks         map[string]int64 // for each with new turns, the latest change that was read
	judged        []string         // the turns whose signals are all in signals
	signals       []trace.Signal
	prompts       map[trace.Hash]string
	tools         map[trace.Hash]trace.Declarations
}

func (f *findings) scan(ctx context.Context, agents *surveys, c *trace.Conversation) error {
	q := agents.Store
	f.conversations = append(f.conversations, c.ID)
	// A busy conversation keeps moving ahead of the cursor, so each has a mark of its own.
	type news struct{ count, at, ord, seq int64 }
	changed, err := store.All(ctx, q, func(n *news) []any { return []any{&n.at, &n.ord, &n.count, &n.seq} }, `
		SELECT started_at, ord, count(*) OVER (), max(seq) OVER () FROM turn INDEXED BY turn_changed
		WHERE conversation_id = ?1 AND seq > (SELECT ifnull(max(seq), 0) FROM scanned WHERE conversation_id = ?1) ORDER BY 1, 2 LIMIT 1`, c.ID)
	if err != nil || len(changed) == 0 {
		return err
	}
	first := changed[0]
	start := &store.Position{At: time.UnixMilli(first.at), Ord: first.ord}
	before, err := store.Turns(ctx, q,
		store.TurnFilter{ConversationID: c.ID, Before: start, Order: store.Latest, Limit: lookBack})
	if err != nil {
		return err
	}
	slices.Reverse(before)
	after, err := store.Turns(ctx, q, store.TurnFilter{ConversationID: c.ID, From: start})
	c.Turns = slices.Concat(before, after)
	if err := errors.Join(err, store.Fill(ctx, q, c.Turns), f.loadPrompts(ctx, q, c)); err != nil {
		return err
	}
	survey, surveyed, err := agents.of(ctx, c.Agent)
	if err != nil {
		return err
	}
	// The oldest turns read lack their own context, so what was found in them before stands.
	judged := map[string]bool{}
	for _, t := range c.Turns[max(0, len(before)-lookBack/2):] {
		judged[t.ID] = true
	}
	in := detect.Input{Conversation: c, Settings: survey.Settings, Prompts: f.prompts, Tools: f.tools,
		Profile: survey.Profile}
	for _, s := range detect.Run(in) {
		if judged[s.TurnID] {
			f.signals = append(f.signals, s)
		}
	}
	f.signals = append(f.signals, surveyed...)
	f.judged = slices.AppendSeq(f.judged, maps.Keys(judged))
	f.marks[c.ID] = first.seq
	f.changed += int(first.count)
	c.Turns = nil // a page of them would take too much memory
	return nil
}

func (f *findings) loadPrompts(ctx context.Context, q store.Querier, c *trace.Conversation) error {
	for _, t := range c.Turns {
		for _, call := range t.Calls {
			if _, ok := f.prompts[call.System]; !ok {
				m, err := store.Message(ctx, q, call.System)
				if err != nil {
					return err
				}
				f.prompts[call.System] = m.Text()
			}
			if len(call.ToolCalls) > 0 && f.tools[call.Tools] == nil {
				m, err := store.Message(ctx, q, call.Tools)
				if err != nil {
					return err
				}
				f.tools[call.Tools] = trace.Declare(m.Text())
			}
		}
	}
	return nil
}

// commit stores the signals, and retracts those that no longer hold.
func (f *findings) commit(ctx context.Context, tx *store.Tx) error {
	errs := []error{
		tx.Run(ctx, `DELETE FROM signal WHERE conversation_id IN (SELECT value FROM json_each(?)) AND source = ?
			AND turn_id IN (SELECT value FROM json_each(?)) AND id NOT IN (SELECT value FROM json_each(?))`,
			store.List(f.conversations), trace.SourceDetector, store.List(f.judged), ids(f.signals)),
		pattern.Outdate(ctx, tx, f.conversations),
		put(ctx, tx, f.signals),
	}
	for id, mark := range f.marks {
		errs = append(errs, tx.Run(ctx, `INSERT OR REPLACE INTO scanned (conversation_id, seq) VALUES (?, ?)`,
			id, mark))
	}
	return errors.Join(errs...)
}

func ids(signals []trace.Signal) string {
	all := make([]string, len(signals))
	for i, s := range signals {
		all[i] = s.ID
	}
	return store.List(all)
}

func put(ctx context.Context, tx *store.Tx, signals []trace.Signal) error {
	if len(signals) == 0 {
		return nil
	}
	_, err := tx.Put(ctx, &trace.Batch{Signals: signals})
	return err
}
