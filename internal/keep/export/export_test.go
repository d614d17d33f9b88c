package export_test

import (
	"encoding/csv"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"whet/internal/capture/logs"
	"whet/internal/capture/posted"
	"whet/internal/keep/export"
	"whet/internal/store"
	"whet/internal/whettest"
	"whet/internal/whettest/fixture"
	"whet/internal/whettest/live"
)

func flatLine(at, query string) string {
	const line = `{"agent":"reed","channel":"inn","timestamp":"2026-03-%sZ","user_message":%q,"agent_response":"ok"}`
	return fmt.Sprintf(line+"\n", at, query)
}

// write exports into the workspace's folder out.
func write(t *testing.T, w *live.Workspace, format string, opts export.Options) {
	t.Helper()
	i := slices.IndexFunc(export.Formats, func(f export.Format) bool { return f.Name == format })
	opts.Format, opts.Out = export.Formats[i], w.Dir.Path("out")
	fixture.Must(export.Write(t.Context(), w.Store, opts))(t)
}

func TestWhatIsAppendedToAnArchiveIsReadBack(t *testing.T) {
	t.Parallel()
	from, to := live.New(t, ""), live.New(t, "")
	from.Import(from.Write("inn/a.jsonl", flatLine("01T10:00:00", "<a>")))
	fixture.Check(t, export.Append(t.Context(), from.Store, from.Dir.Path("out"), 0))
	to.Import(from.Dir.Path("out"))
	to.Want("SELECT group_concat(query) FROM turns", "<a>")
}

func TestExportIsReadBackWhole(t *testing.T) {
	t.Parallel()
	from, to := live.New(t, ""), live.New(t, "")
	from.Import(filepath.Join(whettest.Root(), "examples"),
		from.Write("inn/a.jsonl", flatLine("01T10:00:00", "a")+flatLine("02T10:00:00", "b")),
		from.Write("player/run.log", "NAV | north\n"))
	rude := posted.Signal{Place: posted.Place{Agent: "reed"}, Source: "person", Kind: "rude", Evidence: "It was rude"}
	fixture.Must(from.App.Intake().Post(t.Context(), rude))(t)
	write(t, from, "jsonl", export.Options{})
	whettest.Contains(t, from.Read("out/date=2026-03-02/conversations.jsonl"), `"text":"b"`)
	out := from.Dir.Path("out")
	to.Import(out)
	for _, view := range []string{"conversations", "turns", "calls", "tool_calls", "events", "signals"} {
		query := "SELECT * FROM " + view + " ORDER BY id"
		if want := from.Rows(query); !reflect.DeepEqual(to.Rows(query), want) || len(want) == 0 {
			t.Errorf("%s differs after a round trip, or is empty", view)
		}
	}
	const histories = "SELECT count(*) || max(hex(input)) FROM call JOIN nodes n ON n.id = input"
	to.Want(histories, from.Value(histories))
	before := fixture.Must(store.Seq(t.Context(), from.Store))(t)
	from.Import(out)
	for _, table := range []string{"turn", "call", "tool_call", "event", "signal"} {
		from.Want(fmt.Sprintf("SELECT count(*) FROM %s WHERE seq > %d", table, before), "0")
	}
	fixture.Must(to.App.Intake().Import(t.Context(), []string{out}, logs.Options{Agent: "copy"}, ""))(t)
	to.Want("SELECT count(*) FROM tool_calls t JOIN calls c ON c.id = call_id WHERE c.agent = 'copy'",
		from.Value("SELECT count(*) FROM tool_calls"))
}

func TestExportForOtherTools(t *testing.T) {
	t.Parallel()
	w := live.New(t, "")
	w.Import(w.Write("a.jsonl",
		flatLine("01T10:00:00", "early")+flatLine("02T10:00:00", "=1+1")+flatLine("02T10:00:01", " @SUM(A1)")))
	write(t, w, "csv", export.Options{Agent: "reed", Since: time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)})
	rows, err := csv.NewReader(strings.NewReader(w.Read("out/turns.csv"))).ReadAll()
	if err != nil || len(rows) != 3 {
		t.Fatalf("got %q, %v", rows, err)
	}
	whettest.Contains(t, strings.Join(append(rows[1], rows[2]...), "|"), "|'=1+1|", "|' @SUM(A1)|")

	write(t, w, "parquet", export.Options{})
	turns, err := parquet.ReadFile[struct {
		Query   string    `parquet:"query,optional"`
		Calls   int64     `parquet:"calls,optional"`
		Cost    *float64  `parquet:"cost_usd"`
		Started time.Time `parquet:"started_at,optional,timestamp(millisecond)"`
	}](w.Dir.Path("out/turns/part-0.parquet"))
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
	w := live.New(t, "")
	w.Import(w.Write("a.jsonl",
		`{"timestamp":"1969-12-31T19:00:00Z","agent":"reed","user_message":"Early","response":"Aye."}`))
	write(t, w, "jsonl", export.Options{})
	whettest.Contains(t, w.Read("out/date=1969-12-31/conversations.jsonl"), "Early")
}
