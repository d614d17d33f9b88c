// Package evolve extracts what changed in an agent's conversations, and proposes updates to its lasting state.
package evolve

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"slices"
	"time"

	"whet/internal/consult"
	"whet/internal/llm"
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
	callsLeft int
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
	if err != nil && !errors.Is(err, llm.ErrDryRun) {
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
	turns, err := store.Turns(ctx, r.Store, `WHERE conversation_id IN (SELECT id FROM conversation WHERE agent IN (SELECT value FROM json_each(?)))
		AND NOT EXISTS (SELECT 1 FROM examined e WHERE stage = ? AND e.id = turn.id) ORDER BY started_at, ord`, store.List(r.Agents), ExtractStage)
	if err != nil {
		return err
	}
	var order []sitting
	scenes, bySitting := consult.Scenes{Store: r.Store}, map[sitting][]trace.Turn{}
	for _, t := range slices.DeleteFunc(turns, func(t trace.Turn) bool { return !r.MayLeave(t) }) {
		s := sitting{day: t.StartedAt.Format(time.DateOnly)}
		if s.Scene, err = scenes.Of(ctx, t); err != nil {
			return err
		}
		if s.Channel == "" || s.Audience != trace.Everyone {
			s.private = t.Agent
		}
		if bySitting[s] = append(bySitting[s], t); len(bySitting[s]) == 1 {
			order = append(order, s)
		}
	}
	for i, s := range order {
		for rest := bySitting[s]; len(rest) > 0; {
			r.Progress("extracting " + s.day + ": part " + trace.Number(i+1) + " of " + trace.Number(len(order)))
			if rest, err = r.extractWindow(ctx, s, rest); !r.goesOn(err) {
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
	return store.Column[string](ctx, r.Store, `SELECT DISTINCT agent FROM turn WHERE conversation_id IN (SELECT id FROM conversation WHERE agent IN (SELECT value FROM json_each(?)))
		AND date(started_at / 1000, 'unixepoch') = ? AND nullif(meta, '') ->> 'channel' = ? ORDER BY 1`, store.List(r.Agents), s.day, s.Channel)
}

func (r *run) extractWindow(ctx context.Context, s sitting, turns []trace.Turn) (rest []trace.Turn, err error) {
	witnesses, err := r.witnesses(ctx, s)
	room, data := r.Room(ExtractStage), struct {
		Identities map[string]string `json:"identities"`
		Turns      []consult.Turn    `json:"turns"`
	}{Identities: map[string]string{}}
	for i := 0; i < len(witnesses) && err == nil; i++ {
		var identity string
		identity, err = r.Identity(ctx, witnesses[i])
		data.Identities[witnesses[i]] = consult.Cut(identity, room/4/len(witnesses))
	}
	if err == nil {
		data.Turns, rest, err = r.Window(ctx, turns, room-len(consult.JSON(data)), windowTurns)
	}
	if err != nil {
		return nil, err
	}
	answer, err := consult.Ask[noted](ctx, r.Env, consult.Question{Agent: turns[0].Agent, Stage: ExtractStage, Prompts: prompts, Prompt: "extract",
		Turns: consult.Number(data.Turns), Data: data, Enums: map[string][]string{"category": {"fact", "entity", "relationship", "system", "thread"}}})
	if err != nil {
		return rest, err
	}
	items, sources := []item{}, []string{}
	for _, n := range answer.Items {
		t, ok := cited(data.Turns, n.Turn, n.Quote)
		if text := r.Clean(n.Text, 400); ok && text != "" {
			items, sources = append(items, item{n.Category, text, trace.Clip(trace.OneLine(n.Quote), 200), t.ID, t.ConversationID}), append(sources, t.ConversationID)
		} else {
			r.Voided++
		}
	}
	r.Turns, r.Items = r.Turns+len(data.Turns), r.Items+len(items)
	return rest, r.Update(ctx, func(tx *store.Tx) error {
		id := trace.NewID()
		return errors.Join(
			tx.Run(ctx, "INSERT INTO extraction VALUES (?, ?, ?, ?, ?, ?, ?)", id, turns[0].Agent, s.day, string(s.Audience), s.Nameless, store.List(witnesses), consult.JSON(items)),
			tx.Run(ctx, "INSERT OR IGNORE INTO extraction_source SELECT value, ? FROM json_each(?)", id, store.List(sources)),
			consult.MarkExamined(ctx, tx, ExtractStage, consult.Sources(data.Turns)...))
	})
}

// cited finds the turn in which anyone said quote: turn n if it is there, else the last that has it.
func cited(turns []consult.Turn, n int, quote string) (found trace.Turn, ok bool) {
	for i, t := range turns {
		if _, said := consult.Locate(turns[i:i+1], n, quote); said || consult.Quotes(consult.Heard(t.Source), quote) {
			if found, ok = t.Source, true; t.N == n {
				break
			}
		}
	}
	return found, ok
}
