package check

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"
	"github.com/tidwall/gjson"

	"whet/internal/trace"
)

// Input is a tool call, or with no Tool a reply. Each variable is made when an expression first reads it, and kept
// for the next. So hand one Input to all checks, from one goroutine, and do not alter it afterwards.
type Input struct {
	Tool      string
	Arguments string // JSON, as the model wrote it
	Schema    string // of the tool's arguments, or "" if that is unknown
	Reply     string // the text of the message, also where that holds the call
	Query     string
	Meta      trace.Meta
	Now       time.Time
	// History may be nil. It is called only if an expression reads it.
	History func() *History

	args, schema, commands, history, meta ref.Val
	earlier                               *History
}

// Evidence is what a breach quotes.
func (in *Input) Evidence() string {
	if in.Tool == "" {
		return in.Reply
	}
	return in.Tool + " " + in.Arguments
}

// variables is an Input as CEL reads it.
type variables Input

func (*variables) Parent() interpreter.Activation { return nil }

func (v *variables) ResolveName(name string) (any, bool) {
	switch name {
	case "tool":
		return types.String(v.Tool), true
	case "reply":
		return types.String(v.Reply), true
	case "query":
		return types.String(v.Query), true
	case "now":
		return types.Timestamp{Time: v.Now.UTC()}, true
	case "args":
		return once(&v.args, func() ref.Val { return object(v.Arguments) }), true
	case "schema":
		if v.Schema == "" {
			return types.NewErr("no schema was declared for %s", v.Tool), true
		}
		return once(&v.schema, func() ref.Val { return object(v.Schema) }), true
	case "meta":
		return once(&v.meta, func() ref.Val { return object(string(v.Meta)) }), true
	case "commands":
		return once(&v.commands, func() ref.Val {
			commands, err := Commands(v.Tool, v.Arguments)
			if err != nil {
				return types.WrapErr(err)
			}
			lists := make([]ref.Val, len(commands))
			for i, words := range commands {
				lists[i] = types.NewStringList(adapter{}, words)
			}
			return types.NewRefValList(adapter{}, lists)
		}), true
	case "history":
		return once(&v.history, func() ref.Val { return types.NewRefValList(adapter{}, v.past().entries()) }), true
	}
	return nil, false
}

func (v *variables) past() *History {
	if v.earlier == nil && v.History != nil {
		v.earlier = v.History()
	}
	if v.earlier == nil {
		v.earlier = &History{}
	}
	return v.earlier
}

func once(kept *ref.Val, build func() ref.Val) ref.Val {
	if *kept == nil {
		*kept = build()
	}
	return *kept
}

// History is a conversation's tool calls so far. It only grows, and parses each text once at most, when that is read.
// Calls earlier in the same reply belong to it, with null for a result. Its zero value is empty.
type History struct {
	calls  []*past
	values []ref.Val // of the calls that an expression has seen
	// The first settled calls will not change, so folds can keep their values for those.
	settled int
	folds   map[*fold]folded
}

type past struct {
	id, tool     string
	args, result lazy
	answered     bool
	isError      lazy
}

// HistoryOf returns the tool calls in a request's messages.
func HistoryOf(messages []trace.Message) *History {
	h := &History{}
	for _, m := range messages {
		for _, p := range m.Parts {
			switch p.Type {
			case trace.PartToolCall:
				h.Add(p.ID, p.Name, p.Text)
			case trace.PartToolResult:
				h.Answer(p)
			default:
			}
		}
	}
	return h
}

// Add appends a call that has no result yet.
func (h *History) Add(id, tool, arguments string) {
	h.calls = append(h.calls, &past{id: id, tool: tool, args: lazy{text: arguments, parse: pastArguments},
		result: lazy{value: types.NullValue}, isError: lazy{value: types.False}})
}

// Answer gives a result to the nearest unanswered call with its id. Where the dialect has no ids,
// results come in the order of the calls.
func (h *History) Answer(result trace.Part) {
	var asked *past
	for _, call := range slices.Backward(h.calls) {
		if !call.answered && call.id == result.ID &&
			(result.ID != "" || result.Name == "" || result.Name == call.tool) {
			asked = call
		}
		if asked != nil && (result.ID != "" || call.answered) {
			break
		}
	}
	if asked != nil {
		asked.answer(result.Text, result.IsError)
	}
}

func (p *past) answer(result string, isError bool) {
	p.answered, p.isError.value, p.result = true, types.Bool(isError), lazy{text: result, parse: jsonOrText}
}

func (h *History) truncate(calls int) {
	h.calls, h.values = h.calls[:calls], h.values[:min(calls, len(h.values))]
}

func (h *History) entries() []ref.Val {
	for _, call := range h.calls[len(h.values):] {
		h.values = append(h.values, types.NewStringInterfaceMap(adapter{}, map[string]any{
			"tool": types.String(call.tool), "args": &call.args, "result": &call.result, "is_error": &call.isError}))
	}
	return slices.Clip(h.values)
}

// lazy is text that is parsed when it is first read.
type lazy struct {
	text  string
	parse func(string) ref.Val
	value ref.Val
}

// adapter is how CEL's maps and lists hand out what they hold.
type adapter struct{}

func (adapter) NativeToValue(native any) ref.Val {
	switch v := native.(type) {
	case *lazy:
		return once(&v.value, func() ref.Val { return v.parse(v.text) })
	case ref.Val:
		return v
	}
	return types.DefaultTypeAdapter.NativeToValue(native)
}

func object(text string) ref.Val {
	if text = strings.TrimSpace(text); text == "" || text == "null" {
		text = "{}"
	}
	if text[0] != '{' || !trace.ValidJSON(text) {
		return types.NewErr("the arguments are not a JSON object")
	}
	return valueOf(gjson.Parse(text))
}

// pastArguments are empty where they are broken, so that one bad call does not spoil the checks of all later ones.
func pastArguments(text string) ref.Val {
	if args := object(text); !types.IsError(args) {
		return args
	}
	return object("")
}

func jsonOrText(text string) ref.Val {
	if trace.ValidJSON(text) {
		return valueOf(gjson.Parse(text))
	}
	return types.String(text)
}

func valueOf(r gjson.Result) ref.Val {
	switch {
	case r.Type == gjson.String:
		return types.String(r.Str)
	case r.Type == gjson.Number:
		if whole, err := strconv.ParseInt(strings.TrimSpace(r.Raw), 10, 64); err == nil {
			return types.Int(whole)
		}
		return types.Double(r.Num)
	case r.IsBool():
		return types.Bool(r.Bool())
	case r.IsArray():
		var items []ref.Val
		for _, item := range r.ForEach {
			items = append(items, valueOf(item))
		}
		return types.NewRefValList(adapter{}, items)
	case r.IsObject():
		fields := map[string]any{}
		for key, field := range r.ForEach { // of two equal keys the last holds, as it will for the tool
			fields[key.Str] = valueOf(field)
		}
		return types.NewStringInterfaceMap(adapter{}, fields)
	}
	return types.NullValue
}
