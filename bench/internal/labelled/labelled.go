// Package labelled reads the public logs in which their authors marked the step of a failure.
package labelled

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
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

// Conversation is one of a set. One that passed has no labels.
type Conversation struct {
	// Agent is the one that its set has for it.
	Agent string
	log   string
	// positions returns where its labelled calls are, the root cause first. A label on a step that is no reply of
	// the agent's stands for the reply before it.
	positions func([]trace.Call) []int
}

// Retail reads the failed conversations of tau-retail.
func Retail(data string) (all []Conversation, err error) {
	failed, failedErr := os.ReadFile(filepath.Join(data, "tau-retail", "tau_dataset_failed.json"))
	truth, err := os.ReadFile(filepath.Join(data, "tau-retail", "tau_ground_truth.json"))
	for _, record := range gjson.ParseBytes(failed).Array() {
		var positions []int
		labels := gjson.GetBytes(truth, "#(trajectory_id=="+record.Get("task_id").Raw+")")
		for _, failure := range labels.Get("failures").Array() {
			replies := record.Get(`traj.#(index<=` + failure.Get("step_number").Raw + `)#|#(role=="assistant")#|#`).Int()
			at := len(positions)
			if root := labels.Get("root_cause.failure_id"); root.Exists() && root.Raw == failure.Get("failure_id").Raw {
				at = 0
			}
			positions = slices.Insert(positions, at, max(int(replies), 1)-1)
		}
		all = append(all, Conversation{"agent", record.Get("@ugly").Raw, func([]trace.Call) []int { return positions }})
	}
	return all, errors.Join(failedErr, err)
}

// RetailPassed reads the conversations of tau-retail that passed.
func RetailPassed(data string) (all []Conversation, err error) {
	file, err := os.Open(filepath.Join(data, "tau-retail", "tau_dataset_full.json.gz"))
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	plain, err := gzip.NewReader(file)
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(plain)
	for _, record := range gjson.GetBytes(text, "#(reward==1)#").Array() {
		all = append(all, Conversation{"agent", record.Get("@ugly").Raw, func([]trace.Call) []int { return nil }})
	}
	return all, err
}

// WhoAndWhen reads the runs of Who&When.
func WhoAndWhen(data string) (all []Conversation, err error) {
	paths, _ := filepath.Glob(filepath.Join(data, "who-and-when", "*", "*.json")) // the pattern is valid
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		mistake := gjson.GetBytes(text, "mistake_step").Int()
		all = append(all, Conversation{filepath.Base(filepath.Dir(path)), string(text), func(calls []trace.Call) []int {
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
	return all, nil
}

// Import stores the conversation, and returns its calls and the ids of the labelled ones, the root cause first.
func (c Conversation) Import(ctx context.Context, a *app.App) (calls []trace.Call, labels []string, err error) {
	path := a.Dir.Path(trace.HashID(c.log) + ".json")
	if err := os.WriteFile(path, []byte(c.log), 0o600); err != nil {
		return nil, nil, err
	}
	if _, err := a.Intake().Import(ctx, []string{path}, logs.Options{Agent: c.Agent}, ""); err != nil {
		return nil, nil, err
	}
	calls, err = store.Pick(ctx, a.Store, store.Calls, `SELECT id FROM call
		WHERE conversation_id = (SELECT id FROM conversation ORDER BY seq DESC LIMIT 1) ORDER BY started_at, ord`)
	if err != nil || len(calls) == 0 {
		return nil, nil, errors.Join(fmt.Errorf("a conversation of %s has no calls", c.Agent), err)
	}
	for _, i := range c.positions(calls) {
		if !slices.Contains(labels, calls[i].ID) {
			labels = append(labels, calls[i].ID)
		}
	}
	return calls, labels, nil
}
