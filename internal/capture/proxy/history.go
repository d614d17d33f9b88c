package proxy

import "whet/internal/trace"

// summary is what the proxy needs to know of a message without reading it again.
type summary struct {
	blob      trace.Hash
	key       trace.Key
	signature trace.Key // 0 if it has no signed thinking
	sender    string    // in a group chat
	assistant bool
	opensTurn bool
	hasResult bool
	sensitive bool
}

// history is a request's messages, system text aside.
type history []summary

// lastReply returns the index of the reply that the request follows up, or -1. A final assistant message is a prefill.
func (h history) lastReply() int {
	at := len(h) - 1
	for at >= 0 && h[at].assistant {
		at--
	}
	for at >= 0 && !h[at].assistant {
		at--
	}
	return at
}

// lastQuery returns the index of the last message that a user wrote, or -1.
func (h history) lastQuery() int {
	at := len(h) - 1
	for at >= 0 && !h[at].opensTurn {
		at--
	}
	return at
}

// digest sums up the first messages of a history.
type digest struct {
	messages int
	node     trace.Hash
	key      trace.Key
}

// noMessages has a key too, since 0 marks a call that the proxy did not see.
var noMessages = digest{key: 1}

// through sums up h. That and what d sums up must be starts of one history.
func (d digest) through(h history) digest {
	if d.messages > len(h) {
		d = noMessages
	}
	for _, s := range h[d.messages:] {
		d = digest{d.messages + 1, d.node.Extend(s.blob), d.key.Then(s.key)}
	}
	return d
}

// match fingerprints the whole of h, and each of its last messages.
func (d digest) match(h history) trace.Match {
	m := trace.Match{Input: d.through(h).key}
	for _, s := range h[max(0, len(h)-tailLength):] {
		m.Tail = append(m.Tail, s.key)
	}
	return m
}
