// Package inspect lays out all that happened in a turn, and compares what the model saw in two.
package inspect

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	udiff "github.com/aymanbagabas/go-udiff"
	"github.com/tidwall/gjson"

	"whet/internal/store"
	"whet/internal/trace"
)

// File is one file of a turn's folder.
type File struct {
	Name string    `json:"name"`
	At   time.Time `json:"at"`
	What string    `json:"what"`
	Text string    `json:"-"`
}

// timeLayout shows milliseconds.
const timeLayout = "2006-01-02T15:04:05.000Z"

// Turn is a turn laid out in order.
type Turn struct {
	ID string `json:"turn_id"`
	// Partial means that the log lacks some of what the model saw.
	Partial bool   `json:"partial"`
	Files   []File `json:"files"`
}

var unsafeName = regexp.MustCompile(`[^A-Za-z0-9_]+`)

func (t *Turn) add(at time.Time, name, what, text string) {
	t.Files = append(t.Files, File{fmt.Sprintf("%03d-%s", len(t.Files)+1, name), at, what, strings.TrimRight(text, "\n") + "\n"})
}

func (t *Turn) addTool(tool trace.ToolCall, asked, answered time.Time) {
	name := "tool-" + trace.Clip(unsafeName.ReplaceAllString(tool.Name, "-"), 40)
	t.add(asked, name+"-request.json", "a tool request", pretty(tool.Arguments))
	if !tool.Answered() {
		return
	}
	what := "its result"
	if tool.IsError {
		what += ", an error"
	}
	t.add(answered, name+"-result.txt", what, tool.Result)
}

// Lay reads a turn into files.
func Lay(ctx context.Context, q store.Querier, id string) (Turn, error) {
	turn, err := store.Turn(ctx, q, id)
	if err != nil {
		return Turn{}, err
	}
	t := Turn{ID: turn.ID}
	t.add(turn.StartedAt, "input.txt", "the raw input", transcript(turn.Messages, false))
	t.add(turn.StartedAt, "context.txt", "who asked, and when", dynamic(turn))
	var last store.Input
	var output string
	end := turn.StartedAt
	for i, c := range turn.Calls {
		in, err := store.InputOf(ctx, q, c)
		if err != nil {
			return t, err
		}
		t.Partial = t.Partial || c.Partial || in.System == "" && c.Source != trace.SourceProxy
		if i == 0 || in.System != last.System || in.Added != last.Added {
			t.add(c.StartedAt, "system-prompt.txt", "the system prompt as rendered, added text included", strings.TrimSpace(in.System+"\n\n"+in.Added))
			t.add(c.StartedAt, "added-text.txt", "the text that Whet added", in.Added)
		}
		if i == 0 || in.Tools != last.Tools {
			t.add(c.StartedAt, "tools.json", "the tools in scope", pretty(cmp.Or(in.Tools, "[]")))
		}
		end = c.StartedAt
		if c.LatencyMS != nil {
			end = end.Add(time.Duration(*c.LatencyMS) * time.Millisecond)
		}
		t.add(end, "call.json", fmt.Sprintf("call %d: %s, %s", i+1, cmp.Or(c.Model, "model unknown"), c.Status), describeCall(c, in))
		answered := end // a result is first seen in the next request
		if i+1 < len(turn.Calls) {
			answered = turn.Calls[i+1].StartedAt
		}
		for _, tool := range c.ToolCalls {
			t.addTool(tool, end, answered)
		}
		output = cmp.Or(c.Message.Text(), output)
		last = in
		last.Messages = append(last.Messages, c.Message)
	}
	t.add(end, "messages.json", "the message trace, history included", marshal(last.Messages))
	t.add(end, "output.txt", "the output", output)
	var index strings.Builder
	for _, f := range t.Files {
		fmt.Fprintf(&index, "%s  %-44s  %s\n", f.At.Format(timeLayout), f.Name, trace.OneLine(f.What))
	}
	t.Files = slices.Insert(t.Files, 0, File{"000-timeline.txt", turn.StartedAt, "every file, with its time", index.String()})
	return t, nil
}

func describeCall(c trace.Call, in store.Input) string {
	if !trace.ValidJSON(in.Params) {
		in.Params = "{}"
	}
	return marshal(struct {
		ID           string          `json:"id"`
		StartedAt    string          `json:"started_at"`
		LatencyMS    *int64          `json:"latency_ms"`
		Params       json.RawMessage `json:"params"`
		MessagesSeen int             `json:"messages_seen"`
		Reply        trace.Message   `json:"reply"`
		FinishReason string          `json:"finish_reason,omitempty"`
		Error        string          `json:"error,omitempty"`
		Usage        trace.Usage     `json:"usage"`
	}{c.ID, c.StartedAt.Format(timeLayout), c.LatencyMS, json.RawMessage(in.Params), len(in.Messages),
		c.Message, c.FinishReason, c.ErrorText, c.Usage})
}

func marshal(v any) string {
	var b strings.Builder
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	_ = enc.Encode(v) // plain data always encodes
	return b.String()
}

func pretty(text string) string {
	if !trace.ValidJSON(text) {
		return text
	}
	return gjson.Get(text, "@pretty").Raw
}

// dynamic lists the context that is computed for each request.
func dynamic(turn trace.Turn) string {
	lines := []string{"time: " + turn.StartedAt.Format(timeLayout), "agent: " + turn.Agent, "user: " + turn.User}
	gjson.Parse(string(turn.Meta)).ForEach(func(key, value gjson.Result) bool {
		lines = append(lines, key.Str+": "+value.String())
		return true
	})
	slices.Sort(lines[3:])
	return strings.Join(lines, "\n")
}

func transcript(messages []trace.Message, labelled bool) string {
	var b strings.Builder
	for _, m := range messages {
		for _, p := range m.Parts {
			if labelled || len(messages) > 1 {
				fmt.Fprintf(&b, "[%s] ", trace.OneLine(string(m.Role)+" "+m.Name+" "+p.Name))
			}
			b.WriteString(p.Text + "\n")
		}
	}
	return b.String()
}

// Difference is one part of the input in which two turns differ.
type Difference struct {
	Part string `json:"part"`
	Diff string `json:"diff"`
}

// Compare returns what differed in what the model saw at the start of two turns.
func Compare(ctx context.Context, q store.Querier, a, b string) ([]Difference, error) {
	parts := []string{"context", "system prompt", "added text", "tools", "model and parameters", "messages"}
	var seen [2][]string
	for i, id := range []string{a, b} {
		turn, err := store.Turn(ctx, q, id)
		if err != nil {
			return nil, err
		}
		in, model := store.Input{Messages: turn.Messages}, ""
		if len(turn.Calls) > 0 {
			if in, err = store.InputOf(ctx, q, turn.Calls[0]); err != nil {
				return nil, err
			}
			model = turn.Calls[0].Model
		}
		seen[i] = []string{dynamic(turn), in.System, in.Added, pretty(in.Tools), model + "\n" + pretty(in.Params), transcript(in.Messages, true)}
	}
	differences := []Difference{}
	for i, part := range parts {
		lines := func(side int) string { return strings.TrimPrefix(strings.TrimSpace(seen[side][i])+"\n", "\n") }
		if lines(0) != lines(1) {
			differences = append(differences, Difference{part, udiff.Unified(a, b, lines(0), lines(1))})
		}
	}
	return differences, nil
}
