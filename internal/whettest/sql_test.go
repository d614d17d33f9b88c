package whettest

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// forbid fails for each match in the Go code and the unreleased schema of a folder of the project.
func forbid(t *testing.T, expression *regexp.Regexp, why string, skip func(path string) bool) {
	t.Helper()
	project, read := os.DirFS(Root()), 0
	for _, folder := range []string{"internal", "cmd", "bench", "integration"} {
		err := fs.WalkDir(project, folder, func(path string, _ fs.DirEntry, err error) error {
			if ext := filepath.Ext(path); err != nil || ext != ".go" && ext != ".sql" || skip(path) ||
				strings.Contains(path, "schema/0001/") || path == "internal/whettest/sql_test.go" {
				return err
			}
			source, err := fs.ReadFile(project, path)
			for _, match := range expression.FindAll(source, -1) {
				t.Errorf("%s: %q %s", path, match, why)
			}
			read++
			return err
		})
		if err != nil || read == 0 {
			t.Fatalf("read %d files: %v", read, err)
		}
	}
}

func TestEveryInsertNamesItsColumns(t *testing.T) {
	unnamed := regexp.MustCompile(`(?:INSERT(?: OR \w+)?|REPLACE)\s+INTO\s+\w+\s+(?:VALUES|SELECT|WITH)\b`)
	if !unnamed.MatchString("INSERT OR IGNORE INTO a\n SELECT 1") || unnamed.MatchString("INSERT INTO a (b) VALUES") {
		t.Fatal("the rule itself is wrong")
	}
	// Flink's tables are not the store's.
	forbid(t, unnamed, "breaks when the table gains a column", func(path string) bool {
		return strings.Contains(path, "flink") && strings.HasSuffix(path, ".sql")
	})
}

func TestOnlyTheStoreNamesItsBookkeepingTables(t *testing.T) {
	const tables = "cursors|journal_offset|kafka_offset|last_run|flag|counter|embedded"
	named := regexp.MustCompile(`\b(?:FROM|INTO|JOIN|UPDATE)\s+(?:` + tables + `)\b`)
	forbid(t, named, "has a function in store", func(path string) bool {
		return strings.HasPrefix(path, "internal/store/") || strings.HasSuffix(path, "_test.go")
	})
}
