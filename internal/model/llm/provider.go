package llm

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"

	"github.com/tidwall/gjson"

	"whet/internal/config"
	"whet/internal/trace"
)

// provider writes requests in one API. Replies are read by that API's dialect in wire.
type provider struct {
	defaultURL string
	version    string // the path that a bare host needs
	sign       func(h http.Header, key string)
	encode     func(config.Model, Request) (path string, body object)
	refusal    string // where an answer says that the model refused, other than in its finish reason
}

func providerOf(model config.Model) provider {
	switch model.Provider {
	case config.ProviderAnthropic:
		return provider{defaultURL: "https://api.anthropic.com", version: "/v1", encode: encodeAnthropic,
			sign: func(h http.Header, key string) {
				h.Set("Anthropic-Version", "2023-06-01")
				setKey(h, "X-Api-Key", "", key)
			}}
	case config.ProviderGemini:
		return provider{defaultURL: "https://generativelanguage.googleapis.com", version: "/v1beta", encode: encodeGemini,
			refusal: "promptFeedback.blockReason",
			sign:    func(h http.Header, key string) { setKey(h, "X-Goog-Api-Key", "", key) }}
	}
	return provider{defaultURL: "https://api.openai.com", version: "/v1", encode: encodeOpenAI,
		refusal: "choices.0.message.refusal",
		sign:    func(h http.Header, key string) { setKey(h, "Authorization", "Bearer ", key) }}
}

func setKey(h http.Header, name, prefix, key string) {
	if key != "" {
		h.Set(name, prefix+key)
	}
}

func (p provider) base(model config.Model) string {
	base := strings.TrimSuffix(cmp.Or(string(model.BaseURL), p.defaultURL), "/")
	u, err := url.Parse(base)
	bareHost := err == nil && u.Path == ""
	// Anthropic's own clients add the version to any base, so gateways document theirs without it.
	if bareHost || model.Provider == config.ProviderAnthropic && !strings.HasSuffix(base, p.version) {
		return base + p.version
	}
	return base
}

func (p provider) refused(answer string) bool {
	return p.refusal != "" && gjson.Get(answer, p.refusal).Str != ""
}

// arguments returns a tool call's arguments as the object that some providers insist on.
func arguments(p trace.Part) json.RawMessage {
	if trace.ValidJSON(p.Text) && gjson.Parse(p.Text).IsObject() {
		return json.RawMessage(p.Text)
	}
	return json.RawMessage("{}")
}

func encodeOpenAI(model config.Model, req Request) (string, object) {
	var messages, tools []object
	if req.System != "" {
		messages = append(messages, object{"role": "system", "content": req.System})
	}
	for _, m := range req.Messages {
		var calls []object
		for _, p := range m.Parts {
			switch p.Type {
			case trace.PartToolCall:
				calls = append(calls, object{"id": p.ID, "type": "function", "function": object{"name": p.Name, "arguments": string(arguments(p))}})
			case trace.PartToolResult:
				messages = append(messages, object{"role": "tool", "tool_call_id": p.ID, "content": p.Text})
			}
		}
		if len(calls) > 0 {
			messages = append(messages, object{"role": m.Role, "content": m.Text(), "tool_calls": calls})
		} else if m.Text() != "" {
			messages = append(messages, object{"role": m.Role, "content": m.Text()})
		}
	}
	body := object{"model": model.Name, "messages": messages}
	// OpenAI's newer models refuse the old name, and many compatible servers ignore the new one.
	if base := string(model.BaseURL); base == "" || strings.Contains(base, "openai.com") || strings.Contains(base, "openai.azure.com") {
		body["max_completion_tokens"] = req.MaxTokens
	} else {
		body["max_tokens"] = req.MaxTokens
	}
	for _, tool := range req.Tools {
		tools = append(tools, object{"type": "function", "function": tool})
		body["tools"] = tools
	}
	if req.Temperature != nil {
		body["temperature"] = req.Temperature
	}
	if req.schema != nil {
		body["response_format"] = object{"type": "json_schema", "json_schema": object{"name": "answer", "strict": true, "schema": req.schema}}
	}
	return "/chat/completions", body
}

// alternating groups the parts of messages by speaker, for the APIs that know only two.
func alternating(messages []trace.Message, assistant, field string, encode func(trace.Part) object) []object {
	var turns []object
	for _, m := range messages {
		role := "user"
		if m.Role == trace.RoleAssistant {
			role = assistant
		}
		for _, p := range m.Parts {
			if p.Type != trace.PartToolCall && p.Type != trace.PartToolResult && (p.Type != trace.PartText || strings.TrimSpace(p.Text) == "") {
				continue
			}
			if len(turns) == 0 || turns[len(turns)-1]["role"] != role {
				turns = append(turns, object{"role": role, field: []object{}})
			}
			last := turns[len(turns)-1]
			last[field] = append(last[field].([]object), encode(p))
		}
	}
	return turns
}

// encodeAnthropic sends no temperature, which newer models refuse.
func encodeAnthropic(model config.Model, req Request) (string, object) {
	body := object{"model": model.Name, "max_tokens": req.MaxTokens, "messages": alternating(req.Messages, "assistant", "content", func(p trace.Part) object {
		switch p.Type {
		case trace.PartToolCall:
			return object{"type": "tool_use", "id": p.ID, "name": p.Name, "input": arguments(p)}
		case trace.PartToolResult:
			return object{"type": "tool_result", "tool_use_id": p.ID, "content": p.Text, "is_error": p.IsError}
		}
		return object{"type": "text", "text": p.Text}
	})}
	if before, after, found := cacheable(req); found { // others find a prefix by themselves
		body["messages"] = []object{{"role": "user", "content": []object{
			{"type": "text", "text": before, "cache_control": object{"type": "ephemeral"}},
			{"type": "text", "text": after}}}}
	}
	if req.System != "" {
		body["system"] = req.System
	}
	var tools []object
	for _, tool := range req.Tools {
		tools = append(tools, object{"name": tool.Name, "description": tool.Description, "input_schema": tool.Parameters})
		body["tools"] = tools
	}
	if req.schema != nil {
		body["output_config"] = object{"format": object{"type": "json_schema", "schema": req.schema}}
	}
	return "/messages", body
}

// cacheable splits a request of one message where it starts to vary, if enough comes before for a cache to take it.
func cacheable(req Request) (before, after string, found bool) {
	const leastCached = 4096 // bytes, for the 1,024 tokens that Anthropic caches at least
	if req.CacheUpTo == "" || len(req.Messages) != 1 {
		return "", "", false
	}
	before, after, found = strings.Cut(req.Messages[0].Text(), req.CacheUpTo)
	return before, req.CacheUpTo + after, found && len(before) >= leastCached
}

func encodeGemini(model config.Model, req Request) (string, object) {
	names := map[string]string{}
	generation := object{"maxOutputTokens": req.MaxTokens}
	body := object{"generationConfig": generation, "contents": alternating(req.Messages, "model", "parts", func(p trace.Part) object {
		switch p.Type {
		case trace.PartToolCall:
			names[p.ID] = p.Name
			// The documented stand-in for the signature of a call that this model did not make.
			return object{"functionCall": object{"name": p.Name, "args": arguments(p)}, "thoughtSignature": "skip_thought_signature_validator"}
		case trace.PartToolResult:
			return object{"functionResponse": object{"name": cmp.Or(p.Name, names[p.ID]), "response": object{"output": p.Text}}}
		}
		return object{"text": p.Text}
	})}
	if req.System != "" {
		body["systemInstruction"] = object{"parts": []object{{"text": req.System}}}
	}
	var tools []object
	for _, tool := range req.Tools {
		tools = append(tools, object{"name": tool.Name, "description": tool.Description, "parametersJsonSchema": tool.Parameters})
		body["tools"] = []object{{"functionDeclarations": tools}}
	}
	if req.Temperature != nil {
		generation["temperature"] = req.Temperature
	}
	if req.schema != nil {
		generation["responseMimeType"], generation["responseJsonSchema"] = "application/json", req.schema
	}
	return "/models/" + url.PathEscape(strings.TrimPrefix(model.Name, "models/")) + ":generateContent", body
}
