package posted

import (
	"strings"
	"testing"

	"whet/internal/trace"
)

func TestEitherIDNamesAConversation(t *testing.T) {
	const name = "65f1c2a9e4b0d7a1c3f5e982" // it has the form of Whet's own ids
	in, id := newInbox(t), trace.ConversationID("reed", name)
	in.post(Turn{Place: Place{Agent: "reed", Conversation: name}, Query: "Hi"})
	for _, place := range []Place{
		{Agent: "reed", Conversation: id}, {Agent: "reed", Conversation: name}, {Agent: "reed", ConversationID: name},
	} {
		in.post(Signal{Place: place, Evidence: "It was curt."}, Reading{Place: place, Kind: "reported"})
	}
	in.Want("SELECT group_concat(id) FROM conversations", id)
	in.Want("SELECT count(*) FROM signals WHERE conversation_id = '"+id+"'", "3")
	in.Want("SELECT group_concat(reader || ' ' || kind) FROM readings", "evaluator reported")
}

func TestAReadingOfAnUnknownConversationIsRefused(t *testing.T) {
	in := newInbox(t)
	_, err := Store(t.Context(), in.Store, in.Redactor, in.Config,
		[]Item{Reading{Place: Place{Agent: "reed", Conversation: "misspelt"}}})
	if err == nil || !strings.Contains(err.Error(), "that Whet has seen") {
		t.Errorf("got %v", err)
	}
	in.Want("SELECT count(*) FROM conversations", "0")
}
