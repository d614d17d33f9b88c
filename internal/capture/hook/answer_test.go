package hook_test

import (
	"strings"
	"testing"

	"whet/internal/capture/hook"
	"whet/internal/change"
	"whet/internal/store"
	"whet/internal/trace"
	"whet/internal/whettest"
	"whet/internal/whettest/fixture"
	"whet/internal/whettest/live"
)

// told returns what the hook tells an agent's session s1 at an event.
func told(t *testing.T, w *live.Workspace, agent string, in hook.Input) string {
	t.Helper()
	in.Session = "s1"
	return fixture.Must(w.App.Hook().Answer(t.Context(), in, agent, t.TempDir()))(t).Specific.Context
}

func TestAChangeThatTheHookGaveIsDeliveredAtOnce(t *testing.T) {
	t.Parallel()
	w := live.WithExamples(t, "agents: {bookshop: {holdback: 0}}")
	id := w.RuleAbout("YYYY-MM-DD")
	w.Decide("approve", id)
	said := func() string {
		d := fixture.Must(w.App.Read().Change(t.Context(), id, 0))(t)
		return d.Delivery + d.Trial.Summary + w.Value("SELECT summary FROM trials")
	}
	whettest.Contains(t, said(), "not reached")
	whettest.Contains(t, told(t, w, "bookshop", hook.Input{Event: hook.SessionStart}), "YYYY-MM-DD")
	if strings.Contains(said(), "not reached") {
		t.Errorf("before any cycle, Whet says: %s", said())
	}
	if s := fixture.Must(w.App.Read().Status(t.Context()))(t).Agents[0]; s.Applied != 1 || s.Undelivered != 0 {
		t.Errorf("the status is %+v", s)
	}
}

func TestHookGivesATriggeredChangeOnce(t *testing.T) {
	t.Parallel()
	w := live.New(t, "")
	w.AddRule("shop", "", "Use pnpm.")
	nudge := trace.Change{ID: "c_port", Agent: "shop", Kind: trace.ChangeNudge, Text: "Free the port first.",
		Author: change.ByOperator, Trigger: trace.Trigger{On: trace.OnToolError, Words: []string{"EADDRINUSE"}}}
	w.Update(func(tx *store.Tx) error {
		_, _, err := change.Propose(t.Context(), tx, nudge)
		return err
	})
	w.Decide("approve", nudge.ID)
	failure := hook.Input{Event: hook.PostToolUseFailure, Error: "listen EADDRINUSE"}
	for i, in := range []hook.Input{
		{Event: hook.SessionStart}, {Event: hook.UserPromptSubmit, Prompt: "EADDRINUSE"}, failure, failure,
	} {
		if text := told(t, w, "shop", in); strings.Contains(text, "Free the port") != (i == 2) {
			t.Errorf("event %d, %s, gave %q", i, in.Event, text)
		}
	}
}
