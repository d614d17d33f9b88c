package trace

// Node is a stretch of a history: the messages that follow its parent's. Its
// id hashes every message from the start, so equal histories share an id
// however they were cut into nodes, and a growing one costs linear space.
type Node struct {
	ID     Hash   `json:"id"`
	Parent Hash   `json:"parent,omitzero"`
	Blobs  Hashes `json:"blobs"`
}

// Extend returns the id of the history that is h followed by one more message.
func (h Hash) Extend(blob Hash) Hash {
	var b [2 * len(h)]byte
	copy(b[:], h[:])
	copy(b[len(h):], blob[:])
	return hashOf(b[:])
}
