package export

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"time"

	"whet/internal/store"
	"whet/internal/trace"
)

// lineRows is how many events or signals share a line.
const lineRows = 2000

// writeJSONL files each conversation under the day on which it began, and what has no conversation under its own day.
// Whole days are written, so that a later export replaces a file with no less.
func writeJSONL(j *job) error {
	const day = int64(24 * time.Hour / time.Millisecond)
	// SQLite rounds towards zero, so before 1970 a plain division would give the following day.
	days, err := store.Column[int64](j.ctx, j.st, `SELECT DISTINCT at - (at % ?3 + ?3) % ?3 FROM (
			SELECT started_at AS at, agent FROM conversation WHERE ended_at >= ?2
			UNION ALL SELECT at, agent FROM event WHERE conversation_id = '' AND at >= ?2
			UNION ALL SELECT at, agent FROM signal WHERE conversation_id = '' AND at >= ?2 AND source <> 'detector')
		WHERE ?1 IN ('', agent) ORDER BY 1`, j.Agent, j.Since.UnixMilli(), day)
	for _, start := range days {
		name := filepath.Join("date="+time.UnixMilli(start).UTC().Format(time.DateOnly), "conversations.jsonl")
		err = j.create(name, func(w *bufio.Writer, wrote func()) error {
			a := j.archiver(w)
			conversations, err := store.Pick(j.ctx, j.st, store.Conversations, `SELECT id FROM conversation
				WHERE agent IN (SELECT agent FROM sources WHERE ?1 IN ('', agent))
				AND ended_at >= ?2 AND started_at >= ?2 AND started_at < ?3 ORDER BY started_at, id`,
				j.Agent, start, start+day)
			for i := 0; err == nil && i < len(conversations); i++ {
				err = a.conversation(conversations[i].ID)
				wrote()
			}
			return errors.Join(err, a.loose(start, start+day))
		})
		if err != nil {
			break
		}
	}
	return err
}

// archiver writes the lines that `whet import` reads back.
type archiver struct {
	*job
	out   *json.Encoder
	lines *longest
}

func (j *job) archiver(w io.Writer) archiver {
	a := archiver{job: j, lines: &longest{Writer: w}}
	a.out = json.NewEncoder(trace.JSONWriter{Writer: a.lines})
	a.out.SetEscapeHTML(false)
	return a
}

// longest notes the size of the largest write. An Encoder makes one for each line.
type longest struct {
	io.Writer
	size int
}

func (l *longest) Write(p []byte) (int, error) {
	l.size = max(l.size, len(p))
	return l.Writer.Write(p)
}

func (a archiver) conversation(id string) error {
	c, err := store.Conversation(a.ctx, a.st, id)
	if err != nil {
		return err
	}
	b := trace.Batch{Conversations: []trace.Conversation{c}, Turns: c.Turns}
	seen := map[trace.Hash]bool{{}: true} // the zero hash ends a history
	for _, t := range c.Turns {
		for _, call := range t.Calls {
			var nodes []trace.Node
			for id := call.Input; !seen[id]; id = nodes[len(nodes)-1].Parent {
				node, err := store.One(a.ctx, a.st, func(n *trace.Node) []any { return []any{&n.ID, &n.Parent, &n.Blobs} },
					"SELECT id, parent, blobs FROM nodes WHERE id = ?", id)
				if errors.Is(err, store.ErrNotFound) { // it was pruned
					break
				} else if err != nil {
					return err
				}
				nodes = append(nodes, node)
				seen[id] = true
			}
			slices.Reverse(nodes)
			b.Nodes = append(b.Nodes, nodes...)
			b.Calls = append(b.Calls, call)
			b.ToolCalls = append(b.ToolCalls, call.ToolCalls...)
		}
	}
	signals, signalsErr := store.Signals(a.ctx, a.st, store.SignalFilter{ConversationID: id})
	events, err := store.Events(a.ctx, a.st, store.EventFilter{ConversationID: id})
	if err := errors.Join(signalsErr, err); err != nil {
		return err
	}
	a.lines.size = 0
	if err = a.remarks(b, events, signals); a.lines.size > trace.MaxRecord && a.Warn != nil {
		a.Warn(fmt.Sprintf("conversation %s takes a line of %d MB, and `whet import` reads up to %d; `whet backup` keeps it whole",
			id, a.lines.size>>20, trace.MaxRecord>>20))
	}
	return err
}

// loose writes the events and signals of a stretch of time that have no conversation.
func (a archiver) loose(from, to int64) error {
	const within = " WHERE conversation_id = '' AND ? IN ('', agent) AND at >= ? AND at < ? ORDER BY at, "
	signals, signalsErr := store.Pick(a.ctx, a.st, store.Signals, "SELECT id FROM signal"+within+"id", a.Agent, from, to)
	events, err := store.Pick(a.ctx, a.st, store.Events, "SELECT id FROM event"+within+"ord, id", a.Agent, from, to)
	if err := errors.Join(signalsErr, err); err != nil {
		return err
	}
	return a.remarks(trace.Batch{}, events, signals)
}

// remarks writes b with events and signals. Detectors will find their own signals again.
func (a archiver) remarks(b trace.Batch, events []trace.Event, signals []trace.Signal) (err error) {
	signals = slices.DeleteFunc(signals, func(s trace.Signal) bool { return s.Source == trace.SourceDetector })
	for err == nil && b.Rows()+len(events)+len(signals) > 0 {
		n := min(len(events), lineRows)
		m := min(len(signals), lineRows)
		b.Events = events[:n]
		b.Signals = signals[:m]
		events = events[n:]
		signals = signals[m:]
		line := trace.Archive{Version: trace.ArchiveVersion, Batch: b}
		var hashes trace.Hashes
		b.EachHash(func(h *trace.Hash) { hashes = append(hashes, *h) })
		if line.Messages, err = store.Messages(a.ctx, a.st, hashes); err == nil {
			delete(line.Messages, trace.Hash{})
			err = a.out.Encode(line)
		}
		b = trace.Batch{}
	}
	return err
}
