package server

import (
	"context"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// A server's live heap is small beside what calls allocate, so by default the collector would run all the time. It is
// given headroom instead, as a percentage that follows the live heap. A memory limit a little above that catches a heap
// that grows between two looks. Alone it would not do, since at its limit the runtime gives back and takes again pages.
const (
	headroom    = 96 << 20
	slack       = 24 << 20
	memoryEvery = 250 * time.Millisecond
)

// limitMemory keeps the limit current until ctx ends. An operator who sets GOGC or GOMEMLIMIT has the last word.
// shrink frees what else an idle server holds.
func limitMemory(ctx context.Context, shrink func(context.Context) error) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	var set pace
	set.follow()
	defer func() { // the defaults
		debug.SetGCPercent(100)
		debug.SetMemoryLimit(math.MaxInt64)
	}()
	var idle idleness
	for tick := time.Tick(memoryEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		if idle.began(measured("/gc/heap/allocs:bytes")[0]) {
			_ = shrink(ctx) // a store that is busy keeps its cache
			runtime.GC()    // what pools hold takes two collections
			debug.FreeOSMemory()
		}
		set.follow()
	}
}

// idleness notices that a server has gone quiet after work, when the runtime would keep its memory for minutes.
type idleness struct {
	last, freedAt int64 // bytes allocated so far
	ticks         int
}

func (i *idleness) began(allocated int64) bool {
	const quietTicks, quiet = int(10 * time.Second / memoryEvery), 2 << 20
	if i.ticks++; allocated-i.last > quiet {
		i.ticks = 0
	}
	if i.last = allocated; i.ticks < quietTicks || allocated-i.freedAt < headroom/2 {
		return false
	}
	i.freedAt = allocated
	return true
}

// pace is what the collector was last told.
type pace struct{ percent, limit int64 }

// follow gives the live heap room to grow. The room stops growing with the heap, or the budget for memory in flight would
// be taken twice.
func (p *pace) follow() {
	m := measured("/gc/heap/live:bytes", "/memory/classes/total:bytes", "/memory/classes/heap/objects:bytes",
		"/memory/classes/heap/free:bytes", "/memory/classes/heap/released:bytes")
	live, beside := max(m[0], 4<<20), m[1]-m[2]-m[3]-m[4]
	room := max(min(live, headroom), live/4) + headroom
	// Setting either stops the world for a moment.
	if limit := live + room + beside; max(limit-p.limit, p.limit-limit) > headroom/16 {
		p.limit = limit
		debug.SetMemoryLimit(limit)
	}
	if percent := 100 * (room - slack) / live; max(percent-p.percent, p.percent-percent) > percent/16 {
		p.percent = percent
		debug.SetGCPercent(int(percent))
	}
}

func measured(names ...string) []int64 {
	samples, values := make([]metrics.Sample, len(names)), make([]int64, len(names))
	for i, name := range names {
		samples[i].Name = name
	}
	metrics.Read(samples)
	for i, s := range samples {
		values[i] = int64(s.Value.Uint64())
	}
	return values
}
