package main

import (
	"fmt"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"whet/internal/whettest"
)

func TestMCPServesOneAgentAndItsGateWaitsForAPerson(t *testing.T) {
	t.Parallel()
	w := whettest.New(t)
	for n := range 4 {
		w.Run("run", "--agent", "shop", "--conversation", fmt.Sprint(n), "sh", "-c", "echo 'NAV | to the harbour'; echo 'KeyError: map' >&2")
	}
	w.Run("run", "--agent", "other", "echo", "NAV | to the harbour office")
	w.Run("rules", "add", "--agent", "shop", "Use pnpm.")
	whettest.Contains(t, w.Run("run", "--agent", "shop", "sh", "-c", `cat "$WHET_CONTEXT_FILE"`), "Use pnpm.", "## Pending", "KeyError")
	whettest.Contains(t, w.Run("context", "--agent", "shop", "--observations"), "Use pnpm.", "KeyError")

	session, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(t.Context(), &sdk.CommandTransport{Command: w.Command("mcp", "--agent", "shop")}, nil)
	if err != nil {
		t.Fatal(err)
	}
	call := func(tool string, arguments map[string]string) string {
		t.Helper()
		result, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: tool, Arguments: arguments})
		if err != nil {
			t.Fatal(err)
		}
		return result.Content[0].(*sdk.TextContent).Text
	}
	var names []string
	for tool, err := range session.Tools(t.Context(), nil) {
		if err != nil {
			t.Fatal(err)
		}
		names = append(names, tool.Name)
	}
	if got := strings.Join(names, " "); got != "answer_pending get_context get_pending record_fact report_signal search_turns" {
		t.Errorf("the tools are %s", got)
	}
	whettest.Contains(t, call("get_context", map[string]string{"conversation": "m1"}), "Use pnpm.")
	if found := call("search_turns", map[string]string{"query": "harbour"}); !strings.Contains(found, "harbour") || strings.Contains(found, "office") {
		t.Errorf("the search gave %s", found)
	}
	call("record_fact", map[string]string{"text": "The key is under the mat."})
	call("report_signal", map[string]string{"evidence": "I guessed a price."})
	whettest.Contains(t, call("report_signal", map[string]string{"evidence": "x", "severity": "dire"}), "severity must be")
	whettest.Contains(t, call("get_pending", map[string]string{}), "KeyError")
	gate := gjson.Get(call("answer_pending", map[string]string{"text": "Added a check.",
		"gate": `case "$WHET_TOOL_INPUT" in *npm*) echo no map; exit 1; esac`}), "change_id").Str
	if err := session.Close(); err != nil {
		t.Error(err)
	}
	w.Want("SELECT text FROM events WHERE kind = 'fact'", "The key is under the mat.")
	w.Want("SELECT evidence FROM signals WHERE source = 'agent'", "I guessed a price.")

	w.Env = append(w.Env, "CLAUDE_PROJECT_DIR="+w.Home)
	decision := func(tool, command string) string {
		r := w.Try(fmt.Sprintf(`{"hook_event_name":"PreToolUse","tool_name":%q,"tool_input":{"command":%q}}`, tool, command), "hook", "--agent", "shop")
		return gjson.Get(r.Stdout, "hookSpecificOutput.permissionDecision").Str + r.Stderr + ";"
	}
	got := decision("Bash", "npm i")
	w.Run("changes", "approve", gate)
	got += decision("Bash", "npm i") + decision("Bash", "ls") + decision("Edit", "npm") + decision("Read", "npm")
	if got != ";deny;;ask;;" {
		t.Errorf("the hook's decisions were %q", got)
	}
}
