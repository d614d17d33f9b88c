package wire

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

func TestTextStandsBesideResultsOnlyWhenNoServerToolWaits(t *testing.T) {
	const (
		search = `{"type":"server_tool_use","id":"s","name":"web_search","input":{}},`
		found  = `{"type":"web_search_tool_result","tool_use_id":"s","content":[]},`
		call   = `{"type":"tool_use","id":"t","name":"bash","input":{}}`
	)
	fromCode := strings.Replace(call, `"id"`, `"caller":{"type":"code_execution_20260120","tool_id":"s"},"id"`, 1)
	for _, c := range []struct{ reply, result, want string }{
		{call, `,"content":"x"`, "1.text"},
		{search + found + call, `,"content":"x"`, "1.text"},
		{search + call, `,"content":"x"`, "0.content.1.text"},
		{search + call, `,"content":[]`, "0.content.0.text"},
		{search + call, "", "0.content"},
		{fromCode, `,"content":"x"`, ""},
	} {
		edited, err := Anthropic.Attach(`{"messages":[{"role":"user","content":"Hi"},{"role":"assistant","content":[`+
			c.reply+`]},{"role":"user","content":[{"type":"tool_result","tool_use_id":"t"`+c.result+`}]}]}`, 2, "Note.")
		if body := edited.String(); (err != nil) != (c.want == "") ||
			err == nil && (!gjson.Valid(body) || gjson.Get(body, "messages.2.content."+c.want).Str != "Note.") {
			t.Errorf("after %s: %s, %v", c.reply, body, err)
		}
	}
}
