package cycle

import (
	"context"
	"errors"
	"time"

	"whet/internal/diagnose/question"
	"whet/internal/improve/forbid"
	"whet/internal/model/consult"
	"whet/internal/redact"
	"whet/internal/store"
)

func writeChecks(st *store.Store, redactor *redact.Redactor) agentWork {
	return func(ctx context.Context, agent string, r *Report) error {
		proposed, err := forbid.Unasked(ctx, st, redactor.String, agent, time.Now())
		for _, d := range proposed {
			r.Proposed = append(r.Proposed, d.ChangeID)
		}
		return err
	}
}

func answerQuestions(models consult.Env, settle func(context.Context) error) agentWork {
	return func(ctx context.Context, agent string, _ *Report) error {
		read, err := question.Sample(ctx, models, agent, time.Now())
		if read == 0 {
			return err
		}
		return errors.Join(err, settle(ctx))
	}
}

// ProposeChecks writes checks for each agent. policies are files to read in place of its own policy.
func (a Asked) ProposeChecks(ctx context.Context, policies []string) ([]forbid.Result, error) {
	results := []forbid.Result{}
	err := a.ForEach(ctx, func(ctx context.Context, agent string) error {
		r, err := forbid.Asked(ctx, a.Models, agent, policies)
		results = append(results, r)
		return err
	})
	return results, err
}
