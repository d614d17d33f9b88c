package cli

import (
	"cmp"
	"context"
	"io"
	"sync"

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
		PreRunE: func(_ *cobra.Command, paths []string) error {
			return cmp.Or(serving.check(), importing.parse(), someExist(paths))
		},
		RunE: s.writing(func(ctx context.Context, a *app.App, paths []string) error {
			srv, err := s.listen(ctx, a, serving)
			if err != nil {
				return err
			}
			defer srv.Close()
			if len(paths) > 0 {
				report, err := s.importLogs(ctx, a, paths, importing)
				if !s.json && report.Files > 0 {
					s.printImport(report)
				}
				if err != nil {
					return err
				}
			}
			_, err = a.Cycle(s.notes.progress).RunAll(ctx)
			if ctx.Err() != nil {
				return ctx.Err()
			}
			if err != nil {
				s.notes.line("warning: %v", err)
			}
			s.notes.endProgress()
			if !s.json {
				if err := s.printFindings(ctx, a); err != nil {
					return err
				}
				s.out.line("")
			}
			if importing.follow && len(paths) > 0 {
				defer s.followBehind(ctx, a, paths, importing)()
			}
			return s.serve(ctx, srv)
		}),
	}
	serving.addTo(cmd)
	importing.addTo(cmd)
	return cmd
}

// followBehind follows logs beside a server, with only its warnings shown, until stop is called.
func (s *session) followBehind(ctx context.Context, a *app.App, paths []string, flags importFlags) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	quiet := &session{out: newPrinter(io.Discard), notes: newPrinter(s.notes.w)}
	var following sync.WaitGroup
	following.Go(func() {
		if err := quiet.followLogs(ctx, a, paths, flags); err != nil {
			quiet.notes.line("warning: %v", err)
		}
	})
	return func() {
		cancel()
		following.Wait()
	}
}
