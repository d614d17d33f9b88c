// Package stages does in a fixture's workspace what other stages would, for a test of the stage that follows them.
package stages

import (
	"context"
	"testing"

	"whet/internal/agent"
	"whet/internal/change"
	"whet/internal/diagnose/scan"
	"whet/internal/model/consult"
	"whet/internal/model/llm"
	"whet/internal/pattern"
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

// Diagnose runs the detectors, and groups signals into patterns.
func Diagnose(t testing.TB, w *fixture.Workspace) {
	t.Helper()
	scanner := scan.Scanner{Dir: w.Dir, Store: w.Store, Config: w.Config, Redactor: w.Redactor}
	fixture.Must(scanner.Conversations(t.Context(), func(int) {}))(t)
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

// Approve applies a change for everyone in its audience.
func Approve(t testing.TB, w *fixture.Workspace, id string) {
	t.Helper()
	w.Update(func(tx *store.Tx) error {
		_, err := change.Approve(t.Context(), tx, id, 0)
		return err
	})
}

// AddRules applies rules to the fixture's agent.
func AddRules(t testing.TB, w *fixture.Workspace, texts ...string) {
	t.Helper()
	for _, text := range texts {
		Approve(t, w, Propose(t, w, trace.Change{Text: text}).ID)
	}
}
