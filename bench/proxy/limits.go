package main

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"whet/bench/internal/rig"
)

// input is a body made of very many small items, or a very large one.
type input struct {
	name, path, kind, encoding string
	body                       []byte
	// unsized leaves out Content-Length, so that it has to be read to be refused.
	unsized bool
}

func emptySpans(n int) input {
	wrap := func(number protowire.Number, inner []byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), inner)
	}
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	rig.Must(w.Write(wrap(1, wrap(2, bytes.Repeat(wrap(2, nil), n)))))
	rig.Check(w.Close())
	return input{name: fmt.Sprintf("%d MB of empty spans, in gzip", 2*n/1e6), path: "/v1/traces",
		kind: "application/x-protobuf", encoding: "gzip", body: packed.Bytes()}
}

const chat = "/proxy/bench/local/v1/chat/completions"

func emptyObjects(path string, n int, unsized bool) input {
	body := slices.Concat([]byte("["), bytes.Repeat([]byte("{},"), n-1), []byte("{}]"))
	if path == chat {
		body = slices.Concat([]byte(`{"messages":`), body, []byte("}"))
	}
	return input{name: fmt.Sprintf("%d `{}` to %s, unsized %t", n, path, unsized), path: path, body: body,
		unsized: unsized}
}

const oneGigabyte = "ulimit -d 1000000"

// limits sends such inputs, alone and twenty at once, to a server whose data is held to 1 GB.
func limits(dir, upstream string) {
	serveUnder = oneGigabyte
	defer func() { serveUnder = "" }()
	inputs := []func() input{
		func() input { return emptySpans(3e6) },
		func() input { return emptySpans(30e6) },
		func() input { return emptySpans(300e6) },
		func() input { return input{name: "10 MB of text", path: chat, body: []byte(ofText(10 << 20))} },
		func() input { return input{name: "60 MB of text", path: chat, body: []byte(ofText(60 << 20))} },
		func() input { return input{name: "120 MB of text", path: chat, body: []byte(ofText(120 << 20))} },
		func() input { // the most that is read
			return input{name: "a message of 900,000 parts", path: chat, body: []byte(
				`{"messages":[{"role":"user","content":[` + strings.Repeat("{},", 900_000) + `{}]}]}`)}
		},
	}
	for _, path := range []string{"/api/v1/turns", chat} {
		for _, n := range []int{1e6, 20e6, 100e6} {
			inputs = append(inputs, func() input { return emptyObjects(path, n, false) })
		}
		inputs = append(inputs, func() input { return emptyObjects(path, 100e6, true) })
	}
	for i, made := range inputs {
		in, t := made(), startWhet(dir, fmt.Sprint("limits", i), upstream)
		fmt.Println(in.name)
		t.endure(func() string { return in.send(strings.TrimSuffix(t.url, "/proxy/bench/local")) })
		time.Sleep(time.Second)
		fmt.Printf("  passed unread: %d\n", t.value("SELECT ifnull(sum(count), 0) FROM losses"))
		if strings.HasPrefix(in.name, "10 MB") {
			time.Sleep(45 * time.Second)
			fmt.Printf("  45 s later: %.0f MB resident\n", t.proc("status", "VmRSS:", 0)*1024/1e6)
		}
		t.stop()
	}
}

func ofText(size int) string {
	var messages []string
	for range size >> 20 {
		messages = append(messages, message("user", words(1<<20)))
	}
	return request(strings.Join(messages, ","))
}

// endure has one client send something, and then twenty at once.
func (t *target) endure(send func() (answer string)) {
	t.endureFrom(1, send)
	t.endureFrom(20, send)
}

// endureFrom has some clients send at once, while another makes ordinary calls.
func (t *target) endureFrom(clients int, send func() string) {
	var (
		senders  sync.WaitGroup
		mu       sync.Mutex
		statuses = map[string]int{}
		ended    = make(chan time.Duration, 1)
		ordinary []time.Duration
	)
	started := time.Now()
	for range clients {
		senders.Go(func() {
			status := send()
			mu.Lock()
			defer mu.Unlock()
			statuses[status]++
		})
	}
	go func() {
		senders.Wait()
		ended <- time.Since(started)
	}()
	for len(ended) == 0 || len(ordinary) == 0 {
		ordinary = append(ordinary, t.call(small()))
		time.Sleep(10 * time.Millisecond)
	}
	fmt.Printf("  %2d at once: %v in %.1f s, %.0f MB at the peak; the slowest of %d ordinary calls took %d ms\n", clients,
		statuses, (<-ended).Seconds(), t.peakMB(), len(ordinary), slices.Max(ordinary).Milliseconds())
}

func (in input) send(server string) (status string) {
	req := rig.Must(http.NewRequest(http.MethodPost, server+in.path, bytes.NewReader(in.body)))
	req.Header.Set("Content-Type", "application/json")
	if in.kind != "" {
		req.Header.Set("Content-Type", in.kind)
		req.Header.Set("Content-Encoding", in.encoding)
	}
	if in.unsized {
		req.ContentLength = -1
	}
	resp, err := client.Do(req)
	if err != nil {
		return "broken off"
	}
	_, _ = io.Copy(io.Discard, resp.Body)
	_ = resp.Body.Close()
	return resp.Status[:3]
}
