package cli

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"whet/internal/app"
	"whet/internal/query"
	"whet/internal/trace"
)

func init() { register(groupDiagnose, patternsCommand) }

func patternsCommand(s *session) *cobra.Command {
	var agent, status string
	cmd := &cobra.Command{
		Use:     "patterns",
		Short:   "List recurring failures, the worst first",
		Example: "  whet patterns --agent reed --status open",
		Args:    cobra.NoArgs,
		RunE: s.reading(func(ctx context.Context, a *app.App, _ []string) error {
			if err := oneOf("status", status, "open", "addressed", "resolved", "regressed", "muted"); err != nil {
				return err
			}
			rows, err := a.Read().List(ctx, "patterns",
				query.Selection{Where: map[string]string{"agent": agent, "status": status}})
			if err != nil {
				return err
			}
			return s.printDiagnosed(ctx, a, rows, "No patterns"+matching(agent, status)+".",
				"id", "agent", "status", "severity", "conversations", "signals", "title")
		}),
	}
	cmd.Flags().StringVar(&agent, "agent", "", "only this agent's")
	cmd.Flags().StringVar(&status, "status", "", "only those that are open, addressed, resolved, regressed or muted")
	cmd.AddCommand(&cobra.Command{
		Use:     "show ID",
		Short:   "Show a pattern with its evidence and what was tried",
		Example: "  whet patterns show p_4k2m",
		Args:    cobra.ExactArgs(1),
		RunE: s.reading(func(ctx context.Context, a *app.App, args []string) error {
			d, err := a.Read().Pattern(ctx, args[0], query.ShownEvidence)
			if err != nil {
				return err
			}
			if s.json {
				return s.printRow(ctx, a, "patterns", d.ID)
			}
			harm, err := a.Read().Harm(ctx, d.ID)
			s.printPattern(d, harm)
			return err
		}),
	})
	cmd.AddCommand(mergeCommand(s), splitCommand(s), graphCommand(s),
		markCommand(s, "mute", "Keep a pattern out of findings, proposals and observations", trace.PatternMuted),
		markCommand(s, "unmute", "Open a muted or resolved pattern again", trace.PatternOpen),
		markCommand(s, "resolve", "Mark a pattern as fixed; it is regressed if it comes back", trace.PatternResolved))
	return cmd
}

func (s *session) printPattern(d query.PatternDetail, harm query.Harm) {
	s.out.styled(bold, "%s  %s", d.ID, trace.OneLine(d.Title))
	s.out.line("%s, %s, %s: %s in %s, from %s to %s", d.Agent, d.Kind, d.Status, trace.Count(d.Signals, "signal"),
		trace.Count(d.Conversations, "conversation"), d.FirstSeen.Format(time.DateOnly), d.LastSeen.Format(time.DateOnly))
	if harm.WastedTokens != nil {
		s.out.line("It has cost about %s.", trace.Count(*harm.WastedTokens, "token"))
	}
	if harm.OutcomeGap != nil && *harm.OutcomeGap >= 0.05 {
		s.out.line("Its conversations fail more often than usual, by about %.0f points.", 100*(*harm.OutcomeGap))
	}
	s.printEvidence(d.Evidence)
	if len(d.Changes) > 0 {
		s.out.heading("Changes")
	}
	for _, c := range d.Changes {
		s.out.line("  %s  %s %s", c.ID, c.Status, c.Kind)
		s.out.paragraph("    ", textOf(c))
	}
	if d.NeedsRemedy {
		s.out.heading("No remedy is known")
		s.askRemedy(d.Pattern)
	}
	s.printAdvice(d.Pattern)
}

func (s *session) printEvidence(signals []trace.Signal) {
	if len(signals) > 0 {
		s.out.heading("Evidence")
	}
	for _, signal := range signals {
		s.out.styled(faint, "  %s  signal %s  conversation %s  %s", signal.At.Format(time.RFC3339), signal.ID,
			cmp.Or(signal.ConversationID, "none"), trace.OneLine(signal.Detail.Subject))
		s.out.paragraph("    ", trace.Clip(trace.OneLine(signal.Evidence), 300))
	}
}
