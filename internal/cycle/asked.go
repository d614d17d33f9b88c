package cycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"whet/internal/diagnose/critic"
	"whet/internal/diagnose/review"
	"whet/internal/improve/distill"
	"whet/internal/improve/evolve"
	"whet/internal/improve/knowledge"
	"whet/internal/model/llm"
)

// Asked runs a model stage now, because an operator asks for it. Each method returns its results even with an error.
type Asked struct {
	Cycle
	// Agents returns those that were chosen.
	Agents func(context.Context) ([]string, error)
}

// ForEach brings signals up to date, and runs a stage for each chosen agent. One's failure does not stop the others.
func (a Asked) ForEach(ctx context.Context, stage func(ctx context.Context, agent string) error) error {
	agents, err := a.Agents(ctx)
	if err != nil {
		return err
	}
	if _, err := a.Run(ctx, Detection); err != nil {
		return err
	}
	ctx = llm.InCycle(ctx)
	var errs []error
	for _, name := range agents {
		if err := stage(ctx, name); err != nil && !errors.Is(err, llm.ErrDryRun) {
			errs = append(errs, fmt.Errorf("%s: %w", name, err))
		}
	}
	return cmp.Or(ctx.Err(), errors.Join(append(errs, a.settle(ctx))...))
}

// consenting is ForEach for a stage that cannot work without a model. That is an error only if no agent may call one.
func (a Asked) consenting(ctx context.Context, stage string, do func(ctx context.Context, agent string) error) error {
	var (
		refusal error
		ran     bool
	)
	err := a.ForEach(ctx, func(ctx context.Context, agent string) error {
		if err := a.Models.Client.Allowed(agent, stage); err != nil {
			refusal = err
			return nil
		}
		ran = true
		return do(ctx, agent)
	})
	if !ran {
		return cmp.Or(err, refusal)
	}
	return err
}

// Review writes a report of the given kind for each agent that has something new.
func (a Asked) Review(ctx context.Context, kind string, o review.Options) ([]review.Report, error) {
	reports := []review.Report{}
	err := a.ForEach(ctx, func(ctx context.Context, agent string) (err error) {
		var r review.Report
		switch kind {
		case review.KindWarnings:
			r, err = review.Warnings(ctx, a.Models, agent)
		case review.KindFollowUps:
			r, err = review.FollowUps(ctx, a.Models, agent)
		default:
			r, err = review.Run(ctx, a.Models, agent, o)
		}
		if r.Turns > 0 {
			reports = append(reports, r)
		}
		return err
	})
	return reports, err
}

// Challenge has a fresh model call argue against a turn's answer.
func (a Asked) Challenge(ctx context.Context, turnID string) (review.Report, error) {
	r, err := review.Challenge(llm.InCycle(ctx), a.Models, turnID)
	if errors.Is(err, llm.ErrDryRun) {
		err = nil
	}
	return r, err
}

// Criticise has the critic read up to limit unread conversations of each agent, those with the most signals first.
func (a Asked) Criticise(ctx context.Context, limit int) ([]critic.Result, error) {
	all := []critic.Result{}
	err := a.consenting(ctx, critic.Stage, func(ctx context.Context, agent string) error {
		results, err := criticise(ctx, a.Models, a.settle, agent, critic.Wanted{Turns: 1, Limit: limit})
		all = append(all, results...)
		return err
	})
	return all, err
}

// Evolve extracts what is new for each agent or its team, and proposes updates to its state.
func (a Asked) Evolve(ctx context.Context, maxCalls int) ([]evolve.Result, error) {
	results := []evolve.Result{}
	err := a.consenting(ctx, evolve.ExtractStage, func(ctx context.Context, agent string) error {
		if slices.ContainsFunc(results, func(r evolve.Result) bool { return slices.Contains(r.Agents, agent) }) {
			return nil
		}
		r, err := evolve.Run(ctx, a.Models, agent, maxCalls)
		results = append(results, r)
		return err
	})
	return results, err
}

// Distill proposes, for each agent, a prompt that holds its settled rules.
func (a Asked) Distill(ctx context.Context) ([]distill.Result, error) {
	results := []distill.Result{}
	err := a.consenting(ctx, distill.Stage, func(ctx context.Context, agent string) error {
		r, err := distillAndReplay(ctx, a.Models, a.Replayer, agent, 1)
		if err == nil || r.ChangeID != "" {
			results = append(results, r)
		}
		return err
	})
	return results, err
}

// Graduate proposes stems for each agent's new curations.
func (a Asked) Graduate(ctx context.Context) ([]knowledge.Graduation, error) {
	results := []knowledge.Graduation{}
	err := a.ForEach(ctx, func(ctx context.Context, agent string) error {
		g, err := knowledge.Graduate(ctx, a.Models, agent)
		results = append(results, g)
		return err
	})
	return results, err
}

// Knowledge says how each agent's stems meet the latest questions.
func (a Asked) Knowledge(ctx context.Context) ([]knowledge.Survey, error) {
	surveys := []knowledge.Survey{}
	err := a.ForEach(ctx, func(ctx context.Context, agent string) error {
		s, err := knowledge.Look(ctx, a.Store, agent)
		surveys = append(surveys, s)
		return err
	})
	return surveys, err
}

// DescribeStems proposes better descriptions for the stems that never match, and returns the changes' ids.
func (a Asked) DescribeStems(ctx context.Context) ([]string, error) {
	ids := []string{}
	err := a.ForEach(ctx, func(ctx context.Context, agent string) error {
		proposed, err := knowledge.Describe(ctx, a.Models, agent)
		ids = append(ids, proposed...)
		return err
	})
	return ids, err
}
