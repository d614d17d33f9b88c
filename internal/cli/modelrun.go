package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"whet/internal/app"
	"whet/internal/model/llm"
	"whet/internal/trace"
)

// modelAction runs a model stage, and returns what prints its results. They are printed even with an error.
type modelAction func(ctx context.Context, a *app.App, run app.ModelRun, args []string) (show func() error, err error)

// modelCommand gives cmd the flags and the body that all model stages share.
func (s *session) modelCommand(cmd *cobra.Command, do modelAction) *cobra.Command {
	var (
		run app.ModelRun
		dry bool
	)
	if cmd.Args == nil { // one that takes an argument has no use for --agent
		cmd.Args = cobra.NoArgs
		cmd.Flags().StringVar(&run.Agent, "agent", "", "only this agent, or this team")
	}
	cmd.Flags().BoolVar(&dry, "dry-run", false, "show what would be sent and its likely cost, and send nothing")
	cmd.RunE = s.reading(func(ctx context.Context, a *app.App, args []string) error {
		run.Progress = s.notes.progress
		if dry {
			run.Plan = &llm.Plan{Calls: []llm.Planned{}, Notes: []string{}}
		}
		show, err := do(ctx, a, run, args)
		s.notes.endProgress()
		if dry {
			show = func() error { return s.printPlan(run.Plan) }
		}
		return cmp.Or(err, show())
	})
	return cmd
}

func (s *session) printPlan(plan *llm.Plan) error {
	if s.json {
		return s.out.json(plan)
	}
	defer func() {
		for _, note := range plan.Notes {
			s.out.paragraph("", note)
		}
	}()
	if len(plan.Calls) == 0 {
		s.out.line("Nothing was sent. It would take 0 calls: there is nothing new that may go to a model.")
		return nil
	}
	var tokens int64
	cost := new(float64) // nil once that of any call is unknown
	for i, call := range plan.Calls {
		s.out.styled(bold, "Call %d: %s for %s, to %s, with %s", i+1, call.Stage, call.Agent,
			cmp.Or(call.Model, "a model that is not set yet"), trace.Count(call.Turns, "turn"))
		s.out.line("%s\n", call.Text)
		tokens += call.InputTokens + call.OutputTokens
		if call.CostUSD == nil || cost == nil {
			cost = nil
		} else {
			*cost += *call.CostUSD
		}
	}
	s.out.line("Nothing was sent. It would take %s and about %s. Likely cost: %s.",
		trace.Count(len(plan.Calls), "call"), trace.Count(tokens, "token"), usd(cost))
	return nil
}

func usd(amount *float64) string {
	if amount == nil {
		return "unknown"
	}
	return fmt.Sprintf("$%.4f", *amount)
}

// show returns what prints a model stage's results.
func show[T any](s *session, results []T, each func(T)) func() error {
	return func() error { return printEach(s, results, each) }
}
