package promote

import (
	"strings"
	"testing"
	"time"

	"whet/internal/diagnose/outcome"
	"whet/internal/diagnose/scan"
	"whet/internal/pattern"
	"whet/internal/trace"
	"whet/internal/whettest"
	"whet/internal/whettest/fixture"
)

// after adds conversations with the same tool calls, diagnoses them, and returns what is newly proposed.
func after(t *testing.T, w *fixture.Workspace, conversations int, tools ...fixture.Tool) []trace.Change {
	t.Helper()
	for range conversations {
		w.Add(fixture.Conversation{Turns: []fixture.Turn{{Query: "Go on.", Tools: tools, Reply: "Done."}}})
	}
	scanner := scan.Scanner{Dir: w.Dir, Store: w.Store, Config: w.Config, Redactor: w.Redactor}
	fixture.Must(scanner.Conversations(t.Context(), func(int) {}))(t)
	fixture.Must(pattern.Group(t.Context(), w.Store))(t)
	return fixture.Must(Run(t.Context(), w.Store))(t)
}

func fails(arguments, text string) fixture.Tool {
	return fixture.Tool{Name: "book", Arguments: arguments, Result: text, IsError: true}
}

func works(arguments string) fixture.Tool {
	return fixture.Tool{Name: "book", Arguments: arguments, Result: "booked"}
}

func TestARuleSaysOnlyWhatTheLogsShow(t *testing.T) {
	t.Parallel()
	const refused = "that was not accepted"
	rooms := fixture.Tool{Name: "rooms", Result: "attic, garden"}
	for want, tools := range map[string][]fixture.Tool{
		"give `day` as YYYY-MM-DD":              {fails(`{"day":"May 3"}`, refused), works(`{"day":"2026-05-03"}`)},
		"give `tag` as text that starts with @": {fails(`{"tag":"ana"}`, refused), works(`{"tag":"@ana"}`)},
		"give `unit` as lower case":             {fails(`{"unit":"KG"}`, refused), works(`{"unit":"kg"}`)},
		"every number in `size` exactly, and":   {fails(`{"size":9}`, refused), works(`{"size":4}`)},
		"`room` against the result of `rooms`":  {fails(`{"room":"hall"}`, refused), rooms, works(`{"room":"attic"}`)},
		"Check `room` before calling":           {fails(`{"room":"hall"}`, refused), works(`{"room":"attic"}`)},
		"Provide a name.":                       {fails("{}", "No guest. Provide a name.")},
	} {
		proposed := after(t, fixture.New(t, ""), 3, tools...)
		if len(proposed) != 1 {
			t.Fatalf("for %q: %+v", want, proposed)
		}
		whettest.Contains(t, proposed[0].Text, want)
	}
}

func TestWithoutARemedyInTheLogsTheOperatorIsAsked(t *testing.T) {
	t.Parallel()
	w := fixture.New(t, "")
	for _, text := range []string{"NameError: name 'f' is not defined", "It broke. Please fix it and retry."} {
		if proposed := after(t, w, 3, fails("{}", text)); len(proposed) > 0 {
			t.Errorf("%q gives %q", text, proposed[0].Text)
		}
	}
	p := trace.Pattern{ID: w.Value("SELECT id FROM patterns"), Status: trace.PatternOpen, Conversations: 3}
	if !fixture.Must(NeedsRemedy(t.Context(), w.Store, p))(t) {
		t.Error("nobody is asked for a remedy")
	}
}

func TestAFailureIsAnsweredOnceItRecursAndOnlyOnce(t *testing.T) {
	t.Parallel()
	w, failure := fixture.New(t, ""), fails("{}", "No guest. Provide a name.")
	for i, want := range []int{0, 0, 1, 0} {
		if got := after(t, w, 1, failure); len(got) != want {
			t.Errorf("conversation %d: %+v", i+1, got)
		}
	}
}

func TestLoggedTextNeverReachesAGate(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"sh: jq: command not found":                 "jq",
		"Connection refused on port 8080; touch x":  "for port in 8080; do",
		"sh: $(touch x); jq`id`: command not found": "",
	} {
		c := fixture.Must(Write(trace.Pattern{Kind: trace.KindRunError}, []trace.Signal{{Evidence: text}}))(t)
		if !strings.Contains(c.Text, want) || (c.Text == "") != (want == "") || strings.Contains(c.Text, "touch") {
			t.Errorf("%q gives %q", text, c.Text)
		}
	}
}

func TestWhatAHarvestFindsIsAnsweredWithAStrategy(t *testing.T) {
	t.Parallel()
	w, b := fixture.New(t, ""), &trace.Batch{}
	for i, kind := range []string{trace.KindNoCommit, trace.KindNoCommit, trace.KindStagnantMetric} {
		b.Signals = append(b.Signals, trace.Signal{ID: trace.NewID(), Agent: fixture.Agent, Kind: kind,
			At: time.Now().Add(time.Duration(i) * time.Second), Source: trace.SourceHarvester, Severity: trace.Warning,
			Evidence: kind, Detail: trace.Detail{Cause: kind, Subject: "users", Summary: kind}})
	}
	fixture.Must(w.Store.Write(t.Context(), b))(t)
	after(t, w, 0)
	w.Want("SELECT group_concat(kind) FROM changes", "strategy,strategy")
}

func TestARemedyIsLearnedOnlyFromConversationsThatEndedWell(t *testing.T) {
	t.Parallel()
	for reward, want := range map[float64]int{0: 0, 1: 1} {
		w := fixture.New(t, "")
		tools := []fixture.Tool{fails(`{"day":"May 3"}`, "that was not accepted"), works(`{"day":"2026-05-03"}`)}
		for range 3 {
			w.Add(fixture.Conversation{Outcome: &reward, Turns: []fixture.Turn{{Query: "Go on.", Tools: tools}}})
		}
		if proposed := after(t, w, 0); len(proposed) != want {
			t.Errorf("with a reward of %v: %+v", reward, proposed)
		}
	}
}

func TestAWithdrawnRuleReturnsWithItsEvidence(t *testing.T) {
	t.Parallel()
	w := fixture.New(t, "")
	for _, task := range []string{"a", "b", "c"} {
		for reward, tools := range [][]fixture.Tool{{{Name: "close_account", Arguments: "{}", Result: "ok"}}, nil} {
			w.Add(fixture.Conversation{Outcome: new(float64(reward)), Meta: trace.Meta("").With("task", task),
				Turns: []fixture.Turn{{Query: "Help", Tools: tools, Reply: "Done"}}})
		}
	}
	for _, step := range [][2]string{
		{"", "proposed"}, {"agents: {reed: {tools: {close_account: reads}}}", "superseded decided"}, {"", "proposed"},
	} {
		w.Configure(step[0])
		fixture.Check(t, outcome.Contraster{Store: w.Store, Config: w.Config}.Run(t.Context(), func(string) {}))
		after(t, w, 0)
		w.Want("SELECT group_concat(status || iif(decided_at IS NULL, '', ' decided')) FROM changes", step[1])
	}
}
