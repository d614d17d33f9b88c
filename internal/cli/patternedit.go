package cli

import (
	"context"

	"github.com/spf13/cobra"

	"whet/internal/app"
	"whet/internal/store"
	"whet/internal/trace"
)

// printEdited prints the patterns that a command changed: as JSON, one as its row and several as a list.
func (s *session) printEdited(ctx context.Context, a *app.App, err error, ids ...string) error {
	rows := make([]store.Row, len(ids))
	for i := 0; i < len(ids) && err == nil; i++ {
		rows[i], err = store.RowByID(ctx, a.Store, "patterns", ids[i])
	}
	switch {
	case err != nil:
		return err
	case s.json && len(rows) == 1:
		return s.out.json(rows[0])
	}
	return s.printRows(rows, "", "id", "agent", "status", "conversations", "signals", "title")
}

func mergeCommand(s *session) *cobra.Command {
	return &cobra.Command{
		Use:     "merge ID OTHER...",
		Short:   "Give a pattern the signals and changes of others that have the same cause",
		Example: "  whet patterns merge p_4k2m p_9x1c",
		Args:    cobra.MinimumNArgs(2),
		RunE: s.reading(func(ctx context.Context, a *app.App, args []string) error {
			id, err := a.MergePatterns(ctx, args[0], args[1:])
			return s.printEdited(ctx, a, err, id)
		}),
	}
}

func splitCommand(s *session) *cobra.Command {
	return &cobra.Command{
		Use:     "split ID [SIGNAL...]",
		Short:   "Take signals out of a pattern with all that are worded like them, or part all of its wordings",
		Example: "  whet patterns split p_4k2m",
		Args:    cobra.MinimumNArgs(1),
		RunE: s.reading(func(ctx context.Context, a *app.App, args []string) error {
			ids, err := a.SplitPattern(ctx, args[0], args[1:])
			return s.printEdited(ctx, a, err, ids...)
		}),
	}
}

func markCommand(s *session, verb, short string, status trace.PatternStatus) *cobra.Command {
	return &cobra.Command{
		Use:     verb + " ID",
		Short:   short,
		Example: "  whet patterns " + verb + " p_4k2m",
		Args:    cobra.ExactArgs(1),
		RunE: s.reading(func(ctx context.Context, a *app.App, args []string) error {
			id, err := a.MarkPattern(ctx, args[0], status)
			return s.printEdited(ctx, a, err, id)
		}),
	}
}

func graphCommand(s *session) *cobra.Command {
	var agent string
	cmd := &cobra.Command{
		Use:     "graph",
		Short:   "Cluster the patterns that go together more than chance allows, the likely root first",
		Example: "  whet patterns graph --agent reed",
		Args:    cobra.NoArgs,
		RunE: s.reading(func(ctx context.Context, a *app.App, _ []string) error {
			clusters, err := a.CauseGraph(ctx, agent)
			switch {
			case err != nil:
				return err
			case s.json:
				return s.out.json(clusters)
			case len(clusters) == 0:
				s.notes.line("No two patterns go together more than chance allows.")
			}
			for _, c := range clusters {
				s.out.heading(c.Agent + ", over " + trace.Count(c.Conversations, "conversation"))
				for i, p := range c.Patterns {
					role := "           "
					if i == 0 && p.Lead > 0 {
						role = "likely root"
					}
					s.out.line("  %s  %s  %s", role, p.ID, trace.OneLine(p.Title))
				}
				for _, l := range c.Links {
					s.out.styled(faint, "  %s came before %s in %d of the %d conversations that have both; chance would give both to %.1f (p = %.2g)",
						l.From, l.To, l.Before, l.Together, l.Expected, l.P)
				}
			}
			return nil
		}),
	}
	cmd.Flags().StringVar(&agent, "agent", "", "only this agent's")
	return cmd
}
