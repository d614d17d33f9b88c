package whettest

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// layers lists the folders of internal from the bottom up. A folder that is not listed is a foundation.
var layers = [][]string{
	{"trace"},
	{}, // the foundations
	{"capture", "diagnose", "improve", "prove"},
	{"cycle"},
	{"fleet"},
	{"app"},
	{"api", "mcp", "demo"},
	{"web"},
	{"cli"},
	{"whettest"}, // only tests import it
}

const (
	foundations = 1
	stages      = 2
)

// shared are the stage packages that other stages may use, since detectors and matchers are plain functions.
var shared = []string{"detect", "pattern"}

func layerOf(pkg string) (layer int, folder string) {
	folder, _, _ = strings.Cut(pkg, "/")
	layer = slices.IndexFunc(layers, func(l []string) bool { return slices.Contains(l, folder) })
	if layer < 0 {
		layer = foundations
	}
	return layer, folder
}

func allowed(from, to string) bool {
	fromLayer, fromFolder := layerOf(from)
	toLayer, toFolder := layerOf(to)
	if fromLayer == stages && toLayer == stages {
		return fromFolder == toFolder || slices.Contains(shared, to)
	}
	return toLayer < fromLayer || fromFolder == toFolder || fromLayer == foundations && toLayer == foundations
}

func TestImportsPointDownward(t *testing.T) {
	if allowed("store", "app") || allowed("trace", "config") || allowed("improve/promote", "prove/trial") {
		t.Fatal("the rule itself lets an upward import through")
	}
	root, checked := filepath.Join(Root(), "internal"), 0
	err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		from, _ := filepath.Rel(root, filepath.Dir(path))
		for _, spec := range file.Imports {
			if to, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), "whet/internal/"); ours {
				checked++
				if !allowed(filepath.ToSlash(from), to) {
					t.Errorf("%s imports %s", path, to)
				}
			}
		}
		return nil
	})
	if err != nil || checked == 0 {
		t.Fatalf("checked %d imports: %v", checked, err)
	}
}

func TestTheBinaryNeedsNoCgo(t *testing.T) {
	list := exec.Command("go", "list", "-deps", "-f", "{{if and .CgoFiles (not .Standard)}}{{.ImportPath}}{{end}}", "./cmd/whet")
	list.Dir, list.Env = Root(), append(os.Environ(), "CGO_ENABLED=1")
	if out, err := list.Output(); err != nil || len(out) > 0 {
		t.Errorf("%v: these use cgo:\n%s", err, out)
	}
}
