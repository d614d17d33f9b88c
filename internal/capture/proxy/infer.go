package proxy

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"

	"whet/internal/store"
	"whet/internal/trace"
)

const (
	// tailLength is how many of a request's last messages identify it in a rolling window.
	tailLength = 8
	// maxCandidates bounds the calls kept for one exchange of words. Any two already make it ambiguous.
	maxCandidates = 16
)

// live is a conversation in memory.
type live struct {
	mu           sync.Mutex
	conversation trace.Conversation
	pin          trace.Pin
	stored       bool // the pin is in the journal as it stands
	last         *step
}

// step is a call that a later request may continue.
type step struct {
	conversationID, turnID, callID string

	match     trace.Match
	node      trace.Hash // its history, if that is known to be stored
	continued bool       // guarded by the tracker's lock
}

// ending is how an exchange ended: the reply, and the message that it answered.
type ending struct {
	agent, user    string
	reply, trigger trace.Key
}

// tracker finds the conversation that a request belongs to.
type tracker struct {
	q   store.Querier
	log *slog.Logger

	mu    sync.Mutex
	lives recent[string, *live]
	steps recent[ending, []*step]
}

func newTracker(q store.Querier, log *slog.Logger) *tracker {
	return &tracker{q: q, log: log, lives: newRecent[string, *live](20_000), steps: newRecent[ending, []*step](40_000)}
}

// history is a request's messages, system text aside.
type history []summary

// lastReply returns the index of the reply that the request follows up, or -1. A final assistant message is a prefill.
func (h history) lastReply() int {
	end := len(h)
	for end > 0 && h[end-1].assistant {
		end--
	}
	for end--; end >= 0 && !h[end].assistant; end-- {
	}
	return end
}

// match describes the first n messages.
func (h history) match(n int) trace.Match {
	m := trace.Match{Input: 1}
	for i, s := range h[:n] {
		if m.Input = m.Input.Then(s.key); i >= n-tailLength {
			m.Tail = append(m.Tail, s.key)
		}
	}
	return m
}

// candidates returns the calls that may have given the reply at index at: those
// with the very same history, or else those whose history ends like this one.
func (t *tracker) candidates(ctx context.Context, agent, user string, h history, at int) []*step {
	if at < 1 {
		return nil
	}
	key, sent := ending{agent, user, h[at].key, h[at-1].key}, h.match(at)
	t.mu.Lock()
	steps, ok := t.steps.get(key)
	t.mu.Unlock()
	if !ok {
		steps = t.storedSteps(ctx, key)
	}
	var exact, windowed []*step
	for _, s := range steps {
		tail := s.match.Tail
		switch {
		case h[at].signature != 0 && s.match.Signature != 0 && h[at].signature != s.match.Signature:
		case s.match.Input == sent.Input:
			exact = append(exact, s)
		case len(tail) >= len(sent.Tail) && slices.Equal(tail[len(tail)-len(sent.Tail):], sent.Tail):
			windowed = append(windowed, s)
		}
	}
	if len(exact) > 0 {
		return exact
	}
	return windowed
}

// storedSteps looks in the store, for a conversation from before a restart.
func (t *tracker) storedSteps(ctx context.Context, key ending) []*step {
	calls, err := store.Calls(ctx, t.q, `WHERE match IS NOT NULL AND reply_key = ? AND substr(match, -8) = ? AND agent = ?
		AND (SELECT user FROM conversation WHERE id = conversation_id) = ? ORDER BY call.rowid DESC LIMIT ?`,
		int64(key.reply), key.trigger.Bytes(), key.agent, key.user, maxCandidates)
	if err != nil {
		t.log.Warn("cannot look for a conversation in the store", "reason", err)
	}
	var steps []*step
	for _, c := range calls {
		steps = append(steps, &step{conversationID: c.ConversationID, turnID: c.TurnID, callID: c.ID, match: c.Match, node: c.Input})
	}
	return steps
}

// choose returns the call that a request continues, or nil if it could be that of more than one conversation.
func (t *tracker) choose(candidates []*step) *step {
	t.mu.Lock()
	defer t.mu.Unlock()
	// Once others have moved on, the one that still waits for an answer is the likeliest by far.
	if open := slices.DeleteFunc(slices.Clone(candidates), func(s *step) bool { return s.continued }); len(open) > 0 {
		candidates = open
	}
	if len(candidates) == 0 || slices.ContainsFunc(candidates, func(s *step) bool { return s.conversationID != candidates[0].conversationID }) {
		return nil
	}
	candidates[0].continued = true
	return candidates[0]
}

// remember makes a call available to the request that will continue it.
func (t *tracker) remember(agent, user string, s *step) {
	if len(s.match.Tail) == 0 {
		return
	}
	key := ending{agent, user, s.match.Reply, s.match.Tail[len(s.match.Tail)-1]}
	t.mu.Lock()
	defer t.mu.Unlock()
	steps, _ := t.steps.get(key)
	t.steps.put(key, append([]*step{s}, steps[:min(len(steps), maxCandidates-1)]...))
}

// open returns a conversation, from memory or the store, or else c, which is new.
func (t *tracker) open(ctx context.Context, c trace.Conversation, mayBeStored bool) *live {
	t.mu.Lock()
	l, ok := t.lives.get(c.ID)
	t.mu.Unlock()
	if ok {
		return l
	}
	l = &live{conversation: c}
	if mayBeStored {
		if err := t.load(ctx, l); err != nil && !errors.Is(err, store.ErrNotFound) {
			t.log.Warn("cannot read a conversation's pin", "reason", err)
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if raced, ok := t.lives.get(c.ID); ok {
		return raced
	}
	t.lives.put(c.ID, l)
	return l
}

func (t *tracker) load(ctx context.Context, l *live) (err error) {
	id := l.conversation.ID
	if l.pin, err = store.Pin(ctx, t.q, id, 0); err != nil {
		return err
	}
	l.stored = true
	found, err := store.Conversations(ctx, t.q, "WHERE id = ?", id)
	if err != nil || len(found) == 0 {
		return err
	}
	l.conversation.Signed = found[0].Signed
	calls, err := store.Calls(ctx, t.q, `WHERE turn_id = (SELECT id FROM turn WHERE conversation_id = ? ORDER BY started_at DESC, ord DESC LIMIT 1)
		AND status = 'ok' ORDER BY started_at DESC, ord DESC LIMIT 1`, id)
	for _, c := range calls {
		l.last = &step{conversationID: id, turnID: c.TurnID, callID: c.ID, match: c.Match, node: c.Input}
	}
	return err
}

// sharedPin returns the pin of the candidates' conversations, if they all have the same text.
func (t *tracker) sharedPin(ctx context.Context, candidates []*step, like trace.Conversation) (shared trace.Pin, ok bool) {
	for i, s := range candidates {
		like.ID = s.conversationID
		l := t.open(ctx, like, true)
		l.mu.Lock()
		pin := l.pin
		l.mu.Unlock()
		if i == 0 {
			shared = pin
		} else if pin.Text != shared.Text {
			return trace.Pin{}, false
		}
	}
	return shared, shared.Ord != 0
}
