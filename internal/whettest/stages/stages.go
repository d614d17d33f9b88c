// Package stages does in a fixture's workspace what other stages would, for a test of the stage that follows them.
package stages

import (
	"context"
	"testing"

	"whet/internal/agent"
	"whet/internal/change"
	"whet/internal/detect/check"
	"whet/internal/diagnose/scan"
	"whet/internal/model/consult"
	"whet/internal/model/llm"
	"whet/internal/pattern"
	"whet/internal/prove/trial"
	"whet/internal/store"
	"whet/internal/trace"
	"whet/internal/whettest/fixture"
)

// Consult returns what a model stage works with, under the workspace's present config.
func Consult(w *fixture.Workspace) consult.Env {
	return consult.Env{Dir: w.Dir, Store: w.Store, Config: w.Config, Redactor: w.Redactor,
		Client: llm.New(w.Store, w.Config), Progress: func(string) {},
		Identity: func(ctx context.Context, name string) (string, error) {
			return agent.IdentityToSend(ctx, w.Dir, w.Store, w.Config, name)
		}}
}

// Scanner returns what runs the detectors.
func Scanner(w *fixture.Workspace) scan.Scanner {
	return scan.Scanner{Dir: w.Dir, Store: w.Store, Config: w.Config, Redactor: w.Redactor}
}

// Judge returns what counts trials, with a Decider that validates nothing.
func Judge(w *fixture.Workspace) trial.Judge {
	keeper := trial.Keeper{Config: w.Config, Detectors: Scanner(w)}
	return trial.Judge{Keeper: keeper, Store: w.Store,
		Decider: change.Decider{Redact: w.Redactor.String, Trials: keeper, Patterns: pattern.Follow}}
}

// Diagnose runs the detectors, and groups signals into patterns.
func Diagnose(t testing.TB, w *fixture.Workspace) {
	t.Helper()
	fixture.Must(Scanner(w).Conversations(t.Context(), func(int) {}))(t)
	fixture.Must(pattern.Group(t.Context(), w.Store))(t)
}

// Propose stores a change that waits. Without an agent or an author, it is the fixture's agent's, by "test".
func Propose(t testing.TB, w *fixture.Workspace, c trace.Change, sources ...string) trace.Change {
	t.Helper()
	if c.Agent == "" {
		c.Agent = fixture.Agent
	}
	if c.Author == "" {
		c.Author = "test"
	}
	w.Update(func(tx *store.Tx) (err error) {
		c, _, err = change.Propose(t.Context(), tx, c, sources...)
		return err
	})
	return c
}

// Decide carries out a decision, which must succeed.
func Decide(t testing.TB, w *fixture.Workspace, d change.Decision) (c trace.Change) {
	t.Helper()
	w.Update(func(tx *store.Tx) (err error) {
		c, err = Judge(w).Decider.Decide(t.Context(), tx, d)
		return err
	})
	return c
}

// Approve applies a change for everyone in its audience.
func Approve(t testing.TB, w *fixture.Workspace, id string) {
	t.Helper()
	Decide(t, w, change.Decision{Action: change.Approve, ID: id, Trial: change.Trial{NoHoldback: true}})
}

// AddRules applies rules to the fixture's agent.
func AddRules(t testing.TB, w *fixture.Workspace, texts ...string) {
	t.Helper()
	for _, text := range texts {
		Approve(t, w, Propose(t, w, trace.Change{Text: text}).ID)
	}
}

// AddBlock applies a check in block mode to the fixture's agent, and returns its id.
func AddBlock(t testing.TB, w *fixture.Workspace, tool, forbid, message string) string {
	t.Helper()
	text := check.Check{Tool: tool, Forbid: forbid, Message: message, Mode: check.Block}.Text()
	id := Propose(t, w, trace.Change{Kind: trace.ChangeCheck, Text: text}).ID
	Approve(t, w, id)
	return id
}
