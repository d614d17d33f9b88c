package review

import (
	"context"
	"slices"

	"whet/internal/model/consult"
	"whet/internal/model/llm"
	"whet/internal/store"
	"whet/internal/trace"
)

type objections struct {
	Objections []struct {
		Kind  string `json:"kind"`
		Quote string `json:"quote"`
		Issue string `json:"issue"`
	} `json:"objections"`
	OppositeCase string `json:"opposite_case"`
}

// Challenge has a fresh model call argue against a turn's answer.
func Challenge(ctx context.Context, env consult.Env, turnID string) (Report, error) {
	t, err := store.Turn(ctx, env.Store, turnID)
	if err == nil {
		err = env.Client.Allowed(t.Agent, KindChallenge)
	}
	if err != nil {
		return Report{}, err
	} else if !env.MayLeave(t) {
		return Report{}, llm.ErrSensitive
	}
	room := env.Room(KindChallenge)
	window, _, err := env.Window(ctx, []trace.Turn{t}, room, 1)
	if err != nil {
		return Report{}, err
	}
	turns, err := env.WithBackground(ctx, window, room-len(consult.JSON(window)))
	if err != nil {
		return Report{}, err
	}
	answer, err := consult.Ask[objections](ctx, env, consult.Question{Agent: t.Agent, Stage: KindChallenge, Prompts: prompts, Prompt: "challenge",
		Data: turns, Turns: turns, Enums: map[string][]string{"kind": {"contradiction", "hidden_assumption", "missing_denominator", "unopened_source"}}})
	if err != nil {
		return Report{}, err
	}
	r := newReport(t.Agent, KindChallenge)
	r.Turns, r.Checked = 1, 1
	var b trace.Batch
	for _, o := range answer.Objections {
		at, ok := consult.Locate(turns, 0, 0, o.Quote)
		if !ok {
			r.Voided++
			continue
		}
		// The call was told to object, so only what can be checked against the sources is more than a suggestion.
		cause, severity := Cause{o.Kind, trace.CauseJudged, "A challenge found: " + o.Kind}, trace.Info
		if slices.Contains([]string{"contradiction", "unopened_source"}, o.Kind) {
			severity = trace.Warning
		}
		s := cause.Signal(KindChallenge, severity, at, o.Quote, env.Clean(o.Issue, 600))
		b.Signals = append(b.Signals, s)
		r.Findings = append(r.Findings, findingOf(s))
	}
	if opposite := env.Clean(answer.OppositeCase, 1200); opposite != "" {
		r.Findings = append(r.Findings, Finding{Kind: "opposite_case", Severity: trace.Info, Source: KindChallenge, Issue: opposite,
			ConversationID: t.ConversationID, TurnID: t.ID})
	}
	return r, r.save(ctx, env, func(tx *store.Tx) error {
		_, err := tx.Put(ctx, &b)
		return err
	})
}
