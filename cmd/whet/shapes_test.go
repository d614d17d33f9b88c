package main

import (
	"strings"
	"testing"

	"whet/internal/whettest"
)

func TestImportFailsIfNoRecordCanBeRead(t *testing.T) {
	t.Parallel()
	w := whettest.New(t)
	r := w.Try("", "import", "--format", "csv", w.Write("a.csv", "time,query,response\n01/02/2026,a,b\n"))
	whettest.Contains(t, r.Stderr, "a.csv:2", "--dates", "no record could be read")
	if r.Code != 1 {
		t.Errorf("the exit code is %d", r.Code)
	}
}

func TestAPITakesWhatClientsNaturallySend(t *testing.T) {
	t.Parallel()
	w := whettest.New(t)
	s := w.Serve()
	postOK(t, s, "/api/v1/turns", `{"agent":"a","conversation_id":"c1","query":"q","response":"r","latency_ms":12.7}`)
	postOK(t, s, "/api/v1/outcomes", `{"agent":"a","conversation":"c1","reward":1}`)
	w.Want("SELECT outcome = 1 AND latency_ms = 13 FROM turns JOIN conversations c ON c.id = conversation_id", "1")
	whettest.Contains(t, s.Do("POST", "/api/v1/outcomes", `{"agent":"a","conversation_id":"`+strings.Repeat("a", 24)+`","reward":1}`).Body, "not found")
	whettest.Contains(t, s.Do("POST", "/api/v1/outcomes", `[{"score":1}]`).Body, "the fields are id, at, agent", "reward")
}

func TestStrictKeepsAHeadingThatItsLinkRepeats(t *testing.T) {
	t.Parallel()
	const title = "National Museum of Natural History\n"
	w := whettest.New(t)
	for _, text := range []string{title + title, strings.Repeat(title, 6)} {
		if got := w.Try(text, "filter", "--mode", "strict").Stdout; got != title+title {
			t.Errorf("got %q", got)
		}
	}
}
