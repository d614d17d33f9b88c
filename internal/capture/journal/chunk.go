package journal

import (
	"context"
	"io"
	"sync"

	"whet/internal/store"
	"whet/internal/trace"
)

// A drain commits this often, so that other writers never wait long. More at a time would write fewer pages for each
// call, since every commit rewrites the pages that random keys fell in.
const (
	maxRows  = 20_000
	maxBytes = segmentSize + maxRecycled // so a segment seldom leaves a remainder
)

// batchRows is about how many rows share a sequence number. A stage takes those together, and cannot stop among them.
const batchRows = 1000

// reader goes through a segment's frames, from offset to end.
type reader struct {
	from        io.ReaderAt
	offset, end int64
}

// chunk is the frames that one transaction stores.
type chunk struct {
	batches []trace.Batch
	packed  <-chan *trace.Batch // the batches, once they are compressed
	data    *[]byte             // the blobs lie in it
	damaged int64
	torn    bool // it ends at a frame that is not all there
	end     int64
	last    bool
	err     error
}

var chunkBuffers = sync.Pool{New: func() any { return new([]byte) }}

// load reads size bytes from the offset, or as many as there are.
func (r *reader) load(into *[]byte, size int64) error {
	if size = min(size, r.end-r.offset); size > int64(cap(*into)) {
		*into = make([]byte, size, max(size, min(size+size/4, maxBytes)))
	}
	*into = (*into)[:size]
	_, err := r.from.ReadAt(*into, r.offset)
	return err
}

func (r *reader) read() (c chunk) {
	c.data = chunkBuffers.Get().(*[]byte)
	c.err = r.load(c.data, maxBytes)
	if size := frameSize(*c.data); c.err == nil && size > maxBytes && size <= r.end-r.offset {
		c.err = r.load(c.data, size)
	}
	if c.err != nil {
		return c
	}
	frames := newDecoder()
	for data, rows := *c.data, 0; rows < maxRows && r.offset < r.end; {
		size, left := frameSize(data), r.end-r.offset
		if c.torn = left < headerSize || size > left; c.torn || size == 0 || size > int64(len(data)) {
			break
		}
		if b := frames.frame(data[:size]); b == nil {
			c.damaged++
		} else {
			c.add(b)
			rows += b.Rows()
		}
		data, r.offset = data[size:], r.offset+size
	}
	c.end, c.last = r.offset, r.offset == r.end || c.torn
	c.packed = pack(c.batches)
	return c
}

// pack compresses batches in order, so that the first can be stored meanwhile.
func pack(batches []trace.Batch) <-chan *trace.Batch {
	packed := make(chan *trace.Batch, len(batches))
	go func() {
		defer close(packed)
		for i := range batches {
			store.Compress(&batches[i])
			packed <- &batches[i]
		}
	}()
	return packed
}

func (c *chunk) add(b *trace.Batch) {
	if len(c.batches) == 0 || c.batches[len(c.batches)-1].Rows() >= batchRows {
		c.batches = append(c.batches, trace.Batch{})
	}
	c.batches[len(c.batches)-1].Append(b)
}

// store commits the chunk, which is then of no more use.
func (c *chunk) store(ctx context.Context, st *store.Store, segment string) error {
	b := <-c.packed // one large message takes long, and other writers need not wait for that
	err := st.UpdateBulk(ctx, func(tx *store.Tx) error {
		for ; b != nil; b = <-c.packed {
			if _, err := tx.Put(ctx, b); err != nil {
				return err
			}
		}
		if c.damaged > 0 {
			if err := tx.AddLoss(ctx, "damaged journal entry", c.damaged); err != nil {
				return err
			}
		}
		return tx.SetJournalOffset(ctx, segment, c.end)
	})
	if err == nil && cap(*c.data) <= maxBytes { // after a failure it may still be read
		chunkBuffers.Put(c.data)
	}
	return err
}
