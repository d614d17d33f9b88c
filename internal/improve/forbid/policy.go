package forbid

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"whet/internal/detect/backtest"
	"whet/internal/detect/check"
	"whet/internal/model/consult"
	"whet/internal/model/llm"
	"whet/internal/trace"
)

//go:embed prompts
var prompts embed.FS

type written struct {
	Quote   string `json:"quote"`
	Tool    string `json:"tool"`
	Forbid  string `json:"forbid"`
	Message string `json:"message"`
}

// Unheld is a sentence of the policy that has no check.
type Unheld struct {
	Quote string `json:"quote"`
	Why   string `json:"why"`
}

type answer struct {
	Checks []written `json:"checks"`
	Unheld []Unheld  `json:"unheld"`
}

type sentBack struct {
	written
	Problem string `json:"problem"`
	// Passed has calls that it would have stopped in conversations that passed.
	Passed []shownCall `json:"passed,omitempty"`

	turns []consult.Turn
}

type shownCall struct {
	Call   string `json:"call"`
	Result string `json:"result,omitempty"`
}

type shownTool struct {
	Name      string `json:"name"`
	Schema    string `json:"schema,omitempty"`
	Arguments string `json:"arguments,omitempty"`
	Result    string `json:"result,omitempty"`
}

type request struct {
	Policy   string      `json:"policy"`
	Tools    []shownTool `json:"tools"`
	SentBack []sentBack  `json:"sent_back,omitempty"`
}

// translator turns one agent's policy into checks.
type translator struct {
	env    consult.Env
	scope  backtest.Scope
	tools  []shownTool
	turns  []consult.Turn // those that tools quotes
	result *Result
	drafts []Draft
}

// translate has a model write checks for a policy, a part at a time.
func translate(ctx context.Context, env consult.Env, scope backtest.Scope, policy string, result *Result) (
	[]Draft, error) {
	t, room := translator{env: env, scope: scope, result: result}, env.Room(Stage)
	if err := t.describeTools(ctx, room*2/5); err != nil {
		return nil, err
	}
	var failure error
	for i, part := range parts(policy, room*2/5) {
		env.Progress(fmt.Sprintf("reading part %d of the policy", i+1))
		back, err := t.round(ctx, request{Policy: part, Tools: t.tools})
		for len(back) > 0 && !consult.Halts(err) {
			some := consult.FitOne(back, room/5)
			back = back[len(some):]
			_, err = t.round(ctx, request{Policy: part, Tools: t.tools, SentBack: some})
		}
		if consult.Halts(err) {
			return t.drafts, err
		} else if !errors.Is(err, llm.ErrDryRun) {
			failure = cmp.Or(failure, err)
		}
	}
	return t.drafts, failure
}

// parts cuts a text between lines, into parts of at most size bytes.
func parts(text string, size int) []string {
	all := []string{""}
	for line := range strings.Lines(text) {
		for piece := range slices.Chunk([]byte(line), size) {
			if len(all[len(all)-1])+len(piece) > size {
				all = append(all, "")
			}
			all[len(all)-1] += string(piece)
		}
	}
	return all
}

// describeTools shows each tool by its schema and by a call that worked, from a turn that may be sent.
func (t *translator) describeTools(ctx context.Context, room int) error {
	r, err := load(ctx, t.env.Store, t.scope)
	if err != nil {
		return err
	}
	schemas, err := r.schemas(ctx, t.env.Store)
	names := slices.AppendSeq(slices.Sorted(maps.Keys(r.byTool)), slices.Values(slices.Sorted(maps.Keys(schemas))))
	share := room / max(len(r.byTool), len(schemas), 1)
	for _, name := range names {
		if slices.ContainsFunc(t.tools, func(s shownTool) bool { return s.Name == name }) {
			continue
		}
		shown := shownTool{Name: name}
		i := slices.IndexFunc(r.byTool[name], func(c *call) bool {
			return worked(c) &&
				t.sendable(c.conversation.Turns)
		})
		if i >= 0 {
			c := r.byTool[name][i]
			shown.Arguments, shown.Result = consult.Cut(c.Arguments, share/2), consult.Cut(c.Result, min(share/2, 1500))
			t.turns = append(t.turns, asShown(c.conversation.Turns)...)
		}
		if schema := schemas.Schema(name).Raw; i < 0 || len(schema)+len(consult.JSON(shown)) < share {
			shown.Schema = consult.Cut(schema, share)
		}
		t.tools = append(t.tools, shown)
	}
	t.tools = consult.Fit(t.tools, room*5/4)
	return err
}

func (t *translator) sendable(turns []trace.Turn) bool {
	return len(t.env.Sendable(turns)) == len(turns)
}

func asShown(turns []trace.Turn) (shown []consult.Turn) {
	for _, turn := range turns {
		shown = append(shown, consult.Turn{Source: turn})
	}
	return shown
}

// round asks once, keeps the checks that are sound, and returns those to send back.
func (t *translator) round(ctx context.Context, req request) (back []sentBack, _ error) {
	turns, final := slices.Clone(t.turns), len(req.SentBack) > 0
	for _, b := range req.SentBack {
		turns = append(turns, b.turns...)
	}
	a, err := consult.Ask[answer](ctx, t.env, consult.Question{Agent: t.scope.Agent, Stage: Stage, Prompts: prompts,
		Prompt: "checks", Data: req, Turns: turns})
	for _, u := range a.Unheld {
		if consult.Quotes(req.Policy, u.Quote) {
			t.result.Unheld = append(t.result.Unheld, Unheld{t.env.Clean(u.Quote, 500), t.env.Clean(u.Why, 300)})
		}
	}
	for _, b := range req.SentBack {
		if !slices.ContainsFunc(a.Checks, func(w written) bool { return w.Quote == b.Quote }) &&
			!slices.ContainsFunc(a.Unheld, func(u Unheld) bool { return u.Quote == b.Quote }) {
			t.drop(b.written, b.Problem)
		}
	}
	for _, w := range a.Checks {
		d, problem, err := t.examine(ctx, w, req.Policy, final)
		var s stakes
		if err == nil && problem == "" {
			s, err = weigh(ctx, t.env.Store, t.scope.Agent, d)
			problem = s.objection(final)
		}
		switch {
		case err != nil:
			return nil, err
		case problem == "":
			t.drafts = append(t.drafts, d)
		case final:
			t.drop(w, problem)
		default:
			back = append(back, t.sendBack(w, problem, s.harmed))
		}
	}
	t.result.SentBack += len(back)
	if !final {
		t.result.Written += len(a.Checks)
	}
	return back, err
}

func (t *translator) drop(w written, problem string) {
	t.result.Dropped = append(t.result.Dropped, Dropped{Quote: t.env.Clean(w.Quote, 500),
		Forbid: t.env.Clean(w.Forbid, 1000), Problem: t.env.Clean(problem, 500)})
}

// examine returns a check's draft, and what speaks against it. The second time, a little is allowed.
func (t *translator) examine(ctx context.Context, w written, policy string, final bool) (
	d Draft, problem string, err error) {
	d = Draft{Basis: FromPolicy, Why: "A model wrote it from the sentence that it quotes.",
		Check: check.Check{Tool: w.Tool, Forbid: w.Forbid, Mode: check.Watch, Message: t.env.Clean(w.Message, 400),
			Quote: t.env.Clean(w.Quote, 500)}}
	known := func(s shownTool) bool { return s.Name == w.Tool }
	switch err := d.Validate(); {
	case !consult.Quotes(policy, w.Quote):
		return d, "the quote is not in the policy, word for word", nil
	case err != nil:
		return d, err.Error(), nil
	case t.env.Redactor.String(w.Forbid) != w.Forbid:
		return d, "the expression holds a secret or personal data", nil
	case w.Tool != "" && w.Tool != check.AnyTool && len(t.tools) > 0 && !slices.ContainsFunc(t.tools, known):
		return d, "the agent has no tool " + w.Tool, nil
	}
	if d.Backtest, err = backtest.Run(ctx, t.env.Store, t.scope, d.Check); errors.Is(err, trace.ErrInvalid) {
		return d, err.Error(), nil
	}
	b := d.Backtest
	allowedErrors := 0
	if final {
		allowedErrors = b.Tried / 20
	}
	switch {
	case b.Errors > allowedErrors:
		problem = fmt.Sprintf("it could not be evaluated on %d of %d: %s. %s", b.Errors, b.Tried, b.Failures[0].Error,
			strings.Join(b.Hints, " "))
	case b.AllFailed+b.AllPassed == 0 && !final && b.Tried >= 10 && b.Breaches == b.Tried:
		problem = "it is true of every call; it must be true only of a breach"
	}
	return d, problem, err
}

func (t *translator) sendBack(w written, problem string, harmed []harm) sentBack {
	const shown = 3
	back := sentBack{written: w, Problem: problem}
	for _, h := range harmed {
		if len(back.Passed) < shown && t.sendable(h.turns) { // the problem is told without it otherwise
			back.Passed = append(back.Passed, shownCall{h.call, h.result})
			back.turns = append(back.turns, asShown(h.turns)...)
		}
	}
	return back
}
