// Package review checks turns against an agent's identity and a taxonomy, audits and challenges them, and writes reports.
package review

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"strings"

	"whet/internal/agent"
	"whet/internal/change"
	"whet/internal/model/consult"
	"whet/internal/store"
	"whet/internal/trace"
)

// The kinds of report. Each that calls a model is also its stage's name in the ledger and under `stage_models`.
const (
	KindReview    = "review"
	KindWarnings  = "warnings"
	KindFollowUps = "follow-ups"
	KindChallenge = "challenge"
)

const (
	// Source is the source of the reviewer's signals.
	Source = trace.SourceReviewer
	// reported marks the turns that have been in a report, whether or not a model read them.
	reported   = "report"
	batchTurns = 20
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

type verdicts struct {
	Findings []struct {
		Turn  int    `json:"turn"`
		Quote string `json:"quote"`
		Issue string `json:"issue"`
		Kind  string `json:"kind"`
	} `json:"findings"`
}

// Run reviews an agent's new turns. The report is stored and returned even with an error, and covers no turns if none is new.
func Run(ctx context.Context, env consult.Env, name string, o Options) (Report, error) {
	r := newReport(name, KindReview)
	unavailable := env.Client.Allowed(name, KindReview)
	// A turn is new if no report has covered it as it stands, or if a model may read it now and has not.
	turns, err := store.Pick(ctx, env.Store, store.Turns, `SELECT id FROM turn
		WHERE conversation_id IN (SELECT id FROM conversation WHERE agent = ?1) AND (?2
			OR NOT EXISTS (SELECT 1 FROM examined e WHERE stage = ?3 AND e.id = turn.id AND e.seq >= turn.seq)
			OR ?4 AND (?5 OR NOT sensitive)
			AND NOT EXISTS (SELECT 1 FROM examined e WHERE stage = ?6 AND e.id = turn.id AND e.seq >= turn.seq))
		ORDER BY (SELECT started_at FROM conversation c WHERE c.id = conversation_id), conversation_id, started_at, ord`,
		name, o.All, reported, unavailable == nil, env.Config.Agent(name).SendSensitive, KindReview)
	r.Turns = len(turns)
	if err != nil || r.Turns == 0 {
		return r, err
	}
	rv := reviewer{Env: env, report: &r}
	if err := rv.load(ctx); err != nil {
		return Report{}, err
	}
	if rv.Identity == "" {
		r.skip("%s has no identity, so its persona and policy were not checked. Write one in agents/%[1]s/identity.md in the workspace.", name)
	}
	var failure error
	if unavailable != nil {
		r.skip("Only the detectors ran: %v. No model looked for %s.", unavailable, strings.Join(rv.Taxonomy.Kinds(), ", "))
	} else {
		failure = rv.check(ctx, turns, o.MaxCalls)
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

// reviewer is also the data that its model is sent.
type reviewer struct {
	consult.Env `json:"-"`
	report      *Report

	Identity string         `json:"identity"`
	State    string         `json:"rules_and_known_state,omitempty"`
	Taxonomy Taxonomy       `json:"taxonomy"`
	Turns    []consult.Turn `json:"turns"`
}

func (rv *reviewer) load(ctx context.Context) (err error) {
	name, room := rv.report.Agent, rv.Room(KindReview)
	if rv.Taxonomy, err = LoadTaxonomy(rv.Dir, name); err != nil {
		return err
	}
	identity, err := rv.Env.Identity(ctx, name)
	rv.Identity = consult.Cut(identity, room/3)
	if rv.Identity != identity && rv.Client.Allowed(name, KindReview) == nil {
		rv.report.skip("The middle of the identity did not fit. Raise context_tokens if the model can hold more.")
	}
	version, versionErr := change.Current(ctx, rv.Store, name)
	var applied []trace.Change
	for _, e := range version.Entries {
		if e.Audience == trace.Everyone {
			applied = append(applied, e.Change)
		}
	}
	rv.State = consult.Cut(agent.Render(applied), room/6)
	return errors.Join(err, versionErr)
}

// check has the model read turns in batches, and commits each batch's signals as they come.
func (rv *reviewer) check(ctx context.Context, turns []trace.Turn, maxCalls int) (failure error) {
	r := rv.report
	room := max(rv.Room(KindReview)-len(consult.JSON(rv)), 1000)
	rest := rv.Sendable(turns)
	total := len(rest)
	if kept := len(turns) - total; kept > 0 {
		r.skip("Marked sensitive, and so read by the detectors only: %s. To let the model read those, give the agent `send_sensitive: true`.",
			trace.Count(kept, "turn"))
	}
	for calls := 0; len(rest) > 0 && (maxCalls == 0 || calls < maxCalls); calls++ {
		rv.Progress("reviewing " + r.Agent + ": turn " + trace.Number(total-len(rest)+1) + " of " + trace.Number(total))
		window, later, err := rv.Window(ctx, rest, room*3/4, batchTurns)
		if err == nil {
			rest = later
			err = rv.batch(ctx, window, room-len(consult.JSON(window)))
		}
		if consult.Failed(err) {
			failure = cmp.Or(failure, err)
		}
		if consult.Halts(err) {
			break
		}
	}
	if failure != nil {
		r.Failed = true
		r.skip("Left for the next review: %s, because of this: %v.", trace.Count(total-r.Checked, "turn"), failure)
	} else if len(rest) > 0 {
		r.skip("Left for the next review: %s, beyond the limit of %s.", trace.Count(len(rest), "turn"), trace.Count(maxCalls, "call"))
	}
	return failure
}

func (rv *reviewer) batch(ctx context.Context, window []consult.Turn, room int) (err error) {
	if rv.Turns, err = rv.WithBackground(ctx, window, room); err != nil {
		return err
	}
	answer, err := consult.Ask[verdicts](ctx, rv.Env, consult.Question{Agent: rv.report.Agent, Stage: KindReview, Prompts: prompts, Prompt: "review",
		Data: rv, Turns: rv.Turns, Enums: map[string][]string{"kind": rv.Taxonomy.Kinds()}})
	if err != nil {
		return err
	}
	var b trace.Batch
	read := window
	for _, f := range answer.Findings {
		if call, ok := consult.Locate(rv.Turns, f.Turn, f.Quote); ok {
			b.Signals = append(b.Signals, rv.Taxonomy.Find(f.Kind).Signal(Source, call, f.Quote, rv.Clean(f.Issue, 400)))
		} else {
			rv.report.Voided++
			read = nil // it saw something, and could not show where: that is no pass
		}
	}
	err = rv.Update(ctx, func(tx *store.Tx) error {
		_, err := tx.Put(ctx, &b)
		return errors.Join(err, consult.MarkRead(ctx, tx, read),
			consult.MarkExamined(ctx, tx, KindReview, consult.Sources(window)...))
	})
	if err == nil {
		rv.report.Checked += len(window)
	}
	return err
}
