package ingest_test

import (
	"fmt"
	"strings"
	"testing"

	"whet/internal/capture/ingest"
	"whet/internal/capture/logs"
	"whet/internal/store"
	"whet/internal/whettest"
	"whet/internal/whettest/fixture"
	"whet/internal/whettest/live"
)

func TestLateOutcomesFindRecordsByTheirIDAndWarnOfTheScale(t *testing.T) {
	w, log := live.New(t, ""), ""
	for i, id := range []string{`"a"`, `"b"`, "7", `"twice"`, `"twice"`} {
		log += fmt.Sprintf(`{"id":%s,"messages":[{"role":"user","content":"Hi %d"},`+
			`{"role":"assistant","content":"Hello"}]}`+"\n", id, i)
	}
	fixture.Must(w.App.Intake().Import(t.Context(), []string{w.Write("a.jsonl", log)},
		logs.Options{Agent: "reed"}, ""))(t)
	rate := func(rows string) ingest.OutcomeReport {
		return fixture.Must(w.App.Intake().ImportOutcomes(t.Context(), "late.csv",
			strings.NewReader("conversation,rating\n"+rows), "", nil, func(int) {}))(t)
	}
	for _, step := range [][2]string{
		{"a,1\nb,1\n", "If it means one star, set `failed_below` for reed"},
		{"b,5\n", "late.csv:2: the outcome 5 changes the scale, so that outcomes now fail below 3, not 0.5"},
		{"7,4\n", ""},
		{"a,2\n7,55\n", "late.csv:3: the outcome 55 changes the scale, so that outcomes now fail below 27.5, not 3"},
	} {
		report := rate(step[0])
		if report.LeftOut > 0 || (len(report.Warnings) == 0) != (step[1] == "") {
			t.Errorf("%q: %+v", step[0], report)
		}
		whettest.Contains(t, strings.Join(report.Warnings, ""), step[1])
	}
	whettest.Contains(t, fixture.Must(store.ScaleOf(t.Context(), w.App.Store, "reed"))(t).Doubt(),
		"one value stretches", `"7" has 55, and no other has over 5`)

	report := rate("a,90%\nb,\"12,5 %\"\n7,0\ntwice,1\n")
	w.Want("SELECT group_concat(outcome, ' ' ORDER BY outcome) FROM conversations", "0.0 0.125 0.9")
	whettest.Contains(t, fmt.Sprint(report.Skipped), `several records of the log have the id "twice"`)
}
