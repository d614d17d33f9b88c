package detect

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"whet/internal/trace"
)

// surveyed runs the survey on 40 conversations of one turn, and keeps one signal for each cause.
func surveyed(yaml, identity string, edit func(i int, t *Sample)) []trace.Signal {
	sv := Survey{Agent: "reed", Settings: tell(yaml).Settings, Teams: map[string][]Sample{}}
	for i := range 40 {
		id := fmt.Sprint(i)
		t := Sample{Agent: "reed", ConversationID: id, TurnID: id, CallID: id, At: noon.Add(time.Duration(i) * time.Minute), Query: "Question " + id, Reply: "Answer " + id + "."}
		if edit(i, &t); t.Agent == "reed" {
			sv.Turns = append(sv.Turns, t)
		}
		sv.Teams["tavern"] = append(sv.Teams["tavern"], t)
	}
	sv.Profile = Learn(identity, sv.Turns)
	return slices.CompactFunc(RunSurvey(sv), func(a, b trace.Signal) bool { return a.Detail.Cause == b.Detail.Cause })
}

func tic(every int) func(int, *Sample) {
	return func(i int, t *Sample) {
		if i%every == 0 {
			t.Reply += " *Polishes a glass with a weary sigh.*"
		}
	}
}

func shared(ownIn10 int) func(int, *Sample) {
	return func(i int, t *Sample) {
		if i%10 >= ownIn10 {
			t.Agent = "maren"
		}
	}
}

func harvest(yaml string, edit func(*Harvest)) []trace.Signal {
	h := Harvest{Agent: "reed", Settings: tell(yaml).Settings, Now: noon, Latest: trace.Conversation{ID: "c", EndedAt: noon}}
	edit(&h)
	return RunHarvest(h)
}

func beats(minutesAgo ...time.Duration) func(*Harvest) {
	return func(h *Harvest) {
		for _, ago := range minutesAgo {
			h.Heartbeats = append(h.Heartbeats, trace.Event{ID: ago.String(), At: noon.Add(-ago * time.Minute)})
		}
	}
}

func committed(minutesAgo time.Duration) func(*Harvest) {
	return func(h *Harvest) { h.Commit, h.CommittedAt = "abc", noon.Add(-minutesAgo*time.Minute) }
}

func readings(values ...string) func(*Harvest) {
	return func(h *Harvest) {
		h.Readings = map[string][]trace.Event{}
		for _, v := range values {
			h.Readings["users"] = append(h.Readings["users"], trace.Event{Meta: trace.Meta("").WithRaw("value", v)})
		}
	}
}

func printed(text string) func(*Harvest) {
	return func(h *Harvest) { h.Output = map[string]string{"check": text} }
}

type found = [][]trace.Signal

func widerCases() map[string]cases[[]trace.Signal] {
	return map[string]cases[[]trace.Signal]{
		trace.KindFormulaic: {
			found{surveyed("", "", tic(2))},
			found{surveyed("", "", tic(13)), surveyed("", "End each reply with: *polishes a glass with a weary sigh*", tic(2)),
				surveyed("", "", func(_ int, t *Sample) { t.Query, t.Reply = "When do you open?", "We open at noon every single day." })},
		},
		trace.KindDrift: {
			found{surveyed("", "", func(i int, t *Sample) { t.ToolCalls = i%2 + i/20*4 }),
				surveyed("", "", func(i int, t *Sample) { t.Meta = trace.Meta("").With("route", []string{"docs", "sql"}[i/20]) })},
			found{surveyed("", "", func(i int, t *Sample) { t.ToolCalls = i / 39 * 30 }),
				surveyed("", "", func(i int, t *Sample) { t.Meta = trace.Meta("").With("route", []string{"docs", "sql"}[i%2]) })},
		},
		trace.KindImbalance: {found{surveyed("", "", shared(7))}, found{surveyed("", "", shared(6))}},
		trace.KindMissingMetadata: {
			found{surveyed("required_meta: [channel]", "", func(int, *Sample) {})},
			found{surveyed("required_meta: [channel]", "", func(_ int, t *Sample) { t.Meta = `{"channel":"bar"}` }), surveyed("", "", func(int, *Sample) {})},
		},
		trace.KindMissedHeartbeat: {
			found{harvest("heartbeat: 10m", beats(40, 30)), harvest("heartbeat: 10m", beats(60, 10, 1))},
			found{harvest("heartbeat: 10m", beats(24, 12)), harvest("heartbeat: 10m", beats(5000)), harvest("", beats(40))},
		},
		trace.KindNoCommit: {
			found{harvest("", committed(31))},
			found{harvest("", committed(29)), harvest("", func(h *Harvest) { committed(90)(h); h.Latest.EndedAt = noon.Add(-80 * time.Minute) })},
		},
		trace.KindStagnantMetric: {
			found{harvest("metrics: {users: up}", readings("3", "3", "2", "3", "3"))},
			found{harvest("metrics: {users: up}", readings("3", "3", "3", "3", "4")), harvest("metrics: {users: down}", readings("3", "3", "2", "3", "3")),
				harvest("metrics: {users: up}", readings("3", "3")), harvest("", readings("3", "3", "3", "3", "3"))},
		},
		trace.KindHarvested: {found{harvest("", printed("the queue is stuck\n"))}, found{harvest("", printed(" \n"))}},
	}
}

func TestSurveyAndHarvestDetectors(t *testing.T) {
	for kind, cases := range widerCases() {
		for want, all := range []found{cases.quiet, cases.fires} {
			for i, signals := range all {
				check(t, kind, i, want, signals)
			}
		}
	}
}
