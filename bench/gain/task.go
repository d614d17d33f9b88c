package main

import (
	"archive/zip"
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"whet/bench/internal/rig"
	"whet/internal/trace"
)

// task is a line of the tasks file: a BFCL question, its one tool, and the accepted values of each argument.
type task string

func (t task) get(path string) gjson.Result { return gjson.Get(string(t), path) }

// jsonTypes turns BFCL's Python types into JSON Schema's, as its own harness does for providers.
var jsonTypes = strings.NewReplacer(`"type":"dict"`, `"type":"object"`, `"type":"float"`, `"type":"number"`,
	`"type":"tuple"`, `"type":"array"`, `"type":"any"`, `"type":"string"`)

// readTasks returns BFCL's simple Python tasks from the bfcl-eval wheel, in a fixed shuffled order.
func readTasks(wheel string) (tasks []task) {
	archive := rig.Must(zip.OpenReader(wheel))
	defer func() { _ = archive.Close() }()
	lines := func(folder string) []string {
		text := rig.Must(fs.ReadFile(archive, "bfcl_eval/data/"+folder+"BFCL_v4_simple_python.json"))
		return strings.Split(strings.TrimSpace(string(text)), "\n")
	}
	answers := lines("possible_answer/")
	for i, line := range lines("") {
		tasks = append(tasks, task(fmt.Sprintf(`{"id":%s,"ask":%s,"tool":%s,"accepted":%s}`, gjson.Get(line, "id").Raw,
			gjson.Get(line, "question.0.0.content").Raw, jsonTypes.Replace(gjson.Get(line, "function.0|@ugly").Raw),
			gjson.Get(answers[i], "ground_truth.0.@values.0|@ugly").Raw)))
	}
	place := func(t task) string { return trace.HashID(t.get("id").Str) }
	slices.SortFunc(tasks, func(a, b task) int { return cmp.Compare(place(a), place(b)) })
	return tasks
}

// plainSystem is the agent's own prompt.
const plainSystem = "You are a helpful assistant."

// ask is the agent: one request, and the call that it gets. Any attempt after the first is sampled.
func (t task) ask(baseURL, system string, attempt int) gjson.Result {
	body := fmt.Sprintf(`{"model":"smol","temperature":%g,"seed":%d,"tools":[{"type":"function","function":%s}],`+
		`"messages":[{"role":"system","content":%s},{"role":"user","content":%s}]}`,
		0.8*float64(min(attempt, 1)), attempt, t.get("tool").Raw, quote(system), t.get("ask").Raw)
	resp, err := http.Post(baseURL+"/chat/completions", "application/json", strings.NewReader(body))
	rig.Check(err)
	defer func() { _ = resp.Body.Close() }()
	reply := rig.Must(io.ReadAll(resp.Body))
	if resp.StatusCode != http.StatusOK {
		rig.Check(fmt.Errorf("%s: %s", resp.Status, reply))
	}
	return gjson.GetBytes(reply, "choices.0.message.tool_calls.0.function")
}

// passes marks a call by BFCL's rules: the right tool, no unknown argument, and each value among those accepted,
// of which "" means that it may be left out. Strings match whatever their case, spaces and punctuation.
func (t task) passes(call gjson.Result) bool {
	args := call.Get("arguments").Str
	return call.Get("name").Str == t.get("tool.name").Str && trace.ValidJSON(args) &&
		matches(gjson.Parse(args), t.get("accepted"))
}

var loose = strings.NewReplacer(" ", "", ",", "", ".", "", "/", "", "-", "", "_", "", "*", "", "^", "", "'", `"`)

func matches(got, want gjson.Result) bool {
	switch {
	case want.IsObject():
		given := got.Map()
		for name, accepted := range want.Map() {
			value, ok := given[name]
			delete(given, name)
			if !slices.ContainsFunc(accepted.Array(), func(a gjson.Result) bool {
				return !ok && a.Raw == `""` || ok && matches(value, a)
			}) {
				return false
			}
		}
		return got.IsObject() && len(given) == 0
	case want.IsArray():
		return got.IsArray() && slices.EqualFunc(got.Array(), want.Array(), matches)
	}
	return got.Type == want.Type && got.Num == want.Num && strings.EqualFold(loose.Replace(got.Str),
		loose.Replace(want.Str))
}

// askUntilValid tries again while the call misnames an argument or lacks one. It makes up to three calls, as a
// blocking check would.
func (t task) askUntilValid(baseURL string) (call gjson.Result) {
	for attempt := range 3 {
		call = t.ask(baseURL, plainSystem, attempt)
		given, known := gjson.Parse(call.Get("arguments").Str).Map(), t.get("tool.parameters.properties").Map()
		valid := call.Get("name").Str == t.get("tool.name").Str
		for name := range given {
			valid = valid && known[name].Exists()
		}
		for _, name := range t.get("tool.parameters.required").Array() {
			valid = valid && given[name.Str].Exists()
		}
		if valid {
			break
		}
	}
	return call
}
