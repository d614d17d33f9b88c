package clients

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/packages/param"
	"github.com/openai/openai-go/v3/responses"

	"whet/internal/whettest"
	"whet/internal/whettest/strict"
)

// got is what an SDK made of a reply.
type got struct {
	text, calls string
	tokens      int64
}

// Each SDK asks, runs the calls that it gets, and asks again. The model is scripted, behind a strict provider.
func TestOfficialSDKsThroughABlock(t *testing.T) {
	const message = "Install with yarn."
	w := whettest.New(t)
	w.Run("checks", "add", "--agent", "coder", "--tool", "bash", "--forbid", `commands.exists(c, c[0] == "npm")`,
		"--mode", "block", message)
	read := strict.Call{Name: "read", Args: `{"path":"a"}`}
	provider := strict.NewProvider(t, func(_ int, r whettest.Request) strict.Answer {
		switch {
		case strings.Contains(r.Body, "it ran"):
			return strict.Answer{Text: "Installed."}
		case strings.Contains(r.Body, message):
			return strict.Answer{Calls: []strict.Call{read, strict.Shell("yarn")}}
		}
		return strict.Answer{Text: "One moment.", Calls: []strict.Call{read, strict.Shell("npm ci")}}
	})
	base := w.Serve("--upstream", "local="+provider.URL).URL + "/proxy/coder/local"
	sdks := map[string]func(*testing.T, string, bool) []got{
		"chat": blockedChat, "responses": blockedResponses, "anthropic": blockedAnthropic,
	}
	for name, sdk := range sdks {
		for _, stream := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", streamed: ", stream), func(t *testing.T) {
				const tokens = strict.InputTokens + strict.OutputTokens
				want := []got{{"", read.Args + strict.Shell("yarn").Args, 2 * tokens}, {"Installed.", "", tokens}}
				if stream {
					want[0].text = "One moment."
				}
				if replies := sdk(t, base, stream); fmt.Sprint(replies) != fmt.Sprint(want) {
					t.Errorf("got %v, want %v", replies, want)
				}
			})
		}
	}
	w.Want("SELECT count(*) || ' in ' || count(DISTINCT conversation_id) FROM calls", "18 in 6")
	w.Want("SELECT count(*) FROM tool_calls WHERE result = 'it ran'", "12")
}

func blockedChat(t *testing.T, base string, streamed bool) (replies []got) {
	client := openAI(base)
	params := openai.ChatCompletionNewParams{Model: "m",
		Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("Install it.")}}
	for range 2 {
		var (
			whole openai.ChatCompletionAccumulator
			reply = &whole.ChatCompletion
			err   error
		)
		if streamed {
			stream := client.Chat.Completions.NewStreaming(t.Context(), params)
			for stream.Next() {
				if !whole.AddChunk(stream.Current()) {
					t.Fatalf("the SDK refused the chunk %s", stream.Current().RawJSON())
				}
			}
			err = stream.Err()
		} else {
			reply, err = client.Chat.Completions.New(t.Context(), params)
		}
		must(t, err)
		m := reply.Choices[0].Message
		g := got{text: m.Content, tokens: reply.Usage.TotalTokens}
		params.Messages = append(params.Messages, m.ToParam())
		for _, call := range m.ToolCalls {
			g.calls += call.Function.Arguments
			params.Messages = append(params.Messages, openai.ToolMessage("it ran", call.ID))
		}
		replies = append(replies, g)
	}
	return replies
}

// blockedResponses leaves the history to the provider.
func blockedResponses(t *testing.T, base string, streamed bool) (replies []got) {
	client, params := openAI(base), responses.ResponseNewParams{Model: "m"}
	params.Input.OfString = openai.String("Install it.")
	for range 2 {
		var (
			reply *responses.Response
			err   error
		)
		if streamed {
			stream := client.Responses.NewStreaming(t.Context(), params)
			for stream.Next() {
				reply = new(stream.Current().Response)
			}
			err = stream.Err()
		} else {
			reply, err = client.Responses.New(t.Context(), params)
		}
		must(t, err)
		g := got{text: reply.OutputText(), tokens: reply.Usage.InputTokens + reply.Usage.OutputTokens}
		params = responses.ResponseNewParams{Model: "m", PreviousResponseID: openai.String(reply.ID)}
		for _, item := range reply.Output {
			if call := item.AsFunctionCall(); item.Type == "function_call" {
				g.calls += call.Arguments
				params.Input.OfInputItemList = append(params.Input.OfInputItemList,
					param.Override[responses.ResponseInputItemUnionParam](json.RawMessage(
						`{"type":"function_call_output","call_id":"`+call.CallID+`","output":"it ran"}`)))
			}
		}
		replies = append(replies, g)
	}
	return replies
}

func blockedAnthropic(t *testing.T, base string, streamed bool) (replies []got) {
	service := anthropic.NewMessageService(anthropicoption.WithBaseURL(base), anthropicoption.WithAPIKey("none"),
		anthropicoption.WithMaxRetries(0))
	params := anthropic.MessageNewParams{Model: "m", MaxTokens: 2048,
		Thinking: anthropic.ThinkingConfigParamOfEnabled(1024),
		Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock("Install it."))}}
	for range 2 {
		var (
			reply = &anthropic.Message{}
			err   error
		)
		if streamed {
			stream := service.NewStreaming(t.Context(), params)
			for stream.Next() {
				must(t, reply.Accumulate(stream.Current()))
			}
			err = stream.Err()
		} else {
			reply, err = service.New(t.Context(), params)
		}
		must(t, err)
		g := got{tokens: reply.Usage.InputTokens + reply.Usage.OutputTokens}
		var results []anthropic.ContentBlockParamUnion
		for _, b := range reply.Content {
			if g.text += b.Text; b.Type == "tool_use" {
				g.calls += string(b.Input)
				results = append(results, anthropic.NewToolResultBlock(b.ID, "it ran", false))
			}
		}
		params.Messages = append(params.Messages, reply.ToParam(), anthropic.NewUserMessage(results...))
		replies = append(replies, g)
	}
	return replies
}
