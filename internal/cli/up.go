package cli

import (
	"context"

	"github.com/spf13/cobra"

	"whet/internal/app"
)

func init() { register(groupStart, upCommand) }

func upCommand(s *session) *cobra.Command {
	var (
		serving   serveFlags
		importing importFlags
	)
	cmd := &cobra.Command{
		Use:     "up [PATH...]",
		Short:   "Import logs, find what recurs, and serve the dashboard",
		Example: "  whet up ~/.claude/projects",
		RunE: s.writing(func(ctx context.Context, a *app.App, paths []string) error {
			server, err := s.listen(ctx, a, serving)
			if err != nil {
				return err
			}
			defer server.Close()
			if len(paths) > 0 {
				report, err := s.importLogs(ctx, a, paths, importing)
				if !s.json && report.Files > 0 {
					s.printImport(report)
				}
				if err != nil {
					return err
				}
			}
			if _, err := a.Cycle(ctx, s.notes.progress); err != nil {
				s.notes.line("warning: %v", err)
			}
			if s.notes.endProgress(); !s.json {
				if err := s.printFindings(ctx, a); err != nil {
					return err
				}
				s.out.line("")
			}
			return s.serve(ctx, server)
		}),
	}
	serving.addTo(cmd)
	importing.addTo(cmd)
	return cmd
}
