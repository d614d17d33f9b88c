// Package journal makes a proxied call outlive its process without making the client wait for SQLite.
//
// Each process appends redacted batches to segment files of its own, and any
// process may drain them into the store. Nothing is synced: the promise covers
// the death of the process, not of the machine.
package journal

import (
	"encoding/binary"
	"hash/crc32"
	"slices"

	"github.com/segmentio/encoding/json" // quicker than the standard one, and every call is encoded and decoded

	"whet/internal/trace"
)

// A frame is its payload's length and CRC-32C, then the payload: the batch's rows as JSON, then
// each pin's text and arms, then each blob's hash and data. Every piece is preceded by its length.
// Text and arms stand apart because most pins share them, and reading them as JSON each time is slow.
const (
	lengthSize = 4
	headerSize = lengthSize + crc32.Size
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// encode writes b's frame over buf.
func encode(buf []byte, b *trace.Batch) ([]byte, error) {
	slim := *b
	slim.Pins = slices.Clone(b.Pins)
	for i := range slim.Pins {
		slim.Pins[i].Text, slim.Pins[i].Arms = "", nil
	}
	const rowsAt = headerSize + lengthSize
	frame, err := json.Append(append(buf[:0], make([]byte, rowsAt)...), &slim, 0)
	if err != nil {
		return nil, err
	}
	binary.LittleEndian.PutUint32(frame[headerSize:], uint32(len(frame)-rowsAt))
	for _, pin := range b.Pins {
		arms := trace.ArmsJSON(pin.Arms)
		frame = append(appendLength(frame, len(pin.Text)), pin.Text...)
		frame = append(appendLength(frame, len(arms)), arms...)
	}
	size := 0
	for _, blob := range b.Blobs {
		size += lengthSize + len(blob.Hash) + len(blob.Data)
	}
	frame = slices.Grow(frame, size) // growing by steps would take several times a large frame's size
	for _, blob := range b.Blobs {
		frame = appendLength(frame, len(blob.Hash)+len(blob.Data))
		frame = append(append(frame, blob.Hash[:]...), blob.Data...)
	}
	binary.LittleEndian.PutUint32(frame, uint32(len(frame)-headerSize))
	binary.LittleEndian.PutUint32(frame[lengthSize:], crc32.Checksum(frame[headerSize:], castagnoli))
	return frame, nil
}

func appendLength(frame []byte, n int) []byte {
	return binary.LittleEndian.AppendUint32(frame, uint32(n))
}

// frameSize returns the size of the frame that data starts with, or 0 if not even its header is there.
func frameSize(data []byte) int64 {
	if len(data) < headerSize {
		return 0
	}
	return headerSize + int64(binary.LittleEndian.Uint32(data))
}

// decoder reads frames, one after another. Most pins share their text and their arms, so those are read once.
type decoder struct {
	rows  trace.Batch
	texts map[string]string
	arms  map[string]map[string]trace.Arm
}

func newDecoder() *decoder {
	return &decoder{texts: map[string]string{}, arms: map[string]map[string]trace.Arm{}}
}

// frame returns the rows of a frame, or nil if it is damaged. The next frame takes their place, and the blobs lie in data.
func (d *decoder) frame(data []byte) *trace.Batch {
	if crc32.Checksum(data[headerSize:], castagnoli) != binary.LittleEndian.Uint32(data[lengthSize:]) {
		return nil
	}
	return d.payload(data[headerSize:])
}

func (d *decoder) payload(payload []byte) *trace.Batch {
	piece := func() []byte {
		if len(payload) < lengthSize {
			return nil
		}
		end := lengthSize + int64(binary.LittleEndian.Uint32(payload))
		if end > int64(len(payload)) {
			return nil
		}
		p := payload[lengthSize:end]
		payload = payload[end:]
		return p
	}
	b := &d.rows
	if b.Reset(); json.Unmarshal(piece(), b) != nil {
		*b = trace.Batch{} // a row that was left half read would show through the next
		return nil
	}
	for i := range b.Pins {
		if d.fill(&b.Pins[i], piece(), piece()) != nil {
			return nil
		}
	}
	const hashSize = len(trace.Hash{})
	for len(payload) > 0 {
		p := piece()
		if len(p) < hashSize {
			return nil
		}
		b.Add(trace.Blob{Hash: trace.Hash(p), Data: p[hashSize:]})
	}
	return b
}

func (d *decoder) fill(pin *trace.Pin, text, arms []byte) (err error) {
	var ok bool
	if pin.Text, ok = d.texts[string(text)]; !ok {
		pin.Text = string(text)
		d.texts[pin.Text] = pin.Text
	}
	if pin.Arms, ok = d.arms[string(arms)]; !ok && len(arms) > 0 {
		err = json.Unmarshal(arms, &pin.Arms)
		d.arms[string(arms)] = pin.Arms
	}
	return err
}
