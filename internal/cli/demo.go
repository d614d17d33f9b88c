package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"whet/internal/app"
	"whet/internal/demo"
	"whet/internal/query"
	"whet/internal/server"
	"whet/internal/store"
	"whet/internal/workspace"
)

func init() { register(groupStart, demoCommand) }

func demoCommand(s *session) *cobra.Command {
	var (
		listen string
		stay   bool
	)
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch the whole loop on a simulated agent, with no key",
		Long: "Watch the whole loop on a simulated agent, with no key. Only the agent and its model are simulated.\n" +
			"It uses a temporary workspace, unless --dir or WHET_DIR names an unused one.",
		Example: "  whet demo",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			dir, cleanup, err := s.demoWorkspace()
			if err != nil {
				return err
			}
			defer cleanup()
			return s.demo(cmd.Context(), dir, listen, stay)
		},
	}
	cmd.Flags().StringVar(&listen, "listen", "127.0.0.1:0", "the address to listen on")
	cmd.Flags().BoolVar(&stay, "serve", s.out.terminal, "keep serving the dashboard afterwards (the default on a terminal)")
	return cmd
}

type demoResult struct {
	URL       string      `json:"url"`
	Simulated bool        `json:"simulated"`
	Trials    []store.Row `json:"trials"`
}

// demoWorkspace never returns one that is in use, since simulated traffic must not mix with real.
func (s *session) demoWorkspace() (dir workspace.Dir, cleanup func(), err error) {
	if named := cmp.Or(s.dir, os.Getenv("WHET_DIR")); named != "" {
		if dir, err = workspace.Find(named); err != nil {
			return "", nil, err
		}
		if _, err := os.Stat(dir.Config()); err != nil && !dir.Exists() {
			return dir, func() {}, nil
		}
		s.notes.line("%s is in use, so the demo runs in a temporary workspace.", dir)
	}
	temporary, err := os.MkdirTemp("", "whet-demo-")
	return workspace.Dir(temporary), func() { _ = os.RemoveAll(temporary) }, err
}

func (s *session) demo(ctx context.Context, dir workspace.Dir, listen string, stay bool) (err error) {
	model, err := demo.StartModel(ctx)
	if err != nil {
		return err
	}
	defer model.Close()
	if err := workspace.WriteFile(dir.Config(), []byte(demo.Config)); err != nil {
		return err
	}
	a, err := app.Open(ctx, dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, a.Close()) }()
	srv, err := server.Listen(ctx, a,
		server.Options{Listen: listen, Upstreams: map[string]string{demo.Upstream: model.URL},
			Log: s.warnings()})
	if err != nil {
		return err
	}
	defer srv.Close()
	serving, stop := context.WithCancel(ctx)
	served := make(chan error, 1)
	go func() { served <- srv.Run(serving, handler(srv)) }()
	defer func() {
		stop()
		err = errors.Join(err, <-served)
	}()

	story := s.out
	if s.json {
		story = s.notes
	}
	err = demo.Run(ctx, srv, func(heading string, lines ...string) {
		story.heading(heading)
		for _, line := range lines {
			story.paragraph("  ", line)
		}
	})
	if err != nil {
		return fmt.Errorf("the demo stopped: %w", err)
	}
	if s.json {
		trials, err := a.Read().List(ctx, "trials", query.Selection{})
		if err := errors.Join(err, s.out.json(demoResult{srv.URL, true, trials})); err != nil {
			return err
		}
	}
	story.line("\nNext, try it on logs of your own: whet up PATH")
	if stay {
		story.line("The dashboard is at %s until you press Ctrl-C.", srv.SignInURL())
		<-ctx.Done()
	}
	return nil
}
