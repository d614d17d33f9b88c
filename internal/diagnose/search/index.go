// Package search finds turns and events by their words and, with an embedder, by their meaning.
package search

import (
	"context"
	"errors"
	"strings"
	"time"

	"whet/internal/embed"
	"whet/internal/store"
	"whet/internal/trace"
)

// maxToolText is how much of a tool's arguments and of its result is indexed.
const maxToolText = 2000

// lastPassage names the counter of passages. No number is used twice, so embedding can follow them.
const lastPassage = "index_passages"

// passage is a turn or an event.
type passage struct {
	n                         int64
	id, agent, conversationID string
	isEvent, sensitive        bool
	seq                       int64
	at                        time.Time
	text                      string
}

func turnPassages(ctx context.Context, q store.Querier, rest string, args ...any) ([]passage, error) {
	turns, err := store.Turns(ctx, q, rest, args...)
	if err != nil || len(turns) == 0 {
		return nil, err
	}
	err = store.Fill(ctx, q, turns)
	passages := make([]passage, len(turns))
	for i, t := range turns {
		said, done := []string{t.QueryText}, []string{}
		for _, c := range t.Calls {
			said = append(said, c.Message.Text(), c.ErrorText)
			for _, tool := range c.ToolCalls {
				done = append(done, tool.Name, trace.Clip(tool.Arguments, maxToolText), trace.Clip(tool.Result, maxToolText))
			}
		}
		passages[i] = passage{id: t.ID, agent: t.Agent, conversationID: t.ConversationID, sensitive: t.Sensitive, seq: t.Seq, at: t.StartedAt,
			text: strings.Join(append(said, done...), "\n")}
	}
	return passages, err
}

func eventPassages(ctx context.Context, q store.Querier, where string, args ...any) ([]passage, error) {
	return store.All(ctx, q, func(p *passage) []any {
		p.isEvent = true
		return []any{&p.id, &p.agent, &p.conversationID, &p.seq, store.Time(&p.at), &p.text}
	}, "SELECT id, agent, conversation_id, seq, at, kind || ' | ' || ifnull((SELECT whet_text(data) FROM blobs WHERE hash = body), '') FROM event "+where, args...)
}

// Index adds the words of what has changed. It runs behind the writer, so importing does not wait for it.
func Index(ctx context.Context, st *store.Store, progress func(passages int)) error {
	total := 0
	commit := func(passages []passage, err error) (func(*store.Tx) error, error) {
		total += len(passages)
		progress(total)
		return func(tx *store.Tx) error { return add(ctx, tx, passages) }, err
	}
	return errors.Join(
		st.Follow(ctx, "index", "conversation", 100, func(from, to int64) (func(*store.Tx) error, error) {
			return commit(turnPassages(ctx, st, `WHERE id IN (SELECT t.id FROM conversation c CROSS JOIN turn t INDEXED BY turn_changed ON t.conversation_id = c.id
				AND t.seq > (SELECT ifnull(max(seq), 0) FROM passage WHERE conversation_id = c.id AND is_event = 0) WHERE c.seq > ? AND c.seq <= ?)`, from, to))
		}),
		st.Follow(ctx, "index_events", "event", 2000, func(from, to int64) (func(*store.Tx) error, error) {
			return commit(eventPassages(ctx, st, "WHERE seq > ? AND seq <= ?", from, to))
		}))
}

// add writes the rows first and their words after, since FTS5 flushes its buffer whenever a statement with a trigger runs.
func add(ctx context.Context, tx *store.Tx, passages []passage) error {
	last, err := store.Cursor(ctx, tx, lastPassage)
	if err != nil {
		return err
	}
	if err := tx.Run(ctx, "DELETE FROM passage WHERE id IN (SELECT value FROM json_each(?))", store.List(idsOf(passages))); err != nil {
		return err
	}
	for i := range passages {
		last++
		p := &passages[i]
		p.n = last
		if err := tx.Run(ctx, "INSERT INTO passage VALUES (?, ?, ?, ?, ?, ?)", p.n, p.id, p.isEvent, p.agent, p.conversationID, p.seq); err != nil {
			return err
		}
	}
	for _, p := range passages {
		if err := tx.Run(ctx, "INSERT INTO passage_words (rowid, text) VALUES (?, ?)", p.n, spaced(p.text)); err != nil {
			return err
		}
	}
	return tx.SetCursor(ctx, lastPassage, last)
}

func idsOf(passages []passage) []string {
	ids := make([]string, len(passages))
	for i, p := range passages {
		ids[i] = p.id
	}
	return ids
}

// spaced makes each character of a script without spaces a word, so that any run of them can be found as a phrase.
func spaced(text string) string {
	unspaced := func(r rune) bool { return r >= 0x3040 && r <= 0x9FFF } // kana and Chinese characters
	if !strings.ContainsFunc(text, unspaced) {
		return text
	}
	var b strings.Builder
	for _, r := range text {
		if unspaced(r) {
			b.WriteString(" " + string(r) + " ")
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

const (
	embedBatch = 16
	// embeddedText is how much of a turn's start stands for its meaning.
	embeddedText = 400
)

// Embed gives vectors to the turns of some agents, the latest first, until more reports false.
// A sensitive turn is never sent to an endpoint.
func Embed(ctx context.Context, st *store.Store, e *embed.Embedder, agents []string, more func(done int) bool) error {
	last, err := store.Cursor(ctx, st, lastPassage)
	if err != nil {
		return err
	}
	done := 0
	goOn := func(added int) bool {
		done += added
		return more(done)
	}
	for _, agent := range agents {
		if !e.Allows(agent) {
			continue
		}
		if err := embedAgent(ctx, st, e, agent, last, goOn); err != nil {
			return err
		}
	}
	return nil
}

// embedAgent works back from the passage last to the agent's cursor, and moves the cursor once it gets there.
func embedAgent(ctx context.Context, st *store.Store, e *embed.Embedder, agent string, last int64, more func(added int) bool) error {
	cursors := "embed/" + trace.HashID(agent) + "/"
	floor, err := store.Cursor(ctx, st, cursors+e.Name)
	if err != nil || floor >= last || !more(0) {
		return err
	}
	for top := last; ; {
		rows, err := store.All(ctx, st, func(p *passage) []any { return []any{&p.n, &p.id} }, `
			SELECT n, id FROM passage p WHERE n > ? AND n <= ? AND agent = ? AND NOT is_event
				AND NOT EXISTS (SELECT 1 FROM passage_vector WHERE n = p.n AND model = ?) ORDER BY n DESC LIMIT ?`, floor, top, agent, e.Name, embedBatch)
		if err == nil && len(rows) > 0 {
			err = embedTurns(ctx, st, e, agent, rows)
		}
		if err != nil {
			return err
		}
		if len(rows) < embedBatch {
			break
		}
		if !more(len(rows)) {
			return nil
		}
		top = rows[len(rows)-1].n
	}
	return st.Update(ctx, func(tx *store.Tx) error { // a passage has one vector, so another model's cursor no longer holds
		return errors.Join(tx.Run(ctx, "DELETE FROM cursors WHERE name GLOB ?", cursors+"*"), tx.SetCursor(ctx, cursors+e.Name, last))
	})
}

func embedTurns(ctx context.Context, st *store.Store, e *embed.Embedder, agent string, rows []passage) error {
	loaded, err := load(ctx, st, idsOf(rows))
	if err != nil {
		return err
	}
	var ids, texts []string
	for _, row := range rows {
		if p := loaded[row.id]; strings.TrimSpace(p.text) != "" && (!p.sensitive || !e.Remote) {
			ids = append(ids, p.id)
			texts = append(texts, trace.Clip(trace.OneLine(p.text), embeddedText))
		}
	}
	vectors, err := e.Embed(ctx, agent, texts, ids...)
	if err != nil {
		return err
	}
	byID := map[string]embed.Vector{}
	for i, id := range ids {
		byID[id] = vectors[i]
	}
	return st.Update(ctx, func(tx *store.Tx) (err error) {
		for _, row := range rows { // one that was left out gets an empty vector, so that it is not tried again
			err = errors.Join(err, tx.Run(ctx, "INSERT OR REPLACE INTO passage_vector SELECT n, ?, ifnull(?, x'') FROM passage WHERE id = ?", e.Name, byID[row.id], row.id))
		}
		return err
	})
}

// load reads the text of passages, by id. Those that were erased are absent.
func load(ctx context.Context, q store.Querier, ids []string) (map[string]passage, error) {
	const byID = "WHERE id IN (SELECT value FROM json_each(?))"
	turns, turnsErr := turnPassages(ctx, q, byID, store.List(ids))
	events, err := eventPassages(ctx, q, byID, store.List(ids))
	loaded := map[string]passage{}
	for _, p := range append(turns, events...) {
		loaded[p.id] = p
	}
	return loaded, errors.Join(turnsErr, err)
}
