package query

import (
	"cmp"
	"context"
	"time"

	"whet/internal/store"
)

// Window is a stretch of time in equal steps.
type Window struct {
	From  time.Time
	Step  time.Duration
	Steps int
}

// At returns when step i starts.
func (w Window) At(i int) time.Time { return w.From.Add(time.Duration(i) * w.Step) }

// To returns the end.
func (w Window) To() time.Time { return w.At(w.Steps) }

// Bucket counts what happened in one step.
type Bucket struct{ Total, Failed int }

// Series is a Bucket for each step of a Window.
type Series struct {
	Window
	Buckets []Bucket
}

// Sum adds the buckets up.
func (s Series) Sum() (sum Bucket) {
	for _, b := range s.Buckets {
		sum.Total, sum.Failed = sum.Total+b.Total, sum.Failed+b.Failed
	}
	return sum
}

const (
	day      = 24 * time.Hour
	maxSteps = 40
	// fewConversations can be counted one by one, and so in steps finer than the rollups' hour.
	fewConversations = 3000
)

var steps = []time.Duration{
	10 * time.Millisecond, 50 * time.Millisecond, 100 * time.Millisecond, 250 * time.Millisecond,
	time.Second, 5 * time.Second, 15 * time.Second, time.Minute, 5 * time.Minute, 15 * time.Minute,
	time.Hour, 3 * time.Hour, 6 * time.Hour, day, 3 * day, 7 * day, 30 * day, 365 * day,
}

// Lengths of a window that are no fixed time.
const (
	// Recent is 30 days, or all time for an agent that had few conversations in them.
	Recent  time.Duration = 0
	AllTime time.Duration = -1
)

// window covers up to length, and ends with the agent's latest activity, so that old logs show too.
func (q Reader) window(ctx context.Context, agent string, length time.Duration) (Window, error) {
	type extent struct{ first, last, conversations int64 }
	e, err := store.One(ctx, q.Store, func(e *extent) []any { return []any{&e.first, &e.last, &e.conversations} }, `
		SELECT ifnull((SELECT min(ended_at) FROM conversation WHERE agent = ?1 AND ended_at >= since), last), last,
			(SELECT ifnull(sum(conversations), 0) FROM agent_hour WHERE agent = ?1 AND hour >= since / 3600000)
		FROM (SELECT last, iif(?2 > 0, last - ?2, 0) AS since FROM (SELECT coalesce(
			(SELECT max(ended_at) FROM conversation WHERE agent = ?1),
				(SELECT max(last_seen) FROM pattern WHERE agent = ?1), 0) AS last))`,
		agent, cmp.Or(length, 30*day).Milliseconds())
	const tooFew = 30
	if length == Recent && err == nil && e.conversations < tooFew {
		return q.window(ctx, agent, AllTime)
	}
	// A rate over one or two conversations is only noise, so a step should hold about eight.
	mostSteps := min(maxSteps, max(8, int(e.conversations/8)))
	var w Window
	for _, step := range steps {
		ms := step.Milliseconds()
		w = Window{time.UnixMilli(e.first / ms * ms).UTC(), step, int(e.last/ms-e.first/ms) + 1}
		if w.Steps <= mostSteps && (step >= time.Hour || e.conversations <= fewConversations) {
			break
		}
	}
	return w, err
}

// series fills a window from a query that gives a step's number, its total and its failures.
// ?1 is key, ?2 the start and ?3 the step.
func (q Reader) series(ctx context.Context, w Window, key, fromRollup, fromRows string) (Series, error) {
	query := fromRollup
	if w.Step < time.Hour {
		query = fromRows
	}
	type row struct {
		step int
		Bucket
	}
	rows, err := store.All(ctx, q.Store, func(r *row) []any { return []any{&r.step, &r.Total, &r.Failed} },
		query, key, w.From.UnixMilli(), w.Step.Milliseconds())
	s := Series{w, make([]Bucket, w.Steps)}
	for _, r := range rows {
		if r.step < w.Steps {
			s.Buckets[r.step] = r.Bucket
		}
	}
	return s, err
}

// hasFailed is true of a conversation c that has a signal above info.
const hasFailed = "EXISTS (SELECT 1 FROM signal WHERE conversation_id = c.id AND severity <> 'info')"

func (q Reader) failures(ctx context.Context, agent string, w Window) (Series, error) {
	return q.series(ctx, w, agent,
		"SELECT (hour * 3600000 - ?2) / ?3, sum(conversations), sum(failed) FROM agent_hour "+
			"WHERE agent = ?1 AND hour >= ?2 / 3600000 GROUP BY 1",
		"SELECT (ended_at - ?2) / ?3, count(*), sum("+hasFailed+") FROM conversation c "+
			"WHERE agent = ?1 AND ended_at >= ?2 AND source <> 'eval' GROUP BY 1")
}

// trend counts a pattern's signals.
func (q Reader) trend(ctx context.Context, patternID string, w Window) (Series, error) {
	return q.series(ctx, w, patternID,
		"SELECT (hour * 3600000 - ?2) / ?3, sum(signals), 0 FROM pattern_hour "+
			"WHERE pattern_id = ?1 AND hour >= ?2 / 3600000 GROUP BY 1",
		"SELECT (at - ?2) / ?3, count(*), 0 FROM signal WHERE pattern_id = ?1 AND at >= ?2 GROUP BY 1")
}
