package store

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"

	"whet/internal/trace"
)

// Below minCompressed bytes, zstd saves a fifth, which is not worth building its tables.
const minCompressed = 512

var (
	zstdMagic = []byte{0x28, 0xb5, 0x2f, 0xfd} // no blob starts like this

	// The constructors fail on invalid options only.
	encoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false),
			zstd.WithWindowSize(1<<20), zstd.WithEncoderConcurrency(2))
		return e
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(2))
		return d
	})
)

// Compress drops a batch's repeated blobs and compresses the rest. Put does so
// too; calling it first keeps that work outside the transaction.
func Compress(b *trace.Batch) {
	seen := make(map[trace.Hash]bool, len(b.Blobs))
	b.Blobs = slices.DeleteFunc(b.Blobs, func(blob trace.Blob) bool {
		repeated := seen[blob.Hash]
		seen[blob.Hash] = true
		return repeated
	})
	for i := range b.Blobs {
		b.Blobs[i].Data = compress(b.Blobs[i].Data)
	}
}

const scratchSize = 64 << 10

var scratches = sync.Pool{New: func() any { return new([scratchSize]byte) }}

func compress(data []byte) []byte {
	if len(data) < minCompressed || bytes.HasPrefix(data, zstdMagic) {
		return data
	}
	if len(data) > scratchSize/2 {
		return encoder().EncodeAll(data, make([]byte, 0, len(data)/2))
	}
	scratch := scratches.Get().(*[scratchSize]byte)
	defer scratches.Put(scratch)
	return bytes.Clone(encoder().EncodeAll(data, scratch[:0]))
}

func decode(data []byte) (m trace.Message, err error) {
	if bytes.HasPrefix(data, zstdMagic) {
		if data, err = decoder().DecodeAll(data, nil); err != nil {
			return m, fmt.Errorf("damaged message blob: %w", err)
		}
	}
	return trace.DecodeMessage(data)
}

func (tx *Tx) putBlob(ctx context.Context, blob trace.Blob) error {
	return tx.Run(ctx, "INSERT OR IGNORE INTO blobs (hash, data) VALUES (?, ?)", blob.Hash[:], compress(blob.Data))
}

// PutText stores text, which must already be redacted. Empty text has the zero Hash.
func (tx *Tx) PutText(ctx context.Context, text string) (trace.Hash, error) {
	if text == "" {
		return trace.Hash{}, nil
	}
	blob := trace.TextBlob(text)
	return blob.Hash, tx.putBlob(ctx, blob)
}

// Message reads a blob. The zero Hash and an erased blob give an empty message.
func Message(ctx context.Context, q Querier, h trace.Hash) (trace.Message, error) {
	if h.IsZero() {
		return trace.Message{}, nil
	}
	m, err := One(ctx, q, func(m *trace.Message) []any { return []any{Blob(m)} }, "SELECT data FROM blobs WHERE hash = ?", h)
	if errors.Is(err, ErrNotFound) {
		err = nil
	}
	return m, err
}

// Messages reads many blobs at once. Erased ones are absent from the result.
func Messages(ctx context.Context, q Querier, hashes trace.Hashes) (map[trace.Hash]trace.Message, error) {
	var hex []string
	for _, h := range hashes {
		if !h.IsZero() {
			hex = append(hex, h.String())
		}
	}
	type row struct {
		hash    trace.Hash
		message trace.Message
	}
	rows, err := All(ctx, q, func(r *row) []any { return []any{&r.hash, Blob(&r.message)} },
		"SELECT hash, data FROM blobs WHERE hash IN (SELECT unhex(value) FROM json_each(?))", List(hex))
	messages := make(map[trace.Hash]trace.Message, len(rows))
	for _, r := range rows {
		messages[r.hash] = r.message
	}
	return messages, err
}

// Blob scans a blobs.data column into m. NULL gives an empty message.
func Blob(m *trace.Message) sql.Scanner { return (*blobScanner)(m) }

type blobScanner trace.Message

func (b *blobScanner) Scan(src any) error {
	data, ok := src.([]byte)
	if !ok {
		return nil
	}
	m, err := decode(data)
	*b = blobScanner(m)
	return err
}

// Text scans the text of a blobs.data column into s.
func Text(s *string) sql.Scanner { return (*textScanner)(s) }

type textScanner string

func (t *textScanner) Scan(src any) error {
	var m trace.Message
	err := Blob(&m).Scan(src)
	*t = textScanner(m.Text())
	return err
}
