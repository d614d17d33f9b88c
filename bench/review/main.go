// Command review scores `whet review` against the steps at which people placed a failure in the public logs.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"slices"

	"go.yaml.in/yaml/v3"

	"whet/bench/internal/labelled"
	"whet/bench/internal/rig"
	"whet/internal/app"
	"whet/internal/diagnose/review"
	"whet/internal/trace"
	"whet/internal/workspace"
)

var (
	data     = flag.String("data", rig.Data, "the folder of the public logs")
	settings = flag.String("config", "", "a whet.yaml whose model, prices and budget to use; the logs are sent to that model. Without it, only the detectors are scored")
	limit    = flag.Int("limit", 0, "score only this many conversations of each set")
	passed   = flag.Int("passed", 0, "score decisive steps instead: on tau-retail's failed conversations "+
		"and this many that passed, as one agent's")
)

func main() {
	flag.Parse()
	rig.Main(func(dir string) error { return run(context.Background(), workspace.Dir(dir)) })
}

func run(ctx context.Context, dir workspace.Dir) (err error) {
	if *passed > 0 {
		return decisive(ctx, dir)
	}
	sets := [][]labelled.Conversation{rig.Must(labelled.Retail(*data)), rig.Must(labelled.WhoAndWhen(*data))}
	for n, set := range sets {
		for i := range set { // each may have its own identity
			set[i].Agent = fmt.Sprint("agent-", n, "-", i)
		}
	}
	if err := configure(dir, slices.Concat(sets...)); err != nil {
		return err
	}
	a, err := app.Open(ctx, dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, a.Close()) }()
	for i, name := range []string{"tau-retail", "who-and-when"} {
		if *limit > 0 {
			sets[i] = sets[i][:min(*limit, len(sets[i]))]
		}
		if err := measure(ctx, a, name, sets[i]); err != nil {
			return err
		}
	}
	return nil
}

// configure lets each conversation's agent call the model.
func configure(dir workspace.Dir, cases []labelled.Conversation) error {
	if *settings == "" {
		return nil
	}
	text, err := os.ReadFile(*settings)
	file := map[string]any{}
	if err := errors.Join(err, yaml.Unmarshal(text, &file)); err != nil {
		return err
	}
	agents := map[string]map[string]bool{}
	for _, c := range cases {
		agents[c.Agent] = map[string]bool{"model_calls": true}
	}
	file["agents"] = agents
	if text, err = yaml.Marshal(file); err != nil {
		return err
	}
	return workspace.WriteFile(dir.Config(), text)
}

// score counts calls: those flagged, those of them that are labelled, and the conversations with such a hit.
type score struct{ flagged, hits, found int }

func (s *score) add(flagged, labels []string) {
	flagged = slices.Compact(slices.Sorted(slices.Values(flagged)))
	s.flagged += len(flagged)
	hits := len(slices.DeleteFunc(flagged, func(id string) bool { return !slices.Contains(labels, id) }))
	s.hits, s.found = s.hits+hits, s.found+min(hits, 1)
}

func measure(ctx context.Context, a *app.App, name string, cases []labelled.Conversation) error {
	var (
		detectors, model                 score
		calls, labelledCalls, incomplete int
	)
	for i, c := range cases {
		fmt.Fprintf(os.Stderr, "%s: %d of %d\r", name, i+1, len(cases))
		all, labels, err := c.Import(ctx, a)
		if err != nil {
			return err
		}
		reports, err := a.Ask(app.ModelRun{Agent: c.Agent}).Review(ctx, review.KindReview, review.Options{})
		if len(reports) != 1 {
			return errors.Join(fmt.Errorf("%s got no report", c.Agent), err)
		} else if err != nil {
			incomplete++
			log.Print(err)
		}
		byModel := map[bool][]string{}
		for _, f := range reports[0].Findings {
			if f.Severity != trace.Info && f.CallID != "" {
				byModel[f.Source == review.Source] = append(byModel[f.Source == review.Source], f.CallID)
			}
		}
		detectors.add(byModel[false], labels)
		model.add(byModel[true], labels)
		calls, labelledCalls = calls+len(all), labelledCalls+len(labels)
	}
	chance := float64(labelledCalls) / float64(calls)
	fmt.Printf("\n## %s: %d conversations, %d of %d calls labelled, %d reviews incomplete\n", name, len(cases), labelledCalls, calls, incomplete)
	for i, s := range []score{detectors, model} {
		if precision := float64(s.hits) / float64(max(s.flagged, 1)); i == 0 || *settings != "" {
			fmt.Printf("%-9s  flags %d calls, of which %d are labelled: precision %.2f, %.1f times chance; hits a label in %d of %d conversations\n",
				[]string{"detectors", "model"}[i], s.flagged, s.hits, precision, precision/chance, s.found, len(cases))
		}
	}
	return nil
}
