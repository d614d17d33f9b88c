package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"whet/internal/whettest"
)

// Each archive is a workspace as a release left it, with the rows that its views then had. They are never made again.
func TestReleasedWorkspacesOpenWhole(t *testing.T) {
	t.Parallel()
	archives, _ := filepath.Glob("testdata/format-*.tar.gz")
	if len(archives) == 0 {
		t.Fatal("there is no fixture")
	}
	for _, archive := range archives {
		w := whettest.New(t)
		if out, err := exec.Command("tar", "-xzf", archive, "-C", w.Home).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		views, _ := os.ReadDir(filepath.Join(w.Home, "views"))
		for _, file := range views {
			var want []whettest.Row
			dec := json.NewDecoder(strings.NewReader(w.Read("views/" + file.Name())))
			dec.UseNumber()
			if dec.Decode(&want) != nil || len(want) == 0 {
				t.Fatalf("%s has no rows", file.Name())
			}
			view := strings.TrimSuffix(file.Name(), ".json")
			project := func(rows []whettest.Row) (lines []string) {
				for _, row := range rows {
					for column := range row {
						if _, known := want[0][column]; !known { // a later release may add some
							delete(row, column)
						}
					}
					line, _ := json.Marshal(row)
					lines = append(lines, string(line))
				}
				return slices.Sorted(slices.Values(lines))
			}
			if !slices.Equal(project(w.Rows("sql", "SELECT * FROM "+view)), project(want)) {
				t.Errorf("%s: the view %s reads differently", archive, view)
			}
		}
		if got := w.Run("context", "--agent", "bookshop"); len(views) < 10 || got != w.Read("context.txt") {
			t.Errorf("%s: %d views, and the context %q", archive, len(views), got)
		}
		w.Run("cycle")
	}
}
