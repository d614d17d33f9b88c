package forbid

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/combin"

	"whet/internal/detect/backtest"
	"whet/internal/detect/check"
	"whet/internal/store"
	"whet/internal/trace"
)

// Searched is how many of the latest conversations are worth giving to Find.
const Searched = 500

const (
	// maxCalls and maxBytes bound what is held in memory.
	maxCalls, maxBytes = 20_000, 64 << 20
	// maxGuesses is how many expressions are tried for one tool.
	maxGuesses = 150
	// A check needs minSupport bad calls, and minTasks different jobs among them.
	minSupport, minTasks = 3, 3
	// An association must be this unlikely by chance. Outcomes are the noisier evidence, and get the stricter test.
	errorChance, outcomeChance = 0.01, 0.002
	maxFound                   = 8
)

// call is a stored tool call, with how things went.
type call struct {
	*trace.ToolCall
	conversation *trace.Conversation
	outcome      string
	// earlier has the conversation's calls before it.
	earlier []*call
}

// record is the conversations that are searched.
type record struct {
	conversations []*trace.Conversation
	byTool        map[string][]*call
	byID          map[string]*call
	toolLists     []trace.Hash // the latest first
	size          int
}

var errEnough = errors.New("enough")

func load(ctx context.Context, q store.Querier, s backtest.Scope) (*record, error) {
	conversations, err := s.Conversations(ctx, q)
	failedBelow, scaleErr := store.FailedBelow(ctx, q, s.Agent)
	if err := errors.Join(err, scaleErr); err != nil {
		return nil, err
	}
	r := &record{byTool: map[string][]*call{}, byID: map[string]*call{}}
	want := store.Texts{Arguments: []string{check.AnyTool}, Results: true, Schemas: true}
	err = backtest.Each(ctx, q, conversations, want,
		func(c *trace.Conversation) error {
			if r.add(c, backtest.OutcomeOf(*c, failedBelow)); len(r.byID) >= maxCalls || r.size >= maxBytes {
				return errEnough
			}
			return nil
		})
	if errors.Is(err, errEnough) {
		err = nil
	}
	return r, err
}

func (r *record) add(c *trace.Conversation, outcome string) {
	r.conversations = append(r.conversations, c)
	var earlier []*call
	for act := range check.Acts(c) {
		if h := act.Call.Tools; !h.IsZero() && !slices.Contains(r.toolLists, h) && len(r.toolLists) < 20 {
			r.toolLists = append(r.toolLists, h)
		}
		if act.ToolCall == nil || act.ToolCall.Blocked {
			continue
		}
		this := &call{act.ToolCall, c, outcome, earlier}
		earlier = append(earlier, this)
		r.byTool[this.Name], r.byID[this.ID] = append(r.byTool[this.Name], this), this
		r.size += len(this.Arguments) + len(this.Result)
	}
}

// guess is an expression that may tell bad calls from good ones.
type guess struct {
	check.Check
	basis Basis
	// cost ranks guesses that hit the same calls: the plainest wins.
	cost int
	hits []*call
	why  string
	// support is how many bad calls, or failed conversations, it hits.
	support int
}

// Find writes checks from some conversations without a model, the best supported first. It stores nothing, and looks
// at no other conversation, so that a caller can keep some back to prove them on.
func Find(ctx context.Context, q store.Querier, s backtest.Scope) ([]Draft, error) {
	r, err := load(ctx, q, s)
	if err != nil {
		return nil, err
	}
	schemas, err := r.schemas(ctx, q)
	if err != nil {
		return nil, err
	}
	lookups, err := store.Column[string](ctx, q, "SELECT name FROM tool_effect WHERE agent = ? AND effect <> 'changes'",
		s.Agent)
	if err != nil {
		return nil, err
	}
	guesses := []*guess{misnames()}
	for _, tool := range slices.Sorted(maps.Keys(r.byTool)) {
		calls := r.byTool[tool]
		guesses = append(guesses, fromSchema(tool, schemas.Schema(tool), calls)...)
		bad, good := split(calls, func(c *call) (bool, bool) { return c.IsError, c.Answered() })
		guesses = append(guesses, contrast(tool, FromErrors, bad, good)...)
		if !slices.Contains(lookups, tool) {
			bad, good = split(calls, func(c *call) (bool, bool) {
				return c.outcome == backtest.Failed, c.outcome != backtest.Unknown && !c.IsError
			})
			guesses = append(guesses, contrast(tool, FromOutcomes, bad, good)...)
		}
	}
	if err := r.try(ctx, guesses); err != nil {
		return nil, err
	}
	guesses = slices.DeleteFunc(guesses, func(g *guess) bool { return !g.holds(r.byTool[g.Tool]) })
	var drafts []Draft
	for _, g := range distinct(guesses) {
		result, err := backtest.Run(ctx, q, s, g.Check)
		if err != nil {
			return nil, err
		}
		drafts = append(drafts, Draft{Check: g.Check, Basis: g.basis, Why: g.why, Backtest: result})
	}
	return drafts, nil
}

func split(calls []*call, judge func(*call) (bad, known bool)) (bad, good []*call) {
	for _, c := range calls {
		if isBad, known := judge(c); known && isBad {
			bad = append(bad, c)
		} else if known {
			good = append(good, c)
		}
	}
	return bad, good
}

// try finds the calls that each guess hits. One that cannot be evaluated everywhere hits none.
func (r *record) try(ctx context.Context, guesses []*guess) error {
	programs, ofTool := map[*guess]*check.Program{}, map[string][]*guess{}
	for _, g := range guesses {
		if p, err := check.Compile(g.Check); err == nil {
			programs[g], ofTool[g.Tool] = p, append(ofTool[g.Tool], g)
		}
	}
	for _, c := range r.conversations {
		for act := range check.Acts(c) {
			if act.ToolCall == nil || act.ToolCall.Blocked || !isObject(act.Arguments) && !check.IsShell(act.Tool) {
				continue
			}
			for _, g := range slices.Concat(ofTool[act.Tool], ofTool[check.AnyTool]) {
				if programs[g] == nil {
					continue
				}
				if hit, err := programs[g].Breached(&act.Input); hit {
					g.hits = append(g.hits, r.byID[act.ToolCall.ID])
				} else if err != nil && !programs[g].Reads("commands") && !programs[g].Reads("schema") {
					g.hits, programs[g] = nil, nil
				}
			}
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return nil
}

// count returns how many different values of key the calls have that keep selects.
func count(calls []*call, key func(*call) string, keep func(*call) bool) int {
	seen := map[string]bool{}
	for _, c := range calls {
		if keep(c) {
			seen[key(c)] = true
		}
	}
	return len(seen)
}

func itself(c *call) string       { return c.ID }
func conversation(c *call) string { return c.conversation.ID }
func task(c *call) string         { return cmp.Or(c.conversation.Task, c.conversation.ID) }
func always(*call) bool           { return true }
func erred(c *call) bool          { return c.IsError }
func worked(c *call) bool         { return c.Answered() && !c.IsError }
func inFailed(c *call) bool       { return c.outcome == backtest.Failed && !c.IsError }
func inPassed(c *call) bool       { return c.outcome == backtest.Passed && !c.IsError }

// holds judges a guess by its hits among all calls to its tool, and gives it its mode and its reason.
func (g *guess) holds(all []*call) bool {
	errs, successes := count(g.hits, itself, erred), count(g.hits, itself, worked)
	failed, passed := count(g.hits, conversation, inFailed), count(g.hits, conversation, inPassed)
	g.Mode = check.Watch
	// It blocks if nothing that worked would be stopped, unless the line that it draws is only the largest value seen.
	if errs > 0 && successes == 0 && (g.basis == FromSchema || g.cost != costLimit) {
		g.Mode = check.Block
	}
	switch g.basis {
	case FromSchema:
		g.support = len(g.hits)
		g.why = fmt.Sprintf("The tool's own schema says so. Of the %s that broke it, %d failed.",
			trace.Count(len(g.hits), "call"), errs)
		conversations := count(g.hits, conversation, always)
		general := count(g.hits, func(c *call) string { return c.Name }, always) > 1
		return len(g.hits) >= minSupport && conversations >= 2 && 10*passed <= conversations &&
			(g.Tool != check.AnyTool || general)
	case FromErrors:
		others := count(all, itself, worked)
		g.support = errs
		g.why = fmt.Sprintf("All %d such calls failed, and none of the %d that worked is one.", errs, others)
		return successes == 0 && errs >= minSupport && count(g.hits, task, erred) >= minTasks &&
			chance(errs, 0, count(all, itself, erred), others) <= errorChance
	}
	allFailed, allPassed := count(all, conversation, inFailed), count(all, conversation, inPassed)
	g.support = failed
	g.why = fmt.Sprintf("Of the conversations that use %s, %d of the %d that failed make such a call, "+
		"and %d of the %d that passed. That is an association: read some, and block with a trial.", g.Tool, failed,
		allFailed, passed, allPassed)
	return count(g.hits, task, inFailed) >= minTasks && 10*passed <= failed &&
		chance(failed, passed, allFailed, allPassed) <= outcomeChance
}

// chance is Fisher's exact test: how likely so many bad ones are among those hit, if hitting had nothing to do with it.
func chance(badHit, goodHit, bad, good int) (p float64) {
	ways := func(n, k int) float64 { return combin.LogGeneralizedBinomial(float64(n), float64(k)) }
	hit := badHit + goodHit
	for k := badHit; k <= min(hit, bad); k++ {
		p += math.Exp(ways(bad, k) + ways(good, hit-k) - ways(bad+good, hit))
	}
	return p
}

// distinct keeps the best guesses, and of those that hit mostly the same calls only one.
func distinct(guesses []*guess) (kept []*guess) {
	order := []Basis{FromSchema, FromErrors, FromOutcomes}
	slices.SortFunc(guesses, func(a, b *guess) int {
		return cmp.Or(slices.Index(order, a.basis)-slices.Index(order, b.basis), b.support-a.support, a.cost-b.cost,
			cmp.Compare(a.Tool, b.Tool), cmp.Compare(a.Forbid, b.Forbid))
	})
	covered := map[*call]bool{}
	for _, g := range guesses {
		fresh := count(g.hits, itself, func(c *call) bool { return !covered[c] })
		if len(kept) == maxFound || fresh < minSupport || 2*fresh < len(g.hits) {
			continue
		}
		kept = append(kept, g)
		for _, c := range g.hits {
			covered[c] = true
		}
	}
	return kept
}
