package wire

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"
)

// Event is one event of a stream. A comment or a ping has no Data.
type Event struct {
	Name string
	Data string
}

// NextSSE reads one server-sent event. It never reads past the blank line that
// ends it, and lines may be of any length and end in LF, CRLF or CR.
func NextSSE(r *bufio.Reader) (Event, error) {
	var (
		e    Event
		data []string
		read bool
	)
	for {
		line, err := readLine(r)
		field, value, _ := strings.Cut(line, ":")
		switch value = strings.TrimPrefix(value, " "); strings.TrimPrefix(field, "\ufeff") {
		case "event":
			e.Name = value
		case "data":
			data = append(data, value)
		}
		read = read || line != ""
		switch {
		case read && (line == "" && err == nil || errors.Is(err, io.EOF)):
			e.Data = strings.Join(data, "\n")
			return e, nil
		case err != nil:
			return Event{}, err
		}
	}
}

func readLine(r *bufio.Reader) (string, error) {
	var line []byte
	for {
		if _, err := r.Peek(1); err != nil {
			return string(line), err
		}
		buffered, _ := r.Peek(r.Buffered())
		end := bytes.IndexAny(buffered, "\r\n")
		if end < 0 {
			line = append(line, buffered...)
			_, _ = r.Discard(len(buffered))
			continue
		}
		line = append(line, buffered[:end]...)
		carriage := buffered[end] == '\r'
		_, _ = r.Discard(end + 1)
		// After a blank line the LF may be long in coming; if it comes, it reads as a spare blank line.
		if carriage && (len(line) > 0 || r.Buffered() > 0) {
			if next, err := r.Peek(1); err == nil && next[0] == '\n' {
				_, _ = r.Discard(1)
			}
		}
		return string(line), nil
	}
}
