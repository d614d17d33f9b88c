package fleet

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"whet/internal/whettest"
)

// BenchmarkRoles runs each role in turn on the same calls, and reports the calls that one second of its processor time carries.
// A conversation has five calls, each adds a kilobyte to a 2 KB prompt, and one conversation in twenty fails.
func BenchmarkRoles(b *testing.B) {
	const calls = 5000
	k := startKafka(b)
	model := whettest.NewUpstream(b, func(w http.ResponseWriter, r whettest.Request) {
		_, _ = io.WriteString(w, whettest.ChatReply(whettest.Say("assistant", r.Header.Get("Reply"))))
	})
	measure := func(role string, m *member, query string) {
		m.reaches(b, query, "1")
		m.Stop()
		state := m.Cmd.ProcessState
		b.ReportMetric(calls/(state.UserTime()+state.SystemTime()).Seconds(), role+"-calls/core-s")
	}
	words := func(n int) (text string) {
		for len(text) < n {
			text += strings.ToLower(rand.Text()[:6]) + " "
		}
		return text
	}
	gateway, system := k.join("upstreams: {local: "+model.URL+"}", "gateway"), whettest.Say("system", words(2000))
	var messages []string
	for n := range calls {
		reply := words(300) + "."
		if n%5 == 0 {
			messages = []string{system}
		}
		if n%100 == 0 {
			reply = "<think>Hm.</think>" + reply
		}
		messages = append(messages, whettest.Say("user", words(700)))
		gateway.Do("POST", "/proxy/reed/local/v1/chat/completions", `{"messages":[`+strings.Join(messages, ",")+`]}`, "Reply", reply)
		messages = append(messages, whettest.Say("assistant", reply))
	}
	passedOn := func(cursor string) string {
		return fmt.Sprintf("SELECT (SELECT count(*) FROM call) = %d AND position >= (SELECT max(seq) FROM conversation) FROM cursors WHERE name = 'fleet:%s'", calls, cursor)
	}
	measure("gateway", gateway, passedOn("conversation"))
	measure("detect", k.join("", "detect"), passedOn("conversation"))
	measure("archive", k.join("", "archive", "--out", b.TempDir(), "--every", "5s"), passedOn("archive"))
	measure("control", k.join("", "control"), fmt.Sprintf("SELECT sum(signals) >= %d FROM patterns WHERE kind = 'leak'", calls/100))
}
