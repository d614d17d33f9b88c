package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"whet/internal/whettest"
)

// With this variable, the test binary is a user's script: it asks a model for one tool call, and marks it.
const asAgent = "WHET_TEST_AS_AGENT"

func init() {
	if os.Getenv(asAgent) == "" {
		return
	}
	line, _ := io.ReadAll(os.Stdin)
	tools := `[{"type":"function","function":{"name":"ship` + gjson.GetBytes(line, "tool").Str + `",
		"parameters":{"type":"object","required":["speed"],
		"properties":{"speed":{"type":"string","enum":["standard","express"]}}}}}]`
	resp, err := http.Post(os.Getenv("OPENAI_BASE_URL")+"/chat/completions", "application/json", strings.NewReader(
		`{"model":"m","tools":`+tools+`,"messages":[`+whettest.Say("user", gjson.GetBytes(line, "ask").Str)+`]}`))
	if err != nil {
		panic(err)
	}
	reply, _ := io.ReadAll(resp.Body)
	_ = resp.Body.Close()
	args := gjson.GetBytes(reply, "choices.0.message.tool_calls.0.function.arguments").Str
	fmt.Printf("marking\n{\"outcome\": %t}\n", gjson.Get(args, "speed").Str == "express")
	os.Exit(0)
}

// shipper sets up an agent whose scripted model writes "fast" for "express" on most tasks, unless it has been told
// the allowed values. It returns the arguments that name the tasks and the command.
func shipper(t *testing.T, w *whettest.Whet, tasks int) []string {
	upstream := whettest.NewUpstream(t, func(rw http.ResponseWriter, r whettest.Request) {
		speed, said := "express", gjson.Get(r.Body, "messages").Raw
		if strings.Contains(said, "quickly") && !strings.Contains(said, "standard") {
			speed = "fast"
		}
		_, _ = io.WriteString(rw, whettest.ChatReply(`{"role":"assistant","tool_calls":[{"id":"call_1","type":"function",
			"function":{"name":"ship","arguments":"{\"speed\":\"`+speed+`\"}"}}]}`))
	})
	var lines strings.Builder
	for i := range tasks {
		how := map[bool]string{true: "by express", false: "quickly"}[i%6 == 0]
		fmt.Fprintf(&lines, `{"id":"order-%d","ask":"Ship order %[1]d %s."}`+"\n", i, how)
	}
	w.Env = append(w.Env, "OPENAI_BASE_URL="+upstream.URL+"/v1", asAgent+"=1")
	return []string{"--agent", "shop", "--tasks", w.Write("tasks.jsonl", lines.String()), "--", os.Args[0]}
}

func TestAnEvalGivesOneArmACheckAndTouchesNoProduction(t *testing.T) {
	t.Parallel()
	w := whettest.New(t)
	tasks := shipper(t, w, 12)
	w.Run("checks", "add", "--agent", "shop", "--propose", "--mode", "block", "--tool", "ship",
		"--forbid", `args.speed == "fast"`, "The speed is standard or express.")
	id := w.Value("SELECT id FROM changes")
	whettest.Contains(t, w.Run(append([]string{"eval", "--change", id}, tasks...)...),
		"Effective", "1.00 with it and 0.17 without", "Fixed: 10 tasks")
	w.Want("SELECT concat_ws(' ', verdict, pairs, errors, effect) FROM evals", "effective 12 0 0.833")
	w.Want("SELECT concat_ws(' ', count(*), count(DISTINCT task), sum(outcome)) FROM conversations", "24 12 14.0")
	w.Want("SELECT status FROM changes", "proposed")
	w.Want("SELECT (SELECT count(*) FROM outcomes) + (SELECT count(*) FROM versions)", "0")
	w.Run("cycle")
	w.Want("SELECT group_concat(DISTINCT arm) FROM signals JOIN eval_runs USING (conversation_id)", "held_back")
	whettest.Contains(t, w.Run("changes", "show", id), "Effective")
	s := w.Serve()
	for _, page := range []string{"/inbox", "/changes/" + id} {
		whettest.Contains(t, s.Operator("GET", page, "").Body, "1.00 with it and 0.17 without")
	}
}

const failsWithTheRule = `case "$WHET_CONTEXT" in *Guess*) echo '{"outcome":0}';; *) echo '{"outcome":1}';; esac`

func TestHarmExitsThreeAndFailsInJUnit(t *testing.T) {
	t.Parallel()
	w := whettest.New(t)
	w.Run("rules", "add", "--agent", "shop", "Guess.")
	w.Write("tasks", "a\nb\nc\nd\ne\nf\ng\n<h>\n")
	r := w.Try("", "eval", "--from", "0", "--to", "1", "--tasks", "tasks", "--junit", "out.xml",
		"--", "sh", "-c", failsWithTheRule)
	if r.Code != 3 {
		t.Errorf("got %+v", r)
	}
	whettest.Contains(t, w.Read("out.xml"), `failures="9"`, "task &lt;h&gt;")
}

func TestAProposalArrivesEvaluated(t *testing.T) {
	t.Parallel()
	w := whettest.New(t)
	w.Write("tasks", "a\nb\nc\nd\ne\nf\ng\nh\n")
	w.Config("agents: {shop: {eval: {tasks: tasks, command: " + whettest.Quote(failsWithTheRule) + "}}}")
	w.Run("rules", "add", "--agent", "shop", "--propose", "Guess.")
	w.Run("cycle")
	whettest.Contains(t, w.Run("cycle"), "Its eval: Harmful")
	w.Want("SELECT group_concat(verdict) FROM evals", "harmful")
	whettest.Contains(t, w.Try("", "changes", "approve", w.Value("SELECT id FROM changes")).Stderr, "Harmful")
}

func TestHoneFindsARemedyWithNoModelAndProvesItOnOtherTasks(t *testing.T) {
	t.Parallel()
	w := whettest.New(t)
	tasks := shipper(t, w, 30)
	whettest.Contains(t, w.Run(append([]string{"hone", "--budget", "110"}, tasks...)...),
		"Effective", "On 10 tasks", "Waiting for your approval", "standard")
	w.Run("cycle")
	w.Want("SELECT count(*) FROM signals JOIN eval_runs USING (conversation_id)", "0")
	w.Want("SELECT group_concat(status) FROM changes WHERE author = 'hone'", "proposed")
	w.Want(`SELECT count(*) FROM conversations WHERE task IN (SELECT task FROM eval_runs)
		AND id NOT IN (SELECT conversation_id FROM eval_runs)`, "0")
}

// Every task has another tool, and the model misnames its argument until it is told that tool's.
func TestHoneFindsACheckThatHoldsForToolsItNeverSaw(t *testing.T) {
	t.Parallel()
	w := whettest.New(t)
	upstream := whettest.NewUpstream(t, func(rw http.ResponseWriter, r whettest.Request) {
		tool, name := gjson.Get(r.Body, "tools.0.function.name").Str, "type"
		if strings.Contains(r.Body, "The arguments of "+tool+" are: speed.") {
			name = "speed"
		}
		_, _ = io.WriteString(rw, whettest.ChatReply(`{"role":"assistant","tool_calls":[{"id":"call_1","type":"function",
			"function":{"name":"`+tool+`","arguments":"{\"`+name+`\":\"express\"}"}}]}`))
	})
	var lines strings.Builder
	for i := range 24 {
		fmt.Fprintf(&lines, `{"id":%d,"ask":"Send it.","tool":"_%[1]d"}`+"\n", i)
	}
	w.Env = append(w.Env, "OPENAI_BASE_URL="+upstream.URL+"/v1", asAgent+"=1")
	w.Write("tasks", lines.String())
	whettest.Contains(t, w.Run("hone", "--agent", "shop", "--tasks", "tasks", "--budget", "80", "--", os.Args[0]),
		"Effective", "schema.properties")
}

func evalsScene(s scene) {
	tasks := shipper(s.t, s.Whet, 6)
	s.pin("hone", append([]string{"--budget", "16"}, tasks...)...)
	s.Run("rules", "add", "--agent", "shop", "--propose", "Ship by standard post.")
	id := s.Value("SELECT id FROM changes WHERE author <> 'hone'")
	s.pin("eval", append([]string{"--change", id}, tasks...)...)
	s.pin("changes show", id)
}
