package main

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"whet/internal/whettest"
)

// dialectOf is how one provider is asked, and how it answers.
type dialectOf struct {
	path, keyHeader, schema, system, data, limit string
	reply                                        func(text string, cut bool) string
}

var modelDialects = map[string]dialectOf{
	"openai": {"/v1/chat/completions", "Authorization", "response_format.json_schema.schema", "messages.0.content", "messages.@reverse.0.content", "max_tokens",
		func(text string, cut bool) string {
			return strings.Replace(whettest.ChatReply(whettest.Say("assistant", text)), `"stop"`, map[bool]string{false: `"stop"`, true: `"length"`}[cut], 1)
		}},
	"anthropic": {"/v1/messages", "X-Api-Key", "output_config.format.schema", "system", "messages.@reverse.0.content.0.text", "max_tokens",
		func(text string, cut bool) string {
			return fmt.Sprintf(`{"id":"m","type":"message","role":"assistant","content":[{"type":"text","text":%s}],"stop_reason":%q,"usage":{"input_tokens":52,"output_tokens":7}}`,
				whettest.Quote(text), map[bool]string{false: "end_turn", true: "max_tokens"}[cut])
		}},
	"gemini": {"/v1beta/models/scripted:generateContent", "X-Goog-Api-Key", "generationConfig.responseJsonSchema", "systemInstruction.parts.0.text",
		"contents.@reverse.0.parts.0.text", "generationConfig.maxOutputTokens",
		func(text string, cut bool) string {
			return fmt.Sprintf(`{"candidates":[{"content":{"role":"model","parts":[{"text":%s}]},"finishReason":%q}],"usageMetadata":{"promptTokenCount":52,"candidatesTokenCount":7}}`,
				whettest.Quote(text), map[bool]string{false: "STOP", true: "MAX_TOKENS"}[cut])
		}},
}

// asked is a call to the scripted model. stage is the first field of the answer's schema, or "" for a replay.
type asked struct {
	stage, system string
	data          gjson.Result
	limit         int64
}

// cutShort leads an answer that ends at the token limit, and overloaded is one that fails.
const (
	cutShort   = "cut:"
	overloaded = "overloaded"
	judgedSame = `{"reason":"alike","verdict":"same","place":"knowledge"}`
)

// scriptedModel speaks a provider's protocol, refuses what it would refuse, and returns the lines of whet.yaml that name it.
func scriptedModel(t *testing.T, w *whettest.Whet, provider string, answer func(asked) string) (*whettest.Upstream, string) {
	const window = 8192
	d := modelDialects[provider]
	w.Env = append(w.Env, "SCRIPTED_KEY=key-for-tests")
	u := whettest.NewUpstream(t, func(out http.ResponseWriter, r whettest.Request) {
		if strings.HasSuffix(r.Path, "/models") {
			_, _ = fmt.Fprint(out, `{"data":[{"id":"scripted"},{"id":"other"}]}`)
			return
		}
		body := gjson.Parse(r.Body)
		a := asked{body.Get(d.schema + ".required.0").Str, body.Get(d.system).Str, gjson.Parse(body.Get(d.data).Str), body.Get(d.limit).Int()}
		if r.Path != d.path || !strings.HasSuffix(r.Header.Get(d.keyHeader), "key-for-tests") || a.limit == 0 || int64(len(a.system)+len(a.data.Raw))/3+a.limit > window ||
			a.stage != "" && body.Get(d.schema+".additionalProperties").Raw != "false" {
			t.Errorf("%s would refuse %s: %d bytes, %.300s", provider, r.Path, len(r.Body), r.Body)
			out.WriteHeader(http.StatusBadRequest)
			return
		}
		text := judgedSame
		if a.stage != "reason" {
			text = answer(a)
		}
		if text == overloaded {
			out.Header().Set("Retry-After-Ms", "1")
			out.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		text, cut := strings.CutPrefix(text, cutShort)
		_, _ = fmt.Fprint(out, d.reply(text, cut))
	})
	return u, fmt.Sprintf("model: {provider: %s, base_url: %q, name: scripted, key_env: SCRIPTED_KEY}\n", provider, u.URL)
}

// said is one line of a flat log. extra is more JSON fields, each with its leading comma.
func said(agent, user string, minute int, message, response, extra string) string {
	return fmt.Sprintf(`{"timestamp":"2026-11-10T19:%02d:00Z","agent":%q,"user":%q,"user_message":%s,"response":%s%s}`+"\n",
		minute, agent, user, whettest.Quote(message), whettest.Quote(response), extra)
}

func importLines(w *whettest.Whet, lines ...string) {
	w.Run("import", w.Write("log.jsonl", strings.Join(lines, "")))
}
