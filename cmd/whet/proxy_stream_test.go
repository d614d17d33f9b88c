package main

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"

	"whet/internal/whettest"
)

// inEachRelay runs a test with replies passed as they are, and through the filter.
func inEachRelay(t *testing.T, test func(t *testing.T, settings string)) {
	t.Parallel()
	for _, mode := range []string{"watch", "strip"} {
		t.Run(mode, func(t *testing.T) { test(t, "filter: "+mode) })
	}
}

func TestSplitCharactersAndTheUsageChunk(t *testing.T) {
	inEachRelay(t, func(t *testing.T, settings string) {
		stream := func(end string) string { return strings.ReplaceAll(chatDeltas("café 🌧")+chatEnd, "\n", end) }
		ends := map[string]string{"lf": "\n", "crlf": "\r\n", "cr": "\r"}
		r := newRig(t, settings, func(w http.ResponseWriter, r whettest.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			trickle(w, stream(ends[r.Header.Get("End")]), func() int { return 1 })
		})
		for name, end := range ends {
			r.same(name, r.post(rigChat, asking("Weather?"), "End", name).Body, stream(end))
		}
		r.Want("SELECT count(*) FROM calls WHERE (response, status, finish_reason, input_tokens, output_tokens) = ('café 🌧', 'ok', 'stop', 52, 7)", "3")
	})
}

func TestACommentPassesAtOnceAndNoneIsAdded(t *testing.T) {
	inEachRelay(t, func(t *testing.T, settings string) {
		resume := make(chan bool, 1)
		r := newRig(t, settings, func(w http.ResponseWriter, r whettest.Request) {
			sendEvents(w, "")
			if strings.Contains(r.Body, "comment") {
				sendEvents(w, ": still here\n\n")
			}
			w.(http.Flusher).Flush()
			<-resume
			sendEvents(w, chatDeltas("ok")+chatEnd)
		})
		for ask, early := range map[string]string{"comment": ": still here\n\n", "silence": ""} {
			reply, _ := r.open(rigChat, asking(ask))
			r.same("before the pause ends", r.readUntil(reply, early), early)
			resume <- true
			rest, _ := io.ReadAll(reply)
			r.same("after it", string(rest), chatDeltas("ok")+chatEnd)
		}
		r.Want("SELECT group_concat(response) FROM calls", "ok,ok")
	})
}

func TestAVeryLongEvent(t *testing.T) {
	inEachRelay(t, func(t *testing.T, settings string) {
		stream := `data: {"choices":[{"delta":{"tool_calls":[{"index":0,"id":"t","function":{"name":"save","arguments":"` +
			strings.Repeat("<think>ab ", 300_000) + `"}}]}}]}` + "\n\n" + chatEnd
		r := newRig(t, settings, streaming(stream))
		r.same("the stream", r.post(rigChat, asking("Save")).Body, stream)
		r.Want("SELECT status || (SELECT length(arguments) FROM tool_calls) FROM calls", "ok3000000")
	})
}

var compressors = map[string]func(io.Writer) io.WriteCloser{
	"gzip": func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) },
	"br":   func(w io.Writer) io.WriteCloser { return brotli.NewWriter(w) },
	"zstd": func(w io.Writer) io.WriteCloser { z, _ := zstd.NewWriter(w); return z },
}

func compressed(encoding, text string) string {
	var b bytes.Buffer
	w := compressors[encoding](&b)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return b.String()
}

func TestCompressedRequestsAndReplies(t *testing.T) {
	inEachRelay(t, func(t *testing.T, settings string) {
		replies := map[string]string{"application/json": whettest.ChatReply(whettest.Say("assistant", "Twelve crates.")),
			"text/event-stream": chatDeltas("Twelve ", "crates.") + chatEnd}
		r := newRig(t, settings, func(w http.ResponseWriter, r whettest.Request) {
			kind, encoding := r.Header.Get("Accept"), r.Header.Get("Answer-In")
			w.Header().Set("Content-Type", kind)
			w.Header().Set("Content-Encoding", encoding)
			_, _ = io.WriteString(w, compressed(encoding, replies[kind]))
		}, rigRule)
		for encoding := range compressors {
			for kind, want := range replies {
				resp := r.post(rigChat, compressed(encoding, asking("How many?")), "Content-Encoding", encoding,
					"Accept-Encoding", "gzip, br, zstd", "Answer-In", encoding, "Accept", kind)
				if resp.Header.Get("Content-Encoding") != "" {
					want = compressed(encoding, want)
				}
				r.same(encoding+" "+kind, resp.Body, want)
				r.same("the request's encoding", r.upstream.Last().Header.Get("Content-Encoding"), "")
				whettest.Contains(t, r.sent("messages.0.content").Str, rigRule)
			}
		}
		r.Want("SELECT count(*) FROM calls WHERE response = 'Twelve crates.' AND output_tokens = 7 AND status = 'ok'", "6")
	})
}

func TestAnErrorAfterStatus200(t *testing.T) {
	inEachRelay(t, func(t *testing.T, settings string) {
		stream := anthropicOpening + anthropicEvents(`{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`)
		r := newRig(t, settings, streaming(stream))
		r.same("the stream", r.post(rigMessages, asking("When?")).Body, stream)
		r.Want("SELECT status || '|' || response || '|' || error FROM calls", "error|The ferry leaves|overloaded_error: Overloaded")
	})
}

func TestABrokenStreamReachesTheClientAsBroken(t *testing.T) {
	inEachRelay(t, func(t *testing.T, settings string) {
		r := newRig(t, settings, func(w http.ResponseWriter, _ whettest.Request) {
			sendEvents(w, anthropicOpening+"data: {")
			panic(http.ErrAbortHandler)
		})
		reply, _ := r.open(rigMessages, asking("When?"))
		if got, err := io.ReadAll(reply); err == nil || string(got) != anthropicOpening+"data: {" {
			t.Errorf("got %q, %v", got, err)
		}
		r.Want("SELECT status || '|' || response FROM calls", "incomplete|The ferry leaves")
	})
}

func TestAClientThatLeavesCancelsTheUpstream(t *testing.T) {
	inEachRelay(t, func(t *testing.T, settings string) {
		r, cancelled := newRig(t, settings, saying("")), make(chan bool)
		upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			sendEvents(w, anthropicOpening)
			<-r.Context().Done()
			close(cancelled)
		}))
		defer upstream.Close()
		r.server.Kill()
		r.server = r.Serve("--upstream", "local="+upstream.URL)
		reply, body := r.open(rigMessages, asking("When?"))
		r.readUntil(reply, " leaves")
		_ = body.Close()
		<-cancelled
		r.server.Stop()
		r.Want("SELECT group_concat(status || '|' || response || '|' || input_tokens || '|' || ifnull(output_tokens, 'unknown')) FROM calls",
			"cancelled|The ferry leaves|310|unknown")
	})
}

func TestAKeyInTheURLIsNeverKept(t *testing.T) {
	const key, call = "FAKE-KEY-7Q2", "/v1beta/models/gemini-2.5-flash:streamGenerateContent?alt=sse&key=FAKE-KEY-7Q2"
	r := newRig(t, "", func(w http.ResponseWriter, r whettest.Request) {
		if strings.Contains(r.Body, "refuse") {
			http.Error(w, `{"error":{"message":"`+key+` is not valid"}}`, http.StatusBadRequest)
		} else {
			sendEvents(w, `data: {"candidates":[{"content":{"parts":[{"text":"Hi"}]},"finishReason":"STOP"}]}`+"\r\n\r\n")
		}
	})
	stopped := httptest.NewServer(nil)
	stopped.Close()
	r.server.Kill()
	r.server = r.Serve("--upstream", "stopped="+stopped.URL, "--log-level", "debug")
	r.post("/proxy/reed/local"+call, `{"contents":[{"parts":[{"text":"refuse"}]}]}`)
	r.post("/proxy/reed/local"+call, `{"contents":[{"parts":[{"text":"Hi"}]}]}`)
	r.same("the path", r.upstream.Last().Path, call)
	kept := r.post("/proxy/reed/stopped"+call, `{"contents":[]}`).Body + r.server.Do("GET", "/proxy/reed/stopped/v1beta/models?key="+key, "").Body
	whettest.Contains(t, kept, "cannot reach upstream stopped")
	kept += r.server.Do("GET", "/metrics", "").Body + fmt.Sprint(r.Rows("sql", "SELECT * FROM calls")) + r.server.Log()
	_ = filepath.WalkDir(r.Dir, func(path string, _ fs.DirEntry, _ error) error {
		data, _ := os.ReadFile(path)
		kept += string(data)
		return nil
	})
	if strings.Contains(kept, key) {
		t.Error("the key was kept")
	}
	r.Want("SELECT group_concat(status || ' ' || model ORDER BY started_at, id) FROM calls WHERE status = 'ok'", "ok gemini-2.5-flash")
	r.Want("SELECT count(*) FROM calls WHERE status = 'error'", "2")
}

func TestOtherRequestsPassUntouched(t *testing.T) {
	r := newRig(t, "filter: strict", func(w http.ResponseWriter, _ whettest.Request) {
		w.Header().Set("Retry-After", "7")
		w.WriteHeader(http.StatusTooManyRequests)
		_, _ = io.WriteString(w, "<think>slow down</think>")
	}, rigRule)
	for path, body := range map[string]string{"/v1/messages/count_tokens?beta=true": asking("Hi"), "/v1/files/a%2Fb": "x", "/v1/chat/completions": "not JSON"} {
		resp := r.post("/proxy/reed/local"+path, body, "Anthropic-Beta", "b", "X-Whet-User", "ann", "X-Forwarded-For", "192.0.2.1")
		sent := r.upstream.Last()
		r.same("the request", sent.Path+sent.Body+sent.Header.Get("Anthropic-Beta")+sent.Header.Get("X-Whet-User")+sent.Header.Get("X-Forwarded-For"), path+body+"b192.0.2.1")
		r.same("the reply", fmt.Sprint(resp.Status, resp.Header.Get("Retry-After"), resp.Body), "4297<think>slow down</think>")
	}
	upgrade := r.server.Do("GET", "/proxy/reed/local/v1/responses", "", "Connection", "Upgrade", "Upgrade", "websocket")
	r.same("a WebSocket upgrade", fmt.Sprint(upgrade.Status), "426")
	r.Want("SELECT count(*) FROM calls", "0")
	whettest.Contains(t, r.server.Do("GET", "/metrics", "").Body, "whet_lost_total 1")
}

func TestWholeRepliesSurviveAKill(t *testing.T) {
	inEachRelay(t, func(t *testing.T, settings string) {
		r := newRig(t, settings, streaming(chatDeltas("Aye.")+chatEnd), rigRule)
		var (
			clients sync.WaitGroup
			whole   = make(chan string, 100_000)
		)
		for c := range 4 {
			clients.Go(func() {
				for i := 0; ; i++ {
					resp, err := http.Post(r.server.URL+rigChat, "application/json", strings.NewReader(asking(fmt.Sprint(c, i))))
					if err != nil {
						return
					}
					if got, _ := io.ReadAll(resp.Body); strings.Contains(string(got), "[DONE]") {
						whole <- resp.Header.Get("X-Whet-Call")
					}
					_ = resp.Body.Close()
				}
			})
		}
		whettest.Eventually(t, "calls flow", func() bool { return len(whole) > 100 })
		r.server.Kill()
		clients.Wait()
		close(whole)
		stored := r.Value("SELECT group_concat(id) FROM calls WHERE status = 'ok' AND response = 'Aye.'")
		for id := range whole {
			if !strings.Contains(stored, id) {
				t.Fatalf("call %s is lost", id)
			}
		}
	})
}

func TestShutdownDrainsStreams(t *testing.T) {
	resume := make(chan bool)
	r := newRig(t, "", func(w http.ResponseWriter, r whettest.Request) {
		sendEvents(w, chatDeltas("One "))
		if strings.Contains(r.Body, "endless") {
			<-t.Context().Done()
			return
		}
		<-resume
		sendEvents(w, chatDeltas("two.")+chatEnd)
	})
	reply, _ := r.open(rigChat, asking("Count"))
	r.readUntil(reply, "One")
	_ = r.server.Cmd.Process.Signal(os.Interrupt)
	whettest.Eventually(t, "the server drains", func() bool { return strings.Contains(r.server.Log(), "waiting for open calls") })
	close(resume)
	r.readUntil(reply, "[DONE]")
	if err := r.server.Cmd.Wait(); err != nil {
		t.Fatal(err)
	}
	r.server = r.Serve("--drain", "50ms")
	reply, _ = r.open(rigChat, asking("endless"))
	r.readUntil(reply, "One")
	r.server.Stop()
	r.Want("SELECT group_concat(status || ' ' || response ORDER BY started_at) FROM calls", "ok One two.,cancelled One ")
}

func TestTrafficFlowsWhenTheJournalFails(t *testing.T) {
	r := newRig(t, "", saying("Aye."), rigRule)
	if err := os.RemoveAll(filepath.Join(r.Dir, "journal")); err != nil {
		t.Fatal(err)
	}
	whettest.Contains(t, r.post(rigChat, asking("Hi")).Body, "Aye.")
	whettest.Contains(t, r.sent("messages.0.content").Str, rigRule)
	r.server.Stop()
	whettest.Contains(t, r.Run("status"), "journal not written")
}

func TestCachedTokensCountOnceAndArePriced(t *testing.T) {
	r := newRig(t, "", func(w http.ResponseWriter, r whettest.Request) {
		if strings.HasSuffix(r.Path, "/messages") {
			_, _ = io.WriteString(w, `{"model":"claude-sonnet-4-5","content":[],"usage":{"input_tokens":40,"cache_read_input_tokens":900,"cache_creation_input_tokens":60,"output_tokens":10}}`)
		} else {
			_, _ = io.WriteString(w, `{"model":"home-made","choices":[],"usage":{"prompt_tokens":1000,"completion_tokens":10,"prompt_tokens_details":{"cached_tokens":900}}}`)
		}
	})
	r.post(rigMessages, asking("a"))
	r.post(rigChat, asking("b"))
	r.Want("SELECT group_concat(ifnull(round(cost_usd, 6), 'unknown') ORDER BY model) FROM calls WHERE input_tokens = 1000 AND cache_read_tokens = 900", "0.000765,unknown")
	whettest.Contains(t, r.server.Do("GET", "/metrics", "").Body,
		`whet_calls_total{agent="reed",status="ok",upstream="local"} 2`, `whet_tokens_total{agent="reed",kind="input"} 2000`)
}
