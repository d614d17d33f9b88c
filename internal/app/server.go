package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"whet/internal/agent"
	"whet/internal/capture/journal"
	"whet/internal/capture/proxy"
	"whet/internal/config"
	"whet/internal/store"
	"whet/internal/workspace"
)

// DefaultListen is where a server listens unless told otherwise.
const DefaultListen = "127.0.0.1:7477"

// DefaultDrain is how long open streams get to finish when a server stops.
const DefaultDrain = 30 * time.Second

// ServeOptions says how to serve.
type ServeOptions struct {
	Listen    string
	Upstreams map[string]string // override those in whet.yaml
	Drain     time.Duration
	Log       *slog.Logger
}

// Server is a workspace's proxy and background work, with a socket that is already listening.
type Server struct {
	*App
	URL           string
	Loopback      bool // only this machine can connect
	OperatorToken string
	AgentToken    string
	Proxy         *proxy.Proxy
	Log           *slog.Logger
	Metrics       *prometheus.Registry
	// CaptureOnly, if set before Run, leaves cycles to another machine.
	CaptureOnly bool

	journal    *journal.Writer
	upstreams  map[string]string
	grace      time.Duration
	listener   net.Listener
	refreshing sync.Mutex // guards setup
	setup      *proxy.Setup
	losses     losses
	cleanups   []func()
}

// Listen takes the workspace's one place for a server, and opens its socket. The caller must Close it.
func (a *App) Listen(ctx context.Context, opts ServeOptions) (_ *Server, err error) {
	s := &Server{App: a, Log: opts.Log, Metrics: prometheus.NewRegistry(), upstreams: opts.Upstreams, grace: cmp.Or(opts.Drain, DefaultDrain)}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	waited, cancel := context.WithTimeout(ctx, 200*time.Millisecond) // status holds the lock for a moment
	defer cancel()
	unlock, err := a.Dir.Lock(waited, "serve")
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("another server is running on this workspace, at %s; stop it, or choose another workspace with --dir", a.serverURL())
	} else if err != nil {
		return nil, err
	}
	s.cleanups = append(s.cleanups, unlock)
	if s.OperatorToken, err = a.Dir.Token(ctx, "operator"); err != nil {
		return nil, err
	}
	if err := s.startProxy(ctx); err != nil {
		return nil, err
	}
	if s.AgentToken == s.OperatorToken {
		return nil, errors.New("the agent token equals the operator token, so an agent could approve its own changes; set two different ones")
	}
	return s, s.bind(ctx, opts.Listen)
}

func (s *Server) startProxy(ctx context.Context) (err error) {
	if s.AgentToken, err = s.Dir.Token(ctx, "agent"); err != nil {
		return err
	}
	if s.setup, err = s.loadSetup(ctx); err != nil {
		return err
	}
	s.journal = journal.NewWriter(s.Dir.Journal(), s.journalFailed)
	s.Proxy = proxy.New(s.setup, s.Store, s.journal, s.Log, func(reason string) { s.losses.add(reason, 1) })
	s.registerMetrics()
	s.cleanups = append(s.cleanups, s.flush, s.Proxy.Close)
	return nil
}

func (s *Server) bind(ctx context.Context, address string) (err error) {
	if s.listener, err = new(net.ListenConfig).Listen(ctx, "tcp", address); err != nil {
		return fmt.Errorf("%w; choose another address with --listen, such as 127.0.0.1:7478", err)
	}
	s.cleanups = append(s.cleanups, func() {
		_ = s.listener.Close() // Run may have closed it
		_ = os.Remove(s.urlFile())
	})
	bound := *s.listener.Addr().(*net.TCPAddr)
	s.Loopback = bound.IP.IsLoopback()
	if bound.IP.IsUnspecified() {
		bound.IP = net.IPv4(127, 0, 0, 1)
	}
	s.URL = "http://" + bound.String()
	if err := workspace.WriteFile(s.urlFile(), []byte(s.URL+"\n")); err != nil {
		s.Log.Error("the workspace cannot be written to; traffic still flows", "reason", err)
	}
	return nil
}

// SignInURL opens the dashboard as the operator.
func (s *Server) SignInURL() string {
	return s.URL + "/signin?token=" + url.QueryEscape(s.OperatorToken)
}

// loadSetup returns the proxy's current Setup, which is the last one if nothing has changed.
func (s *Server) loadSetup(ctx context.Context) (*proxy.Setup, error) {
	var last *agent.State
	if s.setup != nil {
		last = s.setup.State
	}
	state, err := agent.Load(ctx, s.Store, last)
	if err != nil {
		return s.setup, err
	}
	erasure, err := store.Erasure(ctx, s.Store)
	if err != nil {
		return s.setup, err
	}
	now := s.settings.Load()
	if state == last && now.config == s.setup.Config && erasure == s.setup.Erasure {
		return s.setup, nil
	}
	setup := &proxy.Setup{Config: now.config, Redactor: now.redactor, State: state, Erasure: erasure, Upstreams: map[string]*url.URL{}}
	for name, raw := range now.config.AllUpstreams(s.upstreams) {
		if setup.Upstreams[name], err = config.ParseUpstream(name, raw); err != nil {
			return s.setup, err
		}
	}
	return setup, nil
}

// Run serves until ctx ends, and then lets open requests finish.
func (s *Server) Run(ctx context.Context, handler http.Handler) error {
	// A server's live heap is small beside what calls allocate, so the collector would run all the time.
	// These pages are never touched, and only space its runs out.
	defer runtime.KeepAlive(make([]byte, 48<<20))
	ctx, stop := context.WithCancel(ctx)
	var background sync.WaitGroup
	defer background.Wait()
	defer stop()
	for _, job := range s.jobs() {
		background.Go(func() { s.repeat(ctx, job) })
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 5 * time.Minute,
		ErrorLog: slog.NewLogLogger(s.Log.Handler(), slog.LevelWarn)}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(s.listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	if open := s.Proxy.Open(); open > 0 {
		s.Log.Info("waiting for open calls; a second interrupt ends them now", "calls", open, "limit", s.grace)
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.grace)
	defer cancel()
	if server.Shutdown(grace) == nil {
		return nil
	}
	s.Log.Warn("cutting off the calls that are still open", "calls", s.Proxy.Open())
	err := server.Close()
	for limit := time.Now().Add(2 * time.Second); s.Proxy.Open() > 0 && time.Now().Before(limit); { // they are recorded as they end
		time.Sleep(5 * time.Millisecond)
	}
	return err
}

// Close stores what is still in the journal, and gives up the server's place.
func (s *Server) Close() {
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
}

func (s *Server) flush() {
	if err := errors.Join(s.journal.Close(), s.drain(context.Background())); err != nil {
		s.Log.Warn("the journal will be stored by the next command", "reason", store.Explain(err))
	}
}

// listenPrivately is Listen on a free loopback port, without taking the workspace's place for a server.
func (s *Server) listenPrivately(ctx context.Context) (err error) {
	if err := s.startProxy(ctx); err != nil {
		return err
	}
	if s.listener, err = new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0"); err != nil {
		return err
	}
	s.cleanups = append(s.cleanups, func() { _ = s.listener.Close() }) // Run may have closed it
	s.URL = "http://" + s.listener.Addr().String()
	return nil
}

func (a *App) urlFile() string { return a.Dir.Path("run", "serve.url") }

// serverURL returns the URL of the server on this workspace, or "" if none runs.
func (a *App) serverURL() string {
	url, err := os.ReadFile(a.urlFile())
	if err != nil {
		return ""
	}
	// A server that was killed leaves its file behind.
	unlock, err := a.Dir.TryLock("serve")
	if errors.Is(err, workspace.ErrLocked) {
		return strings.TrimSpace(string(url))
	} else if err == nil {
		unlock()
	}
	return ""
}
