package mcp_test

import (
	"net"
	"strings"
	"testing"

	"whet/internal/mcp"
	"whet/internal/whettest"
	"whet/internal/whettest/fixture"
	"whet/internal/whettest/live"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// connect returns a function that calls the tools of an agent's server.
func connect(t *testing.T, w *live.Workspace, agent string) func(tool string, arguments map[string]string) string {
	ours, theirs := net.Pipe()
	served := make(chan error, 1)
	go func() { served <- mcp.Server{App: w.App, Agent: agent}.Serve(t.Context(), theirs, theirs) }()
	client := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil)
	session := fixture.Must(client.Connect(t.Context(), &sdk.IOTransport{Reader: ours, Writer: ours}, nil))(t)
	t.Cleanup(func() {
		_ = session.Close()
		fixture.Check(t, <-served)
	})
	return func(tool string, arguments map[string]string) string {
		t.Helper()
		result := fixture.Must(session.CallTool(t.Context(), &sdk.CallToolParams{Name: tool, Arguments: arguments}))(t)
		return result.Content[0].(*sdk.TextContent).Text
	}
}

func TestAnAgentSeesNothingOfAnother(t *testing.T) {
	t.Parallel()
	w := live.New(t, "")
	for agent, word := range map[string]string{"shop": "pnpm", "other": "secret"} {
		w.Add(fixture.Conversation{Agent: agent, Turns: fixture.Chat("To the harbour, "+word, "Aye.")})
		w.AddRule(agent, "", "Use "+word+".")
	}
	call := connect(t, w, "shop")
	for tool, arguments := range map[string]map[string]string{"get_context": {}, "search_turns": {"query": "harbour"}} {
		if got := call(tool, arguments); !strings.Contains(got, "pnpm") || strings.Contains(got, "secret") {
			t.Errorf("%s gave %s", tool, got)
		}
	}
}

func TestWhatAnAgentRecordsIsRedactedWithTheLatestSettings(t *testing.T) {
	t.Parallel()
	w := live.New(t, "")
	call := connect(t, w, "shop")
	w.Configure("redact: {patterns: ['tulip-[0-9]+']}")
	call("record_fact", map[string]string{"text": "The key is tulip-7."})
	call("report_signal", map[string]string{"evidence": "I guessed a price."})
	whettest.Contains(t, call("report_signal", map[string]string{"evidence": "x", "severity": "dire"}),
		"severity must be")
	w.Want("SELECT text LIKE 'The key is %' AND text NOT LIKE '%tulip%' FROM events WHERE kind = 'fact'", "1")
	w.Want("SELECT group_concat(agent || ': ' || evidence) FROM signals", "shop: I guessed a price.")
}
