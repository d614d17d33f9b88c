package search

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"whet/internal/model/embed"
	"whet/internal/whettest"
	"whet/internal/whettest/fixture"
)

func indexed(t *testing.T, w *fixture.Workspace, queries ...string) {
	t.Helper()
	for _, query := range queries {
		w.Add(fixture.Conversation{Turns: fixture.Chat(query, "Sorry.")})
	}
	fixture.Check(t, Index(t.Context(), w.Store, func(int) {}))
}

func TestWordsAreFoundInAnyScriptAndAreNeverSyntax(t *testing.T) {
	t.Parallel()
	w := fixture.New(t, "")
	indexed(t, w, "insufficient funds for this", "the balance is too low")
	indexed(t, w, "注文が見つかりません", strings.Repeat("Слово за словом. ", 30)+"Где Москва?")
	find := func(q Query) []Hit { return fixture.Must(Find(t.Context(), w.Store, nil, q))(t) }
	for text, want := range map[string]int{
		"fund": 1, `"too low"`: 1, `"low too"`: 0, "見つかり": 1, `sorry OR NEAR(" *`: 0, "money": 0, "sorry": 4,
	} {
		if hits := find(Query{Text: text}); len(hits) != want {
			t.Errorf("%s: got %v, want %d hits", text, hits, want)
		}
	}
	whettest.Contains(t, fmt.Sprint(find(Query{Text: "москва"})), "Где Москва?")
	if len(find(Query{Text: "sorry", Agent: "other"})) != 0 || len(find(Query{Text: "sorry", Limit: 3})) != 3 {
		t.Error("the agent or the limit was ignored")
	}
}

func TestATurnIsEmbeddedOnceForEachModelAndNeverIfSensitive(t *testing.T) {
	t.Parallel()
	ctx, w := t.Context(), fixture.New(t, "")
	var sent []string
	// Scripted: money is one meaning, and all else is another.
	endpoint := embed.Endpoint(func(_ context.Context, _ string, texts, _ []string) (vectors [][]float32, _ error) {
		for _, text := range texts {
			vector := []float32{0, 1}
			if strings.Contains(text, "funds") || text == "money" {
				vector = []float32{3, 0}
			}
			sent, vectors = append(sent, strings.Fields(text)[0]), append(vectors, vector)
		}
		return vectors, nil
	})
	embedWith := func(model string) *embed.Embedder {
		w.Configure("agents: {reed: {model_calls: true}}\nembeddings: {base_url: 'http://127.0.0.1:1', name: " +
			model + "}")
		e := embed.New(w.Dir, w.Config, endpoint)
		fixture.Check(t, Embed(ctx, w.Store, e, []string{fixture.Agent}, func(int) bool { return true }))
		return e
	}
	w.Add(fixture.Conversation{Meta: `{"sensitive":true}`, Turns: fixture.Chat("secret funds", "No.")})
	indexed(t, w, "funds are low")
	embedWith("one")
	indexed(t, w, "weather is fine")
	embedWith("one")
	embedWith("two")
	e := embedWith("one")
	if fmt.Sprint(sent) != "[funds weather weather funds weather funds]" {
		t.Errorf("sent %v", sent)
	}
	hits := fixture.Must(Find(ctx, w.Store, e, Query{Text: "money"}))(t)
	if len(hits) != 1 || hits[0].Match != "meaning" {
		t.Errorf("got %v", hits)
	}
}
