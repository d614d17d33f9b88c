package replay

import (
	"context"
	"encoding/json"
	"time"

	"whet/internal/store"
)

func (r *Result) save(ctx context.Context, tx *store.Tx) error {
	data, err := json.Marshal(r.Attempts)
	if err != nil {
		return err
	}
	attempts, err := tx.PutText(ctx, string(data))
	if err != nil {
		return err
	}
	return tx.Run(ctx, `INSERT INTO replay (id, run_id, at, agent, conversation_id, turn_id, change_id, change_text,
		version, pattern_id, known_bad, partial, verdict, diagnosis, place, divergences, note, attempts)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`, r.ID, r.RunID, time.Now().UnixMilli(),
		r.Agent, r.ConversationID, r.TurnID, r.ChangeID, r.changeText, r.Version, r.PatternID, r.KnownBad, r.Partial,
		string(r.Verdict), string(r.Diagnosis), string(r.Place), r.Divergences, r.Note, attempts)
}

// Filter selects stored results. A field that is not set selects all.
type Filter struct {
	Agent, RunID, TurnID string
	Limit                int
}

// Results reads stored results, the latest first.
func Results(ctx context.Context, q store.Querier, f Filter) ([]Result, error) {
	const (
		others = "?2 IN ('', agent) AND ?3 IN ('', turn_id) ORDER BY rowid DESC LIMIT iif(?4 > 0, ?4, -1)"
		ofRun  = selectResults + "WHERE run_id = ?1 AND " + others // which the index can serve
		ofAll  = selectResults + "WHERE ?1 = '' AND " + others
	)
	query := ofAll
	if f.RunID != "" {
		query = ofRun
	}
	return store.All(ctx, q, (*Result).fields, query, f.RunID, f.Agent, f.TurnID, f.Limit)
}

const selectResults = `SELECT id, run_id, agent, conversation_id, turn_id, change_id, change_text, version, pattern_id,
	known_bad, partial, verdict, diagnosis, place, divergences, note, (SELECT data FROM blobs WHERE hash = attempts)
	FROM replay `

func (r *Result) fields() []any {
	return []any{&r.ID, &r.RunID, &r.Agent, &r.ConversationID, &r.TurnID, &r.ChangeID, &r.changeText, &r.Version,
		&r.PatternID, &r.KnownBad, &r.Partial, &r.Verdict, &r.Diagnosis, &r.Place, &r.Divergences, &r.Note,
		(*attemptScanner)(&r.Attempts)}
}

type attemptScanner []Attempt

func (a *attemptScanner) Scan(src any) error {
	var text string
	if err := store.Text(&text).Scan(src); err != nil || text == "" {
		return err
	}
	return json.Unmarshal([]byte(text), (*[]Attempt)(a))
}
