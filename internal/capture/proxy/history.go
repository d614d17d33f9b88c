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

// match fingerprints the whole history, and each of its last messages.
func (h history) match() trace.Match {
	m := trace.Match{Input: 1} // even for no messages: 0 marks a call that the proxy did not see
	for i, s := range h {
		m.Input = m.Input.Then(s.key)
		if i >= len(h)-tailLength {
			m.Tail = append(m.Tail, s.key)
		}
	}
	return m
}
