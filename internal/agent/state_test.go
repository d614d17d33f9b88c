package agent

import (
	"testing"
	"time"

	"whet/internal/config"
	"whet/internal/trace"
)

func TestWhenAPinIsRenewed(t *testing.T) {
	start := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	rule := trace.Entry{Change: trace.Change{ID: "c_1", Kind: trace.ChangeRule, Text: "Be brief.", Audience: trace.Everyone}}
	state := &State{Versions: map[string]trace.Version{"reed": {Number: 1, Entries: []trace.Entry{rule}}}}
	old := trace.Pin{Ord: start.UnixMilli(), UsedAt: start}
	for name, tc := range map[string]struct {
		request Request
		renewed bool
	}{
		"in use":                      {Request{Now: start.Add(59 * time.Minute)}, false},
		"idle for an hour":            {Request{Now: start.Add(time.Hour)}, true},
		"idle, with signed thinking":  {Request{Now: start.Add(time.Hour), Signed: true}, false},
		"each turn":                   {Request{Now: start, Mode: config.PinTurn, OpensTurn: true}, true},
		"each turn, but in mid-turn":  {Request{Now: start, Mode: config.PinTurn}, false},
		"the clock jumped back":       {Request{Now: start.Add(-24 * time.Hour)}, false},
		"each turn, after it did too": {Request{Now: start.Add(-24 * time.Hour), Mode: config.PinTurn, OpensTurn: true}, true},
	} {
		tc.request.Agent, tc.request.ConversationID = "reed", "c"
		pin, renewed := state.Pin(old, tc.request)
		if renewed != tc.renewed || renewed != (pin.Text != "") || renewed != (pin.Ord > old.Ord) {
			t.Errorf("%s: renewed %v, %+v", name, renewed, pin)
		}
	}
}
