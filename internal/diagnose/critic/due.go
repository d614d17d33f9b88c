package critic

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"whet/internal/model/consult"
	"whet/internal/store"
	"whet/internal/trace"
)

// burstSpan is how long after a call further hits of the same sort count as the same burst.
const burstSpan = 10 * time.Minute

const hitCursor = "critic-hits:"

// Hits returns an agent's latest filter hits that the critic has not been called for, the newest first.
func Hits(ctx context.Context, st *store.Store, agent string) ([]trace.Signal, error) {
	seen, err := store.Cursor(ctx, st, hitCursor+agent)
	seq, seqErr := store.Seq(ctx, st)
	if err != nil || seqErr != nil || seq == seen {
		return nil, errors.Join(err, seqErr)
	}
	hits, err := store.Pick(ctx, st, store.Signals, `SELECT id FROM signal
		INDEXED BY signal_seq WHERE seq > ? AND agent = ? AND kind IN ('leak', 'banned_phrase')
		AND source IN ('filter', 'detector') AND turn_id <> '' ORDER BY at DESC LIMIT 200`, seen, agent)
	if err == nil && len(hits) == 0 { // so that the same signals are not searched at every cycle
		err = st.Update(ctx, func(tx *store.Tx) error { return tx.SetCursor(ctx, hitCursor+agent, seq) })
	}
	return hits, err
}

// AnswerHits makes at most one call for all of an agent's new filter hits, which must have been grouped.
// It makes none for a hit that a rule already waits for, or that came from a conversation without the rule.
func AnswerHits(ctx context.Context, env consult.Env, agent string) (Result, error) {
	seq, err := store.Seq(ctx, env.Store)
	if err != nil {
		return Result{}, err
	}
	hits, err := Hits(ctx, env.Store, agent)
	if err != nil {
		return Result{}, err
	}
	var (
		target trace.Turn
		bursts []store.Job
	)
	for _, s := range hits {
		burst, err := burstOf(ctx, env.Store, s)
		if err != nil {
			return Result{}, err
		}
		if burst == "" || slices.Contains(bursts, burst) {
			continue
		}
		t, err := store.Turn(ctx, env.Store, s.TurnID)
		if err != nil {
			return Result{}, err
		}
		if !env.MayLeave(t) {
			continue
		}
		bursts = append(bursts, burst)
		if target.ID == "" {
			target = t
		}
	}
	done := func(tx *store.Tx) error {
		for _, burst := range bursts {
			if err := tx.SetLastRun(ctx, burst, time.Now()); err != nil {
				return err
			}
		}
		return tx.SetCursor(ctx, hitCursor+agent, seq)
	}
	if target.ID == "" {
		return Result{}, env.Update(ctx, done)
	}
	return Examine(ctx, env, target, done)
}

// burstOf names the burst that a hit would start, or returns "" if it needs no call.
func burstOf(ctx context.Context, q store.Querier, s trace.Signal) (store.Job, error) {
	failed, err := failedRules(ctx, q, s)
	if err != nil {
		return "", err
	}
	burst := store.Job("critic-burst:" + trace.HashID(s.Agent, s.Kind, s.Detail.Cause, strings.Join(failed, " ")))
	last, err := store.LastRun(ctx, q, burst)
	if err != nil || time.Since(last) < burstSpan {
		return "", err
	}
	answered, err := store.Value[bool](ctx, q, `SELECT EXISTS (SELECT 1 FROM pattern WHERE id = ?1 AND status = 'muted')
		OR EXISTS (SELECT 1 FROM change WHERE pattern_id = ?1 AND ?1 <> '' AND kind = 'rule'
			AND (author = 'critic' AND status IN ('proposed', 'rejected') OR status = 'applied' AND ?2 = 0))`,
		s.PatternID, len(failed))
	if answered {
		burst = ""
	}
	return burst, err
}

// Wanted picks conversations by their turns that the critic has not read.
type Wanted struct {
	// Turns, if set, picks those with so many.
	Turns uint
	// EndedBefore, if set, picks those that have any and have been silent since then, or have an outcome.
	EndedBefore time.Time
	// Since leaves out those that ended earlier.
	Since time.Time
	Limit int
}

// Due returns the last turn of each wanted conversation, those with the most signals first.
func Due(ctx context.Context, q store.Querier, agent string, w Wanted) ([]trace.Turn, error) {
	return store.Pick(ctx, q, store.Turns, `SELECT id FROM turn
		WHERE id IN (
		SELECT (SELECT id FROM turn WHERE conversation_id = c.id ORDER BY started_at DESC, ord DESC LIMIT 1)
		FROM (
			SELECT id, outcome, ended_at, (
				SELECT count(*) FROM (SELECT id FROM turn WHERE conversation_id = conversation.id
				ORDER BY started_at DESC, ord DESC LIMIT max(?2, ?6)) t
				WHERE NOT EXISTS (SELECT 1 FROM examined e WHERE stage = 'critic' AND e.id = t.id)) AS unread
			FROM conversation WHERE agent = ?1 AND ended_at >= ifnull(?4, 0) ORDER BY ended_at DESC LIMIT 2000) c
		WHERE ?2 > 0 AND unread >= ?2 OR ?3 IS NOT NULL AND unread > 0 AND (ended_at < ?3 OR outcome IS NOT NULL)
		ORDER BY (SELECT count(*) FROM signal WHERE conversation_id = c.id
			AND severity <> 'info') DESC, ended_at DESC LIMIT ?5)`,
		agent, int64(w.Turns), store.Millis(w.EndedBefore), store.Millis(w.Since), w.Limit, seenTurns)
}
