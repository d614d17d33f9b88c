// Package replay runs recorded turns again, with their context frozen, against a version or a proposed change.
package replay

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"whet/internal/change"
	"whet/internal/config"
	"whet/internal/model/llm"
	"whet/internal/redact"
	"whet/internal/store"
	"whet/internal/trace"
	"whet/internal/workspace"
)

// Stage is replay's name in the ledger and under `stage_models`.
const Stage = "replay"

// DefaultTimes is how often a turn is run unless told otherwise. Once cannot tell a loose prompt from a wrong one.
const DefaultTimes = 3

// ErrNotRun means that there is nothing to replay against.
var ErrNotRun = errors.New("not run")

// Replayer replays the turns of one workspace.
type Replayer struct {
	Dir    workspace.Dir
	Store  *store.Store
	Config *config.Config
	// Target, if set, is called in place of what whet.yaml names.
	Target config.Replay
	// Progress, if set, hears of each turn.
	Progress func(string)
}

// Plan says what to replay.
type Plan struct {
	// RunID, if set, continues an earlier run: turns that it has a result for are not run again.
	RunID string
	Turns []string
	// ChangeID is a proposed change to lay over the current version.
	ChangeID string
	// PatternID, if set, is the one failure that makes a turn known-bad.
	PatternID string
	Times     int
}

// Result is what came of replaying one turn.
type Result struct {
	ID             string
	RunID          string
	Agent          string
	ConversationID string
	TurnID         string
	ChangeID       string
	Version        int64
	PatternID      string
	KnownBad       bool
	Partial        bool // the log lacks some of what the model saw
	Verdict        Verdict
	Diagnosis      Diagnosis
	Place          Place
	Divergences    int
	Note           string
	Attempts       []Attempt

	changeText string
}

// Attempt is one run of a turn.
type Attempt struct {
	Verdict  Verdict    `json:"verdict"`
	Note     string     `json:"note,omitempty"`
	Response string     `json:"response"`
	Tools    []ToolCall `json:"tool_calls,omitempty"`
	Route    string     `json:"route,omitempty"`
	// Divergence is the tool call that the record lacks, at which the attempt ended.
	Divergence *ToolCall `json:"divergence,omitempty"`

	calls []trace.Call
	place Place
}

// ToolCall is a tool call in an attempt, and in the contract with the user's own agent.
type ToolCall struct {
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
	Result    string          `json:"result,omitempty"`
	IsError   bool            `json:"is_error,omitempty"`
}

// runner runs a turn once.
type runner func(context.Context, *recorded) (Attempt, error)

// Available returns nil if an agent's turns can be replayed, and otherwise ErrNotRun with the reason.
func (r Replayer) Available(agent string) error {
	_, _, err := r.runner(agent)
	return err
}

func (r Replayer) runner(agent string) (run runner, ownAgent bool, err error) {
	if target := cmp.Or(r.Target, r.Config.Agent(agent).Replay); target != (config.Replay{}) {
		return ownRunner(target, r.Dir, redact.New(r.Config.Redact)), true, nil
	}
	client := llm.New(r.Store, r.Config)
	if err := client.Allowed(agent, Stage); err != nil {
		return nil, false, fmt.Errorf("%w: %w; or replay against your own agent with --command or --url", ErrNotRun, err)
	}
	return modelRunner(client, redact.New(r.Config.Redact)), false, nil
}

// Run replays the plan's turns, and stores each result as it comes.
func (r Replayer) Run(ctx context.Context, plan Plan) ([]Result, error) {
	plan.RunID, plan.Times = cmp.Or(plan.RunID, trace.NewID()), cmp.Or(plan.Times, DefaultTimes)
	var proposed trace.Change
	if plan.ChangeID != "" {
		var err error
		if proposed, err = change.Get(ctx, r.Store, plan.ChangeID); err != nil {
			return nil, err
		}
		plan.PatternID = cmp.Or(plan.PatternID, proposed.PatternID)
	}
	var results []Result
	for i, turnID := range plan.Turns {
		done, err := Results(ctx, r.Store, "WHERE run_id = ? AND turn_id = ?", plan.RunID, turnID)
		if err == nil && len(done) == 0 {
			if r.Progress != nil {
				r.Progress(fmt.Sprintf("replaying turn %d of %d", i+1, len(plan.Turns)))
			}
			var result Result
			result, err = r.replay(ctx, plan, turnID, proposed)
			done = append(done, result)
		}
		if err != nil {
			return results, err
		}
		results = append(results, done[0])
	}
	return results, nil
}

func (r Replayer) replay(ctx context.Context, plan Plan, turnID string, proposed trace.Change) (Result, error) {
	rec, err := r.load(ctx, turnID, plan.PatternID, proposed)
	if err != nil {
		return Result{}, err
	}
	run, own, err := r.runner(rec.turn.Agent)
	if err != nil {
		return Result{}, err
	}
	if err := r.freeze(ctx, rec, own); err != nil {
		return Result{}, err
	}
	result := Result{ID: trace.NewID(), RunID: plan.RunID, Agent: rec.turn.Agent, ConversationID: rec.turn.ConversationID, TurnID: rec.turn.ID,
		ChangeID: proposed.ID, Version: rec.version, KnownBad: len(rec.failures) > 0, Partial: rec.partial && !own, changeText: trace.HashID(proposed.Text)}
	if result.KnownBad {
		result.PatternID = rec.failures[0].PatternID
	}
	for range plan.Times {
		attempt, err := run(ctx, rec)
		if err == nil {
			err = r.judge(ctx, rec, &attempt)
		}
		if errors.Is(err, llm.ErrBudget) || ctx.Err() != nil { // that says nothing about the turn
			return result, cmp.Or(ctx.Err(), err)
		}
		if err != nil {
			attempt = Attempt{Verdict: Error, Note: err.Error()}
		}
		result.Attempts = append(result.Attempts, attempt)
	}
	result.conclude(rec, own)
	return result, r.Store.Update(ctx, func(tx *store.Tx) error { return result.save(ctx, tx) })
}

func (r *Result) save(ctx context.Context, tx *store.Tx) error {
	data, err := json.Marshal(r.Attempts)
	if err != nil {
		return err
	}
	attempts, err := tx.PutText(ctx, string(data))
	if err != nil {
		return err
	}
	return tx.Run(ctx, `INSERT INTO replay (id, run_id, at, agent, conversation_id, turn_id, change_id, change_text,
		version, pattern_id, known_bad, partial, verdict, diagnosis, place, divergences, note, attempts)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`, r.ID, r.RunID, time.Now().UnixMilli(),
		r.Agent, r.ConversationID, r.TurnID, r.ChangeID, r.changeText, r.Version, r.PatternID, r.KnownBad, r.Partial,
		string(r.Verdict), string(r.Diagnosis), string(r.Place), r.Divergences, r.Note, attempts)
}

// Results reads stored results. rest is what follows FROM.
func Results(ctx context.Context, q store.Querier, rest string, args ...any) ([]Result, error) {
	return store.All(ctx, q, func(r *Result) []any {
		return []any{&r.ID, &r.RunID, &r.Agent, &r.ConversationID, &r.TurnID, &r.ChangeID, &r.changeText, &r.Version, &r.PatternID, &r.KnownBad,
			&r.Partial, &r.Verdict, &r.Diagnosis, &r.Place, &r.Divergences, &r.Note, (*attemptScanner)(&r.Attempts)}
	}, `SELECT id, run_id, agent, conversation_id, turn_id, change_id, change_text, version, pattern_id, known_bad, partial, verdict,
		diagnosis, place, divergences, note, (SELECT data FROM blobs WHERE hash = attempts) FROM replay `+rest, args...)
}

type attemptScanner []Attempt

func (a *attemptScanner) Scan(src any) error {
	var text string
	if err := store.Text(&text).Scan(src); err != nil || text == "" {
		return err
	}
	return json.Unmarshal([]byte(text), (*[]Attempt)(a))
}
