package labelled

import (
	"path/filepath"
	"slices"
	"testing"

	"whet/internal/trace"
	"whet/internal/whettest/fixture"
	"whet/internal/workspace"
)

func write(t *testing.T, dir, name, text string) {
	t.Helper()
	fixture.Check(t, workspace.WriteFile(filepath.Join(dir, name), []byte(text)))
}

func TestALabelOnAnothersStepStandsForTheReplyBeforeIt(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "tau-retail/tau_dataset_failed.json", `[{"task_id":7,"traj":[{"index":1,"role":"user"},
		{"index":2,"role":"assistant"},{"index":3,"role":"tool"},{"index":4,"role":"assistant"}]}]`)
	write(t, dir, "tau-retail/tau_ground_truth.json", `[{"trajectory_id":6,"failures":[{"step_number":2}]},
		{"trajectory_id":7,"failures":[{"step_number":4},{"step_number":3},{"step_number":1}]}]`)
	if got := fixture.Must(Retail(dir))(t)[0].positions(nil); !slices.Equal(got, []int{1, 0, 0}) {
		t.Errorf("retail: got %v", got)
	}

	calls := []trace.Call{{Meta: `{"step":1}`}, {Meta: `{"step":3}`}, {Meta: `{"step":5}`}}
	for step, want := range map[string]int{"0": 0, "3": 1, "4": 1, "9": 2} {
		write(t, dir, "who-and-when/set/1.json", `{"mistake_step":"`+step+`"}`)
		if got := fixture.Must(WhoAndWhen(dir))(t)[0].positions(calls); !slices.Equal(got, []int{want}) {
			t.Errorf("step %s: got %v, want %d", step, got, want)
		}
	}
}
