package trace

import (
	"crypto/sha256"
	"database/sql/driver"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
)

// Hash addresses a blob or a node by its content. The zero Hash means none.
type Hash [16]byte

func hashOf(b []byte) Hash {
	sum := sha256.Sum256(b)
	return Hash(sum[:len(Hash{})])
}

// IsZero reports whether h addresses nothing.
func (h Hash) IsZero() bool { return h == Hash{} }

func (h Hash) String() string { return hex.EncodeToString(h[:]) }

// MarshalText writes h in hexadecimal.
func (h Hash) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h[:]), nil }

// UnmarshalText reads what MarshalText wrote.
func (h *Hash) UnmarshalText(text []byte) error {
	if len(text) != hex.EncodedLen(len(h)) {
		return fmt.Errorf("hash %q has the wrong length", text)
	}
	_, err := hex.Decode(h[:], text)
	return err
}

// Value stores the zero Hash as NULL.
func (h Hash) Value() (driver.Value, error) {
	if h.IsZero() {
		return nil, nil
	}
	return h[:], nil
}

// Scan reads what Value stored.
func (h *Hash) Scan(src any) error {
	*h = Hash{}
	if b, ok := src.([]byte); ok {
		copy(h[:], b)
	}
	return nil
}

// Hashes is an ordered list of blobs, stored end to end in one column.
type Hashes []Hash

// Value joins the hashes.
func (hs Hashes) Value() (driver.Value, error) {
	if len(hs) == 0 {
		return nil, nil
	}
	b := make([]byte, 0, len(hs)*len(Hash{}))
	for _, h := range hs {
		b = append(b, h[:]...)
	}
	return b, nil
}

// Scan reads what Value stored.
func (hs *Hashes) Scan(src any) error {
	*hs = nil
	b, _ := src.([]byte)
	for size := len(Hash{}); len(b) >= size; b = b[size:] {
		*hs = append(*hs, Hash(b[:size]))
	}
	return nil
}

// Blob is an encoded message. All captured text is stored in blobs and nowhere
// else, so it is stored once and can be erased in one place.
type Blob struct {
	Hash Hash
	Data []byte
}

// blobFormat leads every blob. It is part of the stored format.
const blobFormat = 1

// NewBlob encodes m, which must already be redacted.
func NewBlob(m Message) Blob {
	size := 16 + len(m.Role) + len(m.Name)
	for _, p := range m.Parts {
		size += 16 + len(p.Type) + len(p.Text) + len(p.ID) + len(p.Name) + len(p.Signature)
	}
	b := append(make([]byte, 0, size), blobFormat)
	b = appendString(appendString(b, string(m.Role)), m.Name)
	for _, p := range m.Parts {
		var flags byte
		if p.IsError {
			flags = 1
		}
		b = append(b, flags)
		for _, s := range [...]string{string(p.Type), p.ID, p.Name, p.Signature, p.Text} {
			b = appendString(b, s)
		}
	}
	return Blob{Hash: hashOf(b), Data: b}
}

// TextBlob is NewBlob for text that nobody sent: evidence, tool lists, added text.
func TextBlob(text string) Blob { return NewBlob(TextMessage("", text)) }

var errBlob = errors.New("damaged message blob")

// DecodeMessage reads a blob's data.
func DecodeMessage(data []byte) (Message, error) {
	if len(data) == 0 || data[0] != blobFormat {
		return Message{}, errBlob
	}
	text := string(data)
	at := 1
	ok := true
	next := func() string {
		n, size := binary.Uvarint(data[at:])
		if size <= 0 || n > uint64(len(data)-at-size) {
			at, ok = len(data), false
			return ""
		}
		at += size + int(n)
		return text[at-int(n) : at]
	}
	// Go makes the calls in a literal from left to right, which is the order that NewBlob wrote.
	m := Message{Role: Role(next()), Name: next()}
	for at < len(data) {
		isError := data[at]&1 != 0
		at++
		m.Parts = append(m.Parts, Part{IsError: isError, Type: PartType(next()), ID: next(), Name: next(), Signature: next(), Text: next()})
	}
	if !ok {
		return Message{}, errBlob
	}
	return m, nil
}

func appendString(b []byte, s string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(s))), s...)
}
