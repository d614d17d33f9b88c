package observe

import (
	"context"
	"time"

	"whet/internal/store"
	"whet/internal/trace"
)

// run is one `whet run` with the conversations that began during it. For an agent that has none, it is one conversation.
type run struct {
	start, end    time.Time
	conversations []string
	work
}

type work struct{ tokens, calls, toolCalls, failures float64 }

const (
	maxRuns = 20
	// maxTurns bounds what is read of a conversation that never ends.
	maxTurns    = 500
	latestTurns = `SELECT t.id FROM json_each(?1) j, turn t WHERE t.id IN (
		SELECT id FROM turn WHERE conversation_id = j.value ORDER BY started_at DESC, ord DESC LIMIT ?2)`
)

// latestRuns returns an agent's latest runs, the last one first.
func latestRuns(ctx context.Context, q store.Querier, agent string) ([]run, error) {
	all, err := store.Conversations(ctx, q, store.ConversationFilter{Agent: agent, Order: store.Latest, Limit: 500})
	if err != nil {
		return nil, err
	}
	var outer, inner []trace.Conversation
	for _, c := range all {
		if c.Source == "run" {
			outer = append(outer, c)
		} else {
			inner = append(inner, c)
		}
	}
	if len(outer) == 0 {
		outer, inner = inner, nil
	}
	var runs []run
	for _, c := range outer[:min(len(outer), maxRuns)] {
		r := run{start: c.StartedAt, end: c.EndedAt, conversations: []string{c.ID}}
		for _, other := range inner {
			if !other.StartedAt.Before(r.start) && !other.StartedAt.After(r.end) {
				r.conversations = append(r.conversations, other.ID)
			}
		}
		if r.work, err = workOf(ctx, q, r.conversations); err != nil {
			return nil, err
		}
		runs = append(runs, r)
	}
	return runs, nil
}

func workOf(ctx context.Context, q store.Querier, conversations []string) (work, error) {
	return store.One(ctx, q, func(w *work) []any { return []any{&w.tokens, &w.calls, &w.toolCalls, &w.failures} }, `
		WITH turns AS (`+latestTurns+`)
		SELECT total(input_tokens) + total(output_tokens), count(*), (SELECT count(*) FROM tool_call WHERE turn_id IN turns),
			(SELECT count(*) FROM signal WHERE conversation_id IN (SELECT value FROM json_each(?1)) AND severity <> 'info')
		FROM call WHERE turn_id IN turns`, store.List(conversations), maxTurns)
}

// filesWritten lists the files that a run's tools wrote or edited.
func filesWritten(ctx context.Context, q store.Querier, r run) ([]string, error) {
	return store.Column[string](ctx, q, `SELECT DISTINCT path FROM (
			SELECT iif(json_valid(arguments),
				coalesce(arguments ->> 'file_path', arguments ->> 'path', arguments ->> 'filename', arguments ->> 'notebook_path'), NULL) AS path
			FROM (SELECT whet_part(data, request_part) AS arguments FROM tool_call JOIN blobs ON hash = request
				WHERE turn_id IN (`+latestTurns+`) AND NOT is_error
					AND (name LIKE '%write%' OR name LIKE '%edit%' OR name LIKE '%create%file%' OR name LIKE '%save%' OR name LIKE '%patch%')))
		WHERE path IS NOT NULL ORDER BY 1`, store.List(r.conversations), maxTurns)
}
