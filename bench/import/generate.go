//go:build unix

package main

import (
	"bufio"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
)

// writer makes synthetic logs in which no id and no text repeats.
type writer struct {
	*bufio.Writer
	random *rand.Rand
	size   int
}

var vocabulary = strings.Fields(`the file test error return value func import config update request handler user build should
	string const if else for range nil = := { } ( ) \"name\" \n \n \n\t src/app.ts line check from with result data list and to of`)

func (w *writer) text(size int) string {
	var b strings.Builder
	for b.Len() < size {
		b.WriteString(vocabulary[w.random.IntN(len(vocabulary))])
		if w.random.IntN(6) == 0 {
			fmt.Fprintf(&b, "_%x", w.random.Uint32()>>12)
		}
		b.WriteByte(' ')
	}
	return b.String()
}

func (w *writer) id() string { return fmt.Sprintf("%016x%016x", w.random.Uint64(), w.random.Uint64()) }

func (w *writer) printf(format string, args ...any) {
	n, _ := fmt.Fprintf(w, format, args...) // Flush reports a failure
	w.size += n
}

func create(path string, seed uint64, fill func(*writer)) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	w := &writer{Writer: bufio.NewWriter(f), random: rand.New(rand.NewPCG(seed, 1))}
	fill(w)
	return errors.Join(w.Flush(), f.Close())
}

const sessionSize = 1 << 20

// writeTranscripts follows the shape of real ones: a reply takes two lines, and a tool's result is written twice.
func writeTranscripts(dir string, size int) (files []string, err error) {
	for n := 0; n*sessionSize < size && err == nil; n++ {
		files = append(files, filepath.Join(dir, fmt.Sprint("-src-app", n%8), fmt.Sprint(n, ".jsonl")))
		err = create(files[n], uint64(n), func(w *writer) { w.session(n) })
	}
	return files, err
}

func (w *writer) session(n int) {
	session, parent, second := w.id(), "", 0
	line := func(kind, rest string) {
		id := w.id()
		second++
		w.printf(`{"parentUuid":%q,"isSidechain":false,"userType":"external","cwd":"/src/app%d","sessionId":%q,"version":"2.1.0","gitBranch":"main",`+
			`"type":%q,%s,"uuid":%q,"timestamp":"2026-03-%02dT09:%02d:%02d.000Z"}`+"\n", parent, n%8, session, kind, rest, id, 1+n%28, second/60%60, second%60)
		parent = id
	}
	for step := 0; w.size < sessionSize; step++ {
		if step%8 == 0 {
			line("user", `"message":{"role":"user","content":"`+w.text(200)+`"}`)
		}
		id, tool, result := w.id(), w.id(), w.text(100+int(w.random.ExpFloat64()*1500))
		for _, block := range []string{`{"type":"text","text":"` + w.text(200) + `"}`,
			`{"type":"tool_use","id":"toolu_` + tool + `","name":"Bash","input":{"command":"` + w.text(400) + `"}}`} {
			line("assistant", `"message":{"model":"claude-sonnet-4-5","id":"msg_`+id+`","type":"message","role":"assistant","content":[`+block+
				`],"stop_reason":null,"stop_sequence":null,"usage":{"input_tokens":4,"cache_creation_input_tokens":310,"cache_read_input_tokens":38000,`+
				`"cache_creation":{"ephemeral_5m_input_tokens":310,"ephemeral_1h_input_tokens":0},"output_tokens":220,"service_tier":"standard"}},"requestId":"req_`+id+`"`)
		}
		line("user", fmt.Sprintf(`"message":{"role":"user","content":[{"tool_use_id":"toolu_%s","type":"tool_result","content":"%s","is_error":%t}]},`+
			`"toolUseResult":{"stdout":"%[2]s","stderr":"","interrupted":false,"isImage":false}`, tool, result, step%20 == 19))
	}
}

// writeArray writes message lists as one JSON array on one line.
func writeArray(path string, size int) error {
	return create(path, 0, func(w *writer) {
		for separator := "["; w.size < size; separator = "," {
			w.printf(`%s{"reward":1,"messages":[{"role":"system","content":"%s"}`, separator, w.text(2000))
			for range 6 {
				w.printf(`,{"role":"user","content":"%s"},{"role":"assistant","content":"%s"}`, w.text(500), w.text(2000))
			}
			w.printf("]}")
		}
		w.printf("]")
	})
}
