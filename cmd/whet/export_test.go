package main

import (
	"encoding/csv"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"whet/internal/whettest"
)

func TestExportIsReadBackWhole(t *testing.T) {
	t.Parallel()
	from, to := whettest.New(t), whettest.New(t)
	from.Run("import", filepath.Join(whettest.Root(), "examples"),
		from.Write("inn/a.jsonl", flatLine("01T10:00:00", "a")+flatLine("02T10:00:00", "b")),
		from.Write("player/run.log", "NAV | north\n"))
	from.Run("signals", "add", "--agent", "reed", "It was rude")
	from.Run("export", "--out", "out")
	whettest.Contains(t, from.Read("out/date=2026-03-02/conversations.jsonl"), `"text":"b"`)
	out := filepath.Join(from.Home, "out")
	to.Run("import", out)
	for _, view := range []string{"conversations", "turns", "calls", "tool_calls", "events", "signals"} {
		query := "SELECT * FROM " + view + " ORDER BY id"
		if want := from.Run("sql", "--json", query); to.Run("sql", "--json", query) != want || want == "[]\n" {
			t.Errorf("%s differs after a round trip, or is empty", view)
		}
	}
	const histories = "SELECT count(*) || max(hex(input)) FROM call JOIN nodes n ON n.id = input"
	to.Want(histories, from.Value(histories))
	importAgain(t, from, out)
	to.Run("import", out, "--agent", "copy")
	to.Want("SELECT count(*) FROM tool_calls t JOIN calls c ON c.id = call_id WHERE c.agent = 'copy'", from.Value("SELECT count(*) FROM tool_calls"))
}

func TestExportForOtherTools(t *testing.T) {
	t.Parallel()
	w := whettest.New(t)
	w.Run("import", w.Write("a.jsonl",
		flatLine("01T10:00:00", "early")+flatLine("02T10:00:00", "=1+1")+flatLine("02T10:00:01", " @SUM(A1)")))
	w.Run("export", "--format", "csv", "--since", "2026-03-02", "--agent", "reed", "--out", "out")
	rows, err := csv.NewReader(strings.NewReader(w.Read("out/turns.csv"))).ReadAll()
	if err != nil || len(rows) != 3 {
		t.Fatalf("got %q, %v", rows, err)
	}
	whettest.Contains(t, strings.Join(append(rows[1], rows[2]...), "|"), "|'=1+1|", "|' @SUM(A1)|")

	w.Run("export", "--format", "parquet", "--out", "out")
	turns, err := parquet.ReadFile[struct {
		Query   string    `parquet:"query,optional"`
		Calls   int64     `parquet:"calls,optional"`
		Cost    *float64  `parquet:"cost_usd"`
		Started time.Time `parquet:"started_at,optional,timestamp(millisecond)"`
	}](filepath.Join(w.Home, "out/turns/part-0.parquet"))
	if err != nil || len(turns) != 3 {
		t.Fatalf("got %v, %v", turns, err)
	}
	for _, turn := range turns {
		if turn.Calls != 1 || turn.Cost != nil || (turn.Query == "early") != (turn.Started.UTC().Day() == 1) {
			t.Errorf("got %+v", turn)
		}
	}
}

// A clock that was never set gives the last day of 1969 west of Greenwich.
func TestExportKeepsWhatIsDatedBefore1970(t *testing.T) {
	t.Parallel()
	w := whettest.New(t)
	importLines(w, `{"timestamp":"1969-12-31T19:00:00Z","agent":"reed","user_message":"Early","response":"Aye."}`)
	w.Run("export", "--out", "out")
	whettest.Contains(t, w.Read("out/date=1969-12-31/conversations.jsonl"), "Early")
}

func TestExportOfOneAgentLeavesOutAnothersSweep(t *testing.T) {
	t.Parallel()
	w := withRepository(t, "private")
	w.Run(sweepArgs()...)
	importLines(w, said("reed", "kael", 1, "Hi", "Howdy.", ""))
	for agent, want := range map[string]bool{"reed": false, "sweep": true} {
		w.Run("export", "--format", "csv", "--agent", agent, "--out", agent)
		if got := w.Read(agent + "/sweep_attempts.csv"); strings.Contains(got, "private.txt") != want {
			t.Errorf("for %s: %s", agent, got)
		}
	}
}
