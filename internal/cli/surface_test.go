package cli

import (
	"flag"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/tidwall/gjson"

	"whet/internal/agent"
	"whet/internal/api"
	"whet/internal/app"
	"whet/internal/capture/logs"
	"whet/internal/capture/process"
	"whet/internal/config"
	"whet/internal/cycle"
	"whet/internal/detect/check"
	"whet/internal/fleet"
	"whet/internal/improve/sweep"
	"whet/internal/improve/tune"
	"whet/internal/keep/erase"
	"whet/internal/prove/inspect"
	"whet/internal/prove/replay"
	"whet/internal/query"
	"whet/internal/server"
	"whet/internal/store"
	"whet/internal/workspace"
)

var update = flag.Bool("update", false, "add what is new to testdata/surface.txt, and rewrite the generated pages")

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newRoot() *cobra.Command {
	return (&session{out: newPrinter(io.Discard), notes: newPrinter(io.Discard)}).root()
}

func allCommands(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, sub := range cmd.Commands() {
		all = append(all, allCommands(sub)...)
	}
	return all
}

func emptyApp(t *testing.T) *app.App {
	a := must(app.Open(t.Context(), workspace.Dir(t.TempDir())))
	t.Cleanup(func() { _ = a.Close() })
	return a
}

// fields lists the paths of the fields that have a tag, at any depth.
func fields(prefix, tag string, t reflect.Type) (paths []string) {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice || t.Kind() == reflect.Map {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	for _, f := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(f.Tag.Get(tag), ","); name != "" && name != "-" {
			paths = append(append(paths, prefix+name), fields(prefix+name+".", tag, f.Type)...)
		}
	}
	return paths
}

func surface(t *testing.T) (lines []string) {
	for _, cmd := range allCommands(newRoot()) {
		lines = append(lines, "command "+cmd.CommandPath())
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			lines = append(lines, fmt.Sprintf("flag %s --%s %s", cmd.CommandPath(), f.Name, f.Value.Type()))
		})
	}
	a := emptyApp(t)
	for _, view := range must(store.Views(t.Context(), a.Store)) {
		for _, column := range must(a.Read().Columns(t.Context(), view)) {
			lines = append(lines, "view "+view+"."+column)
		}
	}
	document := httptest.NewRecorder()
	api.New(&server.Server{App: a}).ServeHTTP(document,
		httptest.NewRequest(http.MethodGet, "/api/v1/openapi.json", nil))
	for path, methods := range gjson.Get(document.Body.String(), "paths").Map() {
		for method := range methods.Map() {
			lines = append(lines, "route "+strings.ToUpper(method)+" "+path)
		}
	}
	lines = slices.Concat(lines, fields("config ", "yaml", reflect.TypeFor[config.Config]()), fields("spec ", "yaml", reflect.TypeFor[tune.Spec]()))
	// cmd/whet/testdata/json.txt pins what the binary prints. These add the fields that it seldom does, and the records on Kafka.
	// Each keeps the name under which it was first pinned.
	for name, value := range map[string]any{
		"app.Status": query.Status{}, "app.Pruned": erase.Pruned{}, "app.Forgotten": erase.Forgotten{},
		"app.Run": process.Run{}, "cycle.Report": cycle.Report{}, "logs.Report": logs.Report{},
		"agent.Context": agent.Context{}, "inspect.Turn": inspect.Turn{}, "replay.Playbook": replay.Playbook{},
		"replay.Check": replay.Check{}, "replay.Attempt": replay.Attempt{}, "sweep.Observations": sweep.Observations{},
		"fleet.Record": fleet.Record{},
	} {
		lines = append(lines, fields("json "+name+" ", "json", reflect.TypeOf(value))...)
	}
	return slices.Compact(slices.Sorted(slices.Values(lines)))
}

// wantFile checks a generated file, or with -update writes it.
func wantFile(t *testing.T, path, want string) {
	t.Helper()
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if got, _ := os.ReadFile(path); string(got) != want {
		t.Errorf("%s is out of date; run go test ./internal/cli -update", path)
	}
}

func TestNothingReleasedIsTakenAway(t *testing.T) {
	const path = "testdata/surface.txt"
	now := surface(t)
	for line := range strings.Lines(string(must(os.ReadFile(path)))) {
		if !slices.Contains(now, strings.TrimSpace(line)) {
			t.Fatalf("programs may rely on this, and it is gone: %s", line)
		}
	}
	wantFile(t, path, strings.Join(now, "\n")+"\n")
}

func TestCommandReference(t *testing.T) {
	page := `# Commands

Generated from the program's own help. Every command takes ` + "`--dir` and `--json`" + `. Results go to stdout, and progress to stderr.
Exit 0 is success, 1 failure, 2 wrong usage, and 3 a check that found something. ` + "`whet completion SHELL`" + ` prints completions.
`
	for _, cmd := range allCommands(newRoot())[1:] {
		if cmd.Example == "" && !cmd.Hidden {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
		if !cmd.Hidden {
			page += fmt.Sprintf("\n## %s\n\n%s.\n\n```\n%s\n```\n", strings.TrimSuffix(cmd.UseLine(), " [flags]"), cmd.Short,
				strings.TrimRight(cmd.Example+"\n\n"+cmd.LocalFlags().FlagUsages(), "\n"))
		}
	}
	wantFile(t, "../../docs/commands.md", page)
}

func TestViewReference(t *testing.T) {
	a := emptyApp(t)
	page, _, _ := strings.Cut(string(must(os.ReadFile("../../docs/sql.md"))), "| View |")
	page += "| View | Columns |\n|---|---|\n"
	for _, view := range slices.Sorted(slices.Values(must(store.Views(t.Context(), a.Store)))) {
		page += "| `" + view + "` | " + strings.Join(must(a.Read().Columns(t.Context(), view)), ", ") + " |\n"
	}
	wantFile(t, "../../docs/sql.md", page)
}

func manual() map[string]string {
	pages := map[string]string{}
	for _, path := range append(must(filepath.Glob("../../docs/*.md")), "../../README.md", "../../skills/whet-replay/SKILL.md") {
		pages[path] = string(must(os.ReadFile(path)))
	}
	return pages
}

var (
	commandLine = regexp.MustCompile("(?m)(?:^ *|`|&& )whet ((?:[a-z]|--dir)[^`#|<>;&\n]*)")
	word        = regexp.MustCompile(`"[^"]*"|'[^']*'|\S+`)
	yamlBlock   = regexp.MustCompile("(?s)```yaml\n(.*?)```")
	link        = regexp.MustCompile(`\]\(([^):#]+)[#)]`)
)

func TestTheManualNamesRealCommandsKeysAndPages(t *testing.T) {
	pages := manual()
	for path, text := range pages {
		for _, m := range commandLine.FindAllStringSubmatch(text, -1) {
			cmd, rest, err := newRoot().Find(word.FindAllString(m[1], -1))
			for _, arg := range rest {
				if arg == "--" {
					break
				}
				if name, _, _ := strings.Cut(strings.TrimPrefix(arg, "--"), "="); err == nil && strings.HasPrefix(arg, "--") && name != "help" && cmd.Flag(name) == nil {
					err = fmt.Errorf("no flag %s", arg)
				}
			}
			if err != nil && !strings.HasPrefix(m[1], "completion") {
				t.Errorf("%s: whet %s: %v", path, m[1], err)
			}
		}
		for _, m := range yamlBlock.FindAllStringSubmatch(text, -1) {
			_, err := config.Parse([]byte(m[1]))
			if strings.HasPrefix(m[1], "- ") {
				_, err = check.ParseList(m[1])
			}
			if err != nil {
				t.Errorf("%s: %v in:\n%s", path, err, m[1])
			}
		}
		for _, m := range link.FindAllStringSubmatch(text, -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(path), m[1])); err != nil {
				t.Errorf("%s: %v", path, err)
			}
		}
	}
	all := strings.Join(slices.Collect(maps.Values(pages)), "")
	for _, key := range fields("", "yaml", reflect.TypeFor[config.Config]()) {
		if !strings.Contains(all, key[strings.LastIndex(key, ".")+1:]) {
			t.Errorf("no page mentions the key %s", key)
		}
	}
}
