package llm

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"text/template"

	"whet/internal/workspace"
)

// Prompt renders prompts/NAME.tmpl: the operator's in the workspace if there is one, else the one in builtin.
func Prompt(dir workspace.Dir, builtin fs.FS, name string, data any) (string, error) {
	path := "prompts/" + name + ".tmpl"
	source, err := workspace.ReadText(dir.Path(path))
	if errors.Is(err, fs.ErrNotExist) {
		var embedded []byte
		embedded, err = fs.ReadFile(builtin, path)
		source = string(embedded)
	}
	if err != nil {
		return "", err
	}
	var text strings.Builder
	t, err := template.New(path).Parse(source)
	if err == nil {
		err = t.Execute(&text, data)
	}
	if err != nil {
		return "", fmt.Errorf("%w; fix that file in the workspace, or delete it to use the built-in prompt", err)
	}
	return strings.TrimSpace(text.String()), nil
}
