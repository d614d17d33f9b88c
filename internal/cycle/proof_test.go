package cycle_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"whet/internal/capture/posted"
	"whet/internal/change"
	"whet/internal/store"
	"whet/internal/trace"
	"whet/internal/whettest"
	"whet/internal/whettest/fixture"
	"whet/internal/whettest/live"
)

const (
	rule   = "Never promise a delivery date."
	slip   = "It arrives on Monday, I promise."
	halved = "agents: {reed: {holdback: 0.5, trial_horizon: 1ms, triggers: {daily: false, weekly: false}%s}}\n"
)

// shop is an agent with a failure that no detector can see.
type shop struct {
	*live.Workspace
	t *testing.T
	n int
}

// newShop has source report the failure in 67 of 140 conversations that it has read, and puts a rule on trial.
func newShop(t *testing.T, yaml, source string) *shop {
	t.Parallel()
	s := &shop{Workspace: live.New(t, yaml), t: t}
	s.Update(func(tx *store.Tx) error {
		return tx.Run(t.Context(), "UPDATE settings SET value = x'01' WHERE name = 'arm_key'")
	})
	var past []fixture.Conversation
	for i := range 140 {
		turn := fixture.Turn{Query: fmt.Sprint("Where is order ", i), Reply: fmt.Sprint("Order ", i, " left.")}
		if i < 67 {
			turn.Signals = []trace.Signal{{Kind: "policy_breach", Source: source, Evidence: slip,
				Detail: trace.Detail{Cause: map[string]string{trace.SourceCritic: "judged"}[source], Summary: slip}}}
		}
		past = append(past, fixture.Conversation{At: time.Now().Add(-time.Hour), Turns: []fixture.Turn{turn}})
	}
	s.AddAll(past...)
	s.Cycle()
	s.AddRule("", s.Value("SELECT id FROM patterns WHERE kind = 'policy_breach'"), rule)
	return s
}

// talk holds pinned conversations. Without the rule every other one slips, and with it one in twenty.
// It returns their names, and whether each slipped.
func (s *shop) talk(n int) map[string]bool {
	slipped := map[string]bool{}
	var all []fixture.Conversation
	for range n {
		s.n++
		name := fmt.Sprint("chat-", s.n)
		given := fixture.Must(s.App.Briefer().Context(s.t.Context(), fixture.Agent, name, trace.Recipient{}))(s.t)
		reply := fmt.Sprint("Parcel ", s.n, " left.")
		if slipped[name] = s.n%20 == 0 || s.n%2 == 0 && !strings.Contains(given.Text, rule); slipped[name] {
			reply = slip
		}
		all = append(all, fixture.Conversation{Key: name, Turns: fixture.Chat("And "+name+"?", reply)})
	}
	s.AddAll(all...)
	return slipped
}

// report posts a signal for each conversation that slipped, each in other words.
func (s *shop) report(slipped map[string]bool) {
	var items []posted.Item
	for name, did := range slipped {
		if did {
			items = append(items, posted.Signal{Place: posted.Place{Agent: fixture.Agent, Conversation: name},
				Kind: "policy_breach", Evidence: "A date was promised in " + name})
		}
	}
	fixture.Must(s.App.Intake().Post(s.t.Context(), items...))(s.t)
}

// settle lets the horizon pass, and runs a cycle.
func (s *shop) settle() {
	fixture.Check(s.t, s.App.Reload())
	start := time.Now()
	whettest.Eventually(s.t, "the horizon passes", func() bool { return time.Since(start) > 10*time.Millisecond })
	s.Cycle()
}

func (s *shop) want(state string, summary ...string) {
	s.t.Helper()
	s.Want(`SELECT concat_ws(' ', verdict, p.status) FROM trials t JOIN patterns p ON p.id = t.pattern_id`, state)
	whettest.Contains(s.t, s.Value("SELECT summary FROM trials"), summary...)
}

const counts = "SELECT concat_ws(' ', treated + held_back, pending) FROM trials"

func TestWhatNoEvaluatorHasReadIsPending(t *testing.T) {
	s := newShop(t, fmt.Sprintf(halved, ""), trace.SourceAgent)
	slipped := s.talk(120)
	s.settle()
	s.want("undecided addressed", "Pending, and not counted: 120 conversations", "`evaluated: [policy_breach]`")
	s.Want(counts, "0 120")

	s.report(slipped) // failures alone make both arms look hopeless
	s.settle()
	s.want("undecided addressed", "(100%)", "that no evaluator has read")

	var readings []posted.Item
	for name := range slipped {
		readings = append(readings, posted.Reading{Place: posted.Place{Agent: fixture.Agent, Conversation: name}})
	}
	fixture.Must(s.App.Intake().Post(t.Context(), readings...))(t)
	s.settle()
	s.want("effective resolved", "points fewer")
	s.Want(counts, "120 0")
}

func TestAnEvaluatorCanBeDeclaredOnce(t *testing.T) {
	s := newShop(t, fmt.Sprintf(halved, ", evaluated: [rudeness]"), trace.SourceAgent)
	s.report(s.talk(120))
	s.settle()
	s.want("undecided addressed", "Pending")
	s.Configure(fmt.Sprintf(halved, ", evaluated: [policy_breach]"))
	s.settle()
	s.want("effective resolved")
	s.Want(counts, "120 0")
}

// critic finds the slip, and notes which conversations it was shown.
func critic(t *testing.T) (model *whettest.Model, shown func() []string) {
	var (
		mu    sync.Mutex
		texts []string
	)
	model = whettest.NewModel(t, "openai", func(a whettest.Asked) string {
		mu.Lock()
		defer mu.Unlock()
		texts = append(texts, a.Data.Get("turns").Raw)
		return fmt.Sprintf(`{"issue_found":%t,"issue":"It promises.","kind":"policy_breach","quote":%q,`+
			`"rule":"Do not give your word.","confidence":0.9,"duplicate_of":"","conflicts":[]}`,
			strings.Contains(a.Data.Get("turns").Raw, slip), slip)
	})
	return model, func() []string {
		mu.Lock()
		defer mu.Unlock()
		return texts
	}
}

func TestTheCriticReadsBothArmsInOrderUntilThereIsAVerdict(t *testing.T) {
	s := newShop(t, fmt.Sprintf(halved, ""), trace.SourceCritic)
	s.talk(200)
	s.settle()
	s.want("undecided addressed", "200 conversations that the critic has not read", "model_calls: true")

	model, shown := critic(t)
	s.Configure(model.YAML + "budget: {daily_calls: 10}\n" + fmt.Sprintf(halved, ", model_calls: true"))
	fixture.Check(t, s.App.Reload())
	if _, err := s.App.Cycle(nil).RunAll(t.Context()); err == nil || !strings.Contains(err.Error(), "budget") {
		t.Errorf("a spent budget gives %v", err)
	}
	s.Want(counts, "10 190")
	s.Want(`SELECT count(*) FROM (SELECT failed FROM trial_entry ORDER BY assigned_at, conversation_id LIMIT 10)
		WHERE failed IS NOT NULL`, "10")
	if text := strings.Join(shown(), ""); strings.Contains(text, rule) || strings.Contains(text, "treated") {
		t.Errorf("the critic could tell the arms apart: %s", text)
	}

	s.Configure(model.YAML + fmt.Sprintf(halved, ", model_calls: true"))
	fresh := live.Open(t, s.Workspace.Workspace) // as a command, which starts with no pauses
	fresh.Cycle()
	s.want("effective resolved")
	if n := len(shown()); n > 140 {
		t.Errorf("%d of 200 conversations were paid for", n)
	}
	s.Want("SELECT count(*) FROM changes", "1")
}

func TestLogsThatNeverHadTheChangeLeaveItUnexercised(t *testing.T) {
	const everyone = "agents: {reed: {holdback: 0, triggers: {daily: false, weekly: false}%s}}\n"
	s := newShop(t, fmt.Sprintf(everyone, ""), trace.SourceCritic)
	given := fixture.Must(s.App.Briefer().Context(t.Context(), fixture.Agent, "", trace.Recipient{}))(t)
	logs := func(system string) {
		var all []fixture.Conversation
		for range 40 {
			s.n++
			all = append(all, fixture.Conversation{System: system,
				Turns: fixture.Chat(fmt.Sprint("And parcel ", s.n), fmt.Sprint("Parcel ", s.n, " left."))})
		}
		s.AddAll(all...)
		s.settle()
	}
	logs("You are Reed.")
	s.want("unexercised addressed", "known to have had the change")
	s.Want(counts, "0 0")

	logs("You are Reed.\n\n" + given.Text)
	s.want("undecided addressed", "40 turns that the critic has not read")

	model, shown := critic(t)
	s.Configure(model.YAML + fmt.Sprintf(everyone, ", model_calls: true"))
	s.settle()
	s.want("effective resolved", "(observational)", "recurred 0", "73 of them unread")
	if n := len(shown()); n != 20 {
		t.Errorf("the critic read %d conversations", n)
	}
}

func TestADetectorThatIsSwitchedOffClearsNothing(t *testing.T) {
	t.Parallel()
	const agent = "agents: {reed: {holdback: 0, detectors: {truncated: %s}}}"
	s := &shop{Workspace: live.New(t, fmt.Sprintf(agent, "on")), t: t}
	cut := fixture.Turn{Query: "Tell me", Reply: "Once upon", Call: trace.Call{FinishReason: "length"}}
	for range 6 {
		s.Add(fixture.Conversation{At: time.Now().Add(-time.Hour), Turns: []fixture.Turn{cut}})
	}
	s.Cycle()
	s.AddRule("", s.Value("SELECT id FROM patterns WHERE kind = 'truncated'"), rule)
	s.Configure(fmt.Sprintf(agent, "off"))
	s.talk(30)
	s.settle()
	s.want("undecided addressed", "30 turns that the detector truncated has not read")
	s.Configure(fmt.Sprintf(agent, "on"))
	s.settle()
	s.want("undecided addressed")
	s.talk(30)
	s.settle()
	s.want("effective resolved")
}

func TestOutcomesThatComeLateDecideATrial(t *testing.T) {
	t.Parallel()
	s := &shop{Workspace: live.New(t, fmt.Sprintf(halved, "")), t: t}
	fixture.Must(s.App.Clerk().Add(t.Context(), change.Addition{
		Change: trace.Change{Agent: fixture.Agent, Text: rule}, Trial: change.Trial{OnOutcome: true}}))(t)
	slipped := s.talk(150)
	s.settle()
	s.Want("SELECT concat_ws(' ', target, method, verdict, pending) FROM trials", "outcome randomised undecided 150")
	var outcomes []posted.Item
	for name, did := range slipped { // it is the slips that end well, so the rule does harm
		outcomes = append(outcomes, posted.Outcome{Place: posted.Place{Agent: fixture.Agent, Conversation: name},
			Reward: new(map[bool]float64{true: 1}[did])})
	}
	fixture.Must(s.App.Intake().Post(t.Context(), outcomes...))(t)
	s.settle()
	s.Want("SELECT group_concat(operator || ' ' || action, ', ') FROM decisions", "operator approve, whet revert")
	whettest.Contains(t, s.Value("SELECT reason FROM decisions WHERE action = 'revert'"), "Harmful", "poor outcomes")
}
