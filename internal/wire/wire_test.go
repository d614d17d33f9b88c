package wire

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/tidwall/gjson"

	"whet/internal/config"
	"whet/internal/filter"
	"whet/internal/trace"
)

func TestAddedText(t *testing.T) {
	for _, c := range []struct {
		d                     *Dialect
		body, added, attached string // attached is to the last message
	}{
		{&Chat, ` {"messages": [ {"role":"user","content":"a"} ], "x":1.0}`,
			` {"messages": [{"role":"system","content":"R"}, {"role":"user","content":"a"} ], "x":1.0}`,
			` {"messages": [ {"role":"user","content":"a\n\nR"} ], "x":1.0}`},
		{&Anthropic, `{"system":"s","messages":[{"role":"user","content":"a"}]}`,
			`{"system":[{"type":"text","text":"s"},{"type":"text","text":"R"}],"messages":[{"role":"user","content":"a"}]}`,
			`{"system":"s","messages":[{"role":"user","content":[{"type":"text","text":"a"},{"type":"text","text":"R"}]}]}`},
		{&Responses, `{"instructions":"s","input":"a"}`, `{"instructions":"s\n\nR","input":"a"}`, `{"instructions":"s","input":"a\n\nR"}`},
		{&Responses, `{"instructions":null,"input":[{"role":"developer","content":"s"},{"type":"reasoning"},{"type":"function_call"},{"type":"function_call_output","output":[]}]}`,
			`{"instructions":"R","input":[{"role":"developer","content":"s"},{"type":"reasoning"},{"type":"function_call"},{"type":"function_call_output","output":[]}]}`,
			`{"instructions":null,"input":[{"role":"developer","content":"s"},{"type":"reasoning"},{"type":"function_call"},{"type":"function_call_output","output":[{"type":"input_text","text":"R"}]}]}`},
		{&Gemini, `{"contents":[{"role":"model","parts":[]},{"role":"model","parts":[]},{"parts":[{"text":"a"}]}]}`,
			`{"contents":[{"role":"model","parts":[]},{"role":"model","parts":[]},{"parts":[{"text":"a"}]}],"systemInstruction":{"parts":[{"text":"R"}]}}`,
			`{"contents":[{"role":"model","parts":[]},{"role":"model","parts":[]},{"parts":[{"text":"a"},{"text":"R"}]}]}`},
		{&Gemini, `{"system_instruction":{"parts":{"text":"s"}},"contents":{"parts":{"text":"a"}}}`,
			`{"system_instruction":{"parts":[{"text":"s"},{"text":"R"}]},"contents":{"parts":{"text":"a"}}}`,
			`{"system_instruction":{"parts":{"text":"s"}},"contents":{"parts":[{"text":"a"},{"text":"R"}]}}`},
		{&Gemini, `{"contents":[{"parts":[{"functionResponse":{"response":7}}]}]}`,
			`{"contents":[{"parts":[{"functionResponse":{"response":7}}]}],` +
				`"systemInstruction":{"parts":[{"text":"R"}]}}`,
			`{"contents":[{"parts":[{"functionResponse":{"response":{"output":7,"whet_note":"R"}}}]}]}`},
		{&OllamaChat, `{"messages":[{"role":"user","content":"a"},{"role":"user","content":"b"}]}`,
			`{"messages":[{"role":"user","content":"a\n\nR"},{"role":"user","content":"b"}]}`,
			`{"messages":[{"role":"user","content":"a"},{"role":"user","content":"b\n\nR"}]}`},
		{&OllamaGenerate, `{"system":"s","prompt":"a"}`, `{"system":"s\n\nR","prompt":"a"}`, `{"system":"s","prompt":"a\n\nR"}`},
		{&OllamaGenerate, `{"system":"","prompt":"a"}`, `{"system":"","prompt":"a\n\nR"}`, `{"system":"","prompt":"a\n\nR"}`},
	} {
		req, _ := c.d.Split(c.body)
		if got, err := c.d.AddText(c.body, "R"); got.String() != c.added {
			t.Errorf("%s, added: got %s, %v", c.d.Name, got, err)
		}
		if got, err := c.d.Attach(c.body, len(req.Messages)-1, "R"); got.String() != c.attached {
			t.Errorf("%s, attached: got %s, %v", c.d.Name, got, err)
		}
	}
}

func sse(documents ...string) (stream string) {
	for _, doc := range documents {
		stream += Event{Name: gjson.Get(doc, "type").Str}.with(doc).Raw
	}
	return stream
}

func each(format string, pieces []string) (documents []string) {
	for _, piece := range pieces {
		documents = append(documents, fmt.Sprintf(format, quote(piece)))
	}
	return documents
}

// replies write each dialect's stream and body for a text, and a tool call after it if one is wanted.
var replies = map[*Dialect]func(pieces []string, tool bool) (stream, body string){
	&Chat: func(pieces []string, tool bool) (string, string) {
		calls := only(tool, `{"index":0,"id":"t","function":{"name":"f","arguments":"\"<think>a</think>\""}}`)
		return sse(append(each(`{"choices":[{"index":0,"delta":{"content":%s}}]}`, pieces),
				`{"choices":[{"delta":{"tool_calls":[`+calls+`]},"finish_reason":"stop"}]}`, "[DONE]")...),
			`{"choices":[{"message":{"content":` + quote(strings.Join(pieces, "")) + `,"tool_calls":[` + calls + `]}}]}`
	},
	&Anthropic: func(pieces []string, tool bool) (string, string) {
		const call = `{"type":"tool_use","id":"t","name":"f","input":"<think>a</think>"}`
		return sse(`{"type":"message_start","message":{}}`, `{"type":"content_block_start","index":0,"content_block":`+textBlock("")+`}`, `{"type":"ping"}`) +
				sse(each(`{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":%s}}`, pieces)...) + sse(`{"type":"content_block_stop","index":0}`) +
				only(tool, sse(`{"type":"content_block_start","index":1,"content_block":`+call+`}`, `{"type":"content_block_stop","index":1}`)) +
				sse(`{"type":"message_delta"}`, `{"type":"message_stop"}`),
			`{"content":[` + textBlock(strings.Join(pieces, "")) + only(tool, ","+call) + `]}`
	},
	&Responses: func(pieces []string, tool bool) (string, string) {
		const call = `{"type":"function_call","name":"f","arguments":"\"<think>a</think>\""}`
		text := quote(strings.Join(pieces, ""))
		part := `{"type":"output_text","text":` + text + `}`
		item := `{"type":"message","role":"assistant","content":[` + part + `]}`
		body := `{"status":"completed","output":[` + item + only(tool, ","+call) + `]}`
		documents := append(each(`{"type":"response.output_text.delta","delta":%s}`, pieces), `{"type":"response.output_text.done","text":`+text+`}`,
			`{"type":"response.content_part.done","part":`+part+`}`, `{"type":"response.output_item.done","item":`+item+`}`)
		if tool {
			documents = append(documents, `{"type":"response.output_item.added","output_index":1,"item":`+call+`}`)
		}
		documents = append(documents, `{"type":"response.completed","response":`+body+`}`)
		for i, doc := range documents {
			documents[i] = setRaw(doc, "sequence_number", fmt.Sprint(i))
		}
		return sse(documents...), body
	},
	&Gemini: func(pieces []string, tool bool) (string, string) {
		const call, chunk = `{"functionCall":{"name":"f","args":"<think>a</think>"},"thoughtSignature":"c2ln"}`, `{"candidates":[{"content":{"parts":[%s]},"finishReason":"STOP"}]}`
		return sse(append(each(`{"candidates":[{"content":{"parts":[{"text":%s}]}}]}`, pieces), fmt.Sprintf(chunk, only(tool, call)))...),
			fmt.Sprintf(chunk, `{"text":`+quote(strings.Join(pieces, ""))+`}`+only(tool, ","+call))
	},
	&OllamaChat: func(pieces []string, tool bool) (string, string) {
		end := `{"done":true,"message":{"content":%s,"tool_calls":[` + only(tool, `{"function":{"name":"f","arguments":"\"<think>a</think>\""}}`) + "]}}\n"
		return strings.Join(each(`{"message":{"content":%s},"done":false}`+"\n", pieces), "") + fmt.Sprintf(end, `""`), fmt.Sprintf(end, quote(strings.Join(pieces, "")))
	},
	&OllamaGenerate: func(pieces []string, _ bool) (string, string) {
		return strings.Join(each(`{"response":%s,"done":false}`+"\n", pieces), "") + `{"response":"","done":true}` + "\n",
			`{"done":true,"response":` + quote(strings.Join(pieces, "")) + `}`
	},
}

func only(wanted bool, text string) string {
	if wanted {
		return text
	}
	return ""
}

func init() {
	replies[&Vertex] = replies[&Anthropic]
	replies[&Bedrock] = func(pieces []string, tool bool) (stream, body string) {
		events, body := replies[&Anthropic](pieces, tool)
		for _, e := range readEvents(&Anthropic, strings.NewReader(events)) {
			if e.Data != "" {
				stream += frameChunk(e)
			}
		}
		return stream, body
	}
	replies[&Converse] = func(pieces []string, tool bool) (stream, body string) {
		add := func(name, data string) { stream += frameEvent(Event{Name: name, Data: data}) }
		add("messageStart", `{"role":"assistant"}`)
		for _, piece := range pieces {
			add("contentBlockDelta", `{"contentBlockIndex":0,"delta":`+converseText(piece)+`}`)
		}
		add("contentBlockStop", `{"contentBlockIndex":0}`)
		blocks := converseText(strings.Join(pieces, ""))
		if tool {
			const input = `"\"<think>a</think>\""`
			add("contentBlockStart", `{"contentBlockIndex":1,"start":{"toolUse":{"toolUseId":"t","name":"f"}}}`)
			add("contentBlockDelta", `{"contentBlockIndex":1,"delta":{"toolUse":{"input":`+input+`}}}`)
			add("contentBlockStop", `{"contentBlockIndex":1}`)
			blocks += `,{"toolUse":{"toolUseId":"t","name":"f","input":` + input + `}}`
		}
		add("messageStop", `{"stopReason":"end_turn"}`)
		add("metadata", `{"usage":{"inputTokens":5,"outputTokens":2,"totalTokens":7}}`)
		return stream, `{"output":{"message":{"role":"assistant","content":[` + blocks + `]}},"stopReason":"end_turn"}`
	}
}

func readEvents(d *Dialect, r io.Reader) (all []Event) {
	for buffered := bufio.NewReader(r); ; {
		e, err := d.NextEvent(buffered)
		if all = append(all, e); err != nil {
			rest, _ := io.ReadAll(buffered) // after a broken frame
			all[len(all)-1].Raw += string(rest)
			return all
		}
	}
}

func read(d *Dialect, r io.Reader) (reply Reply, raw string) {
	reader := d.NewReader()
	for _, e := range readEvents(d, r) {
		raw += e.Raw
		if e.Data != "" {
			reader.Event(e)
		}
	}
	return reader.Reply(), raw
}

var strip = filter.New(config.FilterStrip)

func edit(d *Dialect, f filter.Filter, stream string) (edited string) {
	var out []Event
	editor := d.NewEditor(f)
	for _, e := range readEvents(d, strings.NewReader(stream)) {
		if e.Data == "" {
			out = append(out, e)
		} else {
			out = append(out, editor.Event(e)...)
		}
	}
	for _, e := range append(out, editor.End()...) {
		edited += e.Raw
	}
	return edited
}

func TestEveryDialectFiltersAtEverySplit(t *testing.T) {
	for _, d := range Dialects {
		for _, c := range []struct {
			text, want string
			tool       bool
		}{
			{"<think>add the legs</think>Eight.", "Eight.", false},
			{"x <th", "x <th", false},
			{"x <th", "x <th", true},
			{"<think>add</think>", filter.DefaultNotice, false},
			{"<think>add</think>", "", true},
		} {
			check := func(how string, reply Reply) {
				t.Helper()
				m := reply.Message
				emptyBlock := slices.ContainsFunc(m.Parts, func(p trace.Part) bool { return p.Type == trace.PartText && p.Text == "" })
				if !reply.Complete || m.Text() != c.want || emptyBlock || c.tool && m.Parts[len(m.Parts)-1].Text != `"<think>a</think>"` {
					t.Fatalf("%s, %q, %s: got %+v", d.Name, c.text, how, reply)
				}
			}
			for at := 0; at <= len(c.text) && (!c.tool || d != &OllamaGenerate); at++ {
				stream, body := replies[d]([]string{c.text[:at], c.text[at:]}, c.tool)
				stream = edit(d, strip, stream)
				reply, _ := read(d, strings.NewReader(stream))
				check(stream, reply)
				checkGrammar(t, d, stream, c.want)
				reader := d.NewReader()
				reader.Body(d.NewEditor(strip).Body(body))
				check("unstreamed", reader.Reply())
			}
		}
	}
}

// checkGrammar checks what strict clients rely on: indexes and sequence numbers without gaps, and all copies of the text alike.
func checkGrammar(t *testing.T, d *Dialect, stream, want string) {
	t.Helper()
	deltas, blocks := "", int64(0)
	for i, e := range readEvents(d, strings.NewReader(stream)) {
		data := gjson.Parse(e.Data)
		deltas += data.Get("delta").Str
		if e.Name == "content_block_start" {
			blocks++
		}
		if at := data.Get(converseIndex); at.Exists() && at.Int() != blocks {
			t.Fatalf("%s: event %d is out of line in\n%q", d.Name, i, stream)
		} else if e.Name == "contentBlockStop" {
			blocks++
		}
		number := data.Get("sequence_number")
		index := data.Get("index")
		text := First(data, "text", "part.text", "item.content.0.text")
		if number.Exists() && number.Int() != int64(i) || index.Exists() && index.Int() != blocks-1 || text.Exists() && (text.Str != want || deltas != want) {
			t.Fatalf("%s: event %d is out of line in\n%s", d.Name, i, stream)
		}
	}
}

func TestCleanRepliesKeepTheirBytes(t *testing.T) {
	for _, d := range Dialects {
		stream, body := replies[d]([]string{"", "Café ", "au lait."}, true)
		if got := edit(d, strip, stream) + d.NewEditor(strip).Body(body); got != stream+body {
			t.Errorf("%s: got\n%s", d.Name, got)
		}
	}
}

func TestSignedTextIsLeftAlone(t *testing.T) {
	for d, body := range map[*Dialect]string{
		&Anthropic: `{"content":[{"type":"text","text":"<think>a</think>b"},{"type":"thinking","thinking":"<think>c</think>","signature":"s"}]}`,
		&Gemini:    `{"candidates":[{"content":{"parts":[{"text":"<think>c</think>","thought":true},{"text":"<think>a</think>b","thoughtSignature":"s"}]}}]}`,
	} {
		if got := d.NewEditor(strip).Body(body); got != body {
			t.Errorf("%s: got %s", d.Name, got)
		}
	}
}

func TestFailuresAfterStatus200(t *testing.T) {
	for d, failure := range map[*Dialect]string{
		&Chat:       `data: {"error":{"message":"busy"}}` + "\n\n",
		&Responses:  sse(`{"type":"response.failed","response":{"status":"failed","error":{"message":"busy"}}}`),
		&Gemini:     "{\n  \"error\": {\n    \"message\": \"busy\"\n  }\n}\n",
		&OllamaChat: `{"error":"busy"}` + "\n",
	} {
		stream, _ := replies[d]([]string{"The ferry <"}, false)
		stream = edit(d, strip, readEvents(d, strings.NewReader(stream))[0].Raw+failure)
		if reply, _ := read(d, strings.NewReader(stream)); reply.Error != "busy" || reply.Message.Text() != "The ferry <" || !strings.HasSuffix(stream, failure) {
			t.Errorf("%s: got %+v from\n%s", d.Name, reply, stream)
		}
	}
}

func FuzzStreams(f *testing.F) {
	for i, d := range Dialects {
		stream, body := replies[d]([]string{"<think>a</th", "ink>b <"}, true)
		f.Add(uint8(i), stream)
		f.Add(uint8(i), strings.ReplaceAll(stream, "\n", "\r\n"))
		f.Add(uint8(i), body)
	}
	f.Fuzz(func(t *testing.T, dialect uint8, text string) {
		d := Dialects[int(dialect)%len(Dialects)]
		whole, raw := read(d, strings.NewReader(text))
		bytewise, rawBytewise := read(d, iotest.OneByteReader(strings.NewReader(text)))
		if raw != text || rawBytewise != text || whole.Message.Key() != bytewise.Message.Key() || whole.Error != bytewise.Error {
			t.Fatalf("%s read %+v, and byte by byte %+v", d.Name, whole, bytewise)
		}
		strict := filter.New(config.FilterStrict)
		edit(d, strict, text)
		d.NewReader().Body(d.NewEditor(strict).Body(text))
	})
}
