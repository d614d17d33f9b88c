package hone

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"maps"
	"slices"

	"whet/internal/change"
	"whet/internal/detect/backtest"
	"whet/internal/detect/check"
	"whet/internal/improve/forbid"
	"whet/internal/improve/promote"
	"whet/internal/model/consult"
	"whet/internal/store"
	"whet/internal/trace"
)

//go:embed prompts
var prompts embed.FS

// Suggester draws candidates from the runs that it is shown: a model's rules if there is one, checks, and templates.
type Suggester struct {
	Models consult.Env
	// Diagnose brings signals and patterns up to date.
	Diagnose func(context.Context) error
	// Say hears that the model failed, which does not stop the search.
	Say func(string)
}

// Suggest is a Honer's.
func (sg Suggester) Suggest(ctx context.Context, e Evidence) (all []trace.Change, err error) {
	agent, st := e.Version.Agent, sg.Models.Store
	err = st.Update(ctx, func(tx *store.Tx) error { return store.Show(ctx, tx, conversations(e.Latest)...) })
	if err := errors.Join(err, sg.Diagnose(ctx)); err != nil {
		return nil, err
	}
	templates, templateErr := promote.Among(ctx, st, conversations(e.Latest))
	drafts, draftErr := forbid.Find(ctx, st, backtest.Scope{Agent: agent, IDs: conversations(e.Latest)})
	known, knownErr := change.List(ctx, st, change.Filter{Agent: agent})
	if err := errors.Join(templateErr, draftErr, knownErr); err != nil {
		return nil, err
	}
	var written, checks []trace.Change
	if sg.Models.Client.Allowed(agent, Stage) == nil {
		if written, err = sg.write(ctx, e); err != nil && ctx.Err() == nil {
			sg.Say("The model wrote no rules: " + err.Error())
		}
	}
	for _, d := range drafts {
		d.Mode = check.Block
		// Said beforehand, a check's message may do as well, without a second call.
		checks = append(checks, d.Change(agent), trace.Change{Kind: trace.ChangeRule, Text: d.Message, Rationale: d.Why})
	}
	for i := range max(len(written), len(checks), len(templates)) { // each source gets its best into the round
		for _, source := range [][]trace.Change{written, checks, templates} {
			if i < len(source) {
				all = appendNew(all, source[i], agent, known)
			}
		}
	}
	return all, ctx.Err()
}

// appendNew adds a candidate, unless the agent has had its text, or a person has turned that down.
// One that waits in the inbox keeps its id, and so gets the evidence.
func appendNew(all []trace.Change, c trace.Change, agent string, known []trace.Change) []trace.Change {
	c.ID, c.Agent, c.Author = trace.ShortID("c", agent, Stage, string(c.Kind), c.Text), agent, Stage
	c.Audience, c.Confidence = trace.Everyone, nil
	for _, k := range known {
		if k.Kind == c.Kind && k.Text == c.Text && k.Status == trace.ChangeProposed {
			return append(all, k)
		} else if k.Kind == c.Kind && k.Text == c.Text || k.ID == c.ID {
			return all
		}
	}
	return append(all, c)
}

func conversations(runs []trace.Run) []string {
	ids := make([]string, len(runs))
	for i, r := range runs {
		ids[i] = r.ConversationID
	}
	return ids
}

// shownRun is a run as the model sees it. The task's line is not in it, since that may hold the answer.
type shownRun struct {
	Tools    consult.Payload `json:"tools,omitempty"`
	Turns    []consult.Turn  `json:"turns"`
	Findings []string        `json:"findings,omitempty"`
}

type brief struct {
	Identity string     `json:"identity"`
	Kept     []string   `json:"kept"`
	Tried    []Attempt  `json:"tried"`
	Failed   []shownRun `json:"failed"`
	Passed   []shownRun `json:"passed"`
}

// write has the model read failed runs, other ones in each round, and write rules against what recurs.
func (sg Suggester) write(ctx context.Context, e Evidence) (rules []trace.Change, err error) {
	const mostFailed, mostPassed = 16, 3
	env, agent := sg.Models, e.Version.Agent
	room := env.Room(Stage)
	identity, err := env.Identity(ctx, agent)
	b := brief{Identity: consult.Cut(identity, room/4), Kept: []string{}, Tried: []Attempt{}}
	for _, a := range e.Tried {
		if a.Kept {
			b.Kept = append(b.Kept, a.Text)
		} else {
			b.Tried = append(b.Tried, a)
		}
	}
	b.Tried = consult.Fit(b.Tried, room/8)
	room -= len(consult.JSON(b))
	q := consult.Question{Agent: agent, Stage: Stage, Prompts: prompts, Prompt: Stage, Data: &b}
	for _, r := range onePerTask(e) {
		list, most, share := &b.Failed, mostFailed, room*5/6
		if r.Score() == 1 {
			list, most, share = &b.Passed, mostPassed, room/6
		}
		if len(*list) == most || r.Outcome == nil || err != nil {
			continue
		}
		var shown shownRun
		shown, err = sg.show(ctx, r, max(share/4, 600))
		if len(shown.Turns) > 0 && len(consult.JSON(*list))+len(consult.JSON(shown)) <= share {
			*list, q.Turns = append(*list, shown), append(q.Turns, shown.Turns...)
		}
	}
	if err != nil || len(b.Failed) == 0 {
		return nil, err
	}
	answer, err := consult.Ask[struct {
		Rules []struct {
			Mistake string `json:"mistake"`
			Rule    string `json:"rule"`
		} `json:"rules"`
	}](ctx, env, q)
	for _, r := range answer.Rules {
		if text := env.General(r.Rule, 600); text != "" {
			rules = append(rules, trace.Change{Kind: trace.ChangeRule, Text: text, Rationale: env.General(r.Mistake, 400)})
		}
	}
	return rules, err
}

// onePerTask returns each task's worst run, in an order that changes as candidates are tried.
func onePerTask(e Evidence) []trace.Run {
	worst := map[string]trace.Run{}
	for _, r := range e.Latest {
		if known, ok := worst[r.Task]; !ok || r.Score() < known.Score() {
			worst[r.Task] = r
		}
	}
	salt := trace.Number(len(e.Tried))
	return slices.SortedFunc(maps.Values(worst), func(a, b trace.Run) int {
		return cmp.Compare(trace.KeyOf(salt+a.Task), trace.KeyOf(salt+b.Task))
	})
}

// show renders a run in about room bytes.
func (sg Suggester) show(ctx context.Context, r trace.Run, room int) (shown shownRun, err error) {
	env := sg.Models
	turns, err := store.Turns(ctx, env.Store, store.TurnFilter{ConversationID: r.ConversationID})
	signals, signalsErr := store.Signals(ctx, env.Store, store.SignalFilter{ConversationID: r.ConversationID, Limit: 3})
	if err := errors.Join(err, signalsErr, env.Fill(ctx, turns)); err != nil || len(env.Sendable(turns)) < len(turns) {
		return shown, err
	}
	var tools trace.Hash
	for _, t := range turns {
		t.Untimed = true // when a test ran says nothing
		shown.Turns = append(shown.Turns, consult.Show(t, room*2/3/len(turns)))
		for _, c := range t.Calls {
			tools = cmp.Or(tools, c.Tools)
		}
	}
	consult.Number(shown.Turns)
	for _, s := range signals {
		shown.Findings = append(shown.Findings, trace.Clip(trace.OneLine(s.Evidence), 200))
	}
	list, err := store.Message(ctx, env.Store, tools)
	shown.Tools = consult.Payload(consult.Cut(list.Text(), room/3))
	return shown, err
}
