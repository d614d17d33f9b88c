package wire

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"whet/internal/trace"
)

// Gemini is Google's generateContent, as Vertex AI also speaks it. Its fields may be spelled in either case style.
var Gemini = Dialect{
	Name: "gemini",
	Match: func(path string) bool {
		return strings.HasSuffix(path, ":generateContent") || strings.HasSuffix(path, ":streamGenerateContent")
	},
	Split:     splitGemini,
	Message:   func(raw string) trace.Message { return geminiMessage(gjson.Parse(raw)) },
	AddText:   addGeminiText,
	Attach:    attachGemini,
	NewReader: func() Reader { return &geminiReader{} },
	NextEvent: nextSSE,
	NewEditor: newGeminiEditor,
	ReadPath:  readGooglePath,

	build:      buildGemini,
	carried:    geminiCarried,
	extend:     extendGemini,
	JoinBodies: joinGemini,
	newJoiner:  newGeminiJoiner,
}

func splitGemini(body string) (Request, error) {
	var req Request
	listed := false
	req.Params = splitFields(body, func(key string, value gjson.Result) bool {
		switch key {
		case "contents":
			req.Messages, listed = joined(geminiContents(value)), true
		case "systemInstruction", "system_instruction":
			if parts := value.Get("parts"); parts.Exists() {
				req.System = []string{`{"role":"system","parts":` + parts.Raw + `}`}
			}
		case "tools":
			req.Tools = value.Raw
		case "cachedContent", "cached_content": // the provider refuses a system instruction beside it
			req.Closed = value.Str != ""
			return false
		case "generationConfig", "generation_config":
			kind := First(value, "responseMimeType", "response_mime_type").Str
			req.Structured = kind != "" && kind != "text/plain"
			req.Several = First(value, "candidateCount", "candidate_count").Int() > 1
			return false
		default:
			return false
		}
		return true
	})
	if !listed {
		return Request{}, errNotRequest
	}
	return req, nil
}

func geminiContents(contents gjson.Result) [][]gjson.Result {
	return runs(elements(contents), func(c gjson.Result) bool { return Role(c.Get("role").Str) == trace.RoleAssistant })
}

// geminiMessage reads a content, or a list of contents that make one message.
func geminiMessage(contents gjson.Result) trace.Message {
	var (
		m     trace.Message
		parts geminiParts
	)
	for _, content := range contents.Array() {
		m.Role = Role(content.Get("role").Str)
		parts.add(content, m.Role == trace.RoleAssistant)
	}
	m.Parts = parts.all()
	return m
}

// geminiPart leaves out the ids of tool calls, since clients make them up. Results are matched by name and order.
func geminiPart(part gjson.Result) trace.Part {
	p := trace.Part{Type: trace.PartOther, Name: "part", Text: part.Raw}
	part.ForEach(func(key, value gjson.Result) bool {
		if value.Type == gjson.Null {
			return true
		}
		switch key.Str {
		case "text":
			p = trace.Part{Type: trace.PartText, Text: value.Str}
			if part.Get("thought").Bool() {
				p.Type = trace.PartReasoning
			}
		case "functionCall", "function_call":
			p = trace.Part{Type: trace.PartToolCall, Name: value.Get("name").Str, Text: cmp.Or(value.Get("args").Raw, "{}")}
		case "functionResponse", "function_response":
			p = ToolResult("", value.Get("name").Str, value.Get("response").String(), gjson.Result{})
		}
		return true
	})
	// Clients may send it back in the URL-safe alphabet.
	p.Signature = standardBase64.Replace(First(part, "thoughtSignature", "thought_signature").Str)
	return p
}

var standardBase64 = strings.NewReplacer("-", "+", "_", "/")

// geminiParts joins the fragments in which a reply's text is streamed.
type geminiParts struct {
	parts []trace.Part
	texts []*strings.Builder
}

func (g *geminiParts) add(content gjson.Result, fragments bool) {
	for _, part := range content.Get("parts").Array() {
		p, last := geminiPart(part), len(g.parts)-1
		isText := p.Type == trace.PartText || p.Type == trace.PartReasoning
		if isText && p.Text == "" && p.Signature == "" {
			continue
		}
		continues := fragments && isText && last >= 0 && g.parts[last].Type == p.Type && p.Signature == "" && g.parts[last].Signature == ""
		if !continues {
			g.parts = append(g.parts, p)
			g.texts = append(g.texts, &strings.Builder{})
		}
		g.texts[len(g.texts)-1].WriteString(p.Text)
	}
}

func (g *geminiParts) all() []trace.Part {
	parts := slices.Clone(g.parts)
	for i := range parts {
		parts[i].Text = g.texts[i].String()
	}
	return parts
}

func addGeminiText(body, text string) (Spliced, error) {
	root := gjson.Parse(body)
	if First(root, "cachedContent", "cached_content").Str != "" {
		return Unchanged(body), nil
	}
	name := "systemInstruction"
	if root.Get("system_instruction").IsObject() {
		name = "system_instruction"
	}
	if content := field(body, name); content.Get("parts").Exists() {
		return addGeminiPart(body, content, text)
	}
	return setField(body, name, `{"parts":[{"text":`+quote(text)+`}]}`)
}

func addGeminiPart(body string, content gjson.Result, text string) (Spliced, error) {
	parts, part := content.Get("parts"), func(text string) string { return `{"text":` + quote(text) + `}` }
	if parts.IsObject() {
		return splice(body, parts.Index, parts.Index+len(parts.Raw), list([]string{parts.Raw, part(text)})), nil
	}
	return extend(body, parts, text, part)
}

func attachGemini(body string, index int, text string) (Spliced, error) {
	messages := geminiContents(field(body, "contents"))
	if index >= len(messages) {
		return Spliced{}, errNotRequest
	}
	for _, part := range slices.Backward(messages[index][0].Get("parts").Array()) {
		if result := First(part, "functionResponse", "function_response"); result.IsObject() {
			return splice(body, result.Index, result.Index+len(result.Raw), withNote(result.Raw, text)), nil
		}
	}
	return addGeminiPart(body, messages[index][0], text)
}

// withNote puts text inside a function's response, since Gemini refuses a part beside it.
// Where the response has an output or an error, only those are sure to be read, so one that is text takes it.
func withNote(result, text string) string {
	for _, path := range []string{"response.error", "response.output", "response.whet_note"} {
		if was := gjson.Get(result, path); was.Type == gjson.String {
			return appendParagraph(result, was, text).String()
		}
	}
	if was := gjson.Get(result, "response"); was.Type != gjson.Null && !was.IsObject() { // as a gateway may allow
		result = setRaw(result, "response", `{"output":`+was.Raw+`}`)
	}
	return setRaw(result, "response.whet_note", quote(text))
}

type geminiReader struct {
	reply  Reply
	parts  geminiParts
	others []*geminiParts // the candidates after the first
}

// Body also reads the list that a stream is without alt=sse.
func (g *geminiReader) Body(body string) {
	for _, chunk := range gjson.Parse(body).Array() {
		g.chunk(chunk)
	}
	g.reply.Complete = trace.ValidJSON(body)
}

// Event never reports the end, since no event marks it.
func (g *geminiReader) Event(e Event) bool {
	g.chunk(gjson.Parse(e.Data))
	return false
}

func (g *geminiReader) chunk(chunk gjson.Result) {
	r := &g.reply
	r.ID = cmp.Or(r.ID, chunk.Get("responseId").Str)
	r.Model = cmp.Or(r.Model, chunk.Get("modelVersion").Str)
	r.Error = cmp.Or(r.Error, errorText(chunk.Get("error")))
	r.FinishReason = cmp.Or(r.FinishReason, chunk.Get("promptFeedback.blockReason").Str)
	if usage := geminiUsage(chunk.Get("usageMetadata")); usage.Input != nil {
		r.Usage = usage
	}
	for _, candidate := range chunk.Get("candidates").Array() {
		if candidate.Get("index").Int() == 0 {
			g.parts.add(candidate.Get("content"), true)
			r.FinishReason = cmp.Or(candidate.Get("finishReason").Str, r.FinishReason)
		} else if other := nth(&g.others, candidate.Get("index").Int()); other != nil {
			other.add(candidate.Get("content"), true)
		}
	}
	r.Complete = r.FinishReason != ""
}

func (g *geminiReader) Reply() Reply {
	reply := g.reply
	reply.Message = trace.Message{Role: trace.RoleAssistant, Parts: g.parts.all()}
	for _, other := range g.others {
		reply.Others = append(reply.Others, trace.Message{Role: trace.RoleAssistant, Parts: other.all()})
	}
	if !reply.Complete {
		reply.Usage.Output = nil // only a running count
	}
	return reply
}
