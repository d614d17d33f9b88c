package tune

import (
	"cmp"
	"context"
	"embed"
	"encoding/json"
	"maps"
	"slices"

	"whet/internal/model/llm"
	"whet/internal/trace"
)

//go:embed prompts
var prompts embed.FS

type suggestions struct {
	Variants []struct {
		Changes []struct {
			Gene  string `json:"gene"`
			Value string `json:"value"`
		} `json:"changes"`
	} `json:"variants"`
}

type shownRun struct {
	Genome  Genome   `json:"genome"`
	Fitness *float64 `json:"fitness,omitempty"`
	Failure string   `json:"failure,omitempty"`
}

// brief is what the model is shown.
type brief struct {
	Best         []shownRun `json:"best"`
	Exhausted    []Genome   `json:"exhausted"`
	Failed       []shownRun `json:"failed"`
	Genes        Space      `json:"genes"`
	Incumbent    shownRun   `json:"incumbent"`
	Latest       []shownRun `json:"latest"`
	LeastVaried  []string   `json:"least_varied_first"`
	Observations string     `json:"observations"`
	Runs         int        `json:"runs_so_far"`
}

// shownRuns is how many runs of each kind a model is shown: the best, the failed and the latest.
const shownRuns = 10

// suggest asks the model for variants, if one is allowed. Whatever it fails to give, the numeric search supplies.
func (t *Tuner) suggest(ctx context.Context) []Genome {
	client := llm.New(t.Store, t.Config)
	if client.Allowed(t.Spec.Agent, Stage) != nil {
		return nil
	}
	answer, err := t.ask(ctx, client)
	if err != nil {
		t.Say("The model suggested nothing, so this generation is the numeric search's: " + err.Error())
	}
	var variants []Genome
	for _, v := range answer.Variants {
		g := maps.Clone(t.engine.State.Incumbent)
		for _, c := range v.Changes {
			g[c.Gene] = c.Value
		}
		g, err := t.Spec.Space.Fit(g)
		same := func(other Genome) bool { return maps.Equal(g, other) }
		if err == nil && !same(t.engine.State.Incumbent) && !slices.ContainsFunc(variants, same) &&
			!slices.ContainsFunc(t.engine.History, func(r Run) bool { return same(r.Genome) }) {
			variants = append(variants, g)
		}
	}
	if t.engine.State.Plateau { // a model that has converged tends to stay so, whatever it is told
		variants = variants[:min(len(variants), t.Spec.Variants/2)]
	}
	return variants
}

func (t *Tuner) ask(ctx context.Context, client *llm.Client) (answer suggestions, err error) {
	e := &t.engine
	observations, err := t.Observe(ctx)
	if err != nil {
		return answer, err
	}
	show := func(runs []Run) (shown []shownRun) {
		for _, r := range runs[max(0, len(runs)-shownRuns):] {
			run := shownRun{Genome: r.Genome, Failure: r.Failure}
			if r.Failure == "" {
				run.Fitness = new(e.Sign * r.Score)
			}
			shown = append(shown, run)
		}
		return shown
	}
	var names []string
	for _, i := range leastVaried(e.Space, e.History) {
		names = append(names, e.Space[i].Name)
	}
	data, err := json.Marshal(brief{
		Genes:        e.Space,
		Incumbent:    shownRun{Genome: e.State.Incumbent, Fitness: e.State.Fitness},
		Observations: observations,
		Runs:         len(e.History),
		LeastVaried:  names,
		Exhausted:    e.State.Search.Exhausted,
		Latest:       show(e.History),
		Best:         show(slices.SortedStableFunc(slices.Values(e.History), func(a, b Run) int { return cmp.Compare(a.Score, b.Score) })),
		Failed:       show(slices.DeleteFunc(slices.Clone(e.History), func(r Run) bool { return r.Failure == "" })),
	})
	if err != nil {
		return answer, err
	}
	system, err := llm.Prompt(t.Dir, prompts, Stage, struct {
		Variants int
		Goal     string
		Plateau  bool
	}{e.Variants, t.Spec.Fitness.Goal, e.State.Plateau})
	if err != nil {
		return answer, err
	}
	return llm.Ask[suggestions](ctx, client, llm.Request{Agent: t.Spec.Agent, Stage: Stage, System: system, MaxTokens: 2048,
		Messages: []trace.Message{trace.TextMessage(trace.RoleUser, t.redactor().String(string(data)))}})
}
