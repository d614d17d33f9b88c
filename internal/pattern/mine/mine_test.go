package mine

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func groupsOf(messages []string) []Group {
	var m Miner
	shapes := make([]int, len(messages))
	for i, message := range messages {
		shapes[i] = m.Add(message)
	}
	groups, all := make([]Group, len(messages)), m.Groups()
	for i, shape := range shapes {
		groups[i] = all[shape]
	}
	return groups
}

func TestTemplates(t *testing.T) {
	families := map[string][]string{
		"Connection refused on port <*>":    {"Connection refused on port 8080", "Connection refused on port 3000"},
		"KeyError: <*>":                     {"KeyError: 'name'", `KeyError: "first name"`},
		"cannot read <*>: gone":             {"cannot read /etc/hosts: gone", `cannot read C:\Users\a.txt: gone`, "cannot read https://example.com/a?b=c: gone"},
		"cannot open database <*> for ana":  {"cannot open database shop for ana", "cannot open database blog for ana"},
		"no route to <*>":                   {"no route to fe80:0:1c:7", "no route to fe80:0:face:7"},
		"took <*>":                          {"took 15 ms", "took 2.5 seconds"},
		"no <*> in the basket":              {"no apples in the basket", "no pears in the basket", "no figs in the basket", "no plums in the basket"},
		"user <*> may not log in":           {"user ana may not log in", "user ted may not log in"},
		"注文<*>が見つかりません":                     {"注文123が見つかりません", "注文9が見つかりません"},
		"the machine has started":           {"the machine has started"},
		"the machine has stopped":           {"the machine has stopped"},
		"the machine has paused":            {"the machine has paused"},
		"the machine has resumed":           {"the machine has resumed"},
		"order not found":                   {"order not found"},
		"product not found":                 {"product not found"},
		`"GET <*>" was answered with <*>`:   {`"GET /a/b" was answered with 200`},
		`"PATCH <*>" was answered with <*>`: {`"PATCH /a/b" was answered with 200`},
	}
	var messages, want []string
	for template, family := range families { // in an order that differs from run to run, and must not matter
		for _, message := range family {
			messages, want = append(messages, message), append(want, template)
		}
	}
	for i, g := range groupsOf(messages) {
		if g.Template != want[i] {
			t.Errorf("%q: got %q, want %q", messages[i], g.Template, want[i])
		}
	}
}

func TestAnyTextHasATemplateThatCoversIt(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	parts := []string{" ", " ", "a", "user", "7", "'", `"`, "`", ".", "...", "://", "/", "(", ")", "<*>", "注", "é", "\xff", "\u00a0", "\u3000", "ms", ":", "{", ","}
	var shapes []string
	for range 5000 {
		var b strings.Builder
		for range random.IntN(12) {
			b.WriteString(parts[random.IntN(len(parts))])
		}
		shapes = append(shapes, Shape(b.String()))
		if strings.ContainsAny(Render(b.String(), ""), "\t\n") {
			t.Fatalf("the template of %q is not one field", b.String())
		}
	}
	for i, template := range Generalise(shapes) {
		if !Covers(template, shapes[i]) {
			t.Fatalf("%q does not cover its shape %q", template, shapes[i])
		}
	}
}
