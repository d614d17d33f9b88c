package trial

import (
	"fmt"
	"testing"
	"time"

	"whet/internal/agent"
	"whet/internal/capture/posted"
	"whet/internal/redact"
	"whet/internal/store"
	"whet/internal/trace"
)

func (l *lab) post(items ...posted.Item) {
	l.t.Helper()
	_, err := posted.Store(l.t.Context(), l.st, new(redact.Redactor), l.cfg, items)
	l.must(err)
}

// fetch starts n conversations that take their context themselves, and post the turn that log makes of it.
func (l *lab) fetch(n int, log func(context string) posted.Turn) (places []posted.Place) {
	state, err := agent.Load(l.t.Context(), l.st, nil)
	l.must(err)
	var (
		b     trace.Batch
		turns []posted.Item
	)
	for range n {
		l.n, l.now = l.n+1, l.now.Add(10*time.Millisecond)
		place := posted.Place{Agent: "reed", Conversation: fmt.Sprint("own ", l.n), At: l.now}
		pin, _ := state.Pin(trace.Pin{},
			agent.Request{Agent: "reed", ConversationID: trace.ConversationID("reed", place.Conversation), Now: l.now})
		turn := log(pin.Text)
		turn.Place, turn.Query, turn.Response = place, turn.Query+" Hello", fmt.Sprint("Reply ", l.n)
		b.Pins, turns, places = append(b.Pins, pin), append(turns, turn), append(places, place)
	}
	_, err = l.st.Write(l.t.Context(), &b)
	l.must(err)
	l.post(turns...)
	return places
}

func TestALoggedPromptOverridesThePin(t *testing.T) {
	const effective = "observational effective applied resolved 0.0"
	for name, c := range map[string]struct {
		log           func(context string) posted.Turn
		want, summary string
	}{
		"left out": {func(string) posted.Turn { return posted.Turn{System: "Bank bot"} },
			"observational unexercised applied addressed 0.0", "Not counted: 40 turns"},
		"in the prompt":    {func(s string) posted.Turn { return posted.Turn{System: "Bot\n" + s} }, effective, ""},
		"in a message":     {func(s string) posted.Turn { return posted.Turn{System: "Bot", Query: s} }, effective, ""},
		"no prompt logged": {func(string) posted.Turn { return posted.Turn{} }, effective, ""},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t, "holdback: 0", 3)
			l.fetch(40, c.log)
			l.cycle(0)
			l.want(c.want, c.summary)
		})
	}
}

func TestARandomisedTrialOfAnUnusedChangeIsUnexercised(t *testing.T) {
	l := newLab(t, "holdback: 0.5", 20)
	l.fetch(200, func(context string) posted.Turn {
		if context == "" {
			return posted.Turn{System: "Bank bot", FinishReason: "length"}
		}
		return posted.Turn{System: "Bank bot"}
	})
	l.cycle(2 * time.Hour)
	l.want("randomised unexercised applied addressed 0.5", "did not use it", "The logged prompt lacks the change in")
	if got := l.value("SELECT treated + held_back FROM trials"); got != "200" {
		t.Errorf("%s conversations stayed in their arms", got)
	}
}

func TestADilutedChangeIsNotCalledIneffective(t *testing.T) {
	for lacking, want := range map[int]Verdict{0: Ineffective, 300: Undecided, 600: Unexercised} {
		tally := Tally{Triggered: 2000, Lacking: lacking}
		tally.Counts[target] = Counts{Treated: 1000, TreatedFailures: 500, HeldBack: 1000, HeldBackFailures: 500}
		if got := NewTest(0.5, false).Look(&tally, Finding{Verdict: Undecided}).Verdict; got != want {
			t.Errorf("with %d lacking it is %s", lacking, got)
		}
	}
}

func TestAnEvaluatorsReadingCoversNoLaterTurn(t *testing.T) {
	l := newLab(t, "holdback: 0.5", 20)
	l.must(l.st.Update(t.Context(), func(tx *store.Tx) error {
		return tx.Run(t.Context(), "UPDATE trial SET design = json_set(design, '$.reader', ?)", trace.ByEvaluator)
	}))
	at := l.fetch(20, func(string) posted.Turn { return posted.Turn{} })
	for _, place := range at {
		l.post(posted.Reading{Place: place})
	}
	at[0].At, at[1].At = l.now.Add(time.Minute), l.now.Add(90*time.Minute) // within the horizon, and past it
	l.post(posted.Turn{Place: at[0], Query: "And another thing"}, posted.Turn{Place: at[1], Query: "Me again"})
	for _, want := range []string{"19 1", "20 0"} {
		l.cycle(2 * time.Hour)
		if got := l.value("SELECT (treated + held_back) || ' ' || pending FROM trials"); got != want {
			t.Errorf("counted and pending: got %s, want %s", got, want)
		}
		l.post(posted.Reading{Place: at[0]})
	}
}

func TestPoints(t *testing.T) {
	for difference, want := range map[float64]string{
		0.01: "1 point more", -0.6: "60 points fewer", -0.002: "under 1 point fewer", 0: "no difference",
	} {
		if got := points(difference, true); got != want {
			t.Errorf("%g: got %q, want %q", difference, got, want)
		}
	}
}
