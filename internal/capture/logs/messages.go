package logs

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"whet/internal/capture/assemble"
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
	nth := 0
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
		row, place := f.opts.Map.row(r.json), ""
		if nth++; r.array > 0 || nth == 1 { // a line of JSONL is never rewritten, but a document is
			place = "#" + strconv.Itoa(nth)
		}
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

// messageList adds one conversation. place, if set, says where in the file it stands.
func (f *file) messageList(row row, list []gjson.Result, r record, place string) {
	if i := slices.IndexFunc(list, func(m gjson.Result) bool { return m.Get("role").Type != gjson.String }); i >= 0 {
		f.damaged(r.line, fmt.Sprintf("message %d has no role", i+1))
		return
	}
	if len(list) == 0 {
		f.ignore("empty message list")
		return
	}
	messages := make([]trace.Message, len(list))
	for i, raw := range list {
		messages[i] = wire.ChatMessage(raw)
	}
	started, _ := parseTime(row.get("timestamp")) // the conversation is worth more than its date
	if started.IsZero() {
		started, _ = parseTime(list[min(1, len(list)-1)].Get("timestamp"))
	}
	c := trace.Conversation{
		Agent: f.agent(row.label("agent")), Key: row.label("conversation"), User: row.label("user"), Source: f.format.Name,
		StartedAt: cmp.Or(started, f.modified), Untimed: started.IsZero(), Outcome: number(row.get("outcome")),
		// Nested fields stay out: a benchmark's expected actions must not reach a detector.
		Meta: row.meta(func(v gjson.Result) bool { return v.Type != gjson.JSON && len(v.Raw) <= 200 }),
	}
	if c.ID = trace.ConversationID(c.Agent, c.Key); c.Key == "" {
		c.ID = f.listID(c.Agent, messages, place)
	}
	t := f.rows.Open(c, "")
	t.Tools(row.values["tools"].Raw)
	system := trace.Message{Role: trace.RoleSystem, Parts: wire.Content(row.values["system"])}
	for len(messages) > 0 && messages[0].Role == trace.RoleSystem {
		system.Parts = append(system.Parts, messages[0].Parts...)
		messages, list = messages[1:], list[1:]
	}
	t.System(system)
	for i, m := range messages {
		at, _ := parseTime(list[i].Get("timestamp"))
		if m.Role != trace.RoleAssistant {
			t.Input(m, assemble.Entry{At: at, Meta: c.Meta})
			continue
		}
		call := trace.Call{
			Model: cmp.Or(list[i].Get("model").Str, row.label("model")), StartedAt: at,
			FinishReason: list[i].Get("finish_reason").Str, Usage: usage(list[i].Get("usage")),
		}
		if i == len(messages)-1 && call.Usage.Output == nil { // a record's own figures describe its last reply
			call.Usage, call.FinishReason = row.usage(), cmp.Or(call.FinishReason, row.label("finish_reason"))
		}
		t.Reply(m, call)
	}
	t.Close()
}

// listID identifies a conversation by its full message list, so that it is the
// same in whatever file. A shared opening merges nothing, unless the shorter
// list stood in this very place at an earlier import: then the file has grown.
func (f *file) listID(agent string, messages []trace.Message, place string) string {
	digests := make([]string, len(messages))
	var key trace.Key
	for i, m := range messages {
		key = key.Then(m.Key())
		digests[i] = strconv.FormatUint(uint64(key), 16)
	}
	digest := digests[len(digests)-1]
	own := trace.HashID("conversation", agent, "messages", digest)
	id := cmp.Or(f.alias("grown:"+own), own)
	if place == "" || f.path == "" {
		return id
	}
	place = "place:" + trace.HashID(agent, f.path, place)
	earlierID, earlier, _ := strings.Cut(f.alias(place), " ")
	if earlier == digest {
		return id
	}
	if id == own && slices.Contains(digests, earlier) {
		id = earlierID
		f.setAlias("grown:"+own, id)
	}
	f.rows.Alias(place, id+" "+digest)
	return id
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
