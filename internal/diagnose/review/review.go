// Package review checks turns against an agent's identity and a taxonomy, audits and challenges them, and writes reports.
package review

import (
	"context"
	"embed"
	"errors"
	"strings"

	"whet/internal/model/consult"
	"whet/internal/store"
	"whet/internal/trace"
)

// The kinds of report. Each that calls a model is also its stage's name in the ledger and under `stage_models`.
const (
	KindReview    = "review"
	KindWarnings  = "warnings"
	KindFollowUps = "follow-ups"
	KindChallenge = trace.SourceChallenge
)

const (
	// Source is the source of the reviewer's signals.
	Source = trace.SourceReviewer
	// reported marks the turns that have been in a report, whether or not a model read them.
	reported = "report"
)

//go:embed prompts
var prompts embed.FS

// Options says what to review.
type Options struct {
	// All includes the turns that were reviewed before.
	All bool
	// MaxCalls, if set, leaves the remaining turns for the next review.
	MaxCalls int
}

// newTurns selects the turns that no report has covered as they stand, or that a model may read now and has not.
// A conversation whose failure has become known since it was read is new again. Those that failed for no known
// reason come first, so that a budget goes to them.
const newTurns = `SELECT t.id FROM (SELECT id, started_at, ` + store.Failed + ` AS failed FROM conversation c
		WHERE agent = ?1 AND (source <> 'eval' OR shown)) c
	CROSS JOIN turn t ON t.conversation_id = c.id
	WHERE ?2 OR NOT EXISTS (SELECT 1 FROM examined e WHERE stage = ?3 AND e.id = t.id AND e.seq >= t.seq)
		OR ?4 AND (?5 OR NOT withheld) AND (
			NOT EXISTS (SELECT 1 FROM examined e WHERE stage = ?6 AND e.id = t.id AND e.seq >= t.seq)
			OR failed AND NOT EXISTS (SELECT 1 FROM examined e WHERE stage = ?7 AND e.id = c.id))
	ORDER BY CASE WHEN failed THEN EXISTS (SELECT 1 FROM signal WHERE conversation_id = c.id AND explains)
		WHEN failed IS NULL THEN 2 ELSE 3 END, c.started_at, c.id, t.started_at, t.ord`

// Run reviews an agent's new turns. The report is stored and returned even with an error, and covers no turns if none is new.
func Run(ctx context.Context, env consult.Env, name string, o Options) (Report, error) {
	r := newReport(name, KindReview)
	unavailable := env.Client.Allowed(name, KindReview)
	turns, err := store.Pick(ctx, env.Store, store.Turns, newTurns, name, o.All, reported, unavailable == nil,
		env.Config.Agent(name).SendSensitive, KindReview, explained)
	r.Turns = len(turns)
	if err != nil || r.Turns == 0 {
		return r, err
	}
	rv, err := newReviewer(ctx, env, &r, o.MaxCalls)
	identity, identityErr := env.Identity(ctx, name)
	if err := errors.Join(err, identityErr); err != nil {
		return Report{}, err
	}
	if identity == "" {
		r.skip("%s has no identity, so its persona and policy were not checked. Write one in agents/%[1]s/identity.md in the workspace.", name)
	}
	var failure error
	if unavailable != nil {
		r.skip("Only the detectors ran: %v. No model looked for %s.", unavailable, strings.Join(rv.taxonomy.Kinds(), ", "))
	} else {
		failure = rv.check(ctx, turns)
	}
	ctx = context.WithoutCancel(ctx) // what was paid for is reported
	ids := make([]string, len(turns))
	for i, t := range turns {
		ids[i] = t.ID
	}
	signals, err := store.Pick(ctx, env.Store, store.Signals, `SELECT id FROM signal
		WHERE agent = ? AND turn_id IN (SELECT value FROM json_each(?))
		AND (severity <> 'info' OR kind <> 'tool_error')
			AND pattern_id NOT IN (SELECT id FROM pattern WHERE status = 'muted')
		ORDER BY at, id`, name, store.List(ids))
	if err != nil {
		return r, err
	}
	for _, s := range signals {
		r.Findings = append(r.Findings, findingOf(s))
	}
	return r, errors.Join(failure, r.save(ctx, env, func(tx *store.Tx) error { return consult.MarkExamined(ctx, tx, reported, turns...) }))
}
