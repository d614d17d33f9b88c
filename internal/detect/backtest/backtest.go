// Package backtest tries an expression on what is stored, and changes nothing.
package backtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"whet/internal/detect/check"
	"whet/internal/store"
	"whet/internal/trace"
)

const (
	// shown is how many breaches a result quotes.
	shown = 20
	// maxRunaways is how often an expression may run into the cost limit before the backtest gives up.
	maxRunaways = 5
	pageSize    = 100
)

// Result is what a check would have done.
type Result struct {
	// Tried counts the tool calls, or the replies.
	Tried    int `json:"tried"`
	Breaches int `json:"breaches"`
	// Conversations have a breach. Failed and Passed are among those.
	Conversations int `json:"conversations"`
	Failed        int `json:"failed"`
	Passed        int `json:"passed"`
	// Errors counts where the expression could not be evaluated.
	Errors int `json:"errors"`
	// AllFailed and AllPassed count the conversations that were searched.
	AllFailed int `json:"all_failed"`
	AllPassed int `json:"all_passed"`
	// Examples has one breach from each of some conversations: the latest passed ones, then the latest others.
	Examples []Example `json:"examples"`
	Failures []Failure `json:"failures"`
	// Hints name what the check reads and was never seen.
	Hints []string `json:"hints"`

	// Hit has every conversation with a breach.
	Hit map[string]Example `json:"-"`
}

// Example is a conversation with a breach.
type Example struct {
	ConversationID string `json:"conversation_id"`
	// Outcome is failed, passed or unknown.
	Outcome  string `json:"outcome"`
	Breaches int    `json:"breaches"`
	Evidence string `json:"evidence"`
}

// The outcomes of an Example.
const (
	Failed  = "failed"
	Passed  = "passed"
	Unknown = "unknown"
)

// Failure is one way in which the expression could not be evaluated.
type Failure struct {
	Error          string `json:"error"`
	Count          int    `json:"count"`
	ConversationID string `json:"conversation_id"`
}

// Summary says it in a sentence or three.
func (r Result) Summary(c check.Check) string {
	tried := trace.Count(r.Tried, "call")
	if c.Tool == "" {
		tried = plural(r.Tried, "reply", "replies")
	}
	text := fmt.Sprintf("No breach in %s.", tried)
	if r.Breaches > 0 {
		text = fmt.Sprintf("%s in %s, in %s.", plural(r.Breaches, "breach", "breaches"), tried,
			trace.Count(r.Conversations, "conversation"))
	}
	if r.Breaches > 0 && r.AllFailed+r.AllPassed > 0 {
		text += fmt.Sprintf(" Those are %s of the %s that failed, and %s of the %s that passed.",
			trace.Number(r.Failed), trace.Number(r.AllFailed), trace.Number(r.Passed), trace.Number(r.AllPassed))
	}
	if r.Errors > 0 {
		text += fmt.Sprintf(" It could not be evaluated on %s.", trace.Number(r.Errors))
	}
	return text
}

func plural(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return trace.Number(n) + " " + many
}

// Scope says which of an agent's conversations are searched.
type Scope struct {
	Agent string
	// IDs, if set, names them; an eval's are searched only so. Latest, if set, keeps only so many.
	IDs    []string
	Latest int
	// Progress may be nil.
	Progress func(string)
}

// Conversations lists them without their turns, the latest first.
func (s Scope) Conversations(ctx context.Context, q store.Querier) ([]trace.Conversation, error) {
	return store.Conversations(ctx, q,
		store.ConversationFilter{Agent: s.Agent, IDs: s.IDs, NoEvals: s.IDs == nil, Order: store.Latest,
			Limit: s.Latest})
}

// Run tries a check on what is stored.
func Run(ctx context.Context, q store.Querier, s Scope, c check.Check) (Result, error) {
	p, err := check.Compile(c)
	if err != nil {
		return Result{}, err
	}
	conversations, err := s.Conversations(ctx, q)
	if err != nil {
		return Result{}, err
	}
	t := newTally(p, s.Progress)
	if s.IDs == nil && (s.Latest == 0 || len(conversations) < s.Latest) && p.ReadsOnlyTheCall() {
		searched := make(map[string]bool, len(conversations))
		for _, c := range conversations {
			searched[c.ID] = true
		}
		err = store.EachToolCall(ctx, q, s.Agent, p.Tool, func(call *trace.ToolCall) error {
			if !searched[call.ConversationID] {
				return nil
			}
			return t.try(call.ConversationID, &check.Input{Tool: call.Name, Arguments: call.Arguments})
		})
	} else {
		err = Each(ctx, q, conversations, Needs(p), t.read)
	}
	if err != nil {
		return Result{}, err
	}
	failedBelow, err := store.FailedBelow(ctx, q, s.Agent)
	if err != nil {
		return Result{}, err
	}
	r := t.result(conversations, failedBelow)
	unknown, err := unknownTools(ctx, q, s.Agent, p, r.Tried)
	r.Hints = append(r.Hints, unknown...)
	return r, err
}

// Needs says which text some programs read.
func Needs(programs ...*check.Program) (want store.Texts) {
	for _, p := range programs {
		want.Arguments = append(want.Arguments, p.Tool)
		if p.Reads("history") {
			want.Arguments = append(want.Arguments, check.AnyTool)
		}
		want.Results = want.Results || p.Reads("history")
		want.Replies = want.Replies || p.Tool == "" || p.Reads("reply")
		want.Schemas = want.Schemas || p.Reads("schema")
		want.Queries = want.Queries || p.Reads("query")
	}
	return want
}

// Each loads conversations a page at a time, and hands over each.
func Each(ctx context.Context, q store.Querier, conversations []trace.Conversation, want store.Texts,
	fn func(c *trace.Conversation) error) error {
	for page := range slices.Chunk(conversations, pageSize) {
		ids := make([]string, len(page))
		for i, c := range page {
			ids[i] = c.ID
		}
		turns, err := store.Turns(ctx, q, store.TurnFilter{ConversationIDs: ids})
		if err := errors.Join(err, store.FillActs(ctx, q, turns, want)); err != nil {
			return err
		}
		turnsOf := map[string][]trace.Turn{}
		for _, t := range turns {
			turnsOf[t.ConversationID] = append(turnsOf[t.ConversationID], t)
		}
		for _, c := range page {
			c.Turns = turnsOf[c.ID]
			if err := cmp.Or(fn(&c), ctx.Err()); err != nil {
				return err
			}
		}
	}
	return nil
}

type tally struct {
	Result
	program  *check.Program
	progress func(string)
	failures map[string]Failure
	runaways int
	seen     seen
}

func newTally(p *check.Program, progress func(string)) *tally {
	return &tally{program: p, progress: progress, failures: map[string]Failure{}, seen: newSeen(p),
		Result: Result{Hit: map[string]Example{}, Examples: []Example{}, Failures: []Failure{}}}
}

func (t *tally) read(c *trace.Conversation) error {
	for act := range check.Acts(c) {
		if err := t.try(c.ID, &act.Input); err != nil {
			return err
		}
	}
	return nil
}

func (t *tally) try(conversationID string, in *check.Input) error {
	if !t.program.Covers(in.Tool) {
		return nil
	}
	if t.Tried++; t.Tried%1000 == 0 && t.progress != nil {
		t.progress("tried " + trace.Number(t.Tried))
	}
	t.seen.add(in)
	breached, err := t.program.Breached(in)
	if err != nil {
		return t.fail(conversationID, err)
	}
	if breached {
		t.Breaches++
		e := t.Hit[conversationID]
		if e.Breaches++; e.Breaches == 1 {
			e.ConversationID, e.Evidence = conversationID, trace.Clip(in.Evidence(), 500)
		}
		t.Hit[conversationID] = e
	}
	return nil
}

func (t *tally) fail(conversationID string, err error) error {
	const kinds = 5 // an error may quote a value, and so differ each time
	t.Errors++
	said := trace.Clip(err.Error(), 200)
	if f, known := t.failures[said]; known || len(t.failures) < kinds {
		t.failures[said] = Failure{said, f.Count + 1, cmp.Or(f.ConversationID, conversationID)}
	}
	if errors.Is(err, check.ErrTooCostly) {
		if t.runaways++; t.runaways > maxRunaways && 2*t.runaways > t.Tried {
			return fmt.Errorf("%w: the expression costs too much: on %d of the first %d tries, %w; nest fewer loops",
				trace.ErrInvalid, t.runaways, t.Tried, check.ErrTooCostly)
		}
	}
	return nil
}

func (t *tally) result(conversations []trace.Conversation, failedBelow float64) Result {
	var passed, others []Example
	for _, c := range conversations {
		e, hit := t.Hit[c.ID]
		switch e.Outcome = OutcomeOf(c, failedBelow); e.Outcome {
		case Failed:
			t.AllFailed++
			t.Failed += min(e.Breaches, 1)
		case Passed:
			t.AllPassed++
			t.Passed += min(e.Breaches, 1)
		}
		if !hit {
			continue
		}
		if t.Hit[c.ID] = e; e.Outcome == Passed {
			passed = append(passed, e)
		} else {
			others = append(others, e)
		}
	}
	t.Conversations = len(t.Hit)
	t.Examples = append(t.Examples, passed[:min(len(passed), max(shown/2, shown-len(others)))]...)
	t.Examples = append(t.Examples, others[:min(len(others), shown-len(t.Examples))]...)
	t.Failures = slices.AppendSeq(t.Failures, maps.Values(t.failures))
	slices.SortFunc(t.Failures, func(a, b Failure) int {
		return cmp.Or(b.Count-a.Count,
			cmp.Compare(a.Error, b.Error))
	})
	t.Hints = t.seen.hints(t.Result)
	return t.Result
}

// OutcomeOf says whether a conversation failed, given store.FailedBelow.
func OutcomeOf(c trace.Conversation, failedBelow float64) string {
	switch {
	case c.Outcome == nil:
		return Unknown
	case *c.Outcome < failedBelow:
		return Failed
	}
	return Passed
}
