package logs

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"whet/internal/trace"
	"whet/internal/wire"
)

var messageLists = Format{
	Name: "openai",
	Doc:  "OpenAI-style message lists, as JSONL or an array, under messages or traj, with reward as the outcome",
	detect: func(f *file) bool {
		return f.sampled(func(r gjson.Result) bool {
			return isMessage(r) || isMessage(f.opts.Map.row(r).values["messages"].Get("0"))
		})
	},
	read: readMessageLists,
}

func isMessage(r gjson.Result) bool {
	r = lowerKeys(r, "role")
	return r.IsObject() && r.Get("role").Type == gjson.String && (r.Get("content").Exists() || r.Get("tool_calls").Exists())
}

func readMessageLists(f *file) error {
	var (
		bare  []gjson.Result // messages that stand as records of their own
		first record
	)
	flush := func() {
		if len(bare) > 0 {
			f.messageList(row{}, bare, first, strconv.Itoa(first.array))
		}
		bare = nil
	}
	for r := range f.records() {
		if isMessage(r.json) {
			if len(bare) == 0 || r.array != first.array {
				flush()
				first = r
			}
			bare = append(bare, r.json)
			continue
		}
		flush()
		f.markAt(r, "")
		row, place := f.opts.Map.row(r.json), r.place()
		switch list := row.values["messages"]; {
		case r.json.IsArray():
			f.messageList(row, r.json.Array(), r, place)
		case list.IsArray():
			f.messageList(row, list.Array(), r, place)
		default:
			f.damaged(r.line, "no list under messages or traj; if it has another name, use --map messages=FIELD")
		}
	}
	flush()
	return nil
}

// messageList adds one conversation of OpenAI-style messages.
func (f *file) messageList(row row, list []gjson.Result, r record, place string) {
	d := dialogue{row: row, place: place}
	for i, raw := range list {
		if raw = lowerKeys(raw, "role"); raw.Get("role").Type != gjson.String {
			f.damaged(r.line, fmt.Sprintf("message %d has no role", i+1))
			return
		}
		d.steps = append(d.steps, chatStep(raw))
	}
	f.add(d)
}

func chatStep(raw gjson.Result) step {
	s := step{Message: wire.ChatMessage(raw)}
	s.at, _ = parseTime(raw.Get("timestamp")) // a message without a time takes its neighbour's
	if s.Role == trace.RoleAssistant {
		s.call = trace.Call{Model: raw.Get("model").Str, FinishReason: raw.Get("finish_reason").Str, Usage: usage(raw.Get("usage"))}
	}
	return s
}

// lowerKeys returns an object with its keys in lower case, unless it has the wanted key as it is.
func lowerKeys(object gjson.Result, wanted string) gjson.Result {
	if !object.IsObject() || object.Get(wanted).Exists() {
		return object
	}
	var b strings.Builder
	for key, value := range object.ForEach {
		b.WriteString("," + strings.ToLower(key.Raw) + ":" + value.Raw)
	}
	return gjson.Parse("{" + strings.TrimPrefix(b.String(), ",") + "}")
}

// usage reads a usage object in any provider's spelling.
func usage(u gjson.Result) trace.Usage {
	if u.Get("cache_read_input_tokens").Exists() && u.Get("input_tokens").Exists() {
		return wire.AnthropicUsage(u)
	}
	counts := wire.ChatUsage(u)
	if u.IsObject() {
		u.ForEach(func(key, value gjson.Result) bool {
			switch strings.TrimSuffix(fold(key.Str), "tokens") {
			case "input", "prompt", "in":
				counts.Input = integer(value)
			case "output", "completion", "out":
				counts.Output = integer(value)
			}
			return true
		})
	}
	return counts
}

func (r row) usage() trace.Usage {
	u := usage(r.get("usage"))
	u.Input = cmp.Or(integer(r.get("input_tokens")), u.Input)
	u.Output = cmp.Or(integer(r.get("output_tokens")), u.Output)
	return u
}
