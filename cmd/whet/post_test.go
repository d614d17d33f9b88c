package main

import (
	"testing"

	"github.com/tidwall/gjson"

	"whet/internal/whettest"
)

func TestAPITakesTurnsEventsAndFeedback(t *testing.T) {
	t.Parallel()
	w := whettest.New(t)
	s := w.Serve()
	const (
		in   = `{"agent":"reed","conversation":"c1",`
		turn = in + `"id":"m1","query":"Price?","response":"$4","tool_calls":[{"name":"price","arguments":{"sku":1},"result":"Error: no euros"}]}`
	)
	id := gjson.Get(postOK(t, s, "/api/v1/turns", turn), "id").Str
	postOK(t, s, "/api/v1/turns", "["+turn+"]")
	w.Want(traffic, "1 1 1 1")

	postOK(t, s, "/api/v1/events", `[{"agent":"reed","kind":"heartbeat"},{"agent":"reed","kind":"heartbeat"}]`)
	postOK(t, s, "/api/v1/metrics", in+`"name":"score","value":0}`)
	postOK(t, s, "/api/v1/follow-ups", in+`"text":"In euros, please"}`)
	postOK(t, s, "/api/v1/feedback", in+`"thumbs":"up"}`)
	postOK(t, s, "/api/v1/feedback", `{"turn_id":"`+id+`","thumbs":"down","text":"Wrong currency"}`)
	w.Want("SELECT outcome FROM conversations", "0")
	postOK(t, s, "/api/v1/outcomes", in+`"reward":0.5}`)
	postOK(t, s, "/api/v1/feedback", in+`"thumbs":"up"}`)
	s.Kill()
	w.Want("SELECT outcome FROM conversations", "0.5")
	w.Want("SELECT group_concat(kind, ' ' ORDER BY kind) FROM events", "feedback feedback feedback follow_up heartbeat heartbeat metric")
	w.Want("SELECT meta FROM events WHERE kind = 'metric'", `{"name":"score","value":0}`)
	w.Want("SELECT meta ->> 'turn_id' FROM events WHERE kind = 'follow_up'", id)
	if rows := w.Rows("signals", "--source", "person"); len(rows) != 1 || rows[0].Str("evidence") != "Wrong currency" || rows[0].Str("turn_id") != id {
		t.Errorf("the signals are %v", rows)
	}
}
