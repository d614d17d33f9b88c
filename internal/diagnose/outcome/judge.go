package outcome

import (
	"context"
	"errors"
	"slices"

	"whet/internal/config"
	"whet/internal/store"
	"whet/internal/trace"
)

// verdict is what contrast makes of one run.
type verdict struct {
	id, agent, task string
	failed          bool

	signals []trace.Signal
	finding string
	nearest string
	quoted  []string
}

// judge finds a failed run's peers, and keeps the latest that it has read.
type judge struct {
	q     store.Querier
	tools *toolbox
	runs  map[string]*Run
}

// load reads a conversation as a run. One that is too long has no calls and no end.
func load(ctx context.Context, q store.Querier, c trace.Conversation, effect func(string) config.Effect) (*Run, error) {
	turns, err := store.Turns(ctx, q, store.TurnFilter{ConversationID: c.ID, Limit: maxTurns + 1})
	if err == nil && len(turns) <= maxTurns {
		c.Turns, err = turns, store.Fill(ctx, q, turns)
	}
	if r := NewRun(c, effect); len(r.Actions) <= maxActions {
		return r, err
	}
	return &Run{ID: c.ID, Agent: c.Agent}, err
}

// read returns the runs that have calls. One that is known only by its outcome shows nothing of what passes.
func (j *judge) read(ctx context.Context, agent string, ids ...string) (runs []*Run, err error) {
	const kept = 200
	for _, id := range ids {
		r, ok := j.runs[id]
		if !ok {
			if r, err = load(ctx, j.q, trace.Conversation{ID: id, Agent: agent}, j.tools.effects(agent)); err != nil {
				return nil, err
			}
			if len(j.runs) >= kept {
				clear(j.runs)
			}
			j.runs[id] = r
		}
		if r.end.ID != "" {
			runs = append(runs, r)
		}
	}
	return runs, nil
}

func (j *judge) ofTask(ctx context.Context, v *verdict, failed bool) ([]*Run, error) {
	ids, err := store.Column[string](ctx, j.q, `SELECT conversation_id FROM run
		WHERE agent = ? AND task = ? AND failed = ? ORDER BY ended_at DESC, conversation_id DESC LIMIT ?`,
		v.agent, v.task, failed, maxPeers)
	if err != nil {
		return nil, err
	}
	return j.read(ctx, v.agent, ids...)
}

// similar looks among the latest passed runs of each record. The rarer a shared record, the more it counts.
func (j *judge) similar(ctx context.Context, run *Run) ([]*Run, error) {
	ids, err := store.Column[string](ctx, j.q, `WITH holders AS MATERIALIZED (
			SELECT (SELECT json_group_array(conversation_id) FROM (SELECT conversation_id FROM run_record
				WHERE record = mine.value AND failed = 0 ORDER BY ended_at DESC LIMIT ?2)) AS ids
			FROM json_each(?1) mine)
		SELECT value FROM holders, json_each(ids) GROUP BY value
		ORDER BY sum(1.0 / json_array_length(ids)) DESC, value LIMIT ?2`, store.List(recordKeys(run)), maxPeers)
	if err != nil {
		return nil, err
	}
	candidates, err := j.read(ctx, run.Agent, ids...)
	return Similar(run, candidates), err
}

// result is what a failed run was set beside, and how it differs.
type result struct {
	passed      []*Run
	nearest     *Run
	differences []Difference
}

func contrasted(run *Run, passed []*Run) result {
	if len(passed) == 0 {
		return result{}
	}
	nearest, differences := Contrast(run, passed)
	return result{passed, nearest, differences}
}

// infer is for a run that has no passed one of its own task.
func (j *judge) infer(ctx context.Context, v *verdict, run *Run) (result, error) {
	common, err := commonplace(ctx, j.q, v.agent)
	if err != nil {
		return result{}, err
	}
	if v.task == "" {
		similar, err := j.similar(ctx, run)
		if len(similar) > 0 || err != nil {
			f := contrasted(run, similar)
			blamed := len(f.differences) > 0
			if f.differences = withoutRequested(run, f.differences); blamed && len(f.differences) == 0 {
				return result{}, err // they were asked for something else, so they are no peers
			}
			return f, err
		}
		return result{differences: Inaction(run, nil, common...)}, nil
	}
	if run.changedNothing() {
		attempts, err := j.ofTask(ctx, v, true)
		return result{differences: Inaction(run, attempts, common...)}, err
	}
	if run.count(handsOff) == 0 {
		return result{}, nil
	}
	// Another task rightly calls for other changes, so it can show only that such a job needs no hand-off.
	similar, err := j.similar(ctx, run)
	i := slices.IndexFunc(run.Actions, handsOff)
	if len(similar) == 0 || slices.ContainsFunc(similar, func(p *Run) bool { return p.count(handsOff) > 0 }) {
		return result{}, err
	}
	return result{similar, similar[0], []Difference{{Fault: Extra, Own: run.Actions[i], Peer: similar[0]}}}, err
}

func (j *judge) judge(ctx context.Context, v *verdict) error {
	if !v.failed {
		return nil
	}
	own, err := j.read(ctx, v.agent, v.id)
	if len(own) == 0 {
		v.finding = Unreadable
		return err
	}
	var passed []*Run
	if v.task != "" {
		if passed, err = j.ofTask(ctx, v, false); err != nil {
			return err
		}
	}
	f, inferred := contrasted(own[0], passed), len(passed) == 0
	if inferred {
		f, err = j.infer(ctx, v, own[0])
	}
	switch {
	case len(f.differences) > 0 && inferred:
		v.finding = Inferred
	case len(f.differences) > 0:
	case f.nearest != nil:
		v.finding = SameActions
	case v.task == "":
		v.finding = NoTask
	default:
		v.finding = NoPassedRun
	}
	if f.nearest != nil {
		v.nearest, v.quoted = f.nearest.ID, []string{f.nearest.ID}
	}
	for _, d := range f.differences {
		v.signals = append(v.signals, d.signal(own[0], f.passed, inferred))
		if d.Peer != nil && !slices.Contains(v.quoted, d.Peer.ID) {
			v.quoted = append(v.quoted, d.Peer.ID)
		}
	}
	return err
}

// save stores the signals, and retracts those that no longer hold.
func (v verdict) save(ctx context.Context, tx *store.Tx) error {
	erased, err := store.Value[bool](ctx, tx, `SELECT EXISTS (SELECT 1 FROM json_each(?)
		WHERE NOT EXISTS (SELECT 1 FROM conversation c WHERE c.id = value))`, store.List(append(v.quoted, v.id)))
	if err != nil || erased { // while it was read; it stays due
		return err
	}
	ids := make([]string, len(v.signals))
	for i, s := range v.signals {
		ids[i] = s.ID
	}
	if len(v.signals) > 0 {
		_, err = tx.Put(ctx, &trace.Batch{Signals: v.signals})
	}
	return errors.Join(err,
		tx.Run(ctx, `DELETE FROM signal WHERE conversation_id = ? AND source = ?
			AND id NOT IN (SELECT value FROM json_each(?))`, v.id, trace.SourceContrast, store.List(ids)),
		tx.Run(ctx, "DELETE FROM run_peer WHERE conversation_id = ?", v.id),
		tx.Run(ctx, `INSERT INTO run_peer (conversation_id, peer_id, nearest)
			SELECT ?, value, value = ? FROM json_each(?)`, v.id, v.nearest, store.List(v.quoted)),
		tx.Run(ctx, "UPDATE run SET due = 0, finding = ? WHERE conversation_id = ?", v.finding, v.id))
}
