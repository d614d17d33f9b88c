package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"whet/internal/trace"
)

// Litter is text that only forgotten rows referred to. These flags say where the file may hold some.
const (
	litterInBlobs     Flag = "litter_in_blobs"
	litterInFreePages Flag = "litter_in_free_pages"
)

const erasures Counter = "erasures"

// NoteErasure belongs in every transaction that deletes blobs or nodes: a running proxy must stop referring to them.
func (tx *Tx) NoteErasure(ctx context.Context) error {
	_, err := tx.Increase(ctx, erasures, 1)
	return err
}

// Erasure returns a number that NoteErasure changes.
func Erasure(ctx context.Context, q Querier) (int64, error) { return Count(ctx, q, erasures) }

// HasLitter reports whether the file may hold text that only forgotten rows referred to.
func HasLitter(ctx context.Context, q Querier) (bool, error) {
	return Value[bool](ctx, q, "SELECT EXISTS (SELECT 1 FROM flag WHERE name IN (?, ?))",
		string(litterInBlobs), string(litterInFreePages))
}

// NoteLitter belongs in every transaction that leaves forgotten text in blobs, so that a crash only delays its erasure.
func (tx *Tx) NoteLitter(ctx context.Context) error {
	return tx.SetFlag(ctx, litterInBlobs)
}

// NoteCollected belongs in the transaction that deletes the unused blobs. Their text stays in the file until Compact.
func (tx *Tx) NoteCollected(ctx context.Context) error {
	return tx.Run(ctx, "UPDATE OR REPLACE flag SET name = ? WHERE name = ?",
		string(litterInFreePages), string(litterInBlobs))
}

// lossForgotten is the loss of a call that goes on with a forgotten conversation, and so may repeat its text.
const lossForgotten = "the conversation was forgotten; clear its history and give it a new name"

// Forget keeps the named conversations, turns or users out from now on. For a user, that is what they said until now.
func (tx *Tx) Forget(ctx context.Context, noun string, names []string) (err error) {
	for _, name := range names {
		err = errors.Join(err, tx.Run(ctx, `INSERT OR REPLACE INTO forgotten (name, at) VALUES (?, ?)`,
			trace.HashID(noun, name), time.Now().UnixMilli()))
	}
	return err
}

// ForgetEndings keeps out what goes on from conversations that have no name. Only their history tells them, so a hash of
// it is kept, with that of its last reply. An ending that another conversation shares, such as a stock greeting, is left.
func (tx *Tx) ForgetEndings(ctx context.Context, conversations []string) error {
	last, err := Pick(ctx, tx, Calls, `SELECT own.id FROM conversation c CROSS JOIN call own ON own.id = (
			SELECT k.id FROM turn t CROSS JOIN call k ON k.turn_id = t.id
			WHERE t.conversation_id = c.id AND k.match IS NOT NULL ORDER BY k.started_at DESC, k.ord DESC LIMIT 1)
		WHERE c.id IN (SELECT value FROM json_each(?1)) AND c.key = '' AND NOT EXISTS (SELECT 1 FROM call other
			WHERE other.match IS NOT NULL AND other.reply_key = own.reply_key AND other.input = own.input
				AND other.agent = own.agent AND other.conversation_id NOT IN (SELECT value FROM json_each(?1)))`,
		List(conversations))
	for _, c := range last {
		err = errors.Join(err, tx.Forget(ctx, "ending", []string{ending(c.Agent, c.Input, c.Match.Reply)}))
	}
	return err
}

func ending(agent string, history trace.Hash, reply trace.Key) string {
	return fmt.Sprint(agent, " ", history, " ", reply)
}

// continued returns the ending that each conversation goes on from, for those that b opens in the middle and without a name.
func continued(b *trace.Batch) map[string]string {
	opened, nodes, endings := map[string]time.Time{}, map[trace.Hash]trace.Node{}, map[string]string{}
	for _, c := range b.Conversations {
		if c.Source == trace.SourceProxy && c.Key == "" {
			opened[c.ID] = c.StartedAt
		}
	}
	for _, n := range b.Nodes {
		nodes[n.ID] = n
	}
	for _, c := range b.Calls {
		// The proxy starts such a call's node with the reply that it follows up.
		node, tail := nodes[c.Input], c.Match.Tail
		if at, ok := opened[c.ConversationID]; ok && at.Equal(c.StartedAt) && !node.Parent.IsZero() && len(node.Blobs) <= len(tail) {
			endings[c.ConversationID] = ending(c.Agent, node.Parent, tail[len(tail)-len(node.Blobs)])
		}
	}
	return endings
}

// dropForgotten removes from b every conversation that was forgotten, or that a forgotten user spoke in, and
// such a user's events. What the proxy has seen of such a conversation since is counted as lost.
func (tx *Tx) dropForgotten(ctx context.Context, b *trace.Batch) error {
	some, err := Value[bool](ctx, tx, "SELECT EXISTS (SELECT 1 FROM forgotten)")
	if err != nil || !some {
		return err
	}
	listed := func(noun, name string, since time.Time) bool {
		found, failure := Value[bool](ctx, tx, "SELECT count(*) > 0 FROM forgotten WHERE name = ? AND at >= ?",
			trace.HashID(noun, name), since.UnixMilli())
		err = errors.Join(err, failure)
		return found
	}
	gone := map[string]bool{}
	isGone := func(id string) bool {
		if _, known := gone[id]; !known {
			gone[id] = id != "" && listed("conversation", id, time.Time{})
		}
		return gone[id]
	}
	var found []string
	for _, c := range b.Conversations {
		if c.Untimed { // its time is only its file's
			c.StartedAt = time.Time{}
		}
		if c.User != "" && listed("user", c.User, c.StartedAt) {
			found = append(found, c.ID)
		}
	}
	for _, t := range b.Turns {
		if listed("turn", t.ID, time.Time{}) || t.User != "" && listed("user", t.User, t.StartedAt) {
			found = append(found, t.ConversationID)
		}
	}
	resumed := map[string]bool{}
	for id, name := range continued(b) {
		if resumed[id] = listed("ending", name, time.Time{}); resumed[id] {
			found = append(found, id)
		}
	}
	before := b.Rows()
	b.Events = slices.DeleteFunc(b.Events, func(e trace.Event) bool {
		user := e.Meta.User()
		theirs := user != "" && listed("user", user, e.At)
		if theirs && e.ConversationID != "" {
			found = append(found, e.ConversationID)
		}
		return theirs
	})
	err = errors.Join(err, tx.Forget(ctx, "conversation", found))
	for _, c := range b.Calls {
		if c.Source != trace.SourceProxy || !isGone(c.ConversationID) {
			continue
		}
		if resumed[c.ConversationID] || !listed("conversation", c.ConversationID, c.StartedAt) {
			err = errors.Join(err, tx.AddLoss(ctx, lossForgotten, 1))
		}
		if c.Match.Reply != 0 { // or it would be recorded again once the proxy no longer knows it
			err = errors.Join(err, tx.Forget(ctx, "ending", []string{ending(c.Agent, c.Input, c.Match.Reply)}))
		}
	}
	b.Conversations = slices.DeleteFunc(b.Conversations, func(c trace.Conversation) bool { return isGone(c.ID) })
	b.Readings = slices.DeleteFunc(b.Readings, func(r trace.Reading) bool { return isGone(r.ConversationID) })
	b.Pins = slices.DeleteFunc(b.Pins, func(p trace.Pin) bool { return isGone(p.ConversationID) })
	b.Turns = slices.DeleteFunc(b.Turns, func(t trace.Turn) bool { return isGone(t.ConversationID) })
	b.Calls = slices.DeleteFunc(b.Calls, func(c trace.Call) bool { return isGone(c.ConversationID) })
	b.ToolCalls = slices.DeleteFunc(b.ToolCalls, func(t trace.ToolCall) bool { return isGone(t.ConversationID) })
	b.Events = slices.DeleteFunc(b.Events, func(e trace.Event) bool { return isGone(e.ConversationID) })
	b.Signals = slices.DeleteFunc(b.Signals, func(s trace.Signal) bool { return isGone(s.ConversationID) })
	if b.Rows() < before { // its blobs may be shared with rows that are still to come, so they are collected afterwards
		err = errors.Join(err, tx.NoteLitter(ctx))
	}
	return err
}
