package main

import (
	"strings"
	"testing"
)

func TestExportOfOneAgentLeavesOutAnothersSweep(t *testing.T) {
	t.Parallel()
	w := withRepository(t, "private")
	w.Run(sweepArgs()...)
	importLines(w, said("reed", "kael", 1, "Hi", "Howdy.", ""))
	for agent, want := range map[string]bool{"reed": false, "sweep": true} {
		w.Run("export", "--format", "csv", "--agent", agent, "--out", agent)
		if got := w.Read(agent + "/sweep_attempts.csv"); strings.Contains(got, "private.txt") != want {
			t.Errorf("for %s: %s", agent, got)
		}
	}
}
