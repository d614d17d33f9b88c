package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"whet/internal/app"
	"whet/internal/keep/export"
	"whet/internal/trace"
)

func init() { register(groupKeep, exportCommand) }

func exportCommand(s *session) *cobra.Command {
	var (
		opts          export.Options
		format, since string
		names         []string
		long          = "Write what is stored to a folder, in one of these formats:\n"
	)
	for _, f := range export.Formats {
		names = append(names, f.Name)
		long += fmt.Sprintf("\n  %-8s %s", f.Name, f.Doc)
	}
	cmd := &cobra.Command{
		Use:     "export",
		Short:   "Write what is stored to files",
		Long:    long,
		Example: "  whet export --out archive\n  whet export --format csv --agent reed --since 2026-03-01 --out sheets",
		Args:    cobra.NoArgs,
		RunE: s.reading(func(ctx context.Context, a *app.App, _ []string) (err error) {
			i := slices.Index(names, format)
			if i < 0 {
				return usagef("--format cannot be %q; use %s", format, strings.Join(names, ", "))
			}
			if opts.Since, err = time.Parse(time.DateOnly, since); err != nil && since != "" {
				return usagef("--since takes a day, such as 2026-03-01")
			}
			opts.Format = export.Formats[i]
			opts.Progress = func(f export.File) { s.notes.progress("exporting " + f.Path + ": " + trace.Count(f.Rows, "row")) }
			opts.Warn = func(text string) { s.notes.line("warning: %s", text) }
			files, err := export.Write(ctx, a.Store, opts)
			s.notes.endProgress()
			switch {
			case err != nil:
				return err
			case s.json:
				return s.out.json(files)
			}
			s.out.line("Wrote %s to %s.", trace.Count(len(files), "file"), opts.Out)
			return nil
		}),
	}
	cmd.Flags().StringVar(&format, "format", names[0], strings.Join(names, ", "))
	cmd.Flags().StringVar(&opts.Out, "out", "whet-export", "the folder to write to")
	cmd.Flags().StringVar(&opts.Agent, "agent", "", "only this agent's")
	cmd.Flags().StringVar(&since, "since", "", "only from this day on, in UTC")
	return cmd
}
