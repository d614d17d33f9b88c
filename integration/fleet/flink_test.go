package fleet

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"whet/internal/whettest"
)

// stream writes Claude Code sessions and event lines in which loops and spikes, and near misses of them, come by chance.
func stream(w *whettest.Whet, name string, seed uint64) {
	random, at := rand.New(rand.NewPCG(seed, 1)), time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)
	tick := func(seconds int) string {
		at = at.Add(time.Duration(seconds) * time.Second)
		return at.Format(time.RFC3339)
	}
	for session := range 15 {
		var lines strings.Builder
		n := 0
		line := func(kind, message string) {
			n++
			fmt.Fprintf(&lines, `{"type":%q,"sessionId":"%s-%d","uuid":"%[2]s-%[3]d-%d","parentUuid":"%[2]s-%[3]d-%[5]d","timestamp":%q,"message":%s}`+"\n",
				kind, name, session, n, n-1, tick(20), message)
		}
		line("user", `{"role":"user","content":"Go on."}`)
		for call := range 20 {
			tokens, id := 1000+100*call, fmt.Sprint(name, session, "-", call)
			if call >= 3 && random.IntN(8) == 0 {
				tokens = tokens * (15 + random.IntN(25)) / 10
			}
			line("assistant", fmt.Sprintf(`{"id":"m%s","role":"assistant","model":"m","usage":{"input_tokens":%d,"output_tokens":9},`+
				`"content":[{"type":"tool_use","id":"t%[1]s","name":"look","input":{"at":%[3]d}}]}`, id, tokens, random.IntN(3)))
			line("user", `{"role":"user","content":[{"type":"tool_result","tool_use_id":"t`+id+`","content":"nothing"}]}`)
		}
		w.Write(fmt.Sprintf("%s/%d.jsonl", name, session), lines.String())
	}
	var events strings.Builder
	for i := range 600 {
		fmt.Fprintf(&events, "%s NAV | position=(%d,%d)\n", tick(1), i/45%4, random.IntN(3))
	}
	w.Write(name+"/run.log", events.String())
}

func TestFlinkRaisesWhatTheDetectorsRaise(t *testing.T) {
	const config = "agents: {strict: {detectors: {stuck_loop: {repeats: 4, times: 6, window: 15}, token_spike: {ratio: 1.7, calls: 4}}}}\n"
	// A rapid tool call counts only in a conversation that never has another loop, which a stream cannot know.
	const rapid = "evidence LIKE '% was called more than %'"
	const alerts = "SELECT group_concat(id) FROM (SELECT id FROM signals WHERE kind IN ('stuck_loop', 'token_spike') AND NOT " + rapid + " ORDER BY id)"
	k, alone := startKafka(t), whettest.New(t)
	gateway, control := k.join(config, "gateway"), k.join(config, "control") // no worker, so every signal there is Flink's
	flink := startEngine(t, "flink", alone.Write("jobs.sql", gateway.Run(k.args("flink-sql")...)))
	alone.Config(config)
	for seed, name := range []string{"usual", "strict"} {
		stream(alone, name, uint64(seed))
		for _, w := range []*whettest.Whet{alone, gateway.Whet} {
			w.Run("import", "--agent", name, filepath.Join(alone.Home, name))
		}
	}
	alone.Run("cycle")
	kinds := alone.Value(`SELECT group_concat(n, ', ') FROM (SELECT count(*) || ' ' || kind || ' ' || iif(call_id IS NULL, 'of events', 'of calls') AS n
		FROM signals WHERE kind IN ('stuck_loop', 'token_spike') GROUP BY agent, kind, call_id IS NULL)`)
	if t.Log(kinds); strings.Count(kinds, ",") != 5 {
		t.Fatal("the stream does not raise every kind for both agents")
	}
	// Records come twice after a failure, and that must raise nothing more.
	client := kafkaClient(t, k)
	for _, m := range read(t, k, "agent.telemetry.raw", 31) {
		if err := client.ProduceSync(t.Context(), &kgo.Record{Topic: m.Topic, Key: m.Key, Value: m.Value}).FirstErr(); err != nil {
			t.Fatal(err)
		}
	}
	want := alone.Value(alerts)
	t.Logf("%d alerts, and %s rapid calls that are left to the workers", strings.Count(want, ",")+1, alone.Value("SELECT count(*) FROM signals WHERE "+rapid))
	until(t, "Flink's alerts are the detectors'", func() (string, bool) {
		if log := flink.output(); strings.Contains(log, `Exception in thread "main"`) {
			t.Fatal(log)
		}
		got := control.Value(alerts)
		return fmt.Sprintf("%d alerts", strings.Count(got, ",")+1), got == want
	})
	control.Want("SELECT group_concat(DISTINCT source) FROM signals", "flink")
}

func TestDuckDBAgreesWithSQL(t *testing.T) {
	w := whettest.New(t)
	w.Run("import", filepath.Join(whettest.Root(), "examples", "logs"))
	stream(w, "usual", 1)
	w.Run("import", "usual")
	w.Run("cycle")
	w.Run("export", "--format", "parquet", "--out", "out")
	for _, query := range []string{
		"SELECT concat_ws('|', count(*), sum(input_tokens), sum(output_tokens), sum(length(response))) FROM calls",
		"SELECT concat_ws('|', count(*), sum(calls), sum(tool_calls), count(DISTINCT agent)) FROM turns",
		"SELECT concat_ws('|', count(*), sum(is_error)) FROM tool_calls",
		"SELECT concat_ws('|', count(*), count(outcome)) FROM conversations",
		"SELECT concat_ws('|', count(*), count(DISTINCT p.id)) FROM signals s JOIN patterns p ON p.id = s.pattern_id",
		"SELECT count(*) FROM events",
	} {
		if got, want := duck(t, filepath.Join(w.Home, "out"), query), w.Value(query); got != want {
			t.Errorf("%s\nDuckDB: %s\n  Whet: %s", query, got, want)
		}
	}
	// The worked queries in the manual run.
	manual, err := os.ReadFile(filepath.Join(whettest.Root(), "docs", "fleet.md"))
	queries := regexp.MustCompile("(?s)```sql\n(.*?)```").FindAllSubmatch(manual, -1)
	if err != nil || len(queries) == 0 {
		t.Fatalf("%d queries, %v", len(queries), err)
	}
	for _, query := range queries {
		if got := duck(t, filepath.Join(w.Home, "out"), string(query[1])); got == "" || strings.Contains(got, " Error: ") {
			t.Errorf("%s\ngives: %s", query[1], got)
		}
	}
}
