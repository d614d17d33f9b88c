package cli

import (
	"context"

	"github.com/spf13/cobra"

	"whet/internal/app"
	"whet/internal/config"
	"whet/internal/trace"
)

func init() { register(groupKeep, pruneCommand) }

func pruneCommand(s *session) *cobra.Command {
	var (
		age, size string
		dryRun    bool
	)
	cmd := &cobra.Command{
		Use:   "prune",
		Short: "Delete old conversations, and give the space back",
		Long: "Delete old conversations, and give the space back. " +
			"Those that a waiting or applied change, the suite or an open trial needs are kept.",
		Example: "  whet prune --older-than 90d --max-size 10GB",
		Args:    cobra.NoArgs,
		RunE: s.reading(func(ctx context.Context, a *app.App, _ []string) error {
			limits, err := pruneLimits(age, size, a.Config().Prune)
			if err != nil {
				return err
			}
			if a.Scratch {
				return errNoWorkspace
			}
			p, err := a.Eraser().Prune(ctx, limits, dryRun)
			switch {
			case err != nil:
				return err
			case s.json:
				return s.out.json(p)
			case dryRun:
				s.out.line("Would delete %s.", trace.Count(p.Conversations, "conversation"))
				return nil
			}
			s.out.line("Deleted %s. The store went from %.1f MB to %.1f MB.", trace.Count(p.Conversations, "conversation"),
				float64(p.BytesBefore)/megabyte, float64(p.BytesAfter)/megabyte)
			if limits.MaxSize > 0 && p.BytesAfter > int64(limits.MaxSize) {
				s.notes.line("It is still over the limit: what is left is needed.")
			}
			return nil
		}),
	}
	cmd.Flags().StringVar(&age, "older-than", "", "delete those that ended longer ago than this, such as 90d")
	cmd.Flags().StringVar(&size, "max-size", "", "delete the oldest until the store is this small, such as 10GB")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only count them")
	return cmd
}

func pruneLimits(age, size string, configured config.Prune) (limits config.Prune, err error) {
	if age == "" && size == "" {
		limits = configured
	}
	if age != "" {
		d, err := config.ParseDuration(age)
		if err != nil || d < 0 {
			return limits, usagef("--older-than takes a length of time, such as 12h or 90d")
		}
		limits.OlderThan = config.Duration(max(d, 1)) // 0 would mean no limit
	}
	if size != "" {
		if limits.MaxSize, err = config.ParseSize(size); err != nil {
			return limits, usagef("--max-size: %v", err)
		}
	}
	if limits == (config.Prune{}) {
		return limits, usagef("give --older-than or --max-size, or set `prune` in whet.yaml")
	}
	return limits, nil
}
