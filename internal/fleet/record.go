// Package fleet runs the loop across machines, on Kafka.
//
// Every role keeps an ordinary workspace. A gateway's is its spool, and a worker's is
// its memory of recent conversations, so the same code records, detects and renders
// as on one machine. Writing a record twice changes nothing, so delivery need only be at least once.
package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"whet/internal/detect"
	"whet/internal/prove/trial"
	"whet/internal/store"
	"whet/internal/trace"
)

// Schema is the version of the records. Within a version, fields are only added.
const Schema = 1

// Record is the value of a message on the raw and the alerts topics. docs/fleet.md describes it.
type Record struct {
	Schema         int    `json:"schema"`
	Agent          string `json:"agent"`
	ConversationID string `json:"conversation_id"`
	// Rows is what is new in the conversation, and Messages the text that they refer to by hash.
	Rows     *trace.Batch                 `json:"rows,omitempty"`
	Messages map[trace.Hash]trace.Message `json:"messages,omitempty"`
	Steps    []detect.Step                `json:"steps,omitempty"`
	Reports  []trial.Report               `json:"reports,omitempty"`
	Alert    *Alert                       `json:"alert,omitempty"`
	Piece    *Piece                       `json:"piece,omitempty"`
}

// Alert is what a Flink job found.
type Alert struct {
	Kind string `json:"kind"`
	// Step is the step at which it showed.
	Step    detect.Step `json:"step"`
	Cause   string      `json:"cause"`
	Summary string      `json:"summary"`
}

// signal has the id that the embedded detector gives the same finding, so the two are one.
func (a *Alert) signal(r Record) trace.Signal {
	s := trace.Signal{ID: trace.SignalID(trace.SourceDetector, a.Kind, a.Step.ID), Agent: r.Agent, ConversationID: r.ConversationID,
		TurnID: a.Step.TurnID, CallID: a.Step.CallID, At: time.UnixMilli(a.Step.At), Source: "flink", Kind: a.Kind, Severity: trace.Warning,
		Evidence: a.Summary, Detail: trace.Detail{Subject: a.Step.Name, Cause: a.Cause, Summary: a.Summary}}
	if a.Step.Type == detect.StepTool {
		s.ToolCallID = a.Step.ID
	}
	return s
}

// Piece is a part of the JSON of a record that is too large for one message.
type Piece struct {
	ID    string `json:"id"`
	Index int    `json:"index"`
	Count int    `json:"count"`
	Data  []byte `json:"data"`
}

const (
	// maxValue stays below the megabyte that a broker takes by default, also once a piece is in base64.
	maxValue = 600 << 10
	maxSteps = 1000
)

// encode returns the values that carry r.
func (r Record) encode() ([][]byte, error) {
	r.Schema = Schema
	data, err := json.Marshal(r)
	if err != nil || len(data) <= maxValue {
		return [][]byte{data}, err
	}
	head, steps := Record{Schema: Schema, Agent: r.Agent, ConversationID: r.ConversationID}, r.Steps
	r.Steps = nil // Flink reads them, and cannot join pieces
	if data, err = json.Marshal(r); err != nil {
		return nil, err
	}
	var records []Record
	id, count := trace.HashID(string(data)), (len(data)+maxValue-1)/maxValue
	for part := range slices.Chunk(data, maxValue) {
		piece := head
		piece.Piece = &Piece{id, len(records), count, part}
		records = append(records, piece)
	}
	for head.Steps = range slices.Chunk(steps, maxSteps) {
		records = append(records, head)
	}
	values := make([][]byte, len(records))
	for i := 0; i < len(records) && err == nil; i++ {
		values[i], err = json.Marshal(records[i])
	}
	return values, err
}

// errBadRecord marks a record that no retry can help.
var errBadRecord = errors.New("bad record")

func decode(value []byte) (r Record, err error) {
	switch err := json.Unmarshal(value, &r); {
	case err != nil:
		return r, fmt.Errorf("%w: %w", errBadRecord, err)
	case r.Schema != Schema:
		return r, fmt.Errorf("%w: its schema is %d, and this release reads %d", errBadRecord, r.Schema, Schema)
	case r.Agent == "":
		return r, fmt.Errorf("%w: it names no agent", errBadRecord)
	case r.Piece != nil && (r.Piece.Index < 0 || r.Piece.Index >= r.Piece.Count || len(r.Piece.Data) == 0):
		return r, fmt.Errorf("%w: its piece is out of range", errBadRecord)
	case r.Alert != nil && (r.Alert.Kind == "" || r.Alert.Step.ID == ""):
		return r, fmt.Errorf("%w: its alert has no kind or no step", errBadRecord)
	case r.Rows != nil && slices.ContainsFunc(r.Rows.ToolCalls, func(t trace.ToolCall) bool { return t.Request.Blob.IsZero() }),
		r.Rows != nil && slices.ContainsFunc(r.Rows.Nodes, func(n trace.Node) bool { return n.ID.IsZero() }):
		return r, fmt.Errorf("%w: a row lacks its hash", errBadRecord)
	}
	return r, nil
}

// join stores a piece, and returns the whole record once it has them all.
func (p *Piece) join(ctx context.Context, tx *store.Tx) (whole Record, complete bool, err error) {
	if err := tx.Run(ctx, `INSERT OR IGNORE INTO fleet_piece (id, n, at, data) VALUES (?, ?, ?, ?)`,
		p.ID, p.Index, time.Now().UnixMilli(), p.Data); err != nil {
		return whole, false, err
	}
	if n, err := store.Value[int](ctx, tx, "SELECT count(*) FROM fleet_piece WHERE id = ?", p.ID); err != nil || n < p.Count {
		return whole, false, err
	}
	parts, err := store.Column[[]byte](ctx, tx, "SELECT data FROM fleet_piece WHERE id = ? ORDER BY n", p.ID)
	// A gateway that died halfway leaves pieces that are never completed.
	if err := errors.Join(err, tx.Run(ctx, "DELETE FROM fleet_piece WHERE id = ? OR at < ?", p.ID, time.Now().Add(-time.Hour).UnixMilli())); err != nil {
		return whole, false, err
	}
	whole, err = decode(slices.Concat(parts...))
	return whole, err == nil, err
}

// batch returns the record's rows with their text.
func (r Record) batch() *trace.Batch {
	b := &trace.Batch{}
	if r.Rows != nil {
		b.Append(r.Rows)
	}
	for hash, m := range r.Messages {
		b.Add(trace.Blob{Hash: hash, Data: trace.NewBlob(m).Data})
	}
	return b
}
