package proxy

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"whet/internal/store"
	"whet/internal/trace"
)

const (
	// tailLength is how many of a request's last messages identify it in a rolling window.
	tailLength = 8
	// maxCandidates bounds the calls kept for one exchange of words. Any two already make it ambiguous.
	maxCandidates = 16
	// What memory holds beyond these is read from the store again.
	recentConversations = 5000
	recentEndings       = 10_000
	recentPasts         = 500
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

	match trace.Match
	node  trace.Hash // its history, if that is known to be stored

	// For a request that names the call in place of repeating its history.
	reply     trace.Hash
	outline   []trace.Part // the reply's parts, without their text
	partial   bool
	amendment *amendment // set if a block made the reply differ from the one that the provider keeps

	next trace.Key // what was sent after its reply, or 0 while that is awaited; guarded by the tracker's lock
}

type amendment struct{ kept, delivered trace.Message }

func newStep(c *trace.Call, reply trace.Message) *step {
	s := &step{conversationID: c.ConversationID, turnID: c.TurnID, callID: c.ID, match: c.Match, node: c.Input, reply: c.Reply, partial: c.Partial}
	for _, p := range reply.Parts {
		s.outline = append(s.outline, trace.Part{Type: p.Type, ID: strings.Clone(p.ID), Name: strings.Clone(p.Name)})
	}
	return s
}

// endings is the latest calls that ended alike.
type endings struct {
	steps    []*step
	searched bool // it has those from the store too
}

// ending is how an exchange ended: the reply, and the message that it answered.
type ending struct {
	agent, user     string
	reply, answered trace.Key
}

// tracker finds the conversation that a request belongs to.
type tracker struct {
	q   store.Querier
	log *slog.Logger

	mu    sync.Mutex
	lives recent[string, *live]
	steps recent[ending, endings]
	pasts recent[string, []trace.Message] // by call, for the checks that read a history which the provider keeps
}

func newTracker(q store.Querier, log *slog.Logger) *tracker {
	t := &tracker{q: q, log: log}
	t.forget()
	return t
}

// forget leaves only what the store knows.
func (t *tracker) forget() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lives = newRecent[string, *live](recentConversations)
	t.steps = newRecent[ending, endings](recentEndings)
	t.pasts = newRecent[string, []trace.Message](recentPasts)
}

// candidates returns the calls that may have given the reply that follows earlier: those whose history
// ends with all of this one or, for a client that keeps its first message or a summary, with enough of it.
func (t *tracker) candidates(ctx context.Context, agent, user string, h history, earlier digest) []*step {
	at := earlier.messages
	if at < 1 {
		return nil
	}
	key, sent := ending{agent, user, h[at].key, h[at-1].key}, earlier.match(h[:at])
	var whole, partly []*step
	alike := t.lookUp(ctx, key, false, func() ([]trace.Call, error) {
		return store.Pick(ctx, t.q, store.Calls, `SELECT id FROM call
			WHERE match IS NOT NULL AND reply_key = ? AND substr(match, -8) = ? AND agent = ?
				AND (SELECT user FROM conversation WHERE id = conversation_id) = ? ORDER BY rowid DESC LIMIT ?`,
			int64(key.reply), key.answered.Bytes(), agent, user, maxCandidates)
	})
	for _, s := range alike {
		switch shared := sharedEnd(s.match.Tail, sent.Tail); {
		case h[at].signature != 0 && s.match.Signature != 0 && h[at].signature != s.match.Signature: // the same words after other thinking
		case shared == len(sent.Tail) && (at <= tailLength || s.match.Input == sent.Input):
			whole = append(whole, s)
		case shared >= longShared:
			partly = append(partly, s)
		}
	}
	if len(whole) > 0 {
		return whole
	}
	return partly
}

func sharedEnd(a, b []trace.Key) (n int) {
	for n < min(len(a), len(b)) && a[len(a)-1-n] == b[len(b)-1-n] {
		n++
	}
	return n
}

// idEnding files a call under its reply's id, for the requests that name one.
func idEnding(agent, responseID string) ending {
	return ending{agent: agent, reply: trace.KeyOf(responseID)}
}

// named returns the calls whose reply has the id. Local servers repeat them.
func (t *tracker) named(ctx context.Context, agent, responseID string) []*step {
	return t.lookUp(ctx, idEnding(agent, responseID), true, func() ([]trace.Call, error) {
		return store.Pick(ctx, t.q, store.Calls, `SELECT id FROM call
			WHERE response_id = ? AND response_id <> '' AND agent = ? AND match IS NOT NULL ORDER BY rowid DESC LIMIT ?`,
			responseID, agent, maxCandidates)
	})
}

// finder reads the latest stored calls that have an ending.
type finder func() ([]trace.Call, error)

// lookUp returns the calls with an ending. It asks the store once even if memory
// has some, or a conversation from before a restart could be taken for a newer one.
func (t *tracker) lookUp(ctx context.Context, key ending, outlines bool, find finder) []*step {
	t.mu.Lock()
	known, _ := t.steps.get(key)
	t.mu.Unlock()
	if known.searched {
		return slices.Clone(known.steps)
	}
	stored, err := t.storedSteps(ctx, outlines, find)
	if err != nil {
		t.log.Warn("cannot look for a conversation in the store", "reason", err)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	known, _ = t.steps.get(key)
	stored = slices.DeleteFunc(stored, func(s *step) bool {
		return slices.ContainsFunc(known.steps, func(k *step) bool { return k.callID == s.callID })
	})
	known = endings{slices.Concat(known.steps, stored), err == nil}
	if len(known.steps) > 0 { // else the call may yet come out of the journal
		t.steps.put(key, known)
	}
	return slices.Clone(known.steps)
}

func (t *tracker) storedSteps(ctx context.Context, outlines bool, find finder) (steps []*step, err error) {
	calls, err := find()
	for i := 0; i < len(calls) && err == nil; i++ {
		s := newStep(&calls[i], trace.Message{})
		if outlines {
			s, err = t.outlined(ctx, &calls[i])
		}
		steps = append(steps, s)
	}
	return steps, err
}

// outlined returns the step of a stored call, for a request that names it.
func (t *tracker) outlined(ctx context.Context, c *trace.Call) (*step, error) {
	blocked, err := store.Column[trace.Hash](ctx, t.q, `SELECT reply FROM call WHERE turn_id = ?1 AND response_id = ?2
		AND id IN (SELECT call_id FROM tool_call WHERE turn_id = ?1 AND blocked) ORDER BY ord LIMIT 1`,
		c.TurnID, c.ResponseID)
	blob := c.Reply
	if len(blocked) > 0 && (blocked[0] == c.Reply || !c.Delivered.IsZero()) {
		blob = c.Delivered // none, if the process died before it asked again
	}
	messages, readErr := store.Messages(ctx, t.q, append(blocked, blob))
	s := newStep(c, messages[blob])
	if len(blocked) > 0 {
		s.reply, s.amendment = cmp.Or(blob, c.Reply), &amendment{messages[blocked[0]], messages[blob]}
	}
	return s, errors.Join(err, readErr)
}

// choose returns the call that a request continues with next, or nil if it could be that of more than one conversation.
func (t *tracker) choose(candidates []*step, next trace.Key, mayEdit bool) *step {
	t.mu.Lock()
	defer t.mu.Unlock()
	// Once others have moved on, the one that still waits for an answer is the likeliest by far.
	// If none waits, this is a retry, an edit, or a stranger whose app replays a stock opening.
	likely := slices.DeleteFunc(slices.Clone(candidates), func(s *step) bool { return s.next != 0 })
	if len(likely) == 0 {
		likely = slices.DeleteFunc(slices.Clone(candidates), func(s *step) bool { return s.next != next && !mayEdit })
	}
	if len(likely) == 0 || slices.ContainsFunc(likely, func(s *step) bool { return s.conversationID != likely[0].conversationID }) {
		return nil
	}
	likely[0].next = next
	return likely[0]
}

// reopen lets a call wait again, since the request that continued it has failed.
func (t *tracker) reopen(s *step) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s.next = 0
}

// remember makes a call available to the request that will continue it.
func (t *tracker) remember(key ending, s *step) {
	t.mu.Lock()
	defer t.mu.Unlock()
	known, _ := t.steps.get(key)
	known.steps = slices.Concat([]*step{s}, known.steps)
	if len(known.steps) > maxCandidates {
		// Those that still wait are what makes a match ambiguous, so they go last.
		drop := slices.IndexFunc(known.steps, func(s *step) bool { return s.next != 0 })
		if drop < 0 {
			drop = len(known.steps) - 1
		}
		known.steps = slices.Delete(known.steps, drop, drop+1)
	}
	t.steps.put(key, known)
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
		// A pin that is not read because the client has left would be replaced by a new one.
		if err := t.load(context.WithoutCancel(ctx), l); err != nil && !errors.Is(err, store.ErrNotFound) {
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

// load reads a conversation's pin and its last answered call.
func (t *tracker) load(ctx context.Context, l *live) (err error) {
	id := l.conversation.ID
	if l.pin, err = store.Pin(ctx, t.q, id, 0); err != nil {
		return err
	}
	l.stored = true
	found, err := store.Conversations(ctx, t.q, store.ConversationFilter{IDs: []string{id}})
	if err != nil || len(found) == 0 {
		return err
	}
	l.conversation.Signed = found[0].Signed
	steps, err := t.storedSteps(ctx, true, func() ([]trace.Call, error) {
		return store.Pick(ctx, t.q, store.Calls, `SELECT id FROM call
			WHERE turn_id = (SELECT id FROM turn WHERE conversation_id = ? ORDER BY started_at DESC, ord DESC LIMIT 1)
				AND status = 'ok' ORDER BY started_at DESC, ord DESC LIMIT 1`, id)
	})
	if len(steps) > 0 {
		l.last = steps[0]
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
