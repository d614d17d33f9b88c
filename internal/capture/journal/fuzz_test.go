package journal

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"whet/internal/trace"
)

func randomBatch(random *rand.Rand, id string) *trace.Batch {
	text := func() string {
		return string(slices.Repeat([]rune{[]rune("a\"\\\x00\n\u2028é😀")[random.IntN(8)]}, random.IntN(40)))
	}
	b := &trace.Batch{Calls: []trace.Call{{ID: id, Model: text()}}}
	for range random.IntN(3) {
		b.Pins = append(b.Pins, trace.Pin{ConversationID: id, Text: text(), Arms: map[string]trace.Arm{"c1": trace.Treated}})
	}
	for range random.IntN(3) {
		b.AddText(text() + id)
	}
	return b
}

func readAll(data []byte) (rows trace.Batch, c chunk) {
	r := &reader{from: bytes.NewReader(data), end: int64(len(data))}
	for !c.last && c.err == nil {
		damaged := c.damaged
		c = r.read()
		if c.damaged += damaged; c.err != nil {
			break
		}
		for b := range c.packed {
			rows.Append(b)
		}
	}
	return rows, c
}

// A segment that is cut or altered anywhere gives every frame before that place as it was written, nothing that was
// not written, and a sign of the loss.
func TestDamageIsNeverSilentAndNeverReachesBack(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 1))
		var (
			data    []byte
			ends    []int
			written []*trace.Batch
		)
		for i := range 1 + random.IntN(6) {
			written = append(written, randomBatch(random, fmt.Sprint(i)))
			frame, err := encode(nil, written[i])
			back := newDecoder().frame(frame)
			if err != nil || back == nil || !reflect.DeepEqual(back.Blobs, written[i].Blobs) ||
				!reflect.DeepEqual(back.Pins, written[i].Pins) {
				t.Fatalf("seed %d: wrote %+v and read %+v: %v", seed, written[i], back, err)
			}
			data = append(data, frame...)
			ends = append(ends, len(data))
		}
		at := 1 + random.IntN(len(data)-1)
		whole, onBorder := slices.BinarySearch(ends, at)
		if onBorder {
			continue
		}
		if seed%2 == 0 {
			data = data[:at]
		} else {
			data[at] ^= byte(1 + random.IntN(255))
		}
		rows, c := readAll(data)
		if c.err != nil || len(rows.Calls) < whole || len(rows.Calls) >= len(written) || c.damaged == 0 && !c.torn {
			t.Fatalf("seed %d: read %d of %d frames, %d of them before the damage: %+v",
				seed, len(rows.Calls), len(written), whole, c)
		}
		for _, call := range rows.Calls {
			if !slices.ContainsFunc(written, func(b *trace.Batch) bool { return reflect.DeepEqual(b.Calls[0], call) }) {
				t.Fatalf("seed %d: %+v was never written", seed, call)
			}
		}
	}
}

func FuzzSegment(f *testing.F) {
	frame, _ := encode(nil, randomBatch(rand.New(rand.NewPCG(1, 1)), "a")) // the property test checks encoding
	f.Add(frame)
	f.Add(frame[headerSize:])
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, c := readAll(data); c.err != nil && len(data) > 0 || c.end > int64(len(data)) {
			t.Errorf("%d bytes gave %+v", len(data), c)
		}
		// No mutation would get past the checksum, so the payload's reader is tried alone too.
		d := newDecoder()
		d.payload(data)
		if after, alone := d.frame(frame), newDecoder().frame(frame); !reflect.DeepEqual(after.Calls, alone.Calls) ||
			after.Rows() != alone.Rows() {
			t.Errorf("the next frame read %+v, and alone %+v", after, alone)
		}
	})
}
