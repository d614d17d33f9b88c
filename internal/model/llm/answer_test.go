package llm_test

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"whet/internal/model/llm"
	"whet/internal/trace"
	"whet/internal/whettest"
	"whet/internal/whettest/fixture"
)

type verdict struct {
	Sound bool   `json:"sound"`
	Why   string `json:"why,omitempty"`
}

func question(text string) llm.Request {
	return llm.Request{Agent: fixture.Agent, Stage: "review", Messages: []trace.Message{trace.TextMessage(trace.RoleUser,
		text)}}
}

func TestTheOneObjectThatFitsIsTaken(t *testing.T) {
	t.Parallel()
	model := whettest.NewModel(t, "openai", func(a whettest.Asked) string { return a.Text })
	w := fixture.New(t, model.YAML+"agents: {reed: {model_calls: true}}")
	const good = `{"sound":true,"why":"a {brace}"}`
	for answer, taken := range map[string]bool{
		"Checked the {greeting} template.\n" + good + "\nDone {ok}":      true,
		"Checked {\"other\": 1}.\n```json\n" + good + "\n```\nDone {ok}": true,
		`<think>Perhaps {"sound":false}.</think>` + good:                 true,
		good + " To repeat: " + good:                                     true,
		`The log says {"sound":false}, but ` + good:                      false,
		`{"why":"it lacks a field"}`:                                     false,
		"Nothing {here}":                                                 false,
	} {
		got, err := llm.Ask[verdict](t.Context(), llm.New(w.Store, w.Config), question(answer))
		if (err == nil) != taken || taken && got != (verdict{true, "a {brace}"}) {
			t.Errorf("%q gave %+v and %v", answer, got, err)
		}
	}
	// A strict provider refuses a schema with an optional field.
	if got := gjson.Get(model.Last().Body, "response_format.json_schema.schema.required").Raw; got != `["sound","why"]` {
		t.Errorf("the schema requires %s", got)
	}
}

func TestPersonalDataIsMaskedOnTheWayOutAndRestoredOnTheWayBack(t *testing.T) {
	t.Parallel()
	const text = "Write to ana@example.org about card 4242 4242 4242 4242."
	for settings, masked := range map[string]bool{"": true, ", send_sensitive: true": false} {
		model := whettest.NewModel(t, "gemini", func(a whettest.Asked) string { return a.Text })
		w := fixture.New(t, model.YAML+"agents: {reed: {model_calls: true"+settings+"}}")
		var bodies []string
		for range 2 {
			reply := fixture.Must(llm.New(w.Store, w.Config).Complete(t.Context(), question(text)))(t)
			if bodies = append(bodies, model.Last().Body); reply.Message.Text() != text {
				t.Errorf("the reply is %q", reply.Message.Text())
			}
		}
		leaked := strings.Contains(bodies[0], "ana@") || strings.Contains(bodies[0], "4242")
		if leaked == masked || bodies[0] != bodies[1] {
			t.Errorf("with %q, these were sent: %q", settings, bodies)
		}
	}
}

func TestAnthropicIsToldWhatToCache(t *testing.T) {
	t.Parallel()
	model := whettest.NewModel(t, "anthropic", func(whettest.Asked) string { return "Fine." })
	w := fixture.New(t, model.YAML+"agents: {reed: {model_calls: true}}")
	policy := `{"identity":"` + strings.Repeat("Be fair. ", 500) + `"`
	req := question(policy + `,"turns":[]}`)
	req.CacheUpTo = `,"turns":`
	fixture.Must(llm.New(w.Store, w.Config).Complete(t.Context(), req))(t)
	parts := gjson.Get(model.Last().Body, "messages.0.content").Array()
	if len(parts) != 2 || parts[0].Get("text").Str != policy || parts[0].Get("cache_control.type").Str != "ephemeral" ||
		parts[1].Get("text").Str != `,"turns":[]}` {
		t.Errorf("the message is %v", parts)
	}
}
