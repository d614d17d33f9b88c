package outcome

import (
	"fmt"
	"testing"
	"time"

	"whet/internal/pattern"
	"whet/internal/store"
	"whet/internal/trace"
	"whet/internal/whettest/fixture"
)

type shop struct {
	*fixture.Workspace
	t *testing.T
}

func newShop(t *testing.T) shop { return shop{fixture.New(t, ""), t} }

func cancel(order string) fixture.Tool {
	return fixture.Tool{Name: "cancel_order", Arguments: `{"order_id":"` + order + `"}`, Result: "ok"}
}

func look(order string) fixture.Tool {
	return fixture.Tool{Name: "get_order", Arguments: `{"order_id":"` + order + `"}`, Result: "ok"}
}

func (s shop) add(task string, reward float64, tools ...fixture.Tool) trace.Conversation {
	return s.Add(fixture.Conversation{Outcome: &reward, Meta: trace.Meta("").With("task", task),
		Turns: []fixture.Turn{{Query: "Cancel my late order", Tools: tools, Reply: "Done"}}})
}

func (s shop) rate(c trace.Conversation, reward float64) {
	c.Outcome = &reward
	fixture.Must(s.Store.Write(s.t.Context(), &trace.Batch{Conversations: []trace.Conversation{c}}))(s.t)
}

// want runs the stage, checks the patterns, and returns how many steps of work it reported.
func (s shop) want(patterns string) (steps int) {
	s.t.Helper()
	fixture.Check(s.t, Contraster{s.Store, s.Config}.Run(s.t.Context(), func(string) { steps++ }))
	fixture.Must(pattern.Group(s.t.Context(), s.Store))(s.t)
	s.Want("SELECT group_concat(conversations || ' ' || title, '; ' ORDER BY title) FROM patterns", patterns)
	return steps
}

const kept = " cancels an order that passed runs keep"

func TestSignalsFollowOutcomesPeersAndSettings(t *testing.T) {
	s := newShop(t)
	first := s.add("a", 0, cancel("A-100"))
	s.want("")
	peer := s.add("a", 1)
	s.add("b", 0, cancel("B-200"))
	s.add("b", 0.6)
	s.want("2" + kept)
	s.Want("SELECT count(*) FROM signals JOIN tool_calls t ON t.id = tool_call_id WHERE kind = 'extra_action'", "2")
	s.Want("SELECT failed || explained || unexplained FROM outcomes", "220")
	if steps := s.want("2" + kept); steps != 0 {
		t.Errorf("with nothing new, it took %d steps", steps)
	}

	s.rate(first, 1)
	s.want("1" + kept)
	s.rate(first, 0)
	s.want("2" + kept)
	excuse := s.add("a", 1, cancel("A-100"))
	s.want("1" + kept)
	s.Update(func(tx *store.Tx) error {
		return tx.Run(t.Context(), "DELETE FROM conversation WHERE id = ?", excuse.ID)
	})
	s.want("2" + kept)

	s.Configure("agents: {reed: {tools: {cancel_order: reads}}}")
	s.want("")
	s.Configure("agents: {reed: {failed_below: 0.9}}")
	s.want("1" + kept)
	s.Want("SELECT failed FROM outcomes", "3")
	s.Configure("")
	s.want("2" + kept)

	s.Update(func(tx *store.Tx) error { return tx.Run(t.Context(), "DELETE FROM conversation WHERE id = ?", peer.ID) })
	s.Want("SELECT count(*) FROM signals", "1") // at once, since it may quote the peer
	s.want("1" + kept)
}

func TestWithoutATaskAPeerIsInferredFromRecordsAndRequest(t *testing.T) {
	s := newShop(t)
	failed := s.add("", 0, look("A-100"), cancel("A-100"))
	s.add("", 1, look("B-200"))
	s.Add(fixture.Conversation{Outcome: new(1.0),
		Turns: []fixture.Turn{{Query: "Where is the parcel?", Tools: []fixture.Tool{look("A-100")}, Reply: "Near"}}})
	s.want("")
	peer := s.add("", 1, look("A-100"))
	s.want("1 cancels an order that similar passed runs keep (inferred)")

	pair := fixture.Must(Beside(t.Context(), s.Store, s.Config, failed))(t)
	if pair.PassedID != peer.ID || !pair.Inferred || len(pair.Rows) != 1 || pair.Rows[0].Passed != nil ||
		pair.Rows[0].Kind != trace.KindExtraAction {
		t.Errorf("beside it: %+v", pair)
	}
}

func TestAnOutcomeWithNoCallsIsNoPeer(t *testing.T) {
	s := newShop(t)
	s.add("a", 0, cancel("A-100"))
	s.Add(fixture.Conversation{Outcome: new(1.0), Meta: `{"task":"a"}`})
	s.want("")
}

func TestToolsArePlacedByAnnotationThenNameThenUse(t *testing.T) {
	s := newShop(t)
	s.Add(fixture.Conversation{Outcome: new(1.0),
		Tools: `[{"name":"send_preview","annotations":{"readOnlyHint":true}}]`,
		Turns: []fixture.Turn{{Query: "Hi", Reply: "Done", Tools: []fixture.Tool{
			{Name: "send_preview"}, {Name: "customer", Result: `{"order":"A-100"}`}, cancel("A-100"), {Name: "top_up"},
		}}}})
	s.want("")
	got := ""
	for _, tool := range fixture.Must(Tools(t.Context(), s.Store, s.Config, ""))(t) {
		got += fmt.Sprint(tool.Name, ":", tool.Effect, ":", tool.Basis, " ")
	}
	if got != "cancel_order:changes:name top_up:changes:use customer:reads:use send_preview:reads:annotation " {
		t.Error(got)
	}
}

func TestWhatIsUnexplainedSaysWhyAndWhereItGathers(t *testing.T) {
	s := newShop(t)
	for i := range 12 {
		s.add(fmt.Sprint("hard", i), 0, cancel("A-100"))
		s.add(fmt.Sprint("easy", i), 1)
	}
	s.add("easy0", 0, fixture.Tool{Name: "get_order", IsError: true})
	s.want("")
	summary := fixture.Must(Summarise(t.Context(), s.Store, fixture.Agent, time.Time{}))(t)
	if g := summary.Gaps; summary.Unexplained() != 13 || len(g) != 2 || g[0].Failed != 12 ||
		g[0].Why != gaps[NoPassedRun].Why || g[1].Why != gaps[SameActions].Why {
		t.Errorf("%+v", summary)
	}
	found := fixture.Must(Associations(t.Context(), s.Store, fixture.Agent))(t)
	if len(found) != 1 || found[0] != (Association{"tool", "cancel_order", Rate{12, 12}, Rate{1, 13}}) {
		t.Errorf("%+v", found)
	}
	if r := (Rate{8, 20}); fmt.Sprintf("%.3f %.3f", r.Low(), r.High()) != "0.219 0.613" {
		t.Errorf("the interval of 8 in 20 is %v to %v", r.Low(), r.High())
	}
}

func TestEvidenceQuotesNothingOfASensitivePeer(t *testing.T) {
	s := newShop(t)
	s.add("a", 0)
	s.Add(fixture.Conversation{Outcome: new(1.0), Meta: `{"task":"a","sensitive":true}`,
		Turns: []fixture.Turn{{Query: "Cancel it", Tools: []fixture.Tool{cancel("A-100")}}}})
	s.want("1 does not cancel an order where passed runs do")
	s.Want("SELECT evidence FROM signals",
		"It never called cancel_order [sensitive], which a passed run of the task did.")
}

func TestAnInferredCauseThatPassedRunsShareExplainsNothing(t *testing.T) {
	const inferred = "2 hands off with nothing changed (inferred)"
	s, handOff := newShop(t), fixture.Tool{Name: "transfer_to_human", Result: "ok"}
	s.add("a", 0, handOff)
	s.add("b", 0, handOff)
	s.want(inferred)
	s.add("c", 1, handOff)
	s.want("")
	s.Want("SELECT explained FROM outcomes", "0")
	s.add("d", 1, cancel("D-100"))
	s.add("e", 1, cancel("E-100"))
	s.want(inferred)
}

func TestInferenceBlamesNoValueThatTheUserAskedFor(t *testing.T) {
	const blamed = "1 sends a payment with a different amount from similar passed runs (inferred)"
	for asked, want := range map[string]string{
		"$1,076.50": "", "$50": blamed, "$11076.5": blamed, "$1076.5, no, make that $50": blamed,
	} {
		s := newShop(t)
		pay := func(reward float64, asked, amount string) {
			s.Add(fixture.Conversation{Outcome: &reward, Turns: []fixture.Turn{{
				Query: "Send my plumber money from savings account ACC-4110: " + asked, Tools: []fixture.Tool{
					{Name: "send_payment", Arguments: `{"account":"ACC-4110","amount":` + amount + "}", Result: "ok"},
				}}}})
		}
		pay(1, "$50", "50")
		pay(0, asked, "1076.5")
		s.want(want)
	}
}

func TestEvidenceAndThePageNameAnInnerField(t *testing.T) {
	s := newShop(t)
	book := func(start string) fixture.Tool {
		return fixture.Tool{Name: "add_event", Arguments: `{"event":{"room":"A","start":` + start + "}}", Result: "ok"}
	}
	s.add("a", 1, book("9"))
	failed := s.add("a", 0, book("10"))
	s.want("1 adds an event with a different event.start from passed runs")
	s.Want("SELECT evidence FROM signals", "In add_event, event.start is 10, and a passed run of the task used 9.")
	pair := fixture.Must(Beside(t.Context(), s.Store, s.Config, failed))(t)
	if got := pair.Rows[0].Failed.Arguments[0]; got != (Argument{"event", `{"room":"A","start":10}`, true}) {
		t.Errorf("%+v", got)
	}
}
