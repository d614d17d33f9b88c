package proxy

import (
	"encoding/binary"
	"hash/maphash"
	"slices"
	"strings"
	"sync"

	"whet/internal/trace"
)

// recent is a map that forgets what has not been used for a while. It holds between limit and twice that many entries.
type recent[K comparable, V any] struct {
	limit      int
	young, old map[K]V
}

func newRecent[K comparable, V any](limit int) recent[K, V] {
	return recent[K, V]{limit: limit, young: map[K]V{}}
}

func (r *recent[K, V]) get(key K) (V, bool) {
	value, ok := r.young[key]
	if !ok {
		if value, ok = r.old[key]; ok {
			r.put(key, value)
		}
	}
	return value, ok
}

func (r *recent[K, V]) put(key K, value V) {
	if len(r.young) >= r.limit {
		r.young, r.old = map[K]V{}, r.young
	}
	r.young[key] = value
}

// fingerprint identifies a message's JSON. Its 128 bits are seeded, so no client can aim at a collision.
type fingerprint [2]uint64

// messageCache knows the messages that are already in the journal. Every request
// repeats its history, and parsing and redacting that again would cost most of the throughput.
type messageCache struct {
	seeds [2]maphash.Seed
	mu    sync.Mutex
	known recent[fingerprint, summary]
	// histories has those that are in the journal as nodes.
	histories recent[fingerprint, digest]
	// schemas has each tool's, by the list of tools, for the checks that read them.
	schemas recent[fingerprint, map[string]string]
}

const (
	recentMessages  = 25_000
	recentToolLists = 64
)

func newMessageCache() *messageCache {
	return &messageCache{seeds: [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()},
		known:     newRecent[fingerprint, summary](recentMessages),
		histories: newRecent[fingerprint, digest](recentConversations),
		schemas:   newRecent[fingerprint, map[string]string](recentToolLists)}
}

// fingerprint takes the kind of text too, since the same JSON reads differently in each dialect.
func (c *messageCache) fingerprint(kind, raw string) fingerprint {
	// Comparable hashes a string in one run, and String in pieces, at a fifth of the speed.
	return fingerprint{maphash.Comparable(c.seeds[0], raw),
		maphash.Comparable(c.seeds[1], raw) ^ maphash.Comparable(c.seeds[0], kind)}
}

func (c *messageCache) get(f fingerprint) (summary, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.known.get(f)
}

func (c *messageCache) add(fresh map[fingerprint]summary) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for f, s := range fresh {
		c.known.put(f, s)
	}
}

// ofHistory costs a twentieth of what a digest does.
func (c *messageCache) ofHistory(h history) (f fingerprint) {
	var buf [1 << 10]byte
	for stretch := range slices.Chunk(h, 40) {
		b := binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(buf[:0], f[0]), f[1])
		for i := range stretch {
			b = binary.LittleEndian.AppendUint64(append(b, stretch[i].blob[:]...), uint64(stretch[i].key))
		}
		f = fingerprint{maphash.Bytes(c.seeds[0], b), maphash.Bytes(c.seeds[1], b)}
	}
	return f
}

// digest sums up a history, and reports whether it is in the journal.
func (c *messageCache) digest(h history) (d digest, known bool) {
	f := c.ofHistory(h)
	c.mu.Lock()
	d, known = c.histories.get(f)
	c.mu.Unlock()
	if !known {
		d = noMessages.through(h)
	}
	return d, known
}

func (c *messageCache) addHistory(h history, d digest) {
	f := c.ofHistory(h)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.histories.put(f, d)
}

// schema returns that of a tool's arguments, or "" if the list does not declare it.
func (c *messageCache) schema(tools, name string) string {
	f := c.fingerprint("tools", tools)
	c.mu.Lock()
	schemas, ok := c.schemas.get(f)
	c.mu.Unlock()
	if !ok {
		schemas = map[string]string{}
		for tool, declaration := range trace.Declare(strings.Clone(tools)) { // or it would keep the whole request
			schemas[tool] = trace.SchemaOf(declaration).Raw
		}
		c.mu.Lock()
		c.schemas.put(f, schemas)
		c.mu.Unlock()
	}
	return schemas[name]
}
