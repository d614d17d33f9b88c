package workspace

import (
	"errors"
	"io/fs"
	"os"
)

// Generate makes a generated file hold text, and leaves it untouched if it does. Empty text removes it.
func Generate(path, text string) error {
	old, err := os.ReadFile(path)
	switch {
	case text == "" && errors.Is(err, fs.ErrNotExist):
		return nil
	case text == "":
		return os.Remove(path)
	case string(old) == text:
		return nil
	}
	return WriteFile(path, []byte(text))
}
