package fleet

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kgo"

	"whet/internal/trace"
	"whet/internal/whettest"
)

// alertCases tells apart, by their evidence and their place, all the ways to a loop or a spike.
const alertCases = `SELECT s.agent, count(*) AS n, CASE
		WHEN s.kind = 'token_spike' AND (SELECT count(*) FROM calls WHERE conversation_id = s.conversation_id AND started_at < s.at) < 3 THEN 'early spike'
		WHEN s.kind = 'token_spike' THEN 'spike'
		WHEN evidence LIKE 'Said %' THEN 'same message'
		WHEN evidence LIKE '% in a row: %' THEN 'repeat'
		WHEN evidence LIKE '% alternate %' THEN 'alternation'
		ELSE iif(c.untimed, 'untimed ', '') || iif(call_id IS NULL, 'events', 'rapid calls') END AS name
	FROM signals s JOIN conversation c ON c.id = s.conversation_id WHERE s.kind IN ('stuck_loop', 'token_spike') GROUP BY 1, 3`

// loopsAndSpikes returns the ids of those signals in a workspace, in order.
func loopsAndSpikes(w *whettest.Whet) []string {
	return strings.Fields(w.Value("SELECT ifnull(group_concat(id, ' ' ORDER BY id), '') FROM signals WHERE kind IN ('stuck_loop', 'token_spike')"))
}

// race is Flink and one machine on the same logs.
type race struct {
	*kafka
	config           string
	alone, spool     *whettest.Whet
	gateway, control *member
	flink            *engine
	raised           func() []string
}

func newRace(t *testing.T, config string) *race {
	r := &race{kafka: startKafka(t), config: config, alone: whettest.New(t), spool: whettest.New(t)}
	r.alone.Config(config)
	r.raised = followAlerts(t, r.kafka)
	return r
}

func (r *race) give(agent, path string) {
	r.alone.Run("import", "--agent", agent, path)
	r.spool.Run("import", "--agent", agent, path)
}

// run has Flink work on three threads, since the order of a conversation's steps must survive the exchanges between them.
func (r *race) run() {
	r.alone.Run("cycle")
	r.gateway, r.control = r.joinIn(r.spool, r.config, "gateway"), r.join(r.config, "control")
	r.flink = startEngine(r.t, "flink", r.alone.Write("jobs.sql", "SET 'parallelism.default' = '3';\n\n"+r.gateway.Run(r.args("flink-sql")...)))
	r.awaitPublished()
}

func (r *race) awaitPublished() {
	r.gateway.reaches(r.t, "SELECT position >= (SELECT max(seq) FROM conversation) FROM cursors WHERE name = 'fleet:conversation'", "1")
}

func (r *race) wantAlertsOf(detectors *whettest.Whet) {
	r.t.Helper()
	until(r.t, "Flink and the control node have the detectors' alerts, each once", func() (string, bool) {
		if log := r.flink.output(); strings.Contains(log, `Exception in thread "main"`) {
			r.t.Fatal(log)
		}
		want, got, stored := loopsAndSpikes(detectors), r.raised(), loopsAndSpikes(r.control.Whet)
		return fmt.Sprintf("detectors %d, Flink %d, control node %d", len(want), len(got), len(stored)),
			len(want) > 0 && slices.Equal(got, want) && slices.Equal(stored, want)
	})
	r.t.Logf("%d alerts", len(loopsAndSpikes(detectors)))
}

func TestFlinkRaisesWhatTheDetectorsRaise(t *testing.T) {
	model := whettest.NewUpstream(t, func(w http.ResponseWriter, r whettest.Request) {
		delay, _ := time.ParseDuration(r.Header.Get("Delay")) // most have none
		time.Sleep(delay)
		_, _ = fmt.Fprintf(w, `{"choices":[{"message":%s}],"usage":{"prompt_tokens":%s}}`, whettest.Say("assistant", "Yes."), r.Header.Get("Tokens"))
	})
	r := newRace(t, "upstreams: {local: "+model.URL+"}\n"+
		"agents: {strict: {detectors: {stuck_loop: {repeats: 4, times: 6, window: 15}, token_spike: {ratio: 1.7, calls: 4}}}}")
	for seed, name := range []string{"usual", "strict"} {
		r.give(name, writeLogs(r.alone, name, uint64(seed)))
	}
	r.run()
	if cases := r.alone.Rows("sql", alertCases); len(cases) != 2*9 {
		t.Fatalf("the logs do not raise all nine cases for both agents: %v", cases)
	}
	// Records come twice after a failure, and that must raise nothing more.
	client := kafkaClient(t, r.kafka)
	for _, m := range read(t, r.kafka, "agent.telemetry.raw", 200) {
		if err := client.ProduceSync(t.Context(), &kgo.Record{Topic: m.Topic, Key: m.Key, Value: m.Value}).FirstErr(); err != nil {
			t.Fatal(err)
		}
	}
	r.wantAlertsOf(r.alone)
	r.control.Want("SELECT group_concat(DISTINCT source) FROM signals", "flink") // there is no worker yet

	// Now the traffic trickles in, so the gateway knows less of what is usual than the worker will.
	r.sendOneByOne()
	r.sendOverlapping()
	r.sendTiedEvents()
	worker := r.join(r.config, "detect")
	worker.reaches(t, "SELECT count(*) FROM scanned", r.gateway.Value("SELECT count(DISTINCT conversation_id) FROM turns"))
	worker.Want("SELECT count(*) FROM signals WHERE agent = 'live' AND kind = 'token_spike'", "5")
	worker.reaches(t, "SELECT group_concat(agent, ' ' ORDER BY agent) FROM signals WHERE agent IN ('overlapping', 'tied')", "overlapping tied")
	r.wantAlertsOf(worker.Whet)
}

// The public logs have few loops and spikes, so the thresholds are low.
func TestFlinkRaisesWhatTheDetectorsRaiseOnPublicLogs(t *testing.T) {
	data := whettest.Data(t)
	r := newRace(t, "agents: {public: {detectors: {stuck_loop: {repeats: 2, times: 1}, token_spike: {ratio: 1.05, min_tokens: 50}}}}")
	for _, set := range []string{"claude-code", "codex", "tau-airline", "tau-retail/tau_dataset_full.json.gz", "who-and-when", "swe-agent", "atif", "otel", "langfuse"} {
		r.give("public", filepath.Join(data, set))
	}
	r.run()
	t.Log(r.alone.Rows("sql", alertCases))
	r.wantAlertsOf(r.alone)
}

// sendOneByOne has six large calls among small ones. The first comes before anything is usual.
func (r *race) sendOneByOne() {
	for n := range 90 {
		tokens := 1000
		if n%15 == 1 {
			tokens = 9000
		}
		line := fmt.Sprintf(`{"conversation_id":"q%d","query":"Open on day %[1]d?","response":"Yes.","tokens":%d}`, n, tokens)
		if n == 2 || n == 16 {
			r.awaitPublished()
			time.Sleep(1500 * time.Millisecond) // until the gateway learns again
		}
		r.gateway.Run("import", "--agent", "live", r.gateway.Write(fmt.Sprint("live/", n, ".jsonl"), line))
	}
}

// sendOverlapping has two large calls in one conversation, of which the second ends first.
func (r *race) sendOverlapping() {
	ask := func(n int, headers ...string) {
		r.gateway.Do("POST", "/proxy/overlapping/local/v1/chat/completions", `{"messages":[`+whettest.Say("user", fmt.Sprint("Question ", n))+`]}`,
			append(headers, "X-Whet-Conversation", "c")...)
	}
	for n := range 4 {
		ask(n, "Tokens", "100")
	}
	var slow sync.WaitGroup
	slow.Go(func() { ask(4, "Tokens", "5000", "Delay", "2s") })
	time.Sleep(300 * time.Millisecond)
	ask(5, "Tokens", "5200")
	slow.Wait()
}

// sendTiedEvents posts a loop from a clock that gives whole seconds.
func (r *race) sendTiedEvents() {
	for n := range 20 {
		r.gateway.Do("POST", "/api/v1/events", fmt.Sprintf(`{"agent":"tied","conversation":"c","id":"e%d","kind":"NAV","text":"left","at":"2026-03-01T09:00:0%dZ"}`, n, n/8))
	}
}

// followAlerts returns a function that gives the signal ids of all that Flink has raised so far, in order.
func followAlerts(t *testing.T, k *kafka) func() []string {
	client := kafkaClient(t, k, kgo.ConsumeTopics("agent.telemetry.alerts"))
	var ids []string
	return func() []string {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		for _, m := range client.PollFetches(ctx).Records() {
			if alert := gjson.GetBytes(m.Value, "alert"); alert.Exists() {
				ids = append(ids, trace.SignalID(trace.SourceDetector, alert.Get("kind").Str, alert.Get("step.id").Str))
			}
		}
		slices.Sort(ids)
		return ids
	}
}
