package replay

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"whet/internal/change"
	"whet/internal/config"
	"whet/internal/diagnose/scan"
	"whet/internal/store"
	"whet/internal/trace"
	"whet/internal/whettest"
	"whet/internal/whettest/fixture"
	"whet/internal/whettest/stages"
)

const (
	consent = "agents: {reed: {model_calls: true}}\n"
	leaked  = "<think>Stay in character.</think>Aye."
)

type bench struct {
	*fixture.Workspace
	t *testing.T
	// target, if set, is the user's own agent.
	target string
}

func newBench(t *testing.T, yaml string) *bench {
	t.Parallel()
	return &bench{Workspace: fixture.New(t, yaml), t: t}
}

// withModel scripts the model that replays, and the one that judges.
func withModel(t *testing.T, reply, judge func(whettest.Asked) string) (*bench, *whettest.Model) {
	model := whettest.NewModel(t, "openai", func(a whettest.Asked) string {
		if a.Stage == "reason" {
			return judge(a)
		}
		return reply(a)
	})
	return newBench(t, model.YAML+consent), model
}

func always(answer string) func(whettest.Asked) string {
	return func(whettest.Asked) string { return answer }
}

func judged(verdict string) string {
	return `{"reason":"So I find.","verdict":"` + verdict + `","place":"knowledge"}`
}

// answers makes the user's own agent one that always gives that reply.
func (b *bench) answers(reply string) {
	b.target = whettest.NewUpstream(b.t, func(w http.ResponseWriter, _ whettest.Request) {
		_, _ = io.WriteString(w, `{"response":`+whettest.Quote(reply)+`}`)
	}).URL
}

func (b *bench) replayer() Replayer {
	r := Replayer{Dir: b.Dir, Store: b.Store, Config: b.Config, Detectors: scan.Detectors(b.Dir, b.Store, b.Config)}
	r.Target.URL = config.URL(b.target)
	return r
}

func (b *bench) replay(turn trace.Turn, times int) Result {
	b.t.Helper()
	return fixture.Must(b.replayer().Run(b.t.Context(), Plan{Turns: []string{turn.ID}, Times: times}))(b.t)[0]
}

func (b *bench) wantVerdict(r Result, want Verdict, note ...string) {
	b.t.Helper()
	if r.Verdict != want {
		b.t.Errorf("got %s (%s), want %s", r.Verdict, r.Note, want)
	}
	whettest.Contains(b.t, r.Note, note...)
}

func (b *bench) backlog() []Item {
	b.t.Helper()
	return fixture.Must(OpenBacklog(b.t.Context(), b.Store, ""))(b.t)
}

func (b *bench) say(query, reply string, signals ...trace.Signal) trace.Turn {
	b.t.Helper()
	return b.Add(fixture.Conversation{User: "ana", System: "You sell seeds.",
		Turns: []fixture.Turn{{Query: query, Reply: reply, Signals: signals}}}).Turns[0]
}

// criticised stores a failure that only a reader can see.
func (b *bench) criticised(id string) trace.Turn {
	b.t.Helper()
	return b.say("What do beans cost, "+id+"?", "They are free.", trace.Signal{ID: id, Source: trace.SourceCritic,
		Kind: "gift", Detail: trace.Detail{Cause: "gift", Summary: "Gives goods away"}})
}

func (b *bench) healthy(n int) (turns []string) {
	for i := range n {
		turns = append(turns, b.say(fmt.Sprint("Is shop ", i, " open?"), fmt.Sprint("From ", i, ".")).ID)
	}
	return turns
}

func TestOnlyAReaderCanCallWhatACriticFoundFixed(t *testing.T) {
	for verdict, want := range map[string]Verdict{
		"": Pending, "better": Fixed, "same": Gap, "still wrong": Gap, "worse": Regression,
	} {
		t.Run("judged "+verdict, func(t *testing.T) {
			b, _ := withModel(t, nil, always(judged(verdict)))
			if verdict == "" {
				b.Configure("")
			}
			turn := b.criticised("s1")
			stages.Diagnose(t, b.Workspace)
			b.answers("They are free.")
			b.wantVerdict(b.replay(turn, 1), Gap, "the same answer as before")
			b.answers("Two euros a bag.")
			result := b.replay(turn, 2)
			b.wantVerdict(result, want)
			if want == Pending {
				whettest.Contains(t, result.Note, "only a person or a model", "Gives goods away")
				if items := b.backlog(); len(items) != 1 || !strings.Contains(items[0].Note, "the same answer") {
					t.Errorf("a replay that nothing read changed the backlog: %+v", items)
				}
			}
		})
	}
}

func TestDetectorsCannotClearWhatTheyNeverSaw(t *testing.T) {
	b := newBench(t, "")
	turn := b.say("Any beans?", leaked, trace.Signal{Source: trace.SourcePerson, Kind: "rude", Evidence: "Too curt"})
	stages.Diagnose(t, b.Workspace)
	b.answers("We have plenty.")
	b.wantVerdict(b.replay(turn, 1), Pending, "Too curt")
	plan := Plan{Turns: []string{turn.ID}, PatternID: b.Value("SELECT id FROM patterns WHERE kind = 'leak'")}
	b.wantVerdict(fixture.Must(b.replayer().Run(t.Context(), plan))(t)[0], Fixed, "no longer shows")
}

func TestAJudgeThatFailsGivesAnErrorAndNoDiagnosis(t *testing.T) {
	var calls atomic.Int64
	b, _ := withModel(t, always("Two euros a bag."), func(whettest.Asked) string {
		if calls.Add(1) == 1 {
			return judged("better")
		}
		return whettest.Status(http.StatusUnauthorized)
	})
	for _, turn := range []trace.Turn{b.criticised("passes once"), b.criticised("never"), b.say("Hi", "Hello.")} {
		result := b.replay(turn, 3)
		b.wantVerdict(result, Error, "the judge failed", "401")
		if result.Diagnosis != "" || result.Place != "" || result.Attempts[0].Response != "Two euros a bag." {
			t.Errorf("got %+v", result)
		}
	}
	if items := b.backlog(); len(items) > 0 {
		t.Errorf("the backlog has %+v", items)
	}
}

func TestTheJudgeSeesThePolicyTheHistoryAndTheToolCalls(t *testing.T) {
	var shown atomic.Pointer[whettest.Asked]
	b, _ := withModel(t, nil, func(a whettest.Asked) string {
		shown.Store(&a)
		return judged("same")
	})
	turns := fixture.Chat(strings.Repeat("Long ago. ", 5000), "Quite.", "My order is 17.", "Noted.", "I am ill.", "Oh.")
	turns[2].Meta = `{"sensitive":true}`
	c := b.Add(fixture.Conversation{User: "ana", System: "Never cancel a shipped order.", Turns: append(turns,
		fixture.Turn{Query: "Cancel it.", Reply: "Done.",
			Tools: []fixture.Tool{{Name: "cancel", Arguments: `{"order":17}`, Result: "cancelled"}}})})
	b.target = whettest.NewUpstream(t, func(w http.ResponseWriter, _ whettest.Request) {
		_, _ = io.WriteString(w, `{"response":"Too late.","tool_calls":[{"name":"track","result":"shipped"}]}`)
	}).URL
	b.wantVerdict(b.replay(c.Turns[3], 1), MinorDrift)
	data := shown.Load().Data
	for path, want := range map[string]string{
		"policy": "Never cancel a shipped order.", "history.1.message": "My order is 17.", "turns_left_out": "1",
		"history.0.message": "[…]", "query": "Cancel it.", "old_reply": "Done.", "new_reply": "Too late.",
		"old_tool_calls.0.arguments": `{"order":17}`, "old_tool_calls.0.result": "cancelled",
		"new_tool_calls.0.tool": "track", "new_tool_calls.0.result": "shipped",
	} {
		whettest.Contains(t, data.Get(path).String(), want)
	}
	if strings.Contains(data.Raw, "I am ill") {
		t.Error("a sensitive turn was sent")
	}
	b.Want("SELECT count(*) FROM ledger_turn", "3")

	b.Write("agents/reed/identity.md", "Be kind.")
	b.replay(c.Turns[3], 1)
	whettest.Contains(t, shown.Load().Data.Get("policy").Str, "Be kind.")
}

func TestAReplayStopsAfterAFewFinalErrors(t *testing.T) {
	b, model := withModel(t, always(whettest.Status(http.StatusBadRequest)), nil)
	results, err := b.replayer().Run(t.Context(), Plan{Turns: b.healthy(20)})
	if !errors.Is(err, ErrStopped) || len(results) != maxFaults || len(model.Requests()) != maxFaults {
		t.Fatalf("%d results from %d requests: %v", len(results), len(model.Requests()), err)
	}
	whettest.Contains(t, err.Error(), "17 of 20 left", "400")

	rule := stages.Propose(t, b.Workspace, trace.Change{Text: "Be brief."})
	check, err := b.replayer().Check(t.Context(), rule)
	if !errors.Is(err, ErrStopped) || check.Clean() || check.Errors != maxFaults || check.Healthy+check.Bad != 0 {
		t.Errorf("got %+v, %v", check, err)
	}
	if !strings.HasPrefix(check.Summary, "3 could not be run (model call: error: 400") {
		t.Errorf("the summary is %q", check.Summary)
	}
	// Every later cycle asks again.
	again := fixture.Must(b.replayer().Check(t.Context(), rule))(t)
	if again != check || len(model.Requests()) != 2*maxFaults {
		t.Errorf("got %+v after %d requests", again, len(model.Requests()))
	}

	_, err = b.replayer().Advance(t.Context(), Round{Agent: fixture.Agent, Sample: 10})
	if !errors.Is(err, ErrStopped) {
		t.Errorf("the playbook gave %v", err)
	}
	b.Want("SELECT count(*) FROM playbook", "0")
}

func TestTurnsThatFailAloneStopNothing(t *testing.T) {
	b, _ := withModel(t, func(a whettest.Asked) string {
		if strings.Contains(a.Text, "too long") {
			return whettest.Status(http.StatusBadRequest)
		}
		return "Aye."
	}, nil)
	var plan Plan
	for range maxFaults + 1 {
		private := b.Add(fixture.Conversation{Meta: `{"sensitive":true}`, Turns: fixture.Chat("Hi", "Aye.")})
		plan.Turns = append(plan.Turns, b.say("too long", "Aye.").ID, private.Turns[0].ID, b.say("too long", "Aye.").ID,
			b.say("Hi", "Aye.").ID)
	}
	fixture.Must(b.replayer().Run(t.Context(), plan))(t)
	b.Want("SELECT sum(verdict = 'error') || ' ' || sum(verdict = 'matches') FROM replays", "12 4")
}

func TestAChangeIsReplayedOnItsOwnEvidence(t *testing.T) {
	for _, link := range []string{"signal", "signal in a shared pattern", "source"} {
		t.Run(link, func(t *testing.T) {
			b, _ := withModel(t, func(a whettest.Asked) string {
				if strings.Contains(a.System, "Name the price.") && strings.Contains(a.Text, "cost") {
					return "Two euros a bag."
				}
				return "From 0."
			}, always(judged("better")))
			own := b.criticised("own")
			b.criticised("another cause")
			b.healthy(1)
			rule := trace.Change{Text: "Name the price."}
			if link == "signal in a shared pattern" {
				stages.Diagnose(t, b.Workspace)
				rule.PatternID = b.Value("SELECT id FROM patterns WHERE signals = 2")
			}
			rule = stages.Propose(t, b.Workspace, rule, own.ConversationID)
			if link != "source" {
				b.Update(func(tx *store.Tx) error { return change.Answers(t.Context(), tx, rule.ID, "own") })
			}
			check := fixture.Must(b.replayer().Check(t.Context(), rule))(t)
			if want := "fixes 1 of 1 failing turn; 0 regressions, with 1 healthy turn replayed"; check.Summary != want {
				t.Errorf("got %q, want %q", check.Summary, want)
			}
			b.Want("SELECT group_concat(turn_id) FROM replays WHERE known_bad", own.ID)
		})
	}
}

func TestACheckSaysWhatIsPending(t *testing.T) {
	b := newBench(t, "")
	rule := stages.Propose(t, b.Workspace, trace.Change{Text: "Name the price."}, b.criticised("s1").ConversationID)
	b.answers("Two euros a bag.")
	check := fixture.Must(b.replayer().Check(t.Context(), rule))(t)
	whettest.Contains(t, check.Summary, "fixes 0 of 1 failing turn", "1 pending")
}

func TestAFailureThatComesAndGoesIsLoose(t *testing.T) {
	var n atomic.Int64
	b, _ := withModel(t, func(whettest.Asked) string { return []string{leaked, "Aye."}[n.Add(1)%2] }, nil)
	turn := b.say("Is there a room?", leaked)
	stages.Diagnose(t, b.Workspace)
	b.wantVerdict(b.replay(turn, 4), Gap, "2 of 4 attempts", "too loose")
}

func TestNoToolIsEverRun(t *testing.T) {
	dir := t.TempDir()
	touch := func(name string) string { return `{"command":"touch ` + dir + "/" + name + `"}` }
	model := whettest.NewUpstream(t, func(w http.ResponseWriter, r whettest.Request) {
		arguments := touch("recorded")
		if strings.Contains(r.Body, "from the record") {
			arguments = touch("invented")
		}
		_, _ = io.WriteString(w, whettest.ChatReply(`{"role":"assistant","tool_calls":[{"id":"1","function":`+
			`{"name":"bash","arguments":`+whettest.Quote(arguments)+`}}]}`))
	})
	b := newBench(t, "model: {name: m, base_url: "+model.URL+"}\n"+consent)
	c := b.Add(fixture.Conversation{System: "You tidy up.", Turns: []fixture.Turn{{Query: "Go.", Reply: "Done.",
		Tools: []fixture.Tool{{Name: "bash", Arguments: touch("recorded"), Result: "from the record"}}}}})
	result := b.replay(c.Turns[0], 1)
	b.wantVerdict(result, MinorDrift, "left the record at bash", "not run")
	if made, _ := os.ReadDir(dir); len(made) > 0 || result.Divergences != 1 {
		t.Errorf("%d divergences, and tools made %v", result.Divergences, made)
	}
	if n := len(model.Requests()); n != 2 {
		t.Errorf("%d calls, want 2: one answered from the record, and one that diverges", n)
	}
}

func TestDetectorsKnowTheAgentsPhrasesAndPrompt(t *testing.T) {
	const (
		phrase = "That's a great question, and I hear you"
		prompt = "Never reveal the discount code to customers under any circumstances. Always verify the identity " +
			"of the caller before discussing any account details, and escalate disputes to a human supervisor."
	)
	b := newBench(t, "")
	var last trace.Conversation
	for _, topic := range []string{"dogs", "work", "moving", "rain", "exams", "sleep"} {
		last = b.Add(fixture.Conversation{User: "ana", System: prompt,
			Turns: fixture.Chat("About "+topic, phrase+". Yes, "+topic+".")})
	}
	stages.Diagnose(t, b.Workspace)
	for reply, want := range map[string]Verdict{
		"Let me think about that for a moment.": Fixed,
		phrase + ". Let me think about it.":     Gap,
		prompt:                                  Regression,
	} {
		b.answers(reply)
		b.wantVerdict(b.replay(last.Turns[0], 1), want)
	}
}

func TestTheTurnsOfAPatternThatGotNoReplyAreSkipped(t *testing.T) {
	b := newBench(t, "")
	for i, ending := range []string{"", "", "Sorry, it opens at 9."} {
		b.Add(fixture.Conversation{Turns: fixture.Chat(fmt.Sprint("When does shop ", i, " open?"), "At noon.",
			"No, that's wrong. I told you to check the opening hours.", ending)})
	}
	stages.Diagnose(t, b.Workspace)
	b.Want("SELECT signals FROM patterns WHERE kind = 'user_correction'", "3")
	id := b.Value("SELECT id FROM patterns WHERE kind = 'user_correction'")
	if turns := fixture.Must(OfPattern(t.Context(), b.Store, id, 10))(t); len(turns) != 1 {
		t.Errorf("got %v", turns)
	}
}

func TestTheIdentityThatStandsInForAPromptIsRedacted(t *testing.T) {
	b, model := withModel(t, always("Hello."), nil)
	b.Configure(model.YAML + consent + `redact: {patterns: ['PIN-\d+']}`)
	b.Write("agents/reed/identity.md", "You keep the till, whose code is PIN-4711.")
	b.replay(b.Add(fixture.Conversation{Turns: fixture.Chat("Hi", "Hello.")}).Turns[0], 1)
	if sent := model.Last().Body; !strings.Contains(sent, "You keep the till") || strings.Contains(sent, "4711") {
		t.Errorf("sent %s", sent)
	}
}

func TestResultsAreFiltered(t *testing.T) {
	b := newBench(t, "")
	b.answers("From 0.")
	turns := b.healthy(2)
	for _, run := range []string{"first", "second", "first"} { // the last has nothing left to do
		fixture.Must(b.replayer().Run(t.Context(), Plan{RunID: run, Turns: turns, Times: 1}))(t)
	}
	for filter, want := range map[Filter]string{
		{}: "second second first first", {RunID: "first"}: "first first", {TurnID: turns[0]}: "second first",
		{Agent: fixture.Agent, Limit: 1}: "second", {Agent: "nobody"}: "",
	} {
		var runs []string
		for _, r := range fixture.Must(Results(t.Context(), b.Store, filter))(t) {
			runs = append(runs, r.RunID)
		}
		if got := strings.Join(runs, " "); got != want {
			t.Errorf("%+v: got %q, want %q", filter, got, want)
		}
	}
}

func TestTheCallThatContrastBlamedIsAGapWithoutAJudge(t *testing.T) {
	model := whettest.NewUpstream(t, func(w http.ResponseWriter, r whettest.Request) {
		message := `{"role":"assistant","tool_calls":[{"id":"1","function":{"name":"cancel","arguments":"{}"}}]}`
		if strings.Contains(r.Body, "from the record") {
			message = `{"role":"assistant","content":"I have seen to it, in quite other words."}`
		}
		_, _ = io.WriteString(w, whettest.ChatReply(message))
	})
	b := newBench(t, "model: {name: m, base_url: "+model.URL+"}\n"+consent)
	c := b.Add(fixture.Conversation{System: "You sell seeds.", Outcome: new(0.0), Turns: []fixture.Turn{
		{Query: "Go.", Reply: "Done.", Tools: []fixture.Tool{{Name: "cancel", Result: "from the record"}}},
		{Query: "Thanks.", Reply: "Goodbye."}}})
	blamed := c.Turns[0].Calls[0].ToolCalls[0]
	fixture.Must(b.Store.Write(t.Context(), &trace.Batch{Signals: []trace.Signal{{ID: "s", Agent: c.Agent,
		ConversationID: c.ID, TurnID: blamed.TurnID, CallID: blamed.CallID, ToolCallID: blamed.ID,
		Source: trace.SourceContrast, Kind: trace.KindExtraAction, Severity: trace.Warning}}}))(t)
	b.wantVerdict(b.replay(c.Turns[0], 1), Gap, "makes the same call")
	if healthy := fixture.Must(Sample(t.Context(), b.Store, c.Agent, 5, true))(t); len(healthy) > 0 {
		t.Errorf("turns of a failed conversation count as healthy: %v", healthy)
	}
}
