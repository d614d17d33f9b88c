package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"whet/internal/app"
	"whet/internal/improve/promote"
	"whet/internal/trace"
)

func init() { register(groupImprove, pendingCommand) }

func pendingCommand(s *session) *cobra.Command {
	var answer promote.Answer
	cmd := &cobra.Command{
		Use:     "pending",
		Short:   "Show the pattern that a looping agent should deal with next",
		Example: "  whet pending --agent reed",
		Args:    cobra.NoArgs,
		RunE: s.reading(func(ctx context.Context, a *app.App, _ []string) error {
			agent, err := s.agent(ctx, a, answer.Agent)
			if err != nil {
				return err
			}
			p, err := a.Desk().Pending(ctx, agent)
			switch {
			case err != nil:
				return err
			case s.json:
				return s.out.json(p)
			case p == nil:
				s.notes.line("Nothing is pending for %s.", agent)
			default:
				s.printPending(p)
			}
			return nil
		}),
	}
	cmd.PersistentFlags().StringVar(&answer.Agent, "agent", "", "the agent (default: the only one)")
	cmd.AddCommand(answerCommand(s, &answer))
	return cmd
}

func (s *session) printPending(p *promote.Pending) {
	s.out.styled(bold, "%s  %s", p.PatternID, trace.OneLine(p.Title))
	s.out.line("%s in %s", trace.Count(p.Signals, "signal"), trace.Count(p.Conversations, "conversation"))
	if p.Escalations > 0 {
		s.out.styled(red, "It has been ignored, and escalated %s.", trace.Count(p.Escalations, "time"))
	}
	for _, evidence := range p.Evidence {
		s.out.paragraph("    ", trace.OneLine(evidence))
	}
	s.out.line("Answer with: %s", s.command(strings.TrimPrefix(p.AnswerWith, "whet ")))
}

func answerCommand(s *session, answer *promote.Answer) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "answer [TEXT]",
		Short:   "Say what was done about what is pending, and propose a gate for it",
		Example: `  whet pending answer --agent reed "Started the database." --gate 'pg_isready -q'`,
		RunE: s.reading(func(ctx context.Context, a *app.App, args []string) (err error) {
			if answer.Agent, err = s.agent(ctx, a, answer.Agent); err != nil {
				return err
			}
			answer.Text = strings.Join(args, " ")
			if answer.Gate == "-" {
				if answer.Gate, err = s.text(ctx, "-", ""); err != nil {
					return err
				}
			}
			recorded, err := a.Desk().Answer(ctx, *answer)
			switch {
			case err != nil:
				return err
			case s.json:
				return s.out.json(recorded)
			}
			s.out.line("Answered %s.", recorded.PatternID)
			if recorded.ChangeID != "" {
				s.out.line("The gate runs once a person approves it: %s", s.command("changes show "+recorded.ChangeID))
			}
			return nil
		}),
	}
	cmd.Flags().StringVar(&answer.Gate, "gate", "", "a shell script that exits 0 when the fault is absent, or - to read it from stdin")
	cmd.Flags().StringVar(&answer.PatternID, "pattern", "", "refuse unless this is the pattern that is pending")
	return cmd
}
