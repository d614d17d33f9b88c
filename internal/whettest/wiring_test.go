package whettest

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// inspect visits the code of a package, less its tests.
func inspect(t *testing.T, pkg string, visit func(path string, n ast.Node)) {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(Root(), "internal", pkg, "*.go"))
	if len(paths) == 0 {
		t.Fatalf("%s has no files", pkg)
	}
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for n := range ast.Preorder(file) {
			visit(path, n)
		}
	}
}

func TestWiringHoldsNoSQL(t *testing.T) {
	sql := regexp.MustCompile(`\b(SELECT|INSERT|UPDATE|DELETE|WHERE|ORDER BY|PRAGMA)\b`)
	statementsIn := func(pkg string) (found []string) {
		inspect(t, pkg, func(path string, n ast.Node) {
			if text, ok := n.(*ast.BasicLit); ok && sql.MatchString(text.Value) {
				found = append(found, path+": "+text.Value)
			}
		})
		return found
	}
	if len(statementsIn("query")) == 0 {
		t.Fatal("the search finds no SQL where there is some")
	}
	for _, found := range append(statementsIn("app"), statementsIn("server")...) {
		t.Error(found)
	}
}

func TestAppStaysSmall(t *testing.T) {
	var methods []string
	inspect(t, "app", func(_ string, n ast.Node) {
		if f, ok := n.(*ast.FuncDecl); ok && f.Recv != nil && types.ExprString(f.Recv.List[0].Type) == "*App" {
			methods = append(methods, f.Name.Name)
		}
	})
	if len(methods) == 0 || len(methods) > 40 {
		t.Errorf("App has %d methods; give the logic to its stage: %v", len(methods), methods)
	}
}
