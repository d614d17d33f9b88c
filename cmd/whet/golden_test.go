package main

import (
	"flag"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"whet/internal/trace"
	"whet/internal/whettest"
)

var update = flag.Bool("update", false, "add what is new to "+goldenFile)

// goldenFile has a line for each JSON field that programs may rely on: where it comes from, its path and its type.
const goldenFile = "testdata/json.txt"

// printsNoJSON says why a command has nothing in goldenFile.
var printsNoJSON = map[string]string{
	"whet":               "it only prints help",
	"whet fleet":         "it only prints help",
	"whet fleet archive": "it only logs",
	"whet fleet detect":  "it only logs",
	"whet hook finish":   "it prints nothing",
	"whet mcp":           "its tools are pinned instead",
}

func TestNoJSONFieldIsTakenAwayOrRetyped(t *testing.T) {
	t.Parallel()
	seen := &fieldTypes{types: map[field]map[string]bool{}}
	ran := t.Run("scenes", func(t *testing.T) {
		for name, play := range scenes {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				play(scene{whettest.New(t), t, seen})
			})
		}
	})
	if !ran {
		return
	}
	for _, source := range released(t) {
		if !seen.has(source) && printsNoJSON[source] == "" {
			t.Errorf("the JSON of %s is not pinned; add it to one of the scenes", source)
		}
	}
	pinned, now := fileLines(t, goldenFile), seen.lines()
	for _, line := range pinned {
		if !slices.Contains(now, line) && !slices.ContainsFunc(now, func(l string) bool { return asNull(l) == line }) {
			t.Errorf("programs may rely on this, and it is gone: %s", line)
		}
	}
	switch {
	case t.Failed():
	case *update:
		if err := os.WriteFile(goldenFile, []byte(strings.Join(now, "\n")+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	default:
		for _, line := range now {
			if !slices.Contains(pinned, line) && !slices.Contains(pinned, asNull(line)) {
				t.Errorf("this is new; run go test ./cmd/whet -run JSONField -update: %s", line)
			}
		}
	}
}

// asNull is the line of the same field with no known type. Such a field may gain one.
func asNull(line string) string { return line[:strings.LastIndex(line, " ")] + " null" }

// released lists every command, and every route that does not simply read a view.
func released(t *testing.T) (sources []string) {
	surface := fileLines(t, "../../internal/cli/testdata/surface.txt")
	for _, line := range surface {
		kind, name, _ := strings.Cut(line, " ")
		view := strings.TrimSuffix(strings.TrimPrefix(name, "GET /api/v1/"), "/{id}")
		readsView := slices.ContainsFunc(surface, func(l string) bool { return strings.HasPrefix(l, "view "+view+".") })
		if kind == "command" || kind == "route" && !readsView {
			sources = append(sources, name)
		}
	}
	if len(sources) == 0 {
		t.Fatal("surface.txt lists no command")
	}
	return sources
}

func fileLines(t *testing.T, path string) []string {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' || r == '\r' })
}

// field is a place in the JSON of a source: a command, a route, a tool or a file. Its path is written as for jq.
type field struct{ source, path string }

// fieldTypes collects the JSON types that each field has been seen with.
type fieldTypes struct {
	mu    sync.Mutex
	types map[field]map[string]bool
}

func (f *fieldTypes) add(at field, kind string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.types[at] == nil {
		f.types[at] = map[string]bool{}
	}
	f.types[at][kind] = true
}

var scalarTypes = map[gjson.Type]string{
	gjson.Null: "null", gjson.String: "string", gjson.Number: "number", gjson.True: "boolean", gjson.False: "boolean",
}

func (f *fieldTypes) addValue(at field, value gjson.Result) {
	switch {
	case value.IsObject():
		f.add(at, "object")
		for name, member := range value.Map() {
			f.addValue(field{at.source, at.path + "." + name}, member)
		}
	case value.IsArray():
		f.add(at, "array")
		for _, item := range value.Array() {
			f.addValue(field{at.source, at.path + "[]"}, item)
		}
	default:
		f.add(at, scalarTypes[value.Type])
	}
}

// addSchema adds what a JSON Schema allows, which includes the fields that a value may leave out.
func (f *fieldTypes) addSchema(at field, schema gjson.Result) {
	if !schema.Get("type").Exists() {
		f.add(at, "any")
	}
	for _, kind := range schema.Get("type").Array() {
		f.add(at, kind.Str)
	}
	for name, member := range schema.Get("properties").Map() {
		f.addSchema(field{at.source, at.path + "." + name}, member)
	}
	if items := schema.Get("items"); items.Exists() {
		f.addSchema(field{at.source, at.path + "[]"}, items)
	}
}

func (f *fieldTypes) has(source string) bool { return f.types[field{source, ""}] != nil }

// lines leaves out null where a field also has a type, since any value may be unknown.
func (f *fieldTypes) lines() (lines []string) {
	for at, kinds := range f.types {
		for kind := range kinds {
			if kind != "null" || len(kinds) == 1 {
				lines = append(lines, at.source+": ."+strings.TrimPrefix(at.path, ".")+" "+kind)
			}
		}
	}
	slices.Sort(lines)
	return lines
}

// scene is a workspace in which the real binary is brought to print its JSON.
type scene struct {
	*whettest.Whet
	t    *testing.T
	seen *fieldTypes
}

// pinText pins a document, and returns it.
func (s scene) pinText(source, text string) gjson.Result {
	s.t.Helper()
	if !trace.ValidJSON(text) {
		s.t.Fatalf("%s gave no JSON: %q", source, text)
	}
	value := gjson.Parse(text)
	s.seen.addValue(field{source: source}, value)
	return value
}

// pin runs a command with --json. A flag that changes the shape of what it prints belongs in command, and any other in args.
func (s scene) pin(command string, args ...string) gjson.Result {
	s.t.Helper()
	return s.pinPiped("", command, args...)
}

func (s scene) pinPiped(stdin, command string, args ...string) gjson.Result {
	s.t.Helper()
	r := s.Try(stdin, slices.Concat(strings.Fields(command), []string{"--json"}, args)...)
	if r.Code != 0 {
		s.t.Fatalf("whet %s %q: %+v", command, args, r)
	}
	return s.pinText("whet "+command, r.Stdout)
}

// pinServer starts a command that serves, and pins its first line.
func (s scene) pinServer(command string, args ...string) *whettest.Server {
	s.t.Helper()
	server := s.Start(slices.Concat(strings.Fields(command), []string{"--json", "--listen", "127.0.0.1:0"}, args)...)
	s.pinText("whet "+command, server.FirstLine)
	return server
}

// pinRoute calls a route such as "GET /api/v1/changes/{id}", with id in the place of its parameter.
func (s scene) pinRoute(server *whettest.Server, route, id, body string) {
	s.t.Helper()
	method, path, _ := strings.Cut(strings.NewReplacer("{id}", id, "{agent}", id).Replace(route), " ")
	answer := server.Operator(method, path, body)
	if answer.Status/100 != 2 {
		s.t.Fatalf("%s: %d %s", route, answer.Status, answer.Body)
	}
	source, _, _ := strings.Cut(route, "?")
	s.pinText(source, answer.Body)
}
