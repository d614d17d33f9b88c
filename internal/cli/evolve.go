package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"whet/internal/app"
	"whet/internal/improve/distill"
	"whet/internal/improve/evolve"
	"whet/internal/trace"
)

func init() { register(groupImprove, evolveCommand, distillCommand) }

func evolveCommand(s *session) *cobra.Command {
	var maxCalls int
	cmd := &cobra.Command{
		Use:     "evolve",
		Short:   "Propose updates to documents, knowledge, relationships and threads from new turns",
		Example: "  whet evolve --agent tavern --dry-run\n  whet evolve",
	}
	cmd.Flags().IntVar(&maxCalls, "max-calls", 0, "stop extraction, and then synthesis, after this many calls each")
	return s.modelCommand(cmd, func(ctx context.Context, a *app.App, run app.ModelRun, _ []string) (func() error, error) {
		results, err := a.Ask(run).Evolve(ctx, maxCalls)
		return show(s, results, func(r evolve.Result) {
			s.out.line("%s: read %s, noted %s, discarded %d without evidence, and proposed %s.", strings.Join(r.Agents, ", "),
				trace.Count(r.Turns, "new turn"), trace.Count(r.Items, "item"), r.Voided, trace.Count(len(r.Proposed), "change"))
			s.printProposed(ctx, a, r.Proposed)
		}), err
	})
}

// printProposed lists changes with their audiences.
func (s *session) printProposed(ctx context.Context, a *app.App, ids []string) {
	for _, id := range ids {
		d, err := a.Read().Change(ctx, id, 0)
		if err != nil {
			s.notes.line("warning: %s was proposed, but cannot be shown: %v", id, err)
		} else if d.Status == trace.ChangeProposed { // a later one may have taken its place
			s.out.styled(bold, "%s  %s %q of %s, for %s", d.ID, d.Kind, d.Name, d.Agent, d.Audience)
			s.out.paragraph("    ", trace.Clip(d.Text, 400))
			s.out.paragraph("    ! ", strings.Join(append(d.Conflicts, d.Cautions...), "\n"))
		}
	}
}

func distillCommand(s *session) *cobra.Command {
	return s.modelCommand(&cobra.Command{
		Use:     "distill",
		Short:   "Propose one prompt that holds an agent's settled rules",
		Example: "  whet distill --agent reed",
	}, func(ctx context.Context, a *app.App, run app.ModelRun, _ []string) (func() error, error) {
		results, err := a.Ask(run).Distill(ctx)
		return show(s, results, func(r distill.Result) {
			if r.ChangeID == "" {
				s.out.line("%s: nothing was proposed. %s", r.Agent, r.Note)
			} else {
				s.out.line("%s: read the new prompt with `%s`.\nReplay: %s", r.Agent, s.command("changes show "+r.ChangeID), r.Replay)
			}
			for _, rule := range r.Rules {
				s.out.line("  %s  %-8s  %s", rule.ID, rule.Fate, strings.TrimSpace(rule.Why+" "+rule.Quote))
			}
		}), err
	})
}
