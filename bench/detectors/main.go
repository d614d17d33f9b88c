// Command detectors runs every detector on the public logs, and prints how often signals fall on
// the steps that people labelled and how well they separate failed conversations from the rest.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"path/filepath"

	"whet/bench/internal/labelled"
	"whet/bench/internal/rig"
	"whet/internal/app"
	"whet/internal/capture/logs"
	"whet/internal/workspace"
)

var (
	data   = flag.String("data", rig.Data, "the folder of the public logs")
	sample = flag.Int("sample", 0, "print this many signals of each kind, and the top twenty patterns, to be read")
)

// set is one body of logs in a workspace of its own.
type set struct {
	*app.App
	// labelled holds the calls at which people placed a failure.
	labelled []string
	// judged lists the conversations that they read.
	judged []string
}

func main() {
	flag.Parse()
	for _, s := range []struct {
		name string
		load func(context.Context, *set) error
	}{
		{"tau-airline", importing("agent", "tau-airline", "gpt-4o-airline.json.gz")},
		{"tau-retail", loadRetail},
		{"claude-code", importing("", "claude-code")},
		{"who-and-when", func(ctx context.Context, s *set) error { return s.load(ctx, rig.Must(labelled.WhoAndWhen(*data))) }},
	} {
		fmt.Printf("\n## %s\n", s.name)
		rig.Main(func(dir string) error { return measure(context.Background(), dir, s.load) })
	}
}

func importing(agent string, path ...string) func(context.Context, *set) error {
	return func(ctx context.Context, s *set) error {
		_, err := s.Intake().Import(ctx, []string{filepath.Join(*data, filepath.Join(path...))},
			logs.Options{Agent: agent}, "")
		return err
	}
}

func (s *set) load(ctx context.Context, conversations []labelled.Conversation) error {
	for _, c := range conversations {
		calls, labels, err := c.Import(ctx, s.App)
		if err != nil {
			return err
		}
		s.judged = append(s.judged, calls[0].ConversationID)
		s.labelled = append(s.labelled, labels...)
	}
	return nil
}

func loadRetail(ctx context.Context, s *set) error {
	if err := s.load(ctx, rig.Must(labelled.Retail(*data))); err != nil {
		return err
	}
	return importing("agent", "tau-retail", "tau_dataset_full.json.gz")(ctx, s)
}

func measure(ctx context.Context, dir string, load func(context.Context, *set) error) (err error) {
	s := &set{}
	if s.App, err = app.Open(ctx, workspace.Dir(dir)); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	if err := load(ctx, s); err != nil {
		return err
	}
	if _, err := s.Cycle(nil).RunAll(ctx); err != nil {
		return err
	}
	return s.report(ctx)
}
