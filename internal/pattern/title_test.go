package pattern_test

import (
	"testing"

	"whet/internal/diagnose/scan"
	"whet/internal/pattern"
	"whet/internal/whettest"
	"whet/internal/whettest/fixture"
)

func TestATitleKeepsANameThatEverySignalHas(t *testing.T) {
	t.Parallel()
	w := fixture.New(t, "")
	for _, failure := range []string{"No module named 'yaml'", "No module named 'yaml'", "KeyError: 'price'",
		"KeyError: 'stock'", "user 'mia_3668' is locked out"} {
		w.Add(fixture.Conversation{Turns: []fixture.Turn{{Query: "Go on.", Reply: "It failed.",
			Tools: []fixture.Tool{{Name: "python", Result: "Error: " + failure, IsError: true}}}}})
	}
	scanner := scan.Scanner{Dir: w.Dir, Store: w.Store, Config: w.Config, Redactor: w.Redactor}
	fixture.Must(scanner.Conversations(t.Context(), func(int) {}))(t)
	fixture.Must(pattern.Group(t.Context(), w.Store))(t)
	whettest.Contains(t, w.Value("SELECT group_concat(title, '|') FROM patterns"),
		"No module named 'yaml'", "KeyError: …", "user … is locked out")
}
