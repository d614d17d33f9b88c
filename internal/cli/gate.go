package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"whet/internal/app"
	"whet/internal/improve/gate"
)

func init() { register(groupImprove, gateCommand) }

func gateCommand(s *session) *cobra.Command {
	var agent string
	cmd := &cobra.Command{
		Use:     "gate",
		Short:   "Run an agent's approved check scripts, and exit 3 if one fails",
		Example: "  whet gate --agent reed && whet run --agent reed -- ./agent.sh",
		Args:    cobra.NoArgs,
		RunE: s.reading(func(ctx context.Context, a *app.App, _ []string) (err error) {
			if agent, err = s.agent(ctx, a, agent); err != nil {
				return err
			}
			results, err := gate.Runner{Dir: a.Dir, Store: a.Store, Redactor: a.Redactor()}.Run(ctx, agent, "")
			if err == nil {
				err = s.printGates(agent, results)
			}
			if err == nil && slices.ContainsFunc(results, func(r gate.Result) bool { return r.Status == gate.Failed }) {
				return &exitError{code: exitFound}
			}
			return err
		}),
	}
	cmd.Flags().StringVar(&agent, "agent", "", "the agent (default: the only one)")
	return cmd
}

func (s *session) printGates(agent string, results []gate.Result) error {
	if s.json {
		return s.out.json(results)
	}
	for _, r := range results {
		s.out.line("%s  %s  %s", r.Status, r.ChangeID, r.Name)
		if r.Status != gate.Passed {
			s.out.paragraph("    ", r.Output)
			s.notes.line("    Its script: %s", s.command("changes show "+r.ChangeID))
		}
	}
	if len(results) == 0 {
		s.notes.line("No gate has been approved for %s, so nothing ran.", agent)
	}
	return nil
}
