package api_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"whet/internal/server"
	"whet/internal/whettest"
	"whet/internal/whettest/live"
)

func postOK(t *testing.T, s live.Server, path, body string) {
	t.Helper()
	if r := s.Do("POST", path, body); r.Status != http.StatusOK {
		t.Fatalf("%s: %d %s", path, r.Status, r.Body)
	}
}

func TestAPIRefusesABadBatchWhole(t *testing.T) {
	t.Parallel()
	w := live.New(t, "")
	s := w.Serve(server.Options{})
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
	s := live.New(t, "").Serve(server.Options{})
	doc := gjson.Parse(s.Do("GET", "/api/v1/openapi.json", "").Body)
	whettest.Contains(t, doc.Get("components.schemas.Turn.properties.@keys").Raw, `"agent"`, `"query"`, `"tool_calls"`)
	whettest.Contains(t, doc.Get("paths.@keys").Raw, "/api/v1/feedback", "/api/v1/filter", "/api/v1/patterns/{id}",
		"/api/v1/changes/{id}/approve")
	for path, methods := range doc.Get("paths").ForEach {
		for method, operation := range methods.ForEach {
			url, verb := strings.NewReplacer("{", "", "}", "").Replace(path.Str), strings.ToUpper(method.Str)
			if r := s.Operator(verb, url, ""); r.Status >= 500 || !gjson.Valid(r.Body) || strings.Contains(r.Body,
				"the views are") {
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
	s := live.New(t, "").Serve(server.Options{})
	postOK(t, s, "/api/v1/turns",
		"\ufeff"+`[{"agent":"a","user":"007","query":"4","response":"r","input_tokens":5},
		{"agent":"a","user":"7","query":"q","response":"r"}]`)
	for filter, want := range map[string]int64{"calls=1": 2, "calls=2": 0, "input_tokens=5": 1, "query=4": 1,
		"user=007": 1, "user=7": 1, "calls=many": 0} {
		if body := s.Operator("GET", "/api/v1/turns?"+filter, "").Body; gjson.Get(body, "#").Int() != want {
			t.Errorf("%s: want %d rows: %s", filter, want, body)
		}
	}
}

func TestPostedEventsLoopByTheirTimes(t *testing.T) {
	t.Parallel()
	w := live.New(t, "")
	s := w.Serve(server.Options{})
	for n := range 14 {
		// The first has a clock of whole seconds, and the second moves once an hour.
		for name, at := range map[string]string{"stuck": fmt.Sprintf("09:00:%02d", n/7),
			"patient": fmt.Sprintf("%02d:00:00", n)} {
			postOK(t, s, "/api/v1/events", fmt.Sprintf(`{"agent":%q,"conversation":"c","id":"e%d",
				"kind":"NAV","text":"left","at":"2026-03-01T%sZ"}`, name, n, at))
		}
		if n >= 8 {
			w.Cycle()
		}
	}
	w.Want("SELECT group_concat(agent) FROM signals WHERE kind = 'stuck_loop'", "stuck")
}
