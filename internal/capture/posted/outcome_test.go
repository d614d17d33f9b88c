package posted

import (
	"encoding/json"
	"strconv"
	"testing"

	"whet/internal/whettest/fixture"
)

func TestATaskMayComeWithATurnItsMetadataOrTheOutcome(t *testing.T) {
	in := newInbox(t)
	at := func(key string) Place { return Place{Agent: "reed", Conversation: key} }
	in.post(Turn{Place: at("a"), Query: "Hi", Task: Task{TaskID: json.RawMessage("7")}},
		Turn{Place: at("b"), Query: "Hi"},
		Turn{Place: at("b"), Query: "More", Meta: Object{"task": json.RawMessage(`"refund"`)}},
		Turn{Place: at("c"), Query: "Hi"},
		Outcome{Place: at("c"), Reward: new(1.0), Task: Task{Task: json.RawMessage(`"late"`)}})
	in.Want("SELECT group_concat(task ORDER BY key) FROM conversations", "7,refund,late")
}

func TestWhatCountsAsFailedFollowsTheScaleUnlessItIsStated(t *testing.T) {
	const failed = "SELECT group_concat(failed, '' ORDER BY key) FROM conversations"
	rate := func(in inbox, rewards ...float64) {
		for i, reward := range rewards {
			in.post(Outcome{Place: Place{Agent: "reed", Conversation: strconv.Itoa(i)}, Reward: &reward})
		}
	}
	for want, rewards := range map[string][]float64{
		"10": {0, 1}, "100": {0.2, 0.5, 0.9}, "11000": {1, 2, 3, 4, 5}, "1100": {0, 40, 70, 100}, "00": {1, 1},
	} {
		in := newInbox(t)
		rate(in, rewards...)
		in.Want(failed, want)
	}
	in := newInbox(t)
	rate(in, 1, 3, 55)
	rate(in, 1, 3, 5) // the slip is put right
	in.post(Feedback{Place: Place{Agent: "reed", Conversation: "3"}, Thumbs: "up"})
	in.Want(failed, "1000")
	fixture.Check(t, in.Store.SetFailedBelow(t.Context(), map[string]float64{"reed": 4}))
	in.Want(failed, "1100")
	in.Want("SELECT concat_ws(' ', conversations, failed, explained, unexplained, passed) FROM outcomes", "4 2 0 2 2")
	fixture.Check(t, in.Store.SetFailedBelow(t.Context(), nil))
	in.Want(failed, "1000")
}
