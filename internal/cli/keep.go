package cli

import (
	"context"

	"github.com/spf13/cobra"

	"whet/internal/app"
	"whet/internal/config"
	"whet/internal/trace"
	"whet/internal/workspace"
)

func init() { register(groupKeep, backupCommand, pruneCommand, forgetCommand) }

// printPath reports a folder that was made.
func (s *session) printPath(path, format string) error {
	if s.json {
		return s.out.json(map[string]string{"path": path})
	}
	s.out.line(format, path)
	return nil
}

func backupCommand(s *session) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "backup FOLDER",
		Short:   "Copy the workspace to a new folder, also while a server runs",
		Example: "  whet backup /backups/whet-monday",
		Args:    cobra.ExactArgs(1),
		RunE: s.reading(func(ctx context.Context, a *app.App, args []string) error {
			if a.Scratch {
				return &exitError{code: exitFailure}
			}
			path, err := a.Backup(ctx, args[0])
			if err != nil {
				return err
			}
			return s.printPath(path, "Backed up to %s, and checked. The tokens were left out.")
		}),
	}
	cmd.AddCommand(&cobra.Command{
		Use:     "restore FOLDER",
		Short:   "Make the workspace anew from a backup; it must not exist",
		Example: "  mv .whet .whet.old && whet backup restore /backups/whet-monday",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			from, err := workspace.Find(args[0])
			if err != nil {
				return err
			}
			to, err := workspace.Find(s.dir)
			if err == nil {
				err = app.RestoreBackup(cmd.Context(), from, to)
			}
			if err != nil {
				return err
			}
			return s.printPath(string(to), "Restored to %s. Run `whet forget` again for whoever was forgotten after this backup was made.")
		},
	})
	return cmd
}

func pruneCommand(s *session) *cobra.Command {
	var (
		age, size string
		dryRun    bool
	)
	cmd := &cobra.Command{
		Use:     "prune",
		Short:   "Delete old conversations, and give the space back",
		Long:    "Delete old conversations, and give the space back. Those that a waiting or applied change, the suite or an open trial needs are kept.",
		Example: "  whet prune --older-than 90d --max-size 10GB",
		Args:    cobra.NoArgs,
		RunE: s.reading(func(ctx context.Context, a *app.App, _ []string) error {
			limits, err := pruneLimits(age, size, a.Config().Prune)
			if err != nil {
				return err
			}
			if a.Scratch {
				return &exitError{code: exitFailure}
			}
			p, err := a.Prune(ctx, limits, dryRun)
			switch {
			case err != nil:
				return err
			case s.json:
				return s.out.json(p)
			case dryRun:
				s.out.line("Would delete %s.", trace.Count(p.Conversations, "conversation"))
				return nil
			}
			s.out.line("Deleted %s. The store went from %.1f MB to %.1f MB.", trace.Count(p.Conversations, "conversation"), float64(p.BytesBefore)/(1<<20), float64(p.BytesAfter)/(1<<20))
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
		if limits.OlderThan = config.Duration(max(d, 1)); err != nil || d < 0 {
			return limits, usagef("--older-than takes a length of time, such as 12h or 90d")
		}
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

func forgetCommand(s *session) *cobra.Command {
	var user, conversation string
	cmd := &cobra.Command{
		Use:     "forget (--user U | --conversation C)",
		Short:   "Erase a user's conversations, or one, and all that was derived from them",
		Example: "  whet forget --user u-4471",
		Args:    cobra.NoArgs,
		RunE: s.reading(func(ctx context.Context, a *app.App, _ []string) error {
			if user == "" && conversation == "" {
				return usagef("name a --user or a --conversation")
			}
			if a.Scratch {
				return &exitError{code: exitFailure}
			}
			f, err := a.Forget(ctx, user, conversation)
			switch {
			case err != nil:
				return err
			case s.json:
				return s.out.json(f)
			case len(f.Conversations)+len(f.Changes) == 0:
				s.out.line("Nothing was erased: no conversation of %s is stored here. Imports will leave that user out from now on.", user)
			default:
				s.out.line("Erased %s, and the text of %s derived from them. Importing their logs again will not bring them back.",
					trace.Count(len(f.Conversations), "conversation"), trace.Count(len(f.Changes), "change"))
			}
			s.out.heading("Copies that Whet cannot reach")
			for _, place := range f.OutOfReach {
				s.out.line("  %s", place)
			}
			return nil
		}),
	}
	cmd.Flags().StringVar(&user, "user", "", "every conversation that this user spoke in")
	cmd.Flags().StringVar(&conversation, "conversation", "", "a conversation's id, or your own name for it")
	cmd.MarkFlagsMutuallyExclusive("user", "conversation")
	return cmd
}
