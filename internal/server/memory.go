package server

import (
	"context"
	"math"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// A server's live heap is small beside what calls allocate, so by default the collector would run all the time. It is
// given headroom instead, as a memory limit that follows the live heap.
const (
	headroom = 96 << 20
	// sparingPercent leaves the limit to start collections, and keeps the periodic one that frees an idle heap.
	sparingPercent = 2400
	memoryEvery    = 250 * time.Millisecond
)

// limitMemory keeps the limit current until ctx ends. An operator who sets GOGC or GOMEMLIMIT has the last word.
func limitMemory(ctx context.Context) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	limit := wantedLimit()
	debug.SetMemoryLimit(limit)
	debug.SetGCPercent(sparingPercent)
	defer func() { // the defaults
		debug.SetGCPercent(100)
		debug.SetMemoryLimit(math.MaxInt64)
	}()
	for tick := time.Tick(memoryEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		// Setting it stops the world for a moment.
		if wanted := wantedLimit(); max(wanted-limit, limit-wanted) > headroom/8 {
			limit = wanted
			debug.SetMemoryLimit(limit)
		}
	}
}

// wantedLimit is the default goal of twice the live heap, with headroom and what the runtime needs beside the heap.
func wantedLimit() int64 {
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/free:bytes"},
		{Name: "/memory/classes/heap/released:bytes"},
	}
	metrics.Read(samples)
	bytes := func(i int) int64 { return int64(samples[i].Value.Uint64()) }
	live, beside := bytes(0), bytes(1)-bytes(2)-bytes(3)-bytes(4)
	return 2*live + headroom + beside
}
