package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"whet/internal/app"
	"whet/internal/change"
	"whet/internal/store"
	"whet/internal/trace"
)

func init() { register(groupDiagnose, cycleCommand) }

func cycleCommand(s *session) *cobra.Command {
	var (
		list  bool
		agent string
	)
	cmd := &cobra.Command{
		Use:     "cycle",
		Short:   "Find failures in what is new, group them, and propose changes",
		Example: "  whet import logs/ && whet cycle\n  whet cycle --list --agent reed",
		Args:    cobra.NoArgs,
	}
	cmd.Flags().BoolVar(&list, "list", false, "list the detectors with their thresholds, and run nothing")
	cmd.Flags().StringVar(&agent, "agent", "", "with --list, show this agent's settings")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case list:
			return s.reading(func(_ context.Context, a *app.App, _ []string) error { return s.printDetectors(a.Detectors(agent)) })(cmd, args)
		case agent != "":
			return usagef("--agent goes with --list; a cycle reads every agent")
		}
		return s.writing(s.runCycle)(cmd, args)
	}
	return cmd
}

func (s *session) printDetectors(detectors []app.Detector) error {
	if s.json {
		return s.out.json(detectors)
	}
	for _, d := range detectors {
		line := d.Name
		if !d.On {
			line += "  (off)"
		}
		for _, name := range slices.Sorted(maps.Keys(d.Thresholds)) {
			line += fmt.Sprintf("  %s=%v", name, d.Thresholds[name])
		}
		s.out.styled(bold, "%s", line)
		s.out.paragraph("    ", d.Doc)
	}
	return nil
}

func (s *session) runCycle(ctx context.Context, a *app.App, _ []string) error {
	report, err := a.Cycle(ctx, s.notes.progress)
	if s.notes.endProgress(); s.json {
		return errors.Join(err, s.out.json(report))
	}
	s.out.line("Read %s, raised %s and proposed %s.", trace.Count(report.Turns, "new turn"),
		trace.Count(report.Signals, "signal"), trace.Count(len(report.Proposed), "change"))
	return errors.Join(err, s.printFindings(ctx, a))
}

// firstScreen is how many patterns and changes the findings show.
const firstScreen = 8

// printFindings shows the worst open patterns, the changes that wait, and what needs the operator's own remedy.
func (s *session) printFindings(ctx context.Context, a *app.App) error {
	patterns, err := store.Patterns(ctx, a.Store, "status IN ('open', 'regressed') AND severity <> 'info' ORDER BY score DESC, id")
	if err != nil {
		return err
	}
	if len(patterns) == 0 {
		s.out.line("No failure is open.")
	} else {
		s.out.heading("What goes wrong")
		var rows [][]string
		for _, p := range patterns[:min(len(patterns), firstScreen)] {
			rows = append(rows, []string{p.ID, p.Agent, trace.Number(p.Conversations), trace.Number(p.Signals), p.Title})
		}
		s.out.table([]string{"PATTERN", "AGENT", "CONVERSATIONS", "SIGNALS", "TITLE"}, rows)
		if more := len(patterns) - firstScreen; more > 0 {
			s.out.line("and %d rarer ones: %s", more, s.command("patterns"))
		}
	}
	if err := s.printOrdinary(ctx, a); err != nil {
		return err
	}
	if err := s.printWaiting(ctx, a); err != nil {
		return err
	}
	for _, p := range patterns[:min(len(patterns), firstScreen)] {
		d, err := a.Pattern(ctx, p.ID, 0)
		if err != nil {
			return err
		}
		if d.NeedsRemedy {
			s.out.heading("No remedy is known for " + trace.Clip(p.Title, 80))
			s.askRemedy(p)
		}
		s.printAdvice(p)
	}
	return nil
}

func (s *session) printAdvice(p trace.Pattern) {
	if advice := app.Advice(p); advice != "" {
		s.out.heading("For you to look into: " + trace.Clip(p.Title, 80))
		s.out.paragraph("  ", advice)
	}
}

func (s *session) askRemedy(p trace.Pattern) {
	s.out.line("  Say what %s should do instead: %s", p.Agent, s.command("rules add --pattern "+p.ID+` "…"`))
}

func (s *session) printOrdinary(ctx context.Context, a *app.App) error {
	ordinary, err := store.All(ctx, a.Store, func(p *trace.Pattern) []any { return []any{&p.Title, &p.Signals} },
		"SELECT title, sum(signals) FROM pattern WHERE severity = 'info' AND signals > 0 AND status <> 'muted' GROUP BY title ORDER BY 2 DESC LIMIT 4")
	if len(ordinary) > 0 {
		s.out.heading("Ordinary, and not the agent's mistakes")
	}
	for _, p := range ordinary {
		s.out.line("%5s  %s", trace.Number(p.Signals), trace.OneLine(p.Title))
	}
	return err
}

func (s *session) printWaiting(ctx context.Context, a *app.App) error {
	waiting, err := change.List(ctx, a.Store, "WHERE status = 'proposed' ORDER BY change.rowid")
	if err != nil || len(waiting) == 0 {
		return err
	}
	s.out.heading("Waiting for your approval")
	for _, c := range waiting[:min(len(waiting), firstScreen)] {
		s.out.line("%s  %s for %s", c.ID, c.Kind, c.Agent)
		s.out.paragraph("    ", textOf(c))
	}
	if more := len(waiting) - firstScreen; more > 0 {
		s.out.line("and %d more: %s", more, s.command("changes"))
	}
	s.out.line("\nSee the evidence with `%s`, then approve, edit or reject it.", s.command("changes show "+waiting[0].ID))
	return nil
}
