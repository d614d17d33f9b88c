package query

import (
	"context"

	"whet/internal/change"
	"whet/internal/prove/trial"
	"whet/internal/store"
	"whet/internal/trace"
)

// TrialOf is a trial with its change.
type TrialOf struct {
	*trial.Trial
	Change  trace.Change
	Pattern string // the title
}

// Trials lists trials, the running ones first. agent may be "", and state is "", "running" or a verdict.
func (q Reader) Trials(ctx context.Context, agent, state string, page int) (Page[TrialOf], error) {
	return q.trials(ctx, agent, state, page, 20)
}

func (q Reader) trials(ctx context.Context, agent, state string, page, size int) (Page[TrialOf], error) {
	f := trial.Filter{Agent: agent, Open: state == "running", Limit: through(page, size)}
	if !f.Open {
		f.Verdict = trial.Verdict(state)
	}
	found, err := trial.List(ctx, q.Store, f)
	if err != nil {
		return Page[TrialOf]{}, err
	}
	return expand(pageOf(found, page, size), func(t trial.Trial) (TrialOf, error) {
		of, r := TrialOf{Trial: &t}, reads{}
		into(&r, &of.Change)(change.Get(ctx, q.Store, t.ChangeID))
		into(&r, &of.Pattern)(store.Value[string](ctx, q.Store,
			"SELECT ifnull(max(title), '') FROM pattern WHERE id = ?", of.Change.PatternID))
		return of, r.err
	})
}
