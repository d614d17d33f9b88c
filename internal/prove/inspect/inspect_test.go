package inspect

import (
	"errors"
	"strings"
	"testing"
	"time"

	"whet/internal/store"
	"whet/internal/whettest"
	"whet/internal/whettest/fixture"
)

func TestATurnIsLaidOutInOrder(t *testing.T) {
	w := fixture.New(t, "")
	c := w.Add(fixture.Conversation{System: "You are a support agent.", Tools: `[{"name":"deliver"}]`,
		Turns: append(fixture.Chat("Hello", "Hi."), fixture.Turn{Query: "Send it on March 3.", Reply: "I could not.",
			Tools: []fixture.Tool{{Name: "../deliver", Arguments: `{"date":"3/3"}`, Result: "bad date", IsError: true}},
		})})
	laid := fixture.Must(Lay(t.Context(), w.Store, c.Turns[1].ID))(t)
	want := [][2]string{
		{"000-timeline.txt", "its result, an error"}, {"001-input.txt", "March 3"}, {"002-context.txt", "agent: reed"},
		{"003-system-prompt.txt", "support agent"}, {"004-added-text.txt", ""}, {"005-tools.json", `"deliver"`},
		{"006-call.json", `"messages_seen": 3`}, {"007-tool--deliver-request.json", `"date": "3/3"`},
		{"008-tool--deliver-result.txt", "bad date"}, {"009-call.json", `"messages_seen": 5`},
		{"010-messages.json", "Hello"}, {"011-output.txt", "I could not."},
	}
	if len(laid.Files) != len(want) || laid.Partial {
		t.Fatalf("got %+v", laid)
	}
	for i, f := range laid.Files {
		if f.Name != want[i][0] || f.At.Before(laid.Files[max(i-1, 0)].At) {
			t.Errorf("file %d is %s at %s, want %s", i, f.Name, f.At, want[i][0])
		}
		whettest.Contains(t, f.Text, want[i][1])
	}

	bare := w.Add(fixture.Conversation{Turns: fixture.Chat("Hello", "Hi.")})
	if !fixture.Must(Lay(t.Context(), w.Store, bare.Turns[0].ID))(t).Partial {
		t.Error("a log without its prompt is not partial")
	}
	if _, err := Lay(t.Context(), w.Store, "~none"); !errors.Is(err, store.ErrNotFound) {
		t.Errorf("an unknown turn gave %v", err)
	}
}

func TestAComparisonHasOnlyWhatDiffers(t *testing.T) {
	w := fixture.New(t, "")
	ask := func(user, query, reply string) string {
		return w.Add(fixture.Conversation{User: user, System: "You keep an inn.", Turns: fixture.Chat(query, reply),
			At: time.Date(2026, 11, 10, 19, 0, 0, 0, time.UTC)}).Turns[0].ID
	}
	stew := ask("ana", "Any stew?", "Aye.")
	var parts, diffs []string
	for _, d := range fixture.Must(Compare(t.Context(), w.Store, stew, ask("bo", "Any rumours?", "Nay.")))(t) {
		parts, diffs = append(parts, d.Part), append(diffs, d.Diff)
	}
	if got := strings.Join(parts, ", "); got != "context, messages" {
		t.Errorf("got %s", got)
	}
	whettest.Contains(t, strings.Join(diffs, ""), "-user: ana", "+user: bo", "-[user] Any stew?",
		"+[user] Any rumours?")
	if same := fixture.Must(Compare(t.Context(), w.Store, stew, ask("ana", "Any stew?", "Nay.")))(t); len(same) > 0 {
		t.Errorf("another reply to the same input differs in %+v", same)
	}
}
