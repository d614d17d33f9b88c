package export

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"path/filepath"
	"strings"

	"whet/internal/store"
	"whet/internal/trace"
)

// archived lists the views in an archive. Each has a query for the agent, day and id of its rows
// that changed after a point in the sequence, and the order in which the fullest copy of a row comes first.
var archived = []struct{ view, changed, fullest string }{
	{"conversations", "SELECT agent, started_at, id FROM conversation WHERE seq > ?1", "outcome IS NULL, ended_at DESC"},
	{"turns", "SELECT t.agent, t.started_at, t.id" + turnsOfConversations + bothChanged, "calls DESC, tool_calls DESC"},
	{"calls", "SELECT t.agent, x.started_at, x.id" + changedIn("call"), "output_tokens DESC NULLS LAST"},
	{"tool_calls", "SELECT t.agent, t.started_at, x.id" + changedIn("tool_call"), "result IS NULL"},
	{"events", "SELECT agent, at, id FROM event WHERE seq > ?1", "id"},
}

const (
	turnsOfConversations = " FROM conversation c CROSS JOIN turn t ON t.conversation_id = c.id"
	bothChanged          = " WHERE c.seq > ?1 AND t.seq > ?1"
)

// changedIn selects the changed rows x of a table. They are reached through their conversations, which have the index by sequence.
func changedIn(table string) string {
	return turnsOfConversations + " CROSS JOIN " + table + " x ON x.turn_id = t.id" + bothChanged + " AND x.seq > ?1"
}

// Append adds to an archive, partitioned by agent and date, the rows that changed after a point in the sequence.
// Files are only ever added, so any number of writers may share it. Its DuckDB views count each row once.
func Append(ctx context.Context, st *store.Store, out string, after int64) error {
	j := &job{Options: Options{Out: out}, ctx: ctx, st: st}
	part := "part-" + trace.NewID()
	for _, a := range archived {
		type partition struct{ agent, date, ids string }
		partitions, err := store.All(ctx, st, func(p *partition) []any { return []any{&p.agent, &p.date, &p.ids} },
			`WITH changed(agent, at, id) AS (`+a.changed+`)
			SELECT agent, date(at / 1000, 'unixepoch'), json_group_array(id) FROM changed GROUP BY 1, 2`, after)
		if err != nil {
			return err
		}
		for _, p := range partitions {
			folder := filepath.Join("agent="+strings.ReplaceAll(url.QueryEscape(p.agent), "+", "%20"), "date="+p.date)
			if err := j.appendParquet(filepath.Join(a.view, folder, part+".parquet"), a.view, p.ids); err != nil {
				return err
			}
			switch name := filepath.Join("jsonl", folder, part); a.view {
			case "conversations":
				err = j.appendJSONL(name+".jsonl", p.ids)
			case "events":
				err = j.appendLooseEvents(name+"-events.jsonl", p.ids)
			}
			if err != nil {
				return err
			}
		}
	}
	if len(j.files) == 0 {
		return nil
	}
	return j.duckViews(true)
}

func (j *job) appendParquet(name, viewName, ids string) error {
	v, err := j.newView(viewName)
	v.narrow(byID, ids)
	if err != nil {
		return err
	}
	return j.parquetFile(name, v)
}

func (j *job) appendJSONL(name, list string) error {
	var ids []string
	if err := json.Unmarshal([]byte(list), &ids); err != nil {
		return err
	}
	return j.create(name, func(w *bufio.Writer, _ func()) (err error) {
		a := j.archiver(w)
		for _, id := range ids {
			if err := a.conversation(id); err != nil && !errors.Is(err, store.ErrNotFound) {
				return err
			}
		}
		return nil
	})
}

// appendLooseEvents writes those of the events that no conversation's line carries.
func (j *job) appendLooseEvents(name, ids string) error {
	events, err := store.Pick(j.ctx, j.st, store.Events, `SELECT id FROM event
		WHERE id IN (SELECT value FROM json_each(?)) AND +conversation_id = '' ORDER BY at, ord, id`, ids)
	if err != nil || len(events) == 0 {
		return err
	}
	return j.create(name, func(w *bufio.Writer, _ func()) error {
		return j.archiver(w).remarks(trace.Batch{}, events, nil)
	})
}
