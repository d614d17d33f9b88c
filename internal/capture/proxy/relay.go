package proxy

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"

	"whet/internal/trace"
	"whet/internal/wire"
)

const bufferSize = 8 << 10

var buffers = sync.Pool{New: func() any { return new([bufferSize]byte) }}

// relay passes a reply to the client while it is read, and records it before the client has all of it.
func (x *exchange) relay(w http.ResponseWriter, resp *http.Response) {
	copyHeaders(w.Header(), resp.Header)
	w.Header().Set("X-Whet-Call", x.call.ID)
	if _, ok := resp.Header["Content-Type"]; !ok {
		w.Header()["Content-Type"] = nil // or Go would guess one
	}
	w.WriteHeader(resp.StatusCode)
	buf := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buf)
	t := &tap{from: resp.Body, to: w, buf: buf[:], left: resp.ContentLength}
	if resp.ContentLength < 0 {
		t.flush = http.NewResponseController(w).Flush
	}
	x.call.HTTPStatus = resp.StatusCode
	reply := x.read(t, resp)
	status := trace.CallOK
	switch {
	case reply.Error != "":
		status = trace.CallError
	case reply.Complete:
	case t.writeErr != nil || x.request.Context().Err() != nil:
		status = trace.CallCancelled
	default:
		status = trace.CallIncomplete
	}
	x.finish(reply, status)
	if !t.drain() {
		panic(http.ErrAbortHandler) // a clean end would pass a broken reply off as whole
	}
	for name, values := range resp.Trailer {
		w.Header()[http.TrailerPrefix+name] = values
	}
}

// read assembles the reply from as much of the body as that takes.
func (x *exchange) read(t *tap, resp *http.Response) wire.Reply {
	reader := x.dialect.NewReader()
	streamed := strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream")
	if streamed && t.flush != nil {
		t.writeErr = t.flush() // the headers must not wait for the first token
	}
	var text string
	body, err := decode(t, resp.Header.Get("Content-Encoding"))
	if err == nil {
		defer func() { _ = body.Close() }()
	}
	switch {
	case err != nil:
	case streamed:
		for events := bufio.NewReaderSize(body, 2048); ; {
			if event, err := x.dialect.NextEvent(events); err != nil || event.Data != "" && reader.Event(event) {
				break
			}
		}
	default:
		text, _ = readText(body, resp.ContentLength) // what arrived is recorded, and the reader sees if it is whole
		reader.Body(text)
	}
	reply := reader.Reply()
	if resp.StatusCode >= http.StatusMultipleChoices {
		reply.Error = cmp.Or(reply.Error, trace.Clip(strings.TrimSpace(text), 2000), resp.Status)
	}
	return reply
}

// tap reads from the upstream, and passes each piece on as soon as its reader
// asks for the next. So the piece that ends a reply is held until drain.
type tap struct {
	from  io.Reader
	to    io.Writer
	flush func() error
	left  int64 // of the announced length, or negative

	buf          []byte
	held, unread []byte

	readErr, writeErr error
}

func (t *tap) Read(p []byte) (int, error) {
	for len(t.unread) == 0 {
		if err := cmp.Or(t.readErr, t.writeErr); err != nil {
			return 0, err
		}
		t.advance()
	}
	n := copy(p, t.unread)
	t.unread = t.unread[n:]
	return n, nil
}

func (t *tap) advance() {
	if t.release(); t.writeErr != nil {
		return
	}
	n, err := t.from.Read(t.buf)
	t.held, t.unread, t.readErr = t.buf[:n], t.buf[:n], err
	if t.left -= int64(n); t.left == 0 && err == nil {
		t.readErr = io.EOF
	}
}

func (t *tap) release() {
	if len(t.held) > 0 && t.writeErr == nil {
		if _, t.writeErr = t.to.Write(t.held); t.writeErr == nil && t.flush != nil {
			t.writeErr = t.flush()
		}
	}
	t.held = nil
}

// drain passes on the rest, and reports whether the upstream's reply ended properly.
func (t *tap) drain() bool {
	for t.readErr == nil && t.writeErr == nil {
		t.advance()
	}
	t.release()
	return errors.Is(t.readErr, io.EOF)
}
