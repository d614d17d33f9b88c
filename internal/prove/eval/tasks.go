package eval

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"whet/internal/trace"
	"whet/internal/workspace"
)

// ReadTasks reads a file with a task on each line. clean redacts a task's name.
func ReadTasks(path string, clean func(string) string) (tasks []trace.Task, err error) {
	text, err := workspace.ReadText(path)
	if err != nil {
		return nil, fmt.Errorf("read the tasks: %w", err)
	}
	var lines []string
	for line := range strings.Lines(text) {
		if line = strings.TrimSuffix(line, "\n"); strings.TrimSpace(line) != "" {
			lines = append(lines, line)
		}
	}
	whole := strings.TrimSpace(text)
	switch {
	case len(lines) == 0:
		return nil, fmt.Errorf("%w: %s has no tasks; write one on each line", trace.ErrInvalid, path)
	case slices.Contains([]string{".csv", ".tsv"}, strings.ToLower(filepath.Ext(path))):
		return nil, fmt.Errorf("%w: %s is a table, whose header would be run as a task; "+
			"save its rows alone as a .txt file, or as JSON lines", trace.ErrInvalid, path)
	case strings.ContainsRune(text, 0):
		return nil, fmt.Errorf("%w: %s is not text; save it as UTF-8, with one task on each line", trace.ErrInvalid, path)
	case trace.ValidJSON(whole) && (whole[0] == '[' || len(lines) > 1):
		return nil, fmt.Errorf("%w: %s is one JSON value, and each line would be taken for a task; "+
			"write one task on each line, as `jq -c '.[]'` does", trace.ErrInvalid, path)
	}
	var odd []string
	for _, line := range lines {
		if tasks = append(tasks, trace.Task{Name: clean(nameOf(line)), Line: line}); !isObject(line) {
			odd = append(odd, line)
		}
	}
	if len(odd) > 0 && 2*len(odd) < len(lines) {
		return nil, fmt.Errorf("%w: the lines of %s are JSON objects, but for %q; mend or delete that line",
			trace.ErrInvalid, path, trace.Clip(clean(odd[0]), 80))
	}
	return tasks, nil
}

func isObject(line string) bool {
	_, is := trace.ParseMeta(line)
	return is
}

// nameOf is a task's id if its line is a JSON object that has one, and otherwise the line itself.
func nameOf(line string) string {
	meta, ok := trace.ParseMeta(line)
	if !ok {
		return trace.TaskName(line)
	}
	var id string
	if v := gjson.Get(line, "id"); v.Type != gjson.JSON && meta.Get("task_id") == "" {
		id = trace.TaskName(v.String())
	}
	return cmp.Or(id, meta.Task(), trace.TaskName(line))
}

// Clusters groups tasks by name, in the order in which the names first come.
func Clusters(tasks []trace.Task) (clusters [][]trace.Task) {
	at := map[string]int{}
	for _, t := range tasks {
		if _, known := at[t.Name]; !known {
			at[t.Name], clusters = len(clusters), append(clusters, nil)
		}
		clusters[at[t.Name]] = append(clusters[at[t.Name]], t)
	}
	return clusters
}
