package assemble

import "whet/internal/trace"

// Restore adds the rows of an export. The file may have been edited, and this workspace
// may redact more, so its text is redacted again and every hash is worked out anew.
func (a *Assembler) Restore(line trace.Archive) {
	b, r := &line.Batch, a.redactor
	b.Pins, b.Aliases = nil, nil // they speak of another workspace's versions and files
	hashes := map[trace.Hash]trace.Hash{}
	b.EachHash(func(h *trace.Hash) {
		if m, ok := line.Messages[*h]; ok && hashes[*h].IsZero() {
			blob, _ := a.message(m)
			hashes[*h] = blob.Hash
		}
		*h = hashes[*h]
	})
	nodes := map[trace.Hash]trace.Hash{}
	for i := range b.Nodes {
		n := &b.Nodes[i]
		n.Parent = nodes[n.Parent]
		id := n.Parent
		for _, h := range n.Blobs {
			id = id.Extend(h)
		}
		nodes[n.ID], n.ID = id, id
	}
	clean := func(m *trace.Meta) {
		*m, _ = trace.ParseMeta(string(*m))
		*m, _ = r.Meta(*m)
	}
	for i := range b.Conversations {
		c := &b.Conversations[i]
		c.Key, c.User, c.Task = r.Name(c.Key), r.Name(c.User), trace.TaskName(r.Name(c.Task))
		clean(&c.Meta)
	}
	for i := range b.Turns {
		b.Turns[i].User = r.Name(b.Turns[i].User)
		clean(&b.Turns[i].Meta)
	}
	for i := range b.Calls {
		b.Calls[i].Input, b.Calls[i].Pin = nodes[b.Calls[i].Input], 0
		clean(&b.Calls[i].Meta)
	}
	for i := range b.Events {
		b.Events[i].Kind = r.Name(b.Events[i].Kind)
		clean(&b.Events[i].Meta)
	}
	for i := range b.Signals {
		s := &b.Signals[i]
		s.PatternID = ""
		remedy := &s.Detail.Remedy
		for _, text := range []*string{&s.Evidence, &s.Detail.Subject, &s.Detail.Summary, &remedy.Instead, &remedy.Said, &remedy.Advice} {
			*text = r.String(*text)
		}
	}
	a.batch.Append(b)
}
