package cli

import (
	"context"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"whet/internal/api"
	"whet/internal/app"
	"whet/internal/config"
	"whet/internal/server"
	"whet/internal/web"
)

func init() { register(groupStart, serveCommand) }

// serveFlags are those of every command that serves.
type serveFlags struct {
	listen    string
	upstreams []string
	drain     time.Duration
	logLevel  string
}

func (f *serveFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.listen, "listen", server.DefaultListen,
		"the address to listen on; port 0 picks a free one")
	cmd.Flags().StringArrayVar(&f.upstreams, "upstream", nil, "add an upstream, as NAME=URL (repeatable)")
	cmd.Flags().DurationVar(&f.drain, "drain", server.DefaultDrain,
		"how long open streams get to finish when the server stops")
	cmd.Flags().StringVar(&f.logLevel, "log-level", "info", "debug (a line for every call), info, warn or error; with --json, logs are JSON")
}

func serveCommand(s *session) *cobra.Command {
	var flags serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the proxy, the API and the dashboard",
		Example: `  whet serve --upstream local=http://127.0.0.1:8080
  OPENAI_BASE_URL=http://127.0.0.1:7477/proxy/reed/local/v1 python bot.py`,
		Args:    cobra.NoArgs,
		PreRunE: func(*cobra.Command, []string) error { return flags.check() },
		RunE: s.on(app.OpenToServe, func(ctx context.Context, a *app.App, _ []string) error {
			srv, err := s.listen(ctx, a, flags)
			if err != nil {
				return err
			}
			defer srv.Close()
			return s.serve(ctx, srv)
		}),
	}
	flags.addTo(cmd)
	return cmd
}

// parse returns the options that the flags give, all but the log.
func (f *serveFlags) parse() (opts server.Options, level slog.Level, err error) {
	if f.logLevel != "" && level.UnmarshalText([]byte(f.logLevel)) != nil {
		return opts, level, usagef("--log-level takes debug, info, warn or error")
	}
	opts = server.Options{Listen: f.listen, Drain: f.drain}
	opts.Upstreams, err = parseUpstreams(f.upstreams)
	return opts, level, err
}

func (f *serveFlags) check() error {
	_, _, err := f.parse()
	return err
}

func (s *session) listen(ctx context.Context, a *app.App, flags serveFlags) (*server.Server, error) {
	opts, level, err := flags.parse()
	if err != nil {
		return nil, err
	}
	logs := &slog.HandlerOptions{Level: level}
	opts.Log = slog.New(slog.NewTextHandler(s.notes.w, logs))
	if s.json {
		opts.Log = slog.New(slog.NewJSONHandler(s.notes.w, logs))
	}
	return server.Listen(ctx, a, opts)
}

// warnings is the log of a server that runs behind another command.
func (s *session) warnings() *slog.Logger {
	return slog.New(slog.NewTextHandler(s.notes.w, &slog.HandlerOptions{Level: slog.LevelWarn}))
}

func parseUpstreams(flags []string) (map[string]string, error) {
	upstreams := map[string]string{}
	for _, flag := range flags {
		name, url, _ := strings.Cut(flag, "=")
		if _, err := config.ParseUpstream(name, url); err != nil {
			return nil, usagef("--upstream takes NAME=URL: %v", err)
		}
		upstreams[name] = url
	}
	return upstreams, nil
}

// serve says where the server is, and runs it until ctx ends.
func (s *session) serve(ctx context.Context, srv *server.Server) error {
	if s.json {
		err := s.out.json(struct {
			URL string `json:"url"`
		}{srv.URL})
		if err != nil {
			return err
		}
	} else {
		s.out.line("Dashboard  %s", srv.SignInURL())
		s.out.line("Proxy      %s/proxy/AGENT/UPSTREAM, as in OPENAI_BASE_URL=%[1]s/proxy/my-agent/openai/v1", srv.URL)
		if !srv.Loopback {
			s.out.line("Other machines can connect, so agents must send X-Whet-Token, from %s or WHET_AGENT_TOKEN.",
				srv.Dir.Path("agent.token"))
		}
		s.notes.line("Press Ctrl-C to stop.")
	}
	return srv.Run(ctx, handler(srv))
}

func handler(srv *server.Server) http.Handler {
	router := api.New(srv)
	web.Register(router, srv)
	if srv.Unusable != nil { // nothing else could keep what it acknowledged
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasPrefix(r.URL.Path, "/proxy/") || r.URL.Path == "/healthz" {
				router.ServeHTTP(w, r)
			} else {
				api.Unavailable(w, r, srv.Unusable)
			}
		})
	}
	return router
}
