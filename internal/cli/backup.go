package cli

import (
	"context"

	"github.com/spf13/cobra"

	"whet/internal/app"
	"whet/internal/keep/backup"
	"whet/internal/workspace"
)

func init() { register(groupKeep, backupCommand) }

// printPath reports a folder that was made.
func (s *session) printPath(path, format string) error {
	if s.json {
		return s.out.json(struct {
			Path string `json:"path"`
		}{path})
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
				return errNoWorkspace
			}
			path, err := backup.Write(ctx, a.Dir, a.Store, args[0])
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
				err = backup.Restore(cmd.Context(), from, to)
			}
			if err != nil {
				return err
			}
			return s.printPath(string(to), "Restored to %s. Run `whet forget` again for whoever was forgotten after this backup was made.")
		},
	})
	return cmd
}
