package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"time"

	"whet/bench/internal/rig"

	"github.com/tidwall/gjson"
)

// corpus is made-up words with a natural spread of frequencies, so that it compresses about as prose does.
var corpus = sync.OnceValue(func() string {
	rng := rand.New(rand.NewPCG(1, 1))
	vocabulary := make([]string, 5000)
	for i := range vocabulary {
		for range 2 + rng.IntN(3+min(i/30, 6)) {
			vocabulary[i] += string("eeettaaooiinnsshhrdlucmwfgypb"[rng.IntN(29)])
		}
	}
	var text strings.Builder
	for zipf := rand.NewZipf(rng, 1.1, 2, uint64(len(vocabulary)-1)); text.Len() < 8<<20; {
		text.WriteString(vocabulary[zipf.Uint64()] + []string{" ", " ", " ", " ", " ", " ", " ", " ", ", ", ". "}[rng.IntN(10)])
	}
	return text.String()
})

// words returns text that has not been sent before.
func words(size int) string {
	at := rand.IntN(len(corpus()) - size)
	return fmt.Sprintf("Note %x: %s", rand.Uint64(), corpus()[at:at+size-23])
}

func message(role, text string) string { return `{"role":"` + role + `","content":"` + text + `"}` }

func request(messages string) string {
	return `{"model":"gpt-4o-mini","temperature":0.2,"messages":[` + message("system", "You answer questions about ferries.") + "," + messages + `]}`
}

func small() string    { return request(message("user", words(4000))) }
func streamed() string { return `{"stream":true,` + small()[1:] }

var earlier = sync.OnceValue(func() (history string) {
	for range 49 {
		history += message("user", words(2000)) + "," + message("assistant", words(2000)) + ","
	}
	return history
})

// long has a history that was sent before, as histories are, and a new message.
func long() string { return request(earlier() + message("user", words(4000))) }

// release ends the streams that asked to be held.
var release = make(chan struct{})

func startUpstream() string {
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var head [32]byte
		_, _ = io.ReadFull(r.Body, head[:])
		finish := "stop"
		if harming.Load() {
			system := make([]byte, 3000)
			_, _ = io.ReadFull(r.Body, system)
			if bytes.Contains(system, []byte(harmfulRule)) && rand.IntN(3) == 0 {
				finish = "length"
			}
		}
		if r.ContentLength < 0 || r.ContentLength > 1<<20 { // reading gigabytes 8 KB at a time would take a core from the proxy
			_, _ = io.CopyBuffer(struct{ io.Writer }{io.Discard}, r.Body, make([]byte, 256<<10))
		}
		_, _ = io.Copy(io.Discard, r.Body)
		id := fmt.Sprintf(`{"id":"chatcmpl-%x","model":"gpt-4o-mini",`, rand.Uint64())
		usage := `"finish_reason":"` + finish + `"}],"usage":{"prompt_tokens":1000,"completion_tokens":75}}`
		if !strings.Contains(string(head[:]), "stream") {
			reply := message("assistant", words(300))
			if strings.Contains(string(head[:]), "tool_choice") {
				reply = strings.TrimSuffix(reply, "}") + `,"tool_calls":[` + toolCall() + `]}`
			}
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, id+`"choices":[{"index":0,"message":`+reply+","+usage)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		for range 10 {
			_, _ = io.WriteString(w, "data: "+id+`"choices":[{"index":0,"delta":{"content":"`+words(30)+`"}}]}`+"\n\n")
			w.(http.Flusher).Flush()
		}
		if strings.Contains(string(head[:]), "hold") {
			<-release
		}
		_, _ = io.WriteString(w, "data: "+id+`"choices":[{"index":0,"delta":{},`+usage+"\n\ndata: [DONE]\n\n")
	})).URL
}

var client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 2 * connections, DisableCompression: true}}

// post calls first when the reply's text begins to arrive.
func (t *target) post(body string, first func()) string {
	req := rig.Must(http.NewRequest(http.MethodPost, t.url+"/v1/chat/completions", strings.NewReader(body)))
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Authorization", "Bearer not-a-real-key")
	for name, value := range t.headers {
		req.Header.Set(name, value)
	}
	resp, err := client.Do(req)
	rig.Check(err)
	defer func() { _ = resp.Body.Close() }()
	r := bufio.NewReaderSize(resp.Body, 512)
	_, _ = r.Peek(1)
	first()
	reply := string(rig.Must(io.ReadAll(r)))
	t.calls.Add(1)
	if resp.StatusCode != http.StatusOK || !strings.Contains(reply, "Note ") {
		rig.Check(fmt.Errorf("%s answered %s: %s", t.name, resp.Status, reply))
	}
	return reply
}

func (t *target) call(body string) (took time.Duration) {
	started := time.Now()
	t.post(body, func() { took = time.Since(started) })
	return took
}

func (t *target) reply(body string) string {
	return gjson.Get(t.post(body, func() {}), "choices.0.message.content").Str
}
