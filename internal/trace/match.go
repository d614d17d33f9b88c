package trace

import (
	"crypto/sha256"
	"encoding/binary"
	"strings"
	"sync"
)

// Key fingerprints what survives when a client echoes a message back. It is signed because SQLite's integers are.
type Key int64

// KeyOf fingerprints a string.
func KeyOf(s string) Key { return keyOf([]byte(s)) }

func keyOf(b []byte) Key {
	sum := sha256.Sum256(b)
	return Key(binary.BigEndian.Uint64(sum[:]))
}

// Bytes returns k as the store packs it.
func (k Key) Bytes() []byte { return binary.BigEndian.AppendUint64(nil, uint64(k)) }

// Then fingerprints the sequence k followed by next.
func (k Key) Then(next Key) Key {
	var b [16]byte
	binary.BigEndian.PutUint64(b[:], uint64(k))
	binary.BigEndian.PutUint64(b[8:], uint64(next))
	return keyOf(b[:])
}

// keyBufferSize holds most messages, which then need no copy of their own to be hashed.
const keyBufferSize = 16 << 10

var keyBuffers = sync.Pool{New: func() any { return new([keyBufferSize]byte) }}

// Key ignores what clients drop or respell: reasoning, the division of text
// into blocks, outer white space and the formatting of tool arguments.
func (m Message) Key() Key {
	text := strings.TrimSpace(m.Text())
	buf := keyBuffers.Get().(*[keyBufferSize]byte)
	defer keyBuffers.Put(buf)
	b := appendString(buf[:0], string(m.Role))
	if m.Role == RoleUser {
		b = appendString(b, m.Name)
	}
	b = appendString(b, text)
	for _, p := range m.Parts {
		switch {
		case p.Type == PartToolCall:
			b = appendString(appendString(appendString(b, p.ID), p.Name), CanonicalJSON(p.Text))
		case p.Type == PartToolResult, p.Type == PartOther && m.Role != RoleAssistant:
			b = appendString(appendString(b, p.ID), p.Text)
		}
	}
	return keyOf(b)
}

// Match is what a later request is compared with to learn whether it continues a call.
type Match struct {
	Reply     Key   `json:"reply,omitempty"`     // the reply as it was delivered
	Input     Key   `json:"input,omitempty"`     // every message that the client sent, system text aside
	Tail      []Key `json:"tail,omitempty"`      // the last few of those messages, for rolling windows
	Signature Key   `json:"signature,omitempty"` // the reply's signed thinking
}
