package app

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"whet/internal/capture/assemble"
	"whet/internal/capture/process"
	"whet/internal/shell"
	"whet/internal/trace"
	"whet/internal/workspace"
)

// RunOptions says what to run, and as whom.
type RunOptions struct {
	Agent string
	// Conversation is the run's own name for itself. The default is a new one.
	Conversation string
	Command      process.Command
	Upstreams    map[string]string
	Log          *slog.Logger
	Handler      func(*Server) http.Handler
}

// Run is a command that has ended.
type Run struct {
	Agent          string `json:"agent"`
	ConversationID string `json:"conversation_id"`
	Code           int    `json:"code"`
	Events         int    `json:"events"`
}

// Run runs a command behind a proxy of its own, which no other server or run can take away from it.
// If the result has a ConversationID, its Code is the command's, whatever the error.
func (a *App) Run(ctx context.Context, opts RunOptions) (run Run, err error) {
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx)) // an interrupt is the command's to answer
	defer stop()
	name := trace.AgentName(opts.Agent)
	key := a.Redactor().Name(cmp.Or(opts.Conversation, "run-"+trace.NewID()))
	route := process.NewRoute(os.Getenv, opts.Upstreams)
	s := &Server{App: a, Log: opts.Log, Metrics: prometheus.NewRegistry(), upstreams: route.Upstreams, Loopback: true,
		OperatorToken: rand.Text()} // which nobody knows, so nothing can be decided through it
	defer s.Close()
	if err := s.listenPrivately(ctx); err != nil {
		return run, err
	}
	text, err := a.briefing(ctx, name, key)
	if err != nil {
		return run, err
	}
	file := a.Dir.Path("run", "context-"+trace.NewID()+".md")
	if err := workspace.WriteFile(file, []byte(text)); err != nil {
		return run, err
	}
	defer func() { _ = os.Remove(file) }()

	served := make(chan error)
	go func() { served <- s.Run(ctx, opts.Handler(s)) }()
	events := make(chan trace.Event, 4096)
	recorded := make(chan error)
	c := trace.Conversation{ID: trace.ConversationID(name, key), Agent: name, Key: key, Source: "run"}
	go func() { recorded <- a.recordRun(ctx, c, events, &run.Events) }()

	cmd := opts.Command
	cmd.Note = func(e trace.Event) {
		e.At = time.Now()
		events <- e
	}
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "WHET_OPERATOR_TOKEN=") })
	cmd.Env = append(cmd.Env, route.Env(s.URL, name)...)
	cmd.Env = append(cmd.Env,
		"WHET_DIR="+string(a.Dir), "WHET_URL="+s.URL, "WHET_AGENT="+name, "WHET_CONVERSATION="+key, "WHET_CONTEXT_FILE="+file)
	if os.Getenv("PYTHONUNBUFFERED") == "" { // or Python would hold its lines back from a pipe
		cmd.Env = append(cmd.Env, "PYTHONUNBUFFERED=1")
	}
	run.Code, err = cmd.Run()
	close(events)
	err = errors.Join(err, <-recorded)
	stop()
	run.Agent, run.ConversationID = name, c.ID
	return run, errors.Join(err, <-served)
}

// recordRun stores events as they come, as many at once as are waiting.
func (a *App) recordRun(ctx context.Context, c trace.Conversation, events <-chan trace.Event, count *int) (err error) {
	rows := a.rows()
	for e := range events {
		*count++
		c.StartedAt = e.At
		rows.Touch(c)
		rows.Event(placed(e, c, *count))
		if len(events) > 0 && !rows.Full() {
			continue
		}
		if _, failed := a.Store.Write(ctx, rows.Take()); failed != nil {
			err = fmt.Errorf("some of the run's events were not stored: %w", failed)
		}
	}
	return err
}

// placed makes e the event of a conversation that comes at ord.
func placed(e trace.Event, c trace.Conversation, ord int) trace.Event {
	e.ID = trace.NewID()
	e.Agent = c.Agent
	e.ConversationID = c.ID
	e.Ord = int64(ord)
	return e
}

// noteJob adds a finished command's conversation and events to rows.
func noteJob(rows *assemble.Assembler, c trace.Conversation, o shell.Exit) *assemble.Transcript {
	c.StartedAt = o.Started
	transcript := rows.Open(c, "")
	for i, e := range process.Events(c.Source, o) {
		rows.Event(placed(e, c, i))
	}
	return transcript
}
