package block_test

import (
	"slices"
	"testing"

	"whet/internal/agent"
	"whet/internal/capture/block"
	"whet/internal/detect/check"
	"whet/internal/trace"
)

func TestACheckOnTheSchemaNamesTheToolsArguments(t *testing.T) {
	known := check.Check{Tool: check.AnyTool, Mode: check.Block, Message: "Use declared names.",
		Forbid: "args.exists(name, !(name in schema.properties))"}
	entry := trace.Entry{Change: trace.Change{ID: "c_1", Kind: trace.ChangeCheck, Text: known.Text(),
		Audience: trace.Everyone}}
	state := &agent.State{Versions: map[string]trace.Version{"reed": {Entries: []trace.Entry{entry}}}}
	checks := block.For(state, block.Conversation{Agent: "reed"})
	const schema = `{"properties":{"city":{},"days":{}}}`

	v := checks.Judge(check.Input{Tool: "weather", Arguments: `{"town":"Ely"}`, Schema: schema}, nil, false)
	if want := []string{known.Message, "The arguments of weather are: city, days."}; !slices.Equal(v.Messages(), want) {
		t.Errorf("got %q", v.Messages())
	}
	if v := checks.Judge(check.Input{Tool: "weather", Arguments: `{"city":"Ely"}`, Schema: schema}, nil, true); v.Blocked {
		t.Errorf("a good call was blocked: %q", v.Messages())
	}
	if v := checks.Judge(check.Input{Tool: "other", Arguments: `{"a":1}`}, nil, false); v.Blocked || len(v.Failures) != 1 {
		t.Errorf("an undeclared tool should be an error and no breach: %+v", v)
	}
}
