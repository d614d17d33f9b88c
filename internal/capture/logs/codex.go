package logs

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"whet/internal/capture/assemble"
	"whet/internal/trace"
	"whet/internal/wire"
)

var codex = Format{
	Name: "codex",
	Doc:  "Codex CLI rollouts; each project is an agent, codex-PROJECT",
	detect: func(f *file) bool {
		return f.sampled(func(r gjson.Result) bool {
			return r.Get("payload").IsObject() && slices.Contains([]string{"session_meta", "response_item", "turn_context"}, r.Get("type").Str) ||
				r.Get("record_type").Str == "state"
		})
	},
	read: readCodex,
}

// codexReader follows one rollout. Its event_msg lines mirror the response items, so only their token counts are read.
type codexReader struct {
	*file
	t       *assemble.Transcript
	session gjson.Result
	key     string
	model   string
	at      time.Time
	items   int
	total   codexCounts // the last cumulative counts
	unspent codexCounts // what of that no call has taken
	reply   *codexReply
}

// codexReply is a reply whose items are still coming.
type codexReply struct {
	reply
	counted bool // its token counts have come, which ends it
}

func readCodex(f *file) error {
	c := &codexReader{file: f}
	for r := range f.records() {
		kind, payload := r.json.Get("type").Str, r.json.Get("payload")
		if at, _ := parseTime(r.json.Get("timestamp")); !at.IsZero() {
			c.at = at
		}
		switch {
		case kind == "session_meta" && !c.session.Exists(): // a fork goes on to copy its parent's
			c.session = payload
		case kind == "" && r.nth == 1: // the first versions had no envelope
			c.session = r.json
		case kind == "turn_context":
			c.model = cmp.Or(payload.Get("model").Str, c.model)
		case kind == "response_item":
			c.item(payload)
		case kind != "" && !payload.Exists():
			c.item(r.json)
		case payload.Get("type").Str == "token_count":
			c.count(payload.Get("info"))
		case kind == "compacted" && c.t != nil:
			c.flush()
			c.t.Rewind(assemble.Position{})
		default:
			f.ignore(cmp.Or(kind, "untyped"))
		}
	}
	if c.t != nil {
		c.flush()
		c.t.Close()
	}
	return nil
}

func (c *codexReader) open(first gjson.Result) {
	name := "codex"
	if cwd := strings.ReplaceAll(c.session.Get("cwd").Str, `\`, "/"); strings.Trim(cwd, "/") != "" {
		name += "-" + path.Base(cwd)
	}
	name = c.agent(name)
	c.key = cmp.Or(c.session.Get("id").Str, trace.HashID(c.at.String(), first.Raw))
	c.t = c.rows.Open(trace.Conversation{ID: trace.ConversationID(name, c.key), Agent: name, Key: c.key, Source: c.format.Name,
		StartedAt: cmp.Or(c.at, c.modified), Untimed: c.at.IsZero()}, "")
	c.t.System(trace.TextMessage(trace.RoleSystem, cmp.Or(c.session.Get("base_instructions.text").Str, c.session.Get("instructions").Str)))
}

// codexHarness matches the user messages that Codex writes itself.
var codexHarness = regexp.MustCompile(`^\s*(<(environment_context|user_instructions|user_shell_command|user_action` +
	`|turn_aborted|subagent_notification|skill|recommended_plugins)\b|# AGENTS\.md instructions)`)

func (c *codexReader) item(p gjson.Result) {
	if c.t == nil {
		c.open(p)
	}
	c.items++
	switch kind := p.Get("type").Str; kind {
	case "message", "agent_message":
		m := trace.Message{Role: wire.Role(p.Get("role").Str), Parts: wire.Content(p.Get("content"))}
		if m.Role == trace.RoleAssistant {
			c.wrote(p.Get("id").Str, m.Parts...)
			return
		}
		c.flush()
		c.t.Input(m, assemble.Entry{ID: c.key + "/" + strconv.Itoa(c.items), At: c.at, Aside: kind != "message" || codexHarness.MatchString(m.Text())})
	case "reasoning":
		var texts []string
		for _, text := range p.Get("[summary.#.text,content.#.text].@flatten").Array() {
			texts = append(texts, text.Str)
		}
		c.wrote(p.Get("encrypted_content").Str, trace.Part{Type: trace.PartReasoning, Text: strings.Join(texts, "\n\n")})
	case "function_call", "custom_tool_call", "local_shell_call":
		id := p.Get("call_id").Str
		c.wrote(id, trace.Part{Type: trace.PartToolCall, ID: id, Name: cmp.Or(p.Get("name").Str, "shell"),
			Text: p.Get("[arguments,input,action].0").String()})
	case "function_call_output", "custom_tool_call_output", "local_shell_call_output":
		in := input{trace.ToolMessage(codexResult(p)), assemble.Entry{ID: "result", At: c.at}}
		if c.reply != nil {
			c.reply.results = append(c.reply.results, in)
		} else {
			c.t.Input(in.message, in.entry)
		}
	case "web_search_call", "tool_search_call", "image_generation_call": // the provider runs these
		c.wrote(p.Get("id").Str, trace.Part{Type: trace.PartOther, Name: kind, Text: p.Raw})
	default:
		c.ignore(cmp.Or(kind, "untyped"))
	}
}

var codexExit = regexp.MustCompile(`(?m)^(?:Exit code:|Process exited with code) (-?\d+)`)

func codexResult(p gjson.Result) trace.Part {
	output := p.Get("output")
	part := trace.Part{Type: trace.PartToolResult, ID: p.Get("call_id").Str, Text: flatText(output), IsError: output.Get("success").Type == gjson.False}
	header, _, _ := strings.Cut(part.Text[:min(len(part.Text), 200)], "Output:")
	if m := codexExit.FindStringSubmatch(header); m != nil {
		part.IsError = m[1] != "0"
	} else if code := gjson.Get(part.Text, "metadata.exit_code"); strings.HasPrefix(part.Text, "{") && code.Exists() {
		part.Text = gjson.Get(part.Text, "output").Str
		part.IsError = code.Int() != 0
	}
	return part
}

// wrote adds parts to the response. own is the provider's name for them, which a fork's copy keeps.
func (c *codexReader) wrote(own string, parts ...trace.Part) {
	if r := c.reply; r != nil && (r.counted || len(r.results) > 0) {
		c.flush()
	}
	if c.reply == nil {
		if len(own) < uniqueID || strings.Contains(own, " ") {
			own = c.key + "/" + strconv.Itoa(c.items)
		}
		c.reply = &codexReply{reply: newReply(trace.Call{ID: own, Model: c.model, StartedAt: c.t.Now()})}
	}
	c.reply.message.Parts = append(c.reply.message.Parts, parts...)
	c.reply.lastsUntil(c.at)
}

type codexCounts struct{ input, cacheRead, cacheWrite, output int64 }

func readCodexCounts(u gjson.Result) codexCounts {
	return codexCounts{u.Get("input_tokens").Int(), u.Get("cached_input_tokens").Int(),
		u.Get("cache_write_input_tokens").Int(), u.Get("output_tokens").Int()}
}

func (c codexCounts) plus(o codexCounts) codexCounts {
	return codexCounts{c.input + o.input, c.cacheRead + o.cacheRead, c.cacheWrite + o.cacheWrite, c.output + o.output}
}

func (c codexCounts) since(o codexCounts) codexCounts {
	return codexCounts{max(0, c.input-o.input), max(0, c.cacheRead-o.cacheRead), max(0, c.cacheWrite-o.cacheWrite), max(0, c.output-o.output)}
}

// count takes the growth of the totals, since the same event is written several times.
func (c *codexReader) count(info gjson.Result) {
	var none codexCounts
	total := readCodexCounts(info.Get("total_token_usage"))
	if total == c.total || total == none {
		return
	}
	spent := total.since(c.total)
	// A fork's first total includes its parent's.
	if total.input < c.total.input || c.total == none && c.session.Get("forked_from_id").Str != "" {
		spent = readCodexCounts(info.Get("last_token_usage"))
	}
	c.unspent = c.unspent.plus(spent)
	c.total = total
	if c.reply != nil {
		c.reply.counted = true
	}
}

func (c *codexReader) flush() {
	r := c.reply
	if r == nil {
		return
	}
	if u := c.unspent; r.counted {
		r.call.Usage = trace.Usage{Input: &u.input, CacheRead: &u.cacheRead, CacheWrite: &u.cacheWrite, Output: &u.output}
		c.unspent = codexCounts{}
	}
	r.addTo(c.t)
	c.reply = nil
}
