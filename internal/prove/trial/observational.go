package trial

import (
	"context"
	"slices"
	"time"

	"whet/internal/prove/measure"
	"whet/internal/store"
	"whet/internal/trace"
)

const (
	// maxOccurrences bounds what an observational trial reads on each side of the change.
	maxOccurrences = 2000
	// clockSlack allows for a log that rounds its times, or that dates a turn a moment before it took its pin.
	clockSlack = 2 * time.Second
	// gateLead is how long before a conversation a gate may have run for it.
	gateLead = 5 * time.Minute
)

// window is a stretch of an agent's record, of which the latest places count.
type window struct {
	from, to time.Time
	// treated keeps only what provably had the change.
	treated bool
	limit   int
}

func (s sight) sinceApproval(c trace.Change) window {
	return window{from: c.DecidedAt.Add(-clockSlack), to: s.now.Add(time.Hour), treated: true, limit: maxOccurrences}
}

// before is the record up to the approval. An evaluator that is declared later has read that too.
func (t *Trial) before() Occurrences {
	before := t.Design.Before
	if t.progress.Evaluated {
		before.Unread = 0
	}
	return before
}

// places selects the conversations, or with ?8 the turns, in which the trigger came up. One had the change if
// the pin then in force says so, if its log shows the text, or if the change is a gate that ran for it.
const places = `
	WITH c AS (SELECT id, started_at, ended_at, outcome FROM conversation WHERE agent = ?1 AND ended_at >= ?2
		AND source <> 'eval' ORDER BY ended_at DESC LIMIT 10 * ?6)
	SELECT conversation, turn, at, outcome FROM (
		SELECT id AS conversation, '' AS turn, started_at AS at, outcome, started_at, ended_at FROM c WHERE NOT ?8
		UNION ALL
		SELECT c.id, t.id, t.started_at, outcome, c.started_at, ended_at
		FROM c CROSS JOIN turn t ON t.conversation_id = c.id
		WHERE ?8 AND (?7 = '[]' OR EXISTS (SELECT 1 FROM tool_call
			WHERE turn_id = t.id AND answer IS NOT NULL AND name IN (SELECT value FROM json_each(?7)))))
	WHERE at >= ?2 AND at < ?3 AND (NOT ?4
		OR (SELECT whet_text(data) ->> ?5 FROM pin LEFT JOIN blobs ON hash = arms
			WHERE conversation_id = conversation AND ord <= at + ?9 ORDER BY ord > at, abs(ord - at) LIMIT 1) = 'treated'
		OR EXISTS (SELECT 1 FROM exposure WHERE conversation_id = conversation AND change_id = ?5 AND since <= at)
		OR EXISTS (SELECT 1 FROM gate_run
			WHERE change_id = ?5 AND minute BETWEEN (started_at - ?10) / 60000 AND ended_at / 60000))
	ORDER BY at DESC LIMIT ?6`

// occurrences counts the target in a window. It also returns the conversations that are unread, the oldest first.
func (s sight) occurrences(ctx context.Context, c trace.Change, w window) (o Occurrences, unread []string, err error) {
	type rated struct {
		place
		outcome *float64
	}
	all, err := store.All(ctx, s.q, func(p *rated) []any {
		return []any{&p.conversationID, &p.turnID, store.Time(&p.at), &p.outcome}
	}, places, c.Agent, w.from.UnixMilli(), w.to.UnixMilli(), w.treated, c.ID, w.limit, store.List(s.Design.Tools),
		s.Design.ByTurn, clockSlack.Milliseconds(), gateLead.Milliseconds())
	if err != nil {
		return o, nil, err
	}
	conversations := make([]string, len(all))
	for i, p := range all {
		conversations[i] = p.conversationID
	}
	signals, err := store.Signals(ctx, s.q, store.SignalFilter{ConversationIDs: conversations})
	if err != nil {
		return o, nil, err
	}
	signalsAt := map[place][]trace.Signal{}
	for _, signal := range signals {
		p := place{conversationID: signal.ConversationID}
		if s.Design.ByTurn {
			p.turnID = signal.TurnID
		}
		signalsAt[p] = append(signalsAt[p], signal)
	}
	lacks := map[string]bool{}
	for _, p := range slices.Backward(all) {
		if _, known := lacks[p.conversationID]; w.treated && !known {
			if lacks[p.conversationID], err = s.lacks(ctx, p.conversationID); err != nil {
				return o, nil, err
			}
		}
		if lacks[p.conversationID] {
			o.lacking++
			continue
		}
		o.Triggered++
		own := signalsAt[place{conversationID: p.conversationID, turnID: p.turnID}]
		results, err := s.judge(ctx, p.place, measure.Conversation{Signals: own, Outcome: p.outcome})
		switch {
		case err != nil:
			return o, nil, err
		case results[target] == measure.Fail:
			o.Failures++
		case results[target] == measure.Pending:
			o.Unread++
			unread = append(unread, p.conversationID)
		}
	}
	return o, unread, nil
}
