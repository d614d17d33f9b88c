package knowledge

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"whet/internal/capture/posted"
	"whet/internal/whettest"
	"whet/internal/whettest/fixture"
	"whet/internal/whettest/stages"
)

// filesAll puts every note, as it is, in a stem whose name would leave the folder.
func filesAll(a whettest.Asked) string {
	var filed []string
	for _, note := range a.Data.Get("notes").Array() {
		filed = append(filed, fmt.Sprintf(`{"note":%s,"fact":%s,"stem":"../Travel","description":"travel costs"}`,
			note.Get("note").Raw, note.Get("text").Raw))
	}
	return `{"filed":[` + strings.Join(filed, ",") + `]}`
}

func curate(t *testing.T, w *fixture.Workspace, meta posted.Object, facts ...string) {
	t.Helper()
	var items []posted.Item
	for i, fact := range facts {
		place := posted.Place{Agent: fixture.Agent, At: time.Now().Add(time.Duration(i) * time.Millisecond)}
		items = append(items, posted.Event{Place: place, Kind: "fact", Text: fact, Meta: meta})
	}
	fixture.Must(posted.Store(t.Context(), w.Store, w.Redactor, w.Config, items))(t)
}

func TestCurationsGraduateOnce(t *testing.T) {
	for consent, calls := range map[bool]int{false: 0, true: 1} {
		model := whettest.NewModel(t, "openai", filesAll)
		w := fixture.New(t, model.YAML+fmt.Sprintf("agents: {reed: {model_calls: %t}}", consent))
		ctx, env := t.Context(), stages.Consult(w)
		office := w.Write("office.md", "# Office\nThe office opens at 9 on weekdays.\nThe canteen seats 40 people.\n")
		fixture.Must(Add(ctx, env, stages.Judge(w).Decider, fixture.Agent, office))(t)
		curate(t, w, nil, "Travel is filed under Operations.", "Travel is filed under operations!",
			"On weekdays the office opens at 9.", "The canteen seats 40 people no more.")
		first := fixture.Must(Graduate(ctx, env, fixture.Agent))(t)
		second := fixture.Must(Graduate(ctx, env, fixture.Agent))(t)
		if first.Curations != 4 || first.Duplicates != 2 || second.Curations != 0 || len(model.Requests()) != calls {
			t.Errorf("consent %t: got %+v, then %+v, with %d calls", consent, first, second, len(model.Requests()))
		}
		whettest.Contains(t, w.Value("SELECT group_concat(text) FROM changes WHERE status = 'proposed'"),
			"- Travel is filed under Operations.")
		whettest.Contains(t, w.Value("SELECT group_concat(text) FROM change_note"), "seems to contradict")
		w.Want("SELECT count(*) FROM change WHERE name LIKE '%..%'", "0")
	}
}

func TestAFactMarkedSensitiveInWordsStaysHere(t *testing.T) {
	model := whettest.NewModel(t, "openai", filesAll)
	w := fixture.New(t, model.YAML+"agents: {reed: {model_calls: true}}")
	curate(t, w, posted.Object{"sensitive": []byte(`"true"`)}, "The owner is ill.")
	g := fixture.Must(Graduate(t.Context(), stages.Consult(w), fixture.Agent))(t)
	if sent := model.Requests(); len(sent) > 0 || g.Curations != 1 {
		t.Errorf("got %+v, and sent %v", g, sent)
	}
}
