package logs

import (
	"fmt"
	"testing"

	"whet/internal/whettest"
)

func TestImportCountsOfPublicLogs(t *testing.T) {
	whettest.Bulk(t)
	t.Parallel()
	for set, want := range map[string]string{"tau-airline": "120 1448 678 26", "tau-retail": "62 876 493 21",
		"claude-code": "24 458 509 53"} {
		t.Run(set, func(t *testing.T) {
			t.Parallel()
			w := newFolder(t)
			w.read(whettest.Data(t, set))
			w.Want(traffic, want)
			if set == "claude-code" {
				w.Want(tokenSums, fmt.Sprint(25_213+1_353_022+17_618_230, " 102486"))
				w.Want("SELECT count(*) FROM conversations WHERE agent = 'JSSoundRecorder'", "3")
				w.readAgain(whettest.Data(t, set))
			}
		})
	}
}

func TestFormatsGiveThePublishedCounts(t *testing.T) {
	whettest.Bulk(t)
	t.Parallel()
	for _, c := range []struct{ path, traffic, tokens string }{
		{"who-and-when/hand-crafted", "18 810 0 0", ""},
		{"who-and-when/algorithm-generated", "17 105 42 19", ""}, // and 6 notes from the terminal make 153 steps
		{"codex/agtrace", "1 7 5 2", "26740 408"},
		{"codex/agent-sessions", "1 7 4 0", "16341 81"},
		{"otel/agent-prism/rag_earnings_agent.json", "1 1 0 0", "629 19"},
		{"otel/agent-prism/smol_deep_research_agent.json", "1 6 2 0", "17952 7122"},
		{"otel/agentevals/helm.json", "1 2 1 0", "3776 130"},
		{"otel/agentevals/tempo_export_with_batches.json", "1 2 1 0", "4648 129"},
		{"otel/any-agent", "4 14 9 0", "5047 431"},
		{"langfuse", "10 25 11 0", "5120 2889"}, // three of the 12 traces share a session
		{"sharegpt", "300 957 211 0", ""},
		{"openai-chat", "96 96 41 0", ""},
		{"swe-agent", "3 21 21 4", ""},
		{"atif", "4 12 2 0", "6942 850"},
	} {
		t.Run(c.path, func(t *testing.T) {
			t.Parallel()
			w, path := newFolder(t), whettest.Data(t, c.path)
			w.read(path)
			w.Want(traffic, c.traffic)
			w.Want(tokenSums, c.tokens)
			w.Want("SELECT count(*) FROM turns WHERE query IS NULL OR meta LIKE '%mistake%'", "0")
			w.readAgain(path)
		})
	}
}
