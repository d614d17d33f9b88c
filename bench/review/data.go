package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"

	"whet/internal/app"
	"whet/internal/capture/logs"
	"whet/internal/store"
	"whet/internal/trace"
)

// sample is one failed conversation. labels returns the positions of its labelled calls.
// A label on a step that is no reply of the agent's stands for the reply before it.
type sample struct {
	agent, log string
	labels     func([]trace.Call) []int
}

func retail(dir string) (all []sample, err error) {
	failed, failedErr := os.ReadFile(filepath.Join(dir, "tau-retail", "tau_dataset_failed.json"))
	truth, err := os.ReadFile(filepath.Join(dir, "tau-retail", "tau_ground_truth.json"))
	for i, record := range gjson.ParseBytes(failed).Array() {
		var positions []int
		for _, step := range gjson.GetBytes(truth, "#(trajectory_id=="+record.Get("task_id").Raw+").failures.#.step_number").Array() {
			replies := record.Get(`traj.#(index<=` + step.Raw + `)#|#(role=="assistant")#|#`).Int()
			positions = append(positions, max(int(replies), 1)-1)
		}
		all = append(all, sample{fmt.Sprint("retail-", i), record.Get("@ugly").Raw, func([]trace.Call) []int { return positions }})
	}
	return all, errors.Join(failedErr, err)
}

func whoAndWhen(dir string) (all []sample, err error) {
	paths, err := filepath.Glob(filepath.Join(dir, "who-and-when", "*", "*.json"))
	for i, path := range paths {
		text, readErr := os.ReadFile(path)
		err = errors.Join(err, readErr)
		all = append(all, sample{fmt.Sprint("team-", i), string(text), func(calls []trace.Call) []int {
			mistake := gjson.GetBytes(text, "mistake_step").Int()
			after := slices.IndexFunc(calls, func(c trace.Call) bool {
				step, _ := strconv.ParseInt(c.Meta.Get("step"), 10, 64)
				return step > mistake
			})
			if after < 0 {
				after = len(calls)
			}
			return []int{max(after, 1) - 1}
		}})
	}
	return all, err
}

// load imports the sample, and returns how many calls it has and the ids of the labelled ones.
func (s sample) load(ctx context.Context, a *app.App) (n int, labels []string, err error) {
	path := a.Dir.Path(s.agent + ".json")
	if err := os.WriteFile(path, []byte(s.log), 0o600); err != nil {
		return 0, nil, err
	}
	if _, err := a.Import(ctx, []string{path}, logs.Options{Agent: s.agent}, ""); err != nil {
		return 0, nil, err
	}
	calls, err := store.Calls(ctx, a.Store, "WHERE agent = ? ORDER BY started_at, ord", s.agent)
	if err != nil || len(calls) == 0 {
		return 0, nil, errors.Join(fmt.Errorf("%s has no calls", s.agent), err)
	}
	for _, i := range s.labels(calls) {
		labels = append(labels, calls[i].ID)
	}
	return len(calls), slices.Compact(slices.Sorted(slices.Values(labels))), nil
}
