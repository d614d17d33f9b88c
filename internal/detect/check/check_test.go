package check_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"whet/internal/detect/check"
	"whet/internal/trace"
)

func call(id, tool, args string) trace.Message {
	return trace.Message{Parts: []trace.Part{{Type: trace.PartToolCall, ID: id, Name: tool, Text: args}}}
}

func result(id, text string) trace.Message {
	return trace.ToolMessage(trace.Part{Type: trace.PartToolResult, ID: id, Text: text})
}

func TestExpressions(t *testing.T) {
	history := check.HistoryOf([]trace.Message{call("1", "get", `{"id":"A"}`), result("1", `{"cabin":"basic"}`),
		call("1", "note", `{broken`), result("1", "done"), call("2", "get", `{"id":"B"}`)})
	for expression, want := range map[string]string{
		`args.amount > 100 && args.n > 100 && args.n > 100.5`:               "true",
		`args.n == 101.0 && args.whole == 3 && args.whole in [3]`:           "true",
		`args.n * 0.5 == 50.5 && args.n / 2 >= 50.5 && args.amount + 1 > 0`: "true",
		`args.pay.map(p, p.amount).sum() == 3.5 && size(args.pay) < 2.5`:    "true",
		`args.big == 9007199254740992`:                                      "false",
		`args.?gone.orValue(0) > 1 || has(args.gone)`:                       "false",
		`args.gone > 1`:      "no such key: gone",
		`args.n`:             "not true or false",
		`size(commands) > 0`: "false",
		`history.exists(h, h.args.id == "A" && h.result.cabin == "basic" && !h.is_error)`:     "true",
		`history[1].result == "done" && history[1].args == {} && history[2].result == null`:   "true",
		`now - timestamp("2024-05-14T00:00:00Z") > duration("24h") && meta.role == "gold"`:    "true",
		`query.lowerAscii().contains("yes") && reply == "" && sets.contains([tool], ["pay"])`: "true",
		`lists.range(9999).all(a, lists.range(9999).all(b, a + b >= 0))`:                      "limit",
	} {
		p, err := check.Compile(check.Check{Tool: "*", Forbid: expression})
		if err != nil {
			t.Errorf("%s: %v", expression, err)
			continue
		}
		breached, err := p.Breached(&check.Input{Tool: "pay", Query: "YES", Meta: `{"role":"gold"}`,
			Arguments: `{"amount":100.5,"n":101,"whole":3.0,"big":9007199254740993,"command":"ls",
				"pay":[{"amount":1},{"amount":2.5}]}`,
			Now: time.Date(2024, 5, 15, 1, 0, 0, 0, time.UTC), History: func() *check.History { return history }})
		if got := fmt.Sprint(breached, err); !strings.Contains(got, want) ||
			(err == nil) != (want == fmt.Sprint(breached)) {
			t.Errorf("%s gave %s, want %s", expression, got, want)
		}
	}
}

func TestHistoryIsNotBuiltUnlessRead(t *testing.T) {
	p, _ := check.Compile(check.Check{Tool: "pay", Forbid: `args.n > 1 && size(history) > 0`})
	in := check.Input{Tool: "pay", Arguments: `{"n":1}`, History: func() *check.History { panic("built") }}
	if breached, err := p.Breached(&in); breached || err != nil {
		t.Error(breached, err)
	}
}

func TestWrongExpressionsGetAPlaceAndAHint(t *testing.T) {
	for expression, want := range map[string][]string{
		`args.a > 1 and args.b`:    {"1:12", "&&"},
		`amount > 1`:               {"1:1", "args.NAME"},
		`args.a = 1`:               {"1:8", "=="},
		`len(args.a) > 1`:          {"size(x)"},
		`args.a >`:                 {"ends too soon"},
		`reply.matches("\d")`:      {"raw string"},
		`reply.matches("(?!a)")`:   {"RE2"},
		`"npm" in commands`:        {"list of words"},
		`size(args)`:               {"true of a breach"},
		strings.Repeat("(", 50000): {"limit"},
	} {
		_, err := check.Compile(check.Check{Tool: "*", Forbid: expression})
		for _, w := range want {
			if !errors.Is(err, trace.ErrInvalid) || !strings.Contains(err.Error(), w) {
				t.Errorf("%.40s: got %v, want %q", expression, err, w)
			}
		}
	}
}

func TestCommands(t *testing.T) {
	for arguments, want := range map[string]string{
		`{"command":"cd a && CI=1 npm i | tee 'a b'; (ls)"}`:       "[[cd a] [npm i] [tee a b] [ls]]",
		`{"command":"echo \"npm $(n\\pm -v)\" # npm"}`:             `[[echo npm $(n\pm -v)] [npm -v]]`,
		`{"command":["bash","-lc","npm i"]}`:                       "[[npm i]]",
		`{"command":["git","commit","-m","a; npm"]}`:               "[[git commit -m a; npm]]",
		`{"cmd":"sudo -u me env A=1 npm"}`:                         "[[sudo -u me env A=1 npm] [env A=1 npm] [npm]]",
		`{"command":"/bin/sh -c npm"}`:                             "[[/bin/sh -c npm] [sh -c npm] [npm]]",
		`{"command":"timeout 5 npm"}`:                              "[[timeout 5 npm] [npm]]",
		`{"command":"command -v npm; A=1; cat <<E\nnpm i\nE\n"}`:   "[[command -v npm] [cat]]",
		`{"command":"for f in *; do export A=b; rm \"$f\"; done"}`: "[[export A=b] [rm $f]]",
		`npm test`: "[[npm test]]",
	} {
		if got, err := check.Commands("Bash", arguments); err != nil || fmt.Sprint(got) != want {
			t.Errorf("%s gave %v, %v; want %s", arguments, got, err, want)
		}
	}
	if got, _ := check.Commands("str_replace_editor", `{"command":"view"}`); got != nil {
		t.Errorf("an editor has the commands %v", got)
	}
	if _, err := check.Commands("shell", `{"command":"echo 'open"}`); err == nil {
		t.Error("a broken command passed as harmless")
	}
}

func TestTextKeepsEveryExpression(t *testing.T) {
	for _, forbid := range []string{`!has(args.a)`, `! has(args.a)`, `"a: b" in args`, `args.a == ' #x'`, `true`,
		"args.a > 1 &&\n  args.b > 2", `[1].exists(x, {"a": x}.a == 1)`} {
		c := check.Check{Tool: "*", Forbid: forbid, Mode: check.Block, Message: "No: never.", Quote: "null"}
		one, err := check.Parse(c.Text())
		list, listErr := check.ParseList(strings.Repeat("- "+strings.ReplaceAll(c.Text(), "\n", "\n  ")+"\n", 2))
		if err != nil || listErr != nil || one != c || len(list) != 2 || list[1] != c {
			t.Errorf("%s came back as %+v and %+v: %v, %v", c.Text(), one, list, err, listErr)
		}
	}
}

func TestMisleadingYAMLIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"message: m\ntool: t\nforbid: ! has(args.a)":               "single quotes",
		"message: m\ntool: t\nforbid: !has(args.a) && true":        "single quotes",
		"message: m\ntool: *\nforbid: true":                        "single quotes",
		"message: m\nforbid: true\nforbid: false":                  "twice",
		"message: m\nforbids: true":                                "line 2",
		"- message: m\n  forbid: true\n---\n- message: n":          "one list",
		"- {message: m, forbid: 'true'}\n- {message: n, ask: ' '}": "line 2",
		"message: m\nforbid: true\nmode: block":                    "only tool calls",
	} {
		if _, err := check.ParseList(text); !errors.Is(err, trace.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
