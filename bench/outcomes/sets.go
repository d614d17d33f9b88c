//go:build unix

package main

import (
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"whet/bench/internal/rig"
)

// set is a benchmark's results, with the answer key that Whet never reads.
type set struct {
	name string
	// log is the file with an id on every run.
	log string
	// expected holds the agent's expected actions by that id.
	expected map[string][]call
}

// call is a tool with its arguments.
type call struct {
	name      string
	arguments gjson.Result
}

func readGzip(path string) string {
	f := rig.Must(os.Open(filepath.Join(*data, path)))
	defer func() { _ = f.Close() }()
	return string(rig.Must(io.ReadAll(rig.Must(gzip.NewReader(f)))))
}

func tau(name, path string) set {
	s := set{name: name, expected: map[string][]call{}}
	var log strings.Builder
	for i, run := range gjson.Parse(readGzip(path)).Array() {
		id := strconv.Itoa(i)
		for _, a := range run.Get("info.task.actions").Array() {
			s.expected[id] = append(s.expected[id], call{a.Get("name").Str, a.Get("kwargs")})
		}
		log.WriteString(rig.Must(sjson.Set(run.Get("@ugly").Raw, "conversation_id", id)) + "\n")
	}
	s.log = log.String()
	return s
}

func tau2(name, path string) set {
	s := set{name: name, log: readGzip(path), expected: map[string][]call{}}
	byTask := map[string][]call{}
	for _, task := range gjson.Get(s.log, "tasks").Array() {
		for _, a := range task.Get("evaluation_criteria.actions").Array() {
			if id := task.Get("id").Str; a.Get("requestor").Str != "user" {
				byTask[id] = append(byTask[id], call{a.Get("name").Str, a.Get("arguments")})
			}
		}
	}
	for _, run := range gjson.Get(s.log, "simulations").Array() {
		s.expected[run.Get("id").Str] = byTask[run.Get("task_id").Str]
	}
	return s
}

// is reports whether made is the expected call. It is generous, so as to flatter no blame: a summary, the order of a
// list and any fields beyond the expected ones are ignored.
func (c call) is(made call) bool { return c.name == made.name && covers(c.arguments, made.arguments) }

func covers(want, got gjson.Result) bool {
	switch {
	case want.IsObject():
		for key, field := range want.Map() {
			if key != "summary" && !covers(field, got.Get(gjson.Escape(key))) {
				return false
			}
		}
		return true
	case want.IsArray():
		for _, item := range want.Array() {
			found := false
			for _, other := range got.Array() {
				found = found || covers(item, other)
			}
			if !found {
				return false
			}
		}
		return len(want.Array()) == len(got.Array())
	case want.Type == gjson.Number:
		return want.Num == got.Float()
	}
	return want.String() == got.String()
}
