package trace

// ArchiveVersion leads every line of an export. Its fields are only ever added to.
const ArchiveVersion = 1

// Archive is one line of an export: some of a conversation's rows, and the
// messages that they refer to. A node's parent is an earlier node of the same line.
type Archive struct {
	Version int `json:"whet"`
	Batch
	Messages map[Hash]Message `json:"messages,omitempty"`
}

// EachHash calls fn with every place in b that refers to a message.
func (b *Batch) EachHash(fn func(*Hash)) {
	all := func(hashes Hashes) {
		for i := range hashes {
			fn(&hashes[i])
		}
	}
	for _, n := range b.Nodes {
		all(n.Blobs)
	}
	for i := range b.Turns {
		all(b.Turns[i].Opening)
		fn(&b.Turns[i].Query)
	}
	for i := range b.Calls {
		c := &b.Calls[i]
		for _, h := range []*Hash{&c.System, &c.Tools, &c.Params, &c.Reply, &c.Delivered, &c.Error} {
			fn(h)
		}
	}
	for i := range b.ToolCalls {
		fn(&b.ToolCalls[i].Request.Blob)
		fn(&b.ToolCalls[i].Answer.Blob)
	}
	for i := range b.Events {
		fn(&b.Events[i].Body)
	}
}
