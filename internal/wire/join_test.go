package wire

import (
	"bufio"
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// The proxy's tests join what providers usually send. These are the odd streams.
func TestOddStreamsAreJoined(t *testing.T) {
	call := func(index int, fields string) string {
		return fmt.Sprintf(`{"choices":[{"index":0,"delta":{"tool_calls":[{"index":%d,%s}]}}]}`, index, fields)
	}
	named := func(index int, id, name, arguments string) string {
		return call(index, fmt.Sprintf(`"id":%q,"function":{"name":%q,"arguments":%q}`, id, name, arguments))
	}
	old := func(arguments string) string {
		return fmt.Sprintf(`{"choices":[{"delta":{"function_call":{"name":"bash","arguments":%q}}}]}`, arguments)
	}
	start := func(input string) string {
		return `{"type":"message_start","message":{"content":[{"type":"tool_use","id":"t","name":"bash","input":` +
			input + `}]}}`
	}
	thinking := func(signature string) string {
		return `{"choices":[{"delta":{"reasoning_details":[{"format":"anthropic-claude-v1","signature":"` + signature +
			`"}]}}]}`
	}
	const bad, good = `{"c":"BAD"}`, `{"c":"good"}`
	for name, c := range map[string]struct {
		dialect       *Dialect
		first, second []string
		want          string
	}{
		"calls that interleave": {&Chat,
			[]string{named(0, "a", "read", `{"p":`), named(1, "b", "bash", bad),
				call(0, `"function":{"arguments":"1}"}`)},
			[]string{named(0, "c", "bash", good), named(1, "d", "read", `{ "p": 1 }`)}, `a read {"p":1}; c bash ` +
				good},
		"every index 0, and ids that start again": {&Chat,
			[]string{named(0, "0", "read", "{}"), named(0, "1", "bash", bad)},
			[]string{named(0, "0", "bash", good)}, `0 read {}; 0_1 bash ` + good},
		"a name in pieces": {&Chat,
			[]string{named(0, "a", "ba", ""), call(0, `"function":{"name":"sh","arguments":"BAD"}`)},
			[]string{named(0, "c", "bash", good)}, "c bash " + good},
		"the older function call": {&Chat, []string{old(bad)}, []string{old(good)}, " bash " + good},
		"a router's signed thinking": {&Chat, []string{thinking("first"), named(0, "a", "bash", bad)},
			[]string{thinking("BAD"), named(0, "c", "bash", good)}, "c bash " + good},
		"a call in the message's start": {&Anthropic, []string{start(bad)}, []string{start(good)}, "t bash " + good},
	} {
		t.Run(name, func(t *testing.T) {
			join := c.dialect.NewJoin(Hold{Tool: func(name string) bool { return name == "ba" || name == "bash" }})
			var sent []Event
			for _, ask := range []struct {
				events []string
				end    func() []Event
			}{{c.first, join.Withdraw}, {c.second, join.Release}} {
				for _, data := range ask.events {
					out, _ := join.Event(Event{}.with(data))
					sent = append(sent, out...)
				}
				sent = append(sent, ask.end()...)
			}
			reader := c.dialect.NewReader()
			for _, e := range sent {
				if again, err := nextSSE(bufio.NewReader(strings.NewReader(e.Raw))); err != nil ||
					!gjson.Valid(again.Data) || strings.Contains(e.Raw, "BAD") {
					t.Errorf("the client got %s", e.Raw)
				}
				reader.Event(e)
			}
			var calls []string
			for _, p := range ToolCalls(reader.Reply().Message) {
				calls = append(calls, p.ID+" "+p.Name+" "+p.Text)
			}
			if got := strings.Join(calls, "; "); got != c.want {
				t.Errorf("the client got the calls %s, want %s", got, c.want)
			}
		})
	}
}

func TestUsageAddsUpAtAnyDepth(t *testing.T) {
	got := addUsage(`{"n":1,"cost":0.25,"only":3,"details":{"cached":2},`+
		`"by":[{"modality":"TEXT","n":4},{"modality":"IMAGE","n":9}]}`,
		`{"n":10,"cost":0.5,"tier":"flex","details":null,"by":[{"modality":"TEXT","n":40}]}`)
	want := `{"n":11,"cost":0.75,"tier":"flex","details":{"cached":2},` +
		`"by":[{"modality":"TEXT","n":44},{"modality":"IMAGE","n":9}],"only":3}`
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
