package whettest

import (
	"fmt"
	"strings"
)

// Evolving is a Model's script for the evolver. It notes every message as a fact, a relationship shift and a thread,
// invents one item more, and proposes one update from all the items of a call.
func Evolving(a Asked) string {
	if a.Stage == "items" {
		items := []string{`{"category":"fact","turn":1,"quote":"nobody said this","text":"Invented."}`}
		for _, turn := range a.Data.Get("turns").Array() {
			for _, category := range []string{"fact", "relationship", "thread"} {
				items = append(items, fmt.Sprintf(`{"category":%q,"turn":%s,"quote":%s,"text":%[3]s}`,
					category, turn.Get("turn").Raw, turn.Get("message").Raw))
			}
		}
		return `{"items":[` + strings.Join(items, ",") + `]}`
	}
	var texts []string
	for _, text := range a.Data.Get("items.#.text").Array() {
		texts = append(texts, text.Str)
	}
	return fmt.Sprintf(`{"updates":[{"items":%s,"name":"Kael","text":%q,"reason":"It was said.","shift":3,`+
		`"milestone":"first game","status":"open"}]}`, a.Data.Get("items.#.item").Raw, strings.Join(texts, " "))
}
