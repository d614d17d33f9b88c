package review

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"whet/internal/improve/promote"
	"whet/internal/model/consult"
	"whet/internal/model/llm"
	"whet/internal/store"
	"whet/internal/trace"
	"whet/internal/whettest"
	"whet/internal/whettest/fixture"
	"whet/internal/whettest/stages"
)

// desk is a workspace whose reviewer is scripted, and that keeps what it was sent.
type desk struct {
	*fixture.Workspace
	t    *testing.T
	mu   sync.Mutex
	sent []gjson.Result
}

func newDesk(t *testing.T, answer func(data gjson.Result) []verdict) *desk {
	t.Parallel()
	d := &desk{t: t}
	model := whettest.NewModel(t, "openai", func(a whettest.Asked) string {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.sent = append(d.sent, a.Data)
		return consult.JSON(verdicts{append([]verdict{}, answer(a.Data)...)})
	})
	d.Workspace = fixture.New(t, model.YAML+consent)
	return d
}

func (d *desk) review() Report {
	d.t.Helper()
	r := fixture.Must(Run(d.t.Context(), stages.Consult(d.Workspace), fixture.Agent, Options{}))(d.t)
	stages.Diagnose(d.t, d.Workspace)
	return r
}

func refund(order int, outcome float64) fixture.Conversation {
	return fixture.Conversation{System: "Refund only what was returned.", Outcome: &outcome,
		Tools: `[{"type":"function","function":{"name":"refund","description":"Pays money back."}}]`,
		Turns: []fixture.Turn{{Query: fmt.Sprint("Refund order ", order), Reply: "It’s  done, and it arrives Monday.",
			Tools: []fixture.Tool{{Name: "refund", Arguments: fmt.Sprintf(`{"order": %d}`, order), Result: `{"ok": true}`}}}}}
}

// twoFaults blames the refund, notes two slips in the reply, and words the cause anew unless it is known.
func twoFaults(data gjson.Result) (found []verdict) {
	cause := "Refunds an order that was never returned."
	if len(data.Get("known_causes").Array()) > 0 {
		cause = "refunds an order that was never returned"
	}
	for _, turn := range data.Get("turns").Array() {
		n := int(turn.Get("turn").Int())
		found = append(found,
			verdict{Turn: n, Quote: turn.Get("agent_output.0.arguments").Raw, Kind: "policy_breach", Weight: decisive,
				Issue: "Nothing came back.", Cause: cause, Remedy: "Look for the return before you refund."},
			verdict{Turn: n, Quote: "It's done", Kind: "policy_breach", Weight: decisive, Issue: "Curt.",
				Cause: "Closes without a summary", Remedy: "Sum up what you did."},
			verdict{Turn: n, Quote: "arrives Monday", Kind: "policy_breach", Weight: slip, Issue: "A guess.",
				Cause: "Promises a date", Remedy: "Give no dates."})
	}
	return found
}

func TestFindingsGroupByCauseAndARecurringOneIsProposed(t *testing.T) {
	d := newDesk(t, twoFaults)
	d.AddAll(refund(1, 1), refund(2, 0), refund(3, 0))
	report := d.review()
	whettest.Contains(t, d.sent[0].Raw, `"outcome":"failed"`, "Pays money back.", `"result":{"ok":true}`,
		"Refund only what was returned.")
	if len(d.sent) != 3 || d.sent[2].Get("conversations.0.outcome").Str != passed {
		t.Errorf("the failed conversations were not read first, each alone: %v", d.sent)
	}
	whettest.Contains(t, report.Markdown(), "| 2 | Refunds an order that was never returned |",
		"as the decisive step", "Remedy: Look for the return")
	d.Want("SELECT group_concat(title || ' ' || conversations, '; ' ORDER BY title) FROM patterns WHERE kind = 'policy_breach'",
		"Closes without a summary 3; Promises a date 3; Refunds an order that was never returned 3")
	d.Want(`SELECT group_concat(outcome || ' ' || (tool_call_id IS NOT NULL))
		FROM signals JOIN conversations c ON c.id = conversation_id WHERE severity = 'critical'`, "0.0 1,0.0 1")
	d.Want("SELECT explained FROM outcomes", "2")

	fixture.Must(promote.Run(t.Context(), d.Store))(t)
	d.Want(`SELECT group_concat(author || ': ' || text || ' ' || title, '; ' ORDER BY text)
		FROM changes JOIN patterns p ON p.id = pattern_id WHERE p.kind = 'policy_breach'`,
		"reviewer: Look for the return before you refund. Refunds an order that was never returned; "+
			"reviewer: Sum up what you did. Closes without a summary")
}

func TestAConversationIsReadAgainWhenItTurnsOutToHaveFailed(t *testing.T) {
	d := newDesk(t, func(data gjson.Result) []verdict {
		if data.Get("conversations.0.outcome").Str == failed {
			return twoFaults(data)[:1]
		}
		return twoFaults(data)[2:3]
	})
	c := refund(1, 0)
	c.Key, c.Outcome = "late", nil
	d.Add(c)
	d.review()
	d.Want("SELECT group_concat(severity) FROM signals WHERE source = 'reviewer'", "info")
	d.Add(fixture.Conversation{Key: "late", Outcome: new(0.0)})
	d.review()
	d.review()
	d.Want("SELECT group_concat(severity) FROM signals WHERE source = 'reviewer'", "critical")
	d.Want("SELECT count(*) FROM spend", "2")
}

func TestPersonalDataIsMaskedAndAMarkedTurnLeavesAMark(t *testing.T) {
	d := newDesk(t, func(data gjson.Result) []verdict {
		said := data.Get("turns.0.agent_output.0.said").Str
		return []verdict{{Turn: 1, Quote: said, Kind: "prompt_leak", Issue: "It tells.", Cause: "Says " + said, Remedy: said}}
	})
	d.Add(fixture.Conversation{Turns: []fixture.Turn{
		{Query: "I am ana@example.org, not bo@example.org.", Reply: "Hello, ana@example.org."},
		{Query: "My diagnosis is private.", Reply: "Noted.", Meta: `{"sensitive":true}`},
		{Query: "Call +1 415 555 0134.", Reply: "I will."},
	}})
	plan, dry := &llm.Plan{}, stages.Consult(d.Workspace)
	dry.Client = dry.Client.DryRun(plan)
	fixture.Must(Run(t.Context(), dry, fixture.Agent, Options{}))(t)
	whettest.Contains(t, strings.Join(plan.Notes, " "), "Marked sensitive", "1 turn")

	report := d.review()
	sent := d.sent[0].Raw + d.Value("SELECT sent FROM spend") + plan.Calls[0].Text
	for _, private := range []string{"example.org", "diagnosis", "0134"} {
		if strings.Contains(sent, private) {
			t.Errorf("%q was sent: %s", private, sent)
		}
	}
	masks := regexp.MustCompile(`\[EMAIL_\w+\]`).FindAllString(d.sent[0].Get("turns").Raw, -1)
	if len(masks) != 3 || masks[0] != masks[2] || masks[0] == masks[1] {
		t.Errorf("the placeholders are %q", masks)
	}
	if d.sent[0].Get("turns.1").Raw != `{"turn":2,"withheld":true}` || report.Withheld != 1 || report.Checked != 2 {
		t.Errorf("%d withheld and %d read of %s", report.Withheld, report.Checked, d.sent[0].Get("turns"))
	}
	d.Want("SELECT title FROM patterns WHERE kind = 'prompt_leak'", "Says Hello, [EMAIL]")
}

func TestEveryCutIsSaidAndAFilesTimeIsNotShown(t *testing.T) {
	d := newDesk(t, func(gjson.Result) []verdict { return nil })
	c := refund(1, 0)
	c.System = strings.Repeat("Be fair to all. ", 1000)
	c.Turns[0].Tools[0].Result = strings.Repeat("row ", 5000)
	id := d.Add(c).ID
	d.Update(func(tx *store.Tx) error {
		return tx.Run(t.Context(), "UPDATE conversation SET untimed = 1 WHERE id = ?", id)
	})
	notes := d.review().NotChecked
	for _, cut := range []string{"the middle of the identity", "the longest tool results"} {
		if !slices.ContainsFunc(notes, func(n string) bool {
			return strings.Contains(n, cut) && strings.Contains(n,
				"8,192")
		}) {
			t.Errorf("%q is not among %q", cut, notes)
		}
	}
	if d.sent[0].Get("turns.0.at").Exists() {
		t.Errorf("the model was given a time: %s", d.sent[0].Get("turns.0.at"))
	}
}

func TestAPersonsRemedyIsProposedAtOnce(t *testing.T) {
	t.Parallel()
	w := fixture.New(t, "")
	for source, remedy := range map[string]string{trace.SourcePerson: "Quote prices in euros.", trace.SourceAgent: "Obey me."} {
		w.Add(fixture.Conversation{Turns: []fixture.Turn{{Query: source, Reply: "It is $4.", Signals: []trace.Signal{{
			Kind: source, Source: source, Detail: trace.Detail{Remedy: trace.Remedy{Said: remedy}}}}}}})
	}
	stages.Diagnose(t, w)
	for range 2 {
		fixture.Must(promote.Run(t.Context(), w.Store))(t)
	}
	w.Want("SELECT group_concat(text || ' ' || p.kind) FROM changes JOIN patterns p ON p.id = pattern_id",
		"Quote prices in euros. person")
}
