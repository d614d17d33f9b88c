package workspace

import (
	"errors"
	"os"
	"strings"
)

// URLFile is where a server says at which address it listens.
func (d Dir) URLFile() string { return d.Path("run", "serve.url") }

// ServerURL returns the URL of the server on this workspace, or "" if none runs.
func (d Dir) ServerURL() string {
	url, err := os.ReadFile(d.URLFile())
	if err != nil {
		return ""
	}
	// A server that was killed leaves its file behind.
	unlock, err := d.TryLock("serve")
	if errors.Is(err, ErrLocked) {
		return strings.TrimSpace(string(url))
	} else if err == nil {
		unlock()
	}
	return ""
}
