//go:build unix

// Command outcomes scores contrast against the actions that the public benchmarks expect.
// With -scale, it compares the processor time for 100,000 conversations with that for 10,000.
package main

import (
	"context"
	"flag"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"whet/bench/internal/rig"
	"whet/internal/app"
	"whet/internal/capture/logs"
	"whet/internal/config"
	"whet/internal/diagnose/outcome"
	"whet/internal/pattern"
	"whet/internal/store"
	"whet/internal/trace"
	"whet/internal/workspace"
)

var (
	data    = flag.String("data", rig.Data, "the folder of the public logs")
	scale   = flag.Bool("scale", false, "measure growth instead")
	verbose = flag.Bool("v", false, "print the patterns, and each signal that the answer key contradicts")
)

func main() {
	flag.Parse()
	ctx := context.Background()
	rig.Main(func(dir string) error {
		if *scale {
			growth(ctx, dir)
			return nil
		}
		fmt.Println("| Set | Failed | Explained (inferred) | Patterns | Blamed calls that are not expected | " +
			"Missing actions that are expected | Passed runs flagged, with a peer | and with none |\n" +
			"|---|--:|--:|--:|--:|--:|--:|--:|")
		for i, s := range []set{
			tau("tau-airline", "tau-airline/gpt-4o-airline.json.gz"),
			tau2("tau2 airline", "tau2/airline-grok-4-fast.json.gz"),
			tau2("tau2 telecom", "tau2/telecom-grok-3.json.gz"),
			tau("tau-retail", "tau-retail/tau_dataset_full.json.gz"),
		} {
			s.score(ctx, filepath.Join(dir, fmt.Sprint(i)))
			s.name, s.log = s.name+", no task ids", strings.ReplaceAll(s.log, `"task_id"`, `"hidden"`)
			s.score(ctx, filepath.Join(dir, fmt.Sprint(i, "bare")))
		}
		return nil
	})
}

const agent = "agent"

func contrast(ctx context.Context, a *app.App) {
	rig.Check(outcome.Contraster{Store: a.Store, Config: a.Config()}.Run(ctx, func(string) {}))
}

// share is how many of some things are right.
type share struct{ right, all int }

func (s *share) add(right bool) {
	s.all++
	if right {
		s.right++
	}
}

func (s share) String() string { return fmt.Sprintf("%d of %d", s.right, s.all) }

func (s set) score(ctx context.Context, dir string) {
	a := rig.Must(app.Open(ctx, workspace.Dir(dir)))
	defer func() { _ = a.Close() }()
	rig.Must(a.Intake().Import(ctx, []string{"-"}, logs.Options{Agent: agent, Stdin: strings.NewReader(s.log)}, ""))
	contrast(ctx, a)
	rig.Must(pattern.Group(ctx, a.Store))
	summary := rig.Must(outcome.Summarise(ctx, a.Store, agent, time.Time{}))
	effects := map[string]config.Effect{}
	for _, t := range rig.Must(outcome.Tools(ctx, a.Store, a.Config(), agent)) {
		effects[t.Name] = t.Effect
	}
	var blamed, missing, flagged, flaggedBeside share
	conversations := rig.Must(store.Conversations(ctx, a.Store, store.ConversationFilter{Agent: agent}))
	for _, c := range conversations {
		made := madeIn(rig.Must(store.Conversation(ctx, a.Store, c.ID)))
		for _, signal := range rig.Must(store.Signals(ctx, a.Store, store.SignalFilter{ConversationID: c.ID})) {
			right := borneOut(signal, made, s.expected[c.Key], effects)
			if signal.Kind == trace.KindMissingAction {
				missing.add(right)
			} else {
				blamed.add(right)
			}
			if *verbose && !right {
				fmt.Println("    contradicted:", c.Key, signal.Evidence)
			}
		}
	}
	for _, c := range conversations {
		if *c.Outcome >= summary.FailedBelow {
			if isFlagged, hasPeer := ifFailed(ctx, a, c); hasPeer {
				flaggedBeside.add(isFlagged)
			} else {
				flagged.add(isFlagged)
			}
		}
	}
	fmt.Printf("| %s | %d | %d (%d) | %d | %v | %v | %v | %v |\n", s.name, summary.Failed, summary.Explained,
		summary.Inferred, len(summary.Causes), blamed, missing, flaggedBeside, flagged)
	for _, c := range summary.Causes {
		if *verbose {
			fmt.Printf("    %3d  %s\n", c.Failed, c.Title)
		}
	}
}

// madeIn returns the calls that went through, by id.
func madeIn(c trace.Conversation) map[string]call {
	made := map[string]call{}
	for _, turn := range c.Turns {
		for _, inference := range turn.Calls {
			for _, t := range inference.ToolCalls {
				if !t.IsError {
					made[t.ID] = call{t.Name, gjson.Parse(t.Arguments)}
				}
			}
		}
	}
	return made
}

// borneOut checks a signal against the answer key. Where a missing action names no tool, any change will do.
func borneOut(s trace.Signal, made map[string]call, expected []call, effects map[string]config.Effect) bool {
	if s.Kind != trace.KindMissingAction {
		return !slices.ContainsFunc(expected, func(e call) bool { return e.is(made[s.ToolCallID]) })
	}
	fault, _, _ := strings.Cut(s.Detail.Cause, "/")
	anyChange := outcome.Fault(fault) == outcome.Idle || outcome.Fault(fault) == outcome.PassedOn
	return slices.ContainsFunc(expected, func(e call) bool {
		for _, m := range made {
			if e.is(m) {
				return false
			}
		}
		if anyChange {
			return effects[e.name] == config.Changes || effects[e.name] == "" && !reads(e.name)
		}
		return e.name == s.Detail.Subject
	})
}

// reads knows the benchmarks' own tools, for those that the agent never called.
func reads(tool string) bool {
	return slices.Contains([]string{"get", "find", "list", "search", "calculate", "think", "transfer"},
		strings.Split(tool, "_")[0])
}

// ifFailed fails one passed conversation, looks, and puts its outcome back.
func ifFailed(ctx context.Context, a *app.App, c trace.Conversation) (flagged, hasPeer bool) {
	rate := func(reward float64) {
		c.Outcome = &reward
		rig.Must(a.Store.Write(ctx, &trace.Batch{Conversations: []trace.Conversation{c}}))
	}
	defer rate(*c.Outcome)
	rate(0)
	contrast(ctx, a)
	return len(rig.Must(store.Signals(ctx, a.Store, store.SignalFilter{ConversationID: c.ID}))) > 0,
		rig.Must(outcome.Beside(ctx, a.Store, a.Config(), c)) != nil
}
