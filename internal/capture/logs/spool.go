package logs

import (
	"bytes"
	"fmt"
	"io"
)

// spool gathers a record in pieces, since growing one slice would cost several times its size.
type spool struct {
	buf     []byte
	spilled [][]byte // what came before buf
	size    int
	// If again is set, the record starts there, at start. A long one is then not held until it is known to fit.
	again io.ReaderAt
	start int64
}

func (s *spool) reset() { *s = spool{buf: s.buf[:0]} }

func (s *spool) overLimit() bool { return s.size > maxRecord }

func (s *spool) dropped() bool { return s.overLimit() || s.again != nil && s.size > sampleBytes }

// keep adds to the record. Once that is over the limit, none of it is held. It fails with errEndless.
func (s *spool) keep(chunk []byte) error {
	switch s.size += len(chunk); {
	case s.size > maxSkipped:
		return errEndless
	case s.dropped():
		s.buf, s.spilled = nil, nil
	case len(s.buf)+len(chunk) > sampleBytes:
		s.spilled, s.buf = append(s.spilled, s.buf), append(make([]byte, 0, sampleBytes), chunk...)
	default:
		s.buf = append(s.buf, chunk...)
	}
	return nil
}

// join puts all of the record in buf.
func (s *spool) join() {
	if len(s.spilled) > 0 {
		s.buf, s.spilled = bytes.Join(append(s.spilled, s.buf), nil), nil
	}
}

// fetch is join for a record that can be read again.
func (s *spool) fetch() error {
	if s.join(); s.dropped() && !s.overLimit() {
		s.buf = make([]byte, s.size)
		if _, err := io.ReadFull(io.NewSectionReader(s.again, s.start, int64(s.size)), s.buf); err != nil {
			return fmt.Errorf("the file changed while it was read (%v); import it again", err) //nolint:errorlint // it must not pass for the file's end
		}
	}
	return nil
}
