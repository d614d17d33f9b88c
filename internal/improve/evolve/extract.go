// Package evolve extracts what changed in an agent's conversations, and proposes updates to its lasting state.
package evolve

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"slices"
	"time"

	"whet/internal/model/consult"
	"whet/internal/store"
	"whet/internal/trace"
)

// The evolver's names in the ledger and under `stage_models`.
const (
	ExtractStage    = "extract"
	SynthesiseStage = "synthesise"
)

const (
	author      = "evolver"
	windowTurns = 60
)

//go:embed prompts
var prompts embed.FS

// Result says what a run did.
type Result struct {
	Agents []string `json:"agents"`
	// Turns and Items count what was extracted in this run, and Voided what cited nothing in the log.
	Turns    int      `json:"turns"`
	Items    int      `json:"items"`
	Voided   int      `json:"voided"`
	Proposed []string `json:"proposed"`
}

// run is one run for an agent, or for all of its team.
type run struct {
	consult.Env
	Result
	callsLeft int // below 0 where there is no limit
	failure   error
}

// HasRun reports whether any of an agent's turns have been extracted.
func HasRun(ctx context.Context, q store.Querier, agent string) (bool, error) {
	return store.Value[bool](ctx, q, "SELECT EXISTS (SELECT 1 FROM extraction, json_each(witnesses) WHERE value = ?)", agent)
}

// Run extracts the new turns of an agent and its teammates, and synthesises all that is still to be. maxCalls bounds each phase, unless it is 0.
// Every call commits alone, so another run takes up where one that failed or was killed left off.
func Run(ctx context.Context, env consult.Env, agent string, maxCalls int) (Result, error) {
	members := slices.DeleteFunc(append(env.Teammates(agent), agent), func(name string) bool { return env.Client.Allowed(name, ExtractStage) != nil })
	r := run{Env: env, Result: Result{Agents: slices.Sorted(slices.Values(members)), Proposed: []string{}}}
	for _, phase := range []func(context.Context) error{r.extract, r.synthesise} {
		r.callsLeft = cmp.Or(maxCalls, -1)
		if err := phase(ctx); err != nil {
			return r.Result, err
		}
	}
	return r.Result, r.failure
}

// goesOn notes how a call ended, and reports whether to make another.
func (r *run) goesOn(err error) bool {
	if consult.Failed(err) {
		r.failure = cmp.Or(r.failure, err)
	}
	r.callsLeft--
	return r.callsLeft != 0 && !consult.Halts(err)
}

// sitting is one day in one scene. What was said in private is never in a call with anything else.
type sitting struct {
	consult.Scene
	day string
	// private is the one agent, where there is no channel in which others could have heard.
	private string
}

func (r *run) extract(ctx context.Context) error {
	turns, err := store.Pick(ctx, r.Store, store.Turns, `SELECT id FROM turn
		WHERE conversation_id IN (SELECT id FROM conversation WHERE agent IN (SELECT value FROM json_each(?)))
		AND NOT EXISTS (SELECT 1 FROM examined e WHERE stage = ? AND e.id = turn.id) ORDER BY started_at, ord`,
		store.List(r.Agents), ExtractStage)
	if err != nil {
		return err
	}
	var order []sitting
	scenes, bySitting := consult.Scenes{Store: r.Store}, map[sitting][]trace.Turn{}
	for _, t := range r.Sendable(turns) {
		s := sitting{day: t.StartedAt.Format(time.DateOnly)}
		if s.Scene, err = scenes.Of(ctx, t); err != nil {
			return err
		}
		if s.Channel == "" || s.Audience != trace.Everyone {
			s.private = t.Agent
		}
		if len(bySitting[s]) == 0 {
			order = append(order, s)
		}
		bySitting[s] = append(bySitting[s], t)
	}
	for i, s := range order {
		for rest := bySitting[s]; len(rest) > 0; {
			r.Progress("extracting " + s.day + ": part " + trace.Number(i+1) + " of " + trace.Number(len(order)))
			rest, err = r.extractWindow(ctx, s, rest)
			if !r.goesOn(err) {
				return nil
			}
		}
	}
	return nil
}

type noted struct {
	Items []struct {
		Category string `json:"category"`
		Turn     int    `json:"turn"`
		Quote    string `json:"quote"`
		Text     string `json:"text"`
	} `json:"items"`
}

// item is one thing that changed, as it is stored.
type item struct {
	Category       string `json:"category"`
	Text           string `json:"text"`
	Quote          string `json:"quote"`
	TurnID         string `json:"turn_id"`
	ConversationID string `json:"conversation_id"`
}

// witnesses lists the agents that were in a sitting, earlier runs' turns included.
func (r *run) witnesses(ctx context.Context, s sitting) ([]string, error) {
	if s.private != "" {
		return []string{s.private}, nil
	}
	return store.Column[string](ctx, r.Store, `SELECT DISTINCT agent FROM turn
		WHERE conversation_id IN (SELECT id FROM conversation WHERE agent IN (SELECT value FROM json_each(?)))
			AND date(started_at / 1000, 'unixepoch') = ? AND nullif(meta, '') ->> 'channel' = ? ORDER BY 1`, store.List(r.Agents), s.day, s.Channel)
}

// extractWindow makes one call, for as many of a sitting's turns as fit, and returns the others.
func (r *run) extractWindow(ctx context.Context, s sitting, turns []trace.Turn) (rest []trace.Turn, err error) {
	witnesses, err := r.witnesses(ctx, s)
	if err != nil {
		return nil, err
	}
	room := r.Room(ExtractStage)
	data := struct {
		Identities map[string]string `json:"identities"`
		Turns      []consult.Turn    `json:"turns"`
	}{Identities: map[string]string{}}
	for _, agent := range witnesses {
		identity, err := r.Identity(ctx, agent)
		if err != nil {
			return nil, err
		}
		data.Identities[agent] = consult.Cut(identity, room/4/len(witnesses))
	}
	if data.Turns, rest, err = r.Window(ctx, turns, room-len(consult.JSON(data)), windowTurns); err != nil {
		return nil, err
	}
	consult.Number(data.Turns)
	answer, err := consult.Ask[noted](ctx, r.Env, consult.Question{Agent: turns[0].Agent, Stage: ExtractStage, Prompts: prompts, Prompt: "extract",
		Turns: data.Turns, Data: data, Enums: map[string][]string{"category": {"fact", "entity", "relationship", "system", "thread"}}})
	if err != nil {
		return rest, err
	}
	items := []item{}
	var sources []string
	for _, n := range answer.Items {
		t, ok := cited(data.Turns, n.Turn, n.Quote)
		text := r.Clean(n.Text, 400)
		if !ok || text == "" {
			r.Voided++
			continue
		}
		items = append(items, item{n.Category, text, trace.Clip(trace.OneLine(n.Quote), 200), t.ID, t.ConversationID})
		sources = append(sources, t.ConversationID)
	}
	r.Turns += len(data.Turns)
	r.Items += len(items)
	return rest, r.Update(ctx, func(tx *store.Tx) error {
		id := trace.NewID()
		return errors.Join(
			tx.Run(ctx, `INSERT INTO extraction (id, agent, day, audience, nameless, witnesses, items)
				VALUES (?, ?, ?, ?, ?, ?, ?)`,
				id, turns[0].Agent, s.day, string(s.Audience), s.Nameless, store.List(witnesses), consult.JSON(items)),
			tx.Run(ctx, `INSERT OR IGNORE INTO extraction_source (conversation_id, extraction_id)
				SELECT value, ? FROM json_each(?)`, id, store.List(sources)),
			consult.MarkExamined(ctx, tx, ExtractStage, consult.Sources(data.Turns)...))
	})
}

// cited finds the turn in which anyone said quote: turn n if it is there, else the last that has it.
func cited(turns []consult.Turn, n int, quote string) (found trace.Turn, ok bool) {
	for i, t := range turns {
		if _, said := consult.Locate(turns[i:i+1], n, 0, quote); said || consult.Quotes(consult.Heard(t.Source), quote) {
			found, ok = t.Source, true
			if t.N == n {
				break
			}
		}
	}
	return found, ok
}
