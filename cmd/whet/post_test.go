package main

import (
	"fmt"
	"strings"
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

func TestAPIRefusesABadBatchWhole(t *testing.T) {
	t.Parallel()
	w := whettest.New(t)
	s := w.Serve()
	for body, want := range map[string]string{
		`[{"agent":"a","kind":"NAV"},{"agent":"a"}]`: "item 2: an event needs a kind",
		`{"agent":"a","knid":"NAV"}`:                 "unknown field",
		`{"kind":"NAV"}`:                             "name the agent",
		`{"turn_id":"none","kind":"NAV"}`:            "not found",
		`{"agent":"a","kind":"NAV"} {}`:              "as one array",
	} {
		if r := s.Do("POST", "/api/v1/events", body); r.Status/100 != 4 || !strings.Contains(r.Body, want) {
			t.Errorf("%s: got %d %s", body, r.Status, r.Body)
		}
	}
	w.Want("SELECT count(*) FROM events", "0")
}

func TestOpenAPIDescribesRoutesThatExist(t *testing.T) {
	t.Parallel()
	s := whettest.New(t).Serve()
	doc := gjson.Parse(s.Do("GET", "/api/v1/openapi.json", "").Body)
	whettest.Contains(t, doc.Get("components.schemas.Turn.properties.@keys").Raw, `"agent"`, `"query"`, `"tool_calls"`)
	whettest.Contains(t, doc.Get("paths.@keys").Raw, "/api/v1/feedback", "/api/v1/filter", "/api/v1/patterns/{id}", "/api/v1/changes/{id}/approve")
	for path, methods := range doc.Get("paths").ForEach {
		for method, operation := range methods.ForEach {
			url, verb := strings.NewReplacer("{", "", "}", "").Replace(path.Str), strings.ToUpper(method.Str)
			if r := s.Operator(verb, url, ""); r.Status >= 500 || !gjson.Valid(r.Body) || strings.Contains(r.Body, "the views are") {
				t.Errorf("%s %s: %d %s", verb, url, r.Status, r.Body)
			}
			if open := s.Do(verb, url, "").Status != 401; open != (operation.Get("security.#").Int() > 1) {
				t.Errorf("%s %s: the document is wrong about its token", verb, url)
			}
		}
	}
}

func TestAPIFiltersByNumbersAndByTextThatLooksLikeOne(t *testing.T) {
	t.Parallel()
	s := whettest.New(t).Serve()
	postOK(t, s, "/api/v1/turns", "\ufeff"+`[{"agent":"a","user":"007","query":"4","response":"r","input_tokens":5},{"agent":"a","user":"7","query":"q","response":"r"}]`)
	for filter, want := range map[string]int64{"calls=1": 2, "calls=2": 0, "input_tokens=5": 1, "query=4": 1, "user=007": 1, "user=7": 1, "calls=many": 0} {
		if body := s.Operator("GET", "/api/v1/turns?"+filter, "").Body; gjson.Get(body, "#").Int() != want {
			t.Errorf("%s: want %d rows: %s", filter, want, body)
		}
	}
}

func TestPostedEventsLoopByTheirTimes(t *testing.T) {
	t.Parallel()
	w := whettest.New(t)
	s := w.Serve()
	for n := range 14 {
		// The first has a clock of whole seconds, and the second moves once an hour.
		for name, at := range map[string]string{"stuck": fmt.Sprintf("09:00:%02d", n/7), "patient": fmt.Sprintf("%02d:00:00", n)} {
			postOK(t, s, "/api/v1/events", fmt.Sprintf(`{"agent":%q,"conversation":"c","id":"e%d","kind":"NAV","text":"left","at":"2026-03-01T%sZ"}`, name, n, at))
		}
		if n >= 8 {
			w.Run("cycle")
		}
	}
	w.Want("SELECT group_concat(agent) FROM signals WHERE kind = 'stuck_loop'", "stuck")
}
