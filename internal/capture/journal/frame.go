// Package journal makes a proxied call outlive its process without making the client wait for SQLite.
//
// Each process appends redacted batches to segment files of its own, and any
// process may drain them into the store. Nothing is synced: the promise covers
// the death of the process, not of the machine.
package journal

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash/crc32"
	"io"

	"whet/internal/trace"
)

// A frame is its payload's length and CRC-32C, then the payload: the batch's
// rows as JSON, then each blob's hash and data. Every piece is preceded by its length.
const headerSize = 8

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)

	errTorn    = errors.New("the frame is not all there")
	errDamaged = errors.New("the frame is damaged")
)

func encode(b *trace.Batch) ([]byte, error) {
	rows, err := json.Marshal(b)
	if err != nil {
		return nil, err
	}
	size := headerSize + 4 + len(rows)
	for _, blob := range b.Blobs {
		size += 4 + len(blob.Hash) + len(blob.Data)
	}
	frame := make([]byte, headerSize, size)
	frame = append(binary.LittleEndian.AppendUint32(frame, uint32(len(rows))), rows...)
	for _, blob := range b.Blobs {
		frame = binary.LittleEndian.AppendUint32(frame, uint32(len(blob.Hash)+len(blob.Data)))
		frame = append(append(frame, blob.Hash[:]...), blob.Data...)
	}
	binary.LittleEndian.PutUint32(frame, uint32(len(frame)-headerSize))
	binary.LittleEndian.PutUint32(frame[4:], crc32.Checksum(frame[headerSize:], castagnoli))
	return frame, nil
}

// readFrame reads the next frame from r, which has left bytes, and returns its size even if it is damaged.
func readFrame(r io.Reader, left int64) (b *trace.Batch, size int64, err error) {
	var header [headerSize]byte
	if left < headerSize {
		return nil, 0, errTorn
	}
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return nil, 0, err
	}
	if size = headerSize + int64(binary.LittleEndian.Uint32(header[:])); size > left {
		return nil, 0, errTorn
	}
	payload := make([]byte, size-headerSize)
	if _, err := io.ReadFull(r, payload); err != nil {
		return nil, 0, err
	}
	if crc32.Checksum(payload, castagnoli) != binary.LittleEndian.Uint32(header[4:]) {
		return nil, size, errDamaged
	}
	piece := func() (p []byte) {
		if len(payload) < 4 || int64(binary.LittleEndian.Uint32(payload)) > int64(len(payload)-4) {
			return nil
		}
		end := 4 + int(binary.LittleEndian.Uint32(payload))
		p, payload = payload[4:end], payload[end:]
		return p
	}
	b = &trace.Batch{}
	if json.Unmarshal(piece(), b) != nil {
		return nil, size, errDamaged
	}
	for hashSize := len(trace.Hash{}); len(payload) > 0; {
		p := piece()
		if len(p) < hashSize {
			return nil, size, errDamaged
		}
		b.Add(trace.Blob{Hash: trace.Hash(p), Data: p[hashSize:]})
	}
	return b, size, nil
}
