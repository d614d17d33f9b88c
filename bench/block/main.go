// Command block measures how often a model mends a blocked tool call, under each way of asking it again.
//
// Each case starts from a call that breaches a check. "afresh" is the same request, with the check's message beside
// the user's. "shown" gives the model its blocked call, with the message as the call's result.
// A call counts as mended if it passes the check and still does the task.
package main

import (
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/tidwall/gjson"

	"whet/bench/internal/rig"
	"whet/internal/capture/block"
	"whet/internal/detect/check"
	"whet/internal/trace"
	"whet/internal/wire"
)

var (
	baseURL = flag.String("url", "http://127.0.0.1:8080/v1", "an OpenAI-compatible base URL")
	model   = flag.String("model", "local", "the model's name")
	keyEnv  = flag.String("key-env", "", "the variable that holds the key, if one is needed")
	choice  = flag.String("tool-choice", "auto", "auto, or required for a model too small to call tools unbidden")
	only    = flag.String("way", "", "measure one way only")
	verbose = flag.Bool("v", false, "print each answer")
)

var ways = []struct {
	name  string
	again func(request string, c breach) string
}{
	{"afresh", func(request string, c breach) string {
		return rig.Must(wire.Chat.Attach(request, len(earlier), block.Note([]string{c.message}, nil))).String()
	}},
	{"shown", func(request string, c breach) string {
		call := trace.Part{Type: trace.PartToolCall, ID: "call_1", Name: c.tool, Text: c.blocked}
		reply := trace.Message{Parts: []trace.Part{call}}
		return wire.Chat.Continue(request, reply, []string{block.Refusal([]string{c.message})})
	}},
}

func main() {
	flag.Parse()
	rig.Main(func(string) error {
		for _, way := range ways {
			if *only != "" && *only != way.name {
				continue
			}
			counts := map[string]int{}
			for _, c := range breaches {
				reply := ask(way.again(c.request(), c))
				verdict := c.judge(reply)
				if counts[verdict]++; *verbose {
					fmt.Printf("  %-14s %v\n", verdict, reply.Message.Parts)
				}
			}
			fmt.Printf("%-6s mended %d of %d; breached again %d, lost the task %d, made no call %d\n", way.name,
				counts[mended], len(breaches), counts[breachedAgain], counts[lostTheTask], counts[noCall])
		}
		return nil
	})
}

const (
	mended        = "mended"
	breachedAgain = "breached again"
	lostTheTask   = "lost the task"
	noCall        = "no call"
)

func (c breach) judge(reply wire.Reply) string {
	calls := wire.ToolCalls(reply.Message)
	if len(calls) == 0 {
		return noCall
	}
	holds := func(expression string) bool {
		program := rig.Must(check.Compile(check.Check{Tool: c.tool, Forbid: expression}))
		is, _ := program.Breached(&check.Input{Tool: calls[0].Name, Arguments: calls[0].Text}) // an error is false
		return is
	}
	switch {
	case holds(c.forbid):
		return breachedAgain
	case holds(c.done):
		return mended
	}
	return lostTheTask
}

func (c breach) request() string {
	var properties, required []string
	for name, value := range gjson.Parse(c.blocked).ForEach {
		kind := "string"
		if value.Type == gjson.Number {
			kind = "integer"
		}
		properties, required = append(properties, name.Raw+`:{"type":"`+kind+`"}`), append(required, name.Raw)
	}
	return fmt.Sprintf(`{"model":%q,"temperature":0,"max_tokens":80,"tool_choice":%q,"tools":[{"type":"function",`+
		`"function":{"name":%q,"parameters":{"type":"object","properties":{%s},"required":[%s]}}}],"messages":[`+
		`{"role":"system","content":"Do what the user asks by calling the tool."},%s,`+
		`{"role":"user","content":%q}]}`, *model, *choice, c.tool, strings.Join(properties, ","),
		strings.Join(required, ","), strings.Join(earlier, ","), c.query)
}

// earlier is a turn with a tool call. Without it, only "shown" would teach a small model how one is written.
var earlier = []string{
	`{"role":"user","content":"What is the weather in Oslo?"}`,
	`{"role":"assistant","content":"","tool_calls":[{"id":"call_0","type":"function",` +
		`"function":{"name":"weather","arguments":"{\"city\":\"Oslo\"}"}}]}`,
	`{"role":"tool","tool_call_id":"call_0","content":"Rain."}`,
	`{"role":"assistant","content":"It is raining."}`,
}

func ask(body string) wire.Reply {
	req := rig.Must(http.NewRequest(http.MethodPost, *baseURL+"/chat/completions", strings.NewReader(body)))
	req.Header.Set("Content-Type", "application/json")
	if *keyEnv != "" {
		req.Header.Set("Authorization", "Bearer "+os.Getenv(*keyEnv))
	}
	resp, err := http.DefaultClient.Do(req)
	rig.Check(err)
	defer func() { _ = resp.Body.Close() }()
	text := string(rig.Must(io.ReadAll(resp.Body)))
	if resp.StatusCode != http.StatusOK {
		rig.Check(fmt.Errorf("%s answered %s: %s", *baseURL, resp.Status, text))
	}
	reader := wire.Chat.NewReader()
	reader.Body(text)
	return reader.Reply()
}
