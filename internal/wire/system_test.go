package wire

import (
	"strings"
	"testing"
)

func TestReplaceSystemTouchesOnlyTheSystemPrompt(t *testing.T) {
	for _, body := range []string{
		` {"messages":[{"role":"user","content":"old"}, {"role":"developer","content":[{"type":"text","text":@}]}]}`,
		`{"messages":[{"role":"user","content":"old"}],"system":[{"type":"text", "text": @,"cache_control":{"type":"ephemeral"}}]}`,
		`{"input":"old","instructions":@}`,
		`{"contents":[{"parts":[{"text":"old"}]}],"systemInstruction":{"parts":[{"text":@}]}}`,
	} {
		got, ok := ReplaceSystem(strings.Replace(body, "@", `"\u006fld"`, 1), "old", "new\n")
		if want := strings.Replace(body, "@", `"new\n"`, 1); !ok || got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		if _, ok := ReplaceSystem(strings.Replace(body, "@", `"old "`, 1), "old", "new"); ok {
			t.Errorf("replaced a prompt that differs in %s", body)
		}
	}
}
