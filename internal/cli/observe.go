package cli

import (
	"context"

	"github.com/spf13/cobra"

	"whet/internal/app"
	"whet/internal/cycle"
	"whet/internal/diagnose/observe"
)

func init() { register(groupDiagnose, observeCommand) }

func observeCommand(s *session) *cobra.Command {
	var (
		agent  string
		tokens uint
	)
	cmd := &cobra.Command{
		Use:     "observe",
		Short:   "Write observations.md for an agent's last run, and insights.md across its runs",
		Example: "  whet observe --agent reed --tokens 500",
		Args:    cobra.NoArgs,
		RunE: s.reading(func(ctx context.Context, a *app.App, _ []string) error {
			if _, err := a.Cycle(s.notes.progress).Run(ctx, cycle.Detection); err != nil {
				s.notes.line("warning: %v", err)
			}
			agents, err := a.Read().AgentsNamed(ctx, agent)
			if err != nil {
				return err
			}
			observer := observe.Observer{Dir: a.Dir, Store: a.Store, Config: a.Config()}
			all, err := observer.WriteAll(ctx, agents, int(tokens))
			s.notes.endProgress()
			switch {
			case err != nil:
				return err
			case s.json:
				return s.out.json(all)
			case len(all) == 0:
				s.notes.line("Nothing was written: no run is stored, or --tokens leaves no room. `%s` records a run.", s.command("run --agent NAME -- COMMAND"))
			}
			for _, notes := range all {
				s.notes.line("Wrote observations.md and insights.md in %s", a.Dir.Agent(notes.Agent))
				s.out.line("%s\n%s", notes.Observations, notes.Insights)
			}
			return nil
		}),
	}
	cmd.Flags().StringVar(&agent, "agent", "", "only this agent")
	cmd.Flags().UintVar(&tokens, "tokens", 0, "the budget of both files together (default: observation_tokens, else 1000)")
	return cmd
}
