package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"whet/internal/app"
	"whet/internal/query"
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
			return s.reading(func(_ context.Context, a *app.App, _ []string) error {
				return s.printDetectors(a.Read().Detectors(agent))
			})(cmd, args)
		case agent != "":
			return usagef("--agent goes with --list; a cycle reads every agent")
		}
		return s.writing(s.runCycle)(cmd, args)
	}
	return cmd
}

func (s *session) printDetectors(detectors []query.Detector) error {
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
	report, err := a.Cycle(s.notes.progress).RunAll(ctx)
	s.notes.endProgress()
	if s.json {
		return errors.Join(err, s.out.json(report))
	}
	s.out.line("Read %s, raised %s and proposed %s.", trace.Count(report.Turns, "new turn"),
		trace.Count(report.Signals, "signal"), trace.Count(len(report.Proposed), "change"))
	return errors.Join(err, s.printFindings(ctx, a))
}
