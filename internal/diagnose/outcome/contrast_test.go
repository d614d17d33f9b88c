package outcome

import (
	"strconv"
	"strings"
	"testing"

	"whet/internal/config"
	"whet/internal/trace"
)

// runOf reads calls written as `tool {arguments}`. One that starts with ! gave an error.
func runOf(calls ...string) *Run {
	call := trace.Call{ID: "call"}
	for i, text := range calls {
		text, isError := strings.CutPrefix(text, "!")
		name, arguments, _ := strings.Cut(text, " ")
		call.ToolCalls = append(call.ToolCalls,
			trace.ToolCall{ID: strconv.Itoa(i), Name: name, Arguments: arguments, IsError: isError})
	}
	return NewRun(trace.Conversation{Turns: []trace.Turn{{Calls: []trace.Call{call}}}}, effectByName)
}

func titles(differences []Difference) string {
	var all []string
	for _, d := range differences {
		all = append(all, d.title("they"))
	}
	return strings.Join(all, "; ")
}

func TestContrast(t *testing.T) {
	const (
		cancelA, cancelB = `cancel_order {"order_id":"A"}`, `cancel_order {"order_id":"B"}`
		handOff          = `transfer_to_human {"summary":"Help"}`
	)
	refund := func(rest string) string { return `refund_order {"order_id":"A",` + rest + "}" }
	type calls = []string
	for name, c := range map[string]struct {
		failed calls
		passed []calls
		want   string
	}{
		"extra":   {calls{cancelA, cancelB}, []calls{{cancelA}}, "cancels an order that they keep"},
		"missing": {calls{cancelA}, []calls{{cancelA, cancelB}}, "does not cancel an order where they do"},
		"wrong": {calls{refund(`"amount":9`)}, []calls{{refund(`"amount":8`)}},
			"refunds an order with a different amount from they"},
		"an inner field": {calls{refund(`"to":{"bank":{"city":"a"},"name":"x"}`)},
			[]calls{{refund(`"to":{"bank":{"city":"b"},"name":"x"}`)}},
			"refunds an order with a different to.bank.city from they"},
		"keys that are data": {calls{refund(`"items":{"SKU-17":1}`)}, []calls{{refund(`"items":{"SKU-17":2}`)}},
			"refunds an order with different items from they"},
		"wrong record": {calls{cancelB}, []calls{{cancelA}}, "cancels an order with a different order_id from they"},
		"twice": {calls{refund(`"amount":8`), refund(`"amount":8`)}, []calls{{refund(`"amount":8`)}},
			"refunds an order more often than they do"},
		"a setting twice":   {calls{`set_plan {"n":1}`, `set_plan {"n":1}`}, []calls{{`set_plan {"n":1}`}}, ""},
		"an error":          {calls{"!" + cancelA}, []calls{{}}, ""},
		"an error for it":   {calls{"!" + cancelA}, []calls{{cancelA}}, "does not cancel an order where they do"},
		"reading":           {calls{`get_order {"id":1}`}, []calls{{`search {"q":2}`}}, ""},
		"order of calls":    {calls{cancelB, cancelA}, []calls{{cancelA, cancelB}}, ""},
		"any passed did it": {calls{cancelA}, []calls{{}, {cancelA, cancelB}}, ""},
		"spelling": {calls{refund(`"amount":8.50,"items":[2,1],"fast":false,"to":{"id":"X","seen":1}`)},
			[]calls{{refund(`"to":"{\"id\":\"x\"}","items":[1,2],"amount":"8.5"`)}}, ""},
		"free text": {calls{refund(`"note":"Sorry","reason":"late","idempotency_key":"1"`)},
			[]calls{{refund(`"note":"Bye","reason":"delayed","idempotency_key":"2"`)}}, ""},
		"a reason that is agreed on": {calls{refund(`"reason":"a"`)},
			[]calls{{refund(`"reason":"b"`)}, {refund(`"reason":"b"`)}},
			"refunds an order with a different reason from they"},
		"they disagree": {calls{refund(`"card":"c"`)}, []calls{{refund(`"card":"a"`)}, {refund(`"card":"b"`)}}, ""},
		"a hand-off instead": {calls{handOff}, []calls{{cancelA}},
			"hands off where they do the job themselves; does not cancel an order where they do"},
		"a hand-off besides":  {calls{cancelA, handOff}, []calls{{}}, "cancels an order that they keep"},
		"no hand-off":         {calls{}, []calls{{handOff}}, "does not hand off where they do"},
		"an optional handoff": {calls{handOff}, []calls{{}, {handOff}}, ""},
	} {
		var passed []*Run
		for _, p := range c.passed {
			passed = append(passed, runOf(p...))
		}
		if _, differences := Contrast(runOf(c.failed...), passed); titles(differences) != c.want {
			t.Errorf("%s: got %q, want %q", name, titles(differences), c.want)
		}
	}
}

func TestInactionNeedsASignThatAChangeWasCalledFor(t *testing.T) {
	changed := runOf(`ship_it {}`, `send_invoice {}`)
	for want, differences := range map[string][]Difference{
		"":                               append(Inaction(runOf(`get_order {}`), nil), Inaction(changed, nil)...),
		"hands off with nothing changed": Inaction(runOf(`escalate {}`), nil),
		"changes nothing, once a tool has refused a change":               Inaction(runOf(`!send_invoice {}`), nil),
		"changes nothing, where other attempts at the task make a change": Inaction(runOf(), []*Run{changed}),
	} {
		if got := titles(differences); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestEffectByName(t *testing.T) {
	for want, names := range map[config.Effect]string{
		config.Reads:    "getOrder mcp__shop__list_orders refund_status get_transfer_agent TodoWrite run_query",
		config.Changes:  "cancelOrder orders.create update_status transfer_money set_search_filter Write",
		config.HandsOff: "transfer_to_human_agents escalate_ticket handoff",
		"":              "customer refuel_data",
	} {
		for name := range strings.FieldsSeq(names) {
			if got := effectByName(name); got != want {
				t.Errorf("%s: got %q, want %q", name, got, want)
			}
		}
	}
}
