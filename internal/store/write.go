package store

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"whet/internal/trace"
)

// Added counts the rows that a write found to be new.
type Added struct {
	Conversations int `json:"conversations"`
	Turns         int `json:"turns"`
	Calls         int `json:"calls"`
	ToolCalls     int `json:"tool_calls"`
	Events        int `json:"events"`
}

// Add adds other to a.
func (a *Added) Add(other Added) {
	a.Conversations += other.Conversations
	a.Turns += other.Turns
	a.Calls += other.Calls
	a.ToolCalls += other.ToolCalls
	a.Events += other.Events
}

// Write stores a batch in a transaction of its own.
func (s *Store) Write(ctx context.Context, b *trace.Batch) (added Added, err error) {
	Compress(b)
	err = s.Update(ctx, func(tx *Tx) (err error) {
		added, err = tx.Put(ctx, b)
		return err
	})
	return added, err
}

// Put stores a batch, which it may alter. A row that is already stored only
// gains what it lacked. Whatever does change takes a new sequence number, and
// so do its turn and its conversation.
func (tx *Tx) Put(ctx context.Context, b *trace.Batch) (Added, error) {
	if err := errors.Join(tx.join(ctx, b), tx.dropForgotten(ctx, b)); err != nil {
		return Added{}, err
	}
	seq, err := tx.NextSeq(ctx)
	if err != nil {
		return Added{}, err
	}
	tx.rows += b.Rows()
	w := &writer{ctx: ctx, tx: tx, seq: seq, stamped: map[string]bool{}, texts: map[string]trace.Hash{}}
	for _, blob := range b.Blobs {
		if w.err == nil {
			w.err = tx.putBlob(ctx, blob)
		}
	}
	for _, n := range b.Nodes {
		w.exec("INSERT OR IGNORE INTO nodes (id, parent, blobs) VALUES (?, ?, ?)", n.ID, n.Parent, n.Blobs)
	}
	for _, a := range b.Aliases {
		w.exec("INSERT OR REPLACE INTO aliases (name, target) VALUES (?, ?)", a.Name, a.Target)
	}
	each(b.Conversations, w.conversation)
	each(b.Pins, w.pin)
	each(b.Turns, w.turn)
	each(b.Calls, w.call)
	each(b.ToolCalls, w.toolCall)
	w.supersede(b.Calls)
	each(b.Events, w.event)
	each(b.Signals, w.signal)
	each(b.Readings, w.reading)
	if w.err != nil {
		return Added{}, fmt.Errorf("store captured rows: %w", w.err)
	}
	return w.added, nil
}

func each[T any](rows []T, fn func(*T)) {
	for i := range rows {
		fn(&rows[i])
	}
}

// writer writes one batch. After an error it does nothing more.
type writer struct {
	ctx   context.Context
	tx    *Tx
	seq   int64
	err   error
	added Added

	stamped map[string]bool       // the turns and conversations that already have seq
	texts   map[string]trace.Hash // the texts already stored
}

// exec reports whether the statement changed a row.
func (w *writer) exec(query string, args ...any) bool {
	if w.err != nil {
		return false
	}
	var n int64
	n, w.err = w.tx.Exec(w.ctx, query, args...)
	return n > 0
}

func (w *writer) text(s string) trace.Hash {
	h, ok := w.texts[s]
	if !ok && w.err == nil {
		h, w.err = w.tx.PutText(w.ctx, s)
		w.texts[s] = h
	}
	return h
}

// touch gives a turn and its conversation the batch's sequence number, so that stages read them again.
func (w *writer) touch(conversationID, turnID string) {
	if turnID != "" && !w.stamped[turnID] {
		w.stamped[turnID] = true
		w.exec("UPDATE turn SET seq = ? WHERE id = ?", w.seq, turnID)
	}
	if conversationID != "" && !w.stamped[conversationID] {
		w.stamped[conversationID] = true
		w.exec("UPDATE conversation SET seq = ? WHERE id = ?", w.seq, conversationID)
	}
}

func (w *writer) conversation(c *trace.Conversation) {
	start := c.StartedAt.UnixMilli()
	end := max(c.StartedAt.UnixMilli(), c.EndedAt.UnixMilli())
	if w.exec(`INSERT OR IGNORE INTO conversation (id, agent, key, user, source, stream, started_at, ended_at, untimed,
		signed, outcome, meta, seq, task) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		c.ID, c.Agent, c.Key, c.User, c.Source, c.Stream, start, end, c.Untimed, c.Signed, c.Outcome, string(c.Meta),
		w.seq, cmp.Or(c.Task, c.Meta.Task())) {
		w.added.Conversations++
		w.stamped[c.ID] = true
		return
	}
	if c.Task != "" &&
		w.exec("UPDATE conversation SET task = ?2, seq = ?3 WHERE id = ?1 AND task <> ?2", c.ID, c.Task, w.seq) {
		w.stamped[c.ID] = true
	}
	// An untimed log is dated by its file, which says nothing new when the file is touched.
	if w.exec(`UPDATE conversation SET signed = max(signed, ?5), outcome = coalesce(?6, outcome), seq = ?7,
			started_at = iif(?4, started_at, min(started_at, ?2)), ended_at = iif(?4, ended_at, max(ended_at, ?3))
		WHERE id = ?1 AND (NOT ?4 AND (started_at > ?2 OR ended_at < ?3) OR signed < ?5 OR outcome IS NOT coalesce(?6, outcome))`,
		c.ID, start, end, c.Untimed, c.Signed, c.Outcome, w.seq) {
		w.stamped[c.ID] = true
	}
}

// turn, like call and toolCall, tries its statements in order until one changes a row.
func (w *writer) turn(t *trace.Turn) {
	if task := t.Meta.Task(); task != "" { // whichever turn first names one
		w.exec("UPDATE conversation SET task = ?, seq = ? WHERE id = ? AND task = ''", task, w.seq, t.ConversationID)
	}
	switch {
	case w.exec(`INSERT OR IGNORE INTO turn (id, conversation_id, agent, user, subagent, started_at, ord, opening,
		query, sensitive, withheld, meta, seq) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		t.ID, t.ConversationID, t.Agent,
		t.User, t.Subagent, t.StartedAt.UnixMilli(), t.Ord, t.Opening, t.Query, t.Sensitive,
		t.Withheld(), string(t.Meta), w.seq):
		w.added.Turns++
	case w.exec(`UPDATE turn SET sensitive = max(sensitive, ?4), withheld = max(withheld, ?6), seq = ?5,
			query = iif(length(?2) > ifnull(length(opening), 0), ?3, query),
			opening = iif(length(?2) > ifnull(length(opening), 0), ?2, opening)
		WHERE id = ?1 AND (sensitive < ?4 OR withheld < ?6 OR length(?2) > ifnull(length(opening), 0))`,
		t.ID, t.Opening, t.Query, t.Sensitive, w.seq, t.Withheld()):
	default:
		return
	}
	w.stamped[t.ID] = true
	w.touch(t.ConversationID, "")
}

func (w *writer) call(c *trace.Call) {
	u := c.Usage
	switch {
	case w.exec(`INSERT OR IGNORE INTO call (id, conversation_id, turn_id, agent, source, dialect, model, response_id,
		status, http_status, finish_reason, started_at, ord, latency_ms, input_tokens, cache_read_tokens,
		cache_write_tokens, output_tokens, cost_usd, meta, system, tools, params, input, reply, delivered, error, pin,
		partial, reply_key, match, seq)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		c.ID, c.ConversationID, c.TurnID, c.Agent, c.Source, c.Dialect, c.Model, c.ResponseID, string(c.Status), c.HTTPStatus,
		c.FinishReason, c.StartedAt.UnixMilli(), c.Ord, c.LatencyMS, u.Input, u.CacheRead, u.CacheWrite, u.Output, c.CostUSD,
		string(c.Meta), c.System, c.Tools, c.Params, c.Input, c.Reply, c.Delivered, c.Error, c.Pin, c.Partial,
		int64(c.Match.Reply), packMatch(c.Match), w.seq):
		w.added.Calls++
	// A transcript that was read in the middle of a reply has more of that reply when it is read again.
	case c.Dialect == "" && w.exec(`UPDATE call SET reply = ?3, reply_key = ?4, finish_reason = ?5, latency_ms = ?6, input_tokens = ?7,
			cache_read_tokens = ?8, cache_write_tokens = ?9, output_tokens = ?10, cost_usd = ?11, seq = ?12
		WHERE id = ?1 AND source = ?2 AND (ifnull(?10, 0) > ifnull(output_tokens, 0)
			OR ?10 IS output_tokens AND ifnull(?6, 0) >= ifnull(latency_ms, 0) AND reply_key <> ?4)`,
		c.ID, c.Source, c.Reply, int64(c.Match.Reply), c.FinishReason, c.LatencyMS, u.Input, u.CacheRead, u.CacheWrite, u.Output, c.CostUSD, w.seq):
	// Another source may know the usage that the first one lacked.
	case w.exec(`UPDATE call SET input_tokens = ?2, cache_read_tokens = ?3, cache_write_tokens = ?4, output_tokens = ?5,
			cost_usd = coalesce(cost_usd, ?6), seq = ?7
		WHERE id = ?1 AND output_tokens IS NULL AND ?5 IS NOT NULL`, c.ID, u.Input, u.CacheRead, u.CacheWrite, u.Output, c.CostUSD, w.seq):
	default:
		return
	}
	w.touch(c.ConversationID, c.TurnID)
}

func (w *writer) toolCall(t *trace.ToolCall) {
	switch {
	case w.exec(`INSERT OR IGNORE INTO tool_call (id, call_id, turn_id, conversation_id, agent, name, request,
		request_part, answer, answer_part, is_error, blocked, seq) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		t.ID, t.CallID, t.TurnID, t.ConversationID, t.Agent, t.Name, t.Request.Blob, t.Request.Index,
		t.Answer.Blob, t.Answer.Index, t.IsError, t.Blocked, w.seq):
		w.added.ToolCalls++
	case t.Answered() && w.exec(`UPDATE tool_call SET answer = ?, answer_part = ?, is_error = ?, blocked = ?, seq = ?
		WHERE id = ? AND answer IS NULL`, t.Answer.Blob, t.Answer.Index, t.IsError, t.Blocked, w.seq, t.ID):
	default:
		return
	}
	w.touch(t.ConversationID, t.TurnID)
}

func (w *writer) event(e *trace.Event) {
	// An event that brings no place of its own comes after those of the same instant, since many clocks give whole seconds.
	if w.exec(`INSERT OR IGNORE INTO event (id, agent, conversation_id, at, ord, kind, body, meta, seq)
		VALUES (?1, ?2, ?3, ?4, iif(?5 <> 0, ?5, ifnull((SELECT ord + 1 FROM event INDEXED BY event_conversation
			WHERE conversation_id = ?3 AND at = ?4 AND agent = ?2 ORDER BY ord DESC LIMIT 1), 0)), ?6, ?7, ?8, ?9)`,
		e.ID, e.Agent, e.ConversationID, e.At.UnixMilli(), e.Ord, e.Kind, e.Body, string(e.Meta), w.seq) {
		w.added.Events++
		w.touch(e.ConversationID, "")
	}
}

// packMatch lays out a Match's keys, but for Reply, which has a column. Only the proxy's calls have them.
func packMatch(m trace.Match) any {
	if m.Input == 0 {
		return nil
	}
	var b []byte
	for _, k := range append([]trace.Key{m.Input, m.Signature}, m.Tail...) {
		b = append(b, k.Bytes()...)
	}
	return b
}

type matchScanner trace.Match

func (m *matchScanner) Scan(src any) error {
	var keys []trace.Key
	for b, _ := src.([]byte); len(b) >= 8; b = b[8:] {
		keys = append(keys, trace.Key(binary.BigEndian.Uint64(b)))
	}
	if len(keys) >= 2 {
		m.Input, m.Signature, m.Tail = keys[0], keys[1], keys[2:]
	}
	return nil
}
