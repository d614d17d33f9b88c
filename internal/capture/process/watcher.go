package process

import (
	"bytes"
	"io"
	"regexp"
	"strings"

	"whet/internal/capture/logs"
	"whet/internal/trace"
)

// maxLine is how much of one line is looked at.
const maxLine = 16 << 10

// watcher passes output on at once, and reads its lines.
type watcher struct {
	to     io.Writer
	note   func(trace.Event)
	stderr bool // lines that report errors are noted too
	line   []byte
}

func (w *watcher) Write(p []byte) (int, error) {
	n, err := w.to.Write(p)
	for piece := range bytes.Lines(p) {
		w.line = append(w.line, piece[:min(len(piece), maxLine-len(w.line))]...)
		if piece[len(piece)-1] == '\n' {
			w.endLine()
		}
	}
	return n, err
}

var (
	errorLine = regexp.MustCompile(`(?i)\b(error|fatal|panic|critical|exception|failed|failure|segmentation fault` +
		`|denied|refused|not found|no such file|cannot|timed out)\b|[a-z](Error|Exception)\b`)
	// A stack's own lines are indented, and a summary may count no errors.
	harmlessLine = regexp.MustCompile(`(?i)^\s|\b(0|no) (errors?|failed|failures?)\b|^\W*(\S+\s+){0,2}\W*(debug|info|warn(ing)?)\b`)
)

func (w *watcher) endLine() {
	line := strings.TrimRight(string(w.line), "\r\n")
	w.line = w.line[:0]
	if e, ok := logs.ParseEvent(line); ok {
		w.note(e)
	} else if w.stderr {
		line = logs.Uncoloured(line)
		if errorLine.MatchString(line) && !harmlessLine.MatchString(line) {
			w.note(trace.Event{Kind: "stderr", Text: line})
		}
	}
}
