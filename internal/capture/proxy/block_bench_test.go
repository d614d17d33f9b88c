package proxy

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"whet/internal/agent"
	"whet/internal/trace"
	"whet/internal/whettest"
	"whet/internal/whettest/fixture"
	"whet/internal/whettest/stages"
)

type noJournal struct{}

func (noJournal) Append(*trace.Batch) error { return nil }

// BenchmarkChecksThatDoNotFire leaves out the journal and the store, so its ratios overstate what checks cost.
func BenchmarkChecksThatDoNotFire(b *testing.B) {
	reply := whettest.ChatReply(`{"role":"assistant","content":"` + strings.Repeat("word ", 60) +
		`","tool_calls":[{"id":"c",` +
		`"function":{"name":"bash","arguments":"{\"command\":\"cd app && pnpm test\",\"timeout\":60}"}}]}`)
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = io.WriteString(w, reply)
	}))
	defer upstream.Close()
	for _, checks := range []int{0, 20} {
		b.Run(fmt.Sprint(checks), func(b *testing.B) {
			w := fixture.New(b, "")
			for i := range checks {
				forbid := []string{`commands.exists(c, c[0] == "tool%d")`, `args.timeout > 600%d`,
					`args.command.contains("secret%d")`, `args.command.matches(r"^rm -rf /%d")`}[i%4]
				stages.AddBlock(b, w, "bash", fmt.Sprintf(forbid, i), fmt.Sprint("Never do thing ", i))
			}
			p := New(&Setup{Config: w.Config, Redactor: w.Redactor,
				State:     fixture.Must(agent.Load(b.Context(), w.Store, nil))(b),
				Upstreams: map[string]*url.URL{"local": fixture.Must(url.Parse(upstream.URL))(b)}},
				w.Store, noJournal{}, slog.New(slog.DiscardHandler), func(reason string) { b.Error(reason) })
			defer p.Close()
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				body := whettest.Asking(fmt.Sprint(i, strings.Repeat(" word", 800)))
				p.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, rigChat, strings.NewReader(body)))
			}
		})
	}
}
