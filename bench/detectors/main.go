// Command detectors runs every detector on the public logs, and prints how often signals fall on
// the steps that people labelled and how well they separate failed conversations from the rest.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"

	"github.com/tidwall/gjson"

	"whet/internal/app"
	"whet/internal/capture/logs"
	"whet/internal/store"
	"whet/internal/trace"
	"whet/internal/workspace"
)

var (
	data   = flag.String("data", filepath.Join("..", "shared", "data"), "the folder of the public logs")
	sample = flag.Int("sample", 0, "print this many signals of each kind, and the top twenty patterns, to be read")
)

// set is one body of logs in a workspace of its own.
type set struct {
	*app.App
	// labelled holds the calls at which people placed a failure.
	labelled map[string]bool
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
		{"who-and-when", loadWhoAndWhen},
	} {
		fmt.Printf("\n## %s\n", s.name)
		if err := measure(context.Background(), s.load); err != nil {
			log.Fatal(err)
		}
	}
}

func importing(agent string, path ...string) func(context.Context, *set) error {
	return func(ctx context.Context, s *set) error {
		_, err := s.Import(ctx, []string{filepath.Join(*data, filepath.Join(path...))}, logs.Options{Agent: agent}, "")
		return err
	}
}

// importOne imports a file of one conversation, and returns its calls in order.
func (s *set) importOne(ctx context.Context, agent, path string) ([]trace.Call, error) {
	if _, err := s.Import(ctx, []string{path}, logs.Options{Agent: agent}, ""); err != nil {
		return nil, err
	}
	id, err := store.Value[string](ctx, s.Store, "SELECT id FROM conversation ORDER BY seq DESC LIMIT 1")
	calls, callsErr := store.Calls(ctx, s.Store, "WHERE conversation_id = ? ORDER BY started_at, ord", id)
	s.judged = append(s.judged, id)
	return calls, errors.Join(err, callsErr)
}

func loadRetail(ctx context.Context, s *set) error {
	failed, failedErr := os.ReadFile(filepath.Join(*data, "tau-retail", "tau_dataset_failed.json"))
	labels, err := os.ReadFile(filepath.Join(*data, "tau-retail", "tau_ground_truth.json"))
	if err := errors.Join(failedErr, err); err != nil {
		return err
	}
	for _, record := range gjson.ParseBytes(failed).Array() {
		line, _ := json.Marshal(json.RawMessage(record.Raw)) // it has just been parsed
		path := s.Dir.Path("one.jsonl")
		writeErr := os.WriteFile(path, line, 0o600)
		calls, err := s.importOne(ctx, "agent", path)
		if err := errors.Join(writeErr, err); err != nil {
			return err
		}
		for _, step := range gjson.GetBytes(labels, "#(trajectory_id=="+record.Get("task_id").Raw+").failures.#.step_number").Array() {
			// A step that is no reply of the agent's stands for the one before it.
			n := 0
			for _, m := range record.Get("traj").Array() {
				if m.Get("role").Str == "assistant" && m.Get("index").Int() <= step.Int() {
					n++
				}
			}
			s.labelled[calls[max(n, 1)-1].ID] = true
		}
	}
	return importing("agent", "tau-retail", "tau_dataset_full.json.gz")(ctx, s)
}

func loadWhoAndWhen(ctx context.Context, s *set) error {
	paths, err := filepath.Glob(filepath.Join(*data, "who-and-when", "*", "*.json"))
	for _, path := range paths {
		text, readErr := os.ReadFile(path)
		calls, err := s.importOne(ctx, filepath.Base(filepath.Dir(path)), path)
		if err := errors.Join(readErr, err); err != nil {
			return err
		}
		at := calls[0].ID
		for _, c := range calls {
			if step, _ := strconv.ParseInt(c.Meta.Get("step"), 10, 64); step <= gjson.GetBytes(text, "mistake_step").Int() {
				at = c.ID
			}
		}
		s.labelled[at] = true
	}
	return err
}

func measure(ctx context.Context, load func(context.Context, *set) error) (err error) {
	dir, err := os.MkdirTemp("", "whet-bench-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	s := &set{labelled: map[string]bool{}}
	if s.App, err = app.Open(ctx, workspace.Dir(dir)); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	if err := load(ctx, s); err != nil {
		return err
	}
	if _, err := s.Cycle(ctx, nil); err != nil {
		return err
	}
	return s.report(ctx)
}
