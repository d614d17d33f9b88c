package consult

import (
	"context"
	"errors"
	"slices"
	"time"

	"whet/internal/store"
	"whet/internal/trace"
)

// MayLeave reports whether a turn may be shown to a model.
func (e Env) MayLeave(t trace.Turn) bool {
	settings := e.Config.Agent(t.Agent)
	return (settings.ModelCalls || e.Client.Dry()) && (!t.Withheld() || settings.SendSensitive)
}

// Sendable returns those of the turns that may be shown to a model.
func (e Env) Sendable(turns []trace.Turn) []trace.Turn {
	return slices.DeleteFunc(slices.Clone(turns), func(t trace.Turn) bool { return !e.MayLeave(t) })
}

// Fill is store.Fill that also finds which turns have only their file's time.
func (e Env) Fill(ctx context.Context, turns []trace.Turn) error {
	ids := make([]string, len(turns))
	for i, t := range turns {
		ids[i] = t.ConversationID
	}
	untimed, err := store.Column[string](ctx, e.Store,
		"SELECT id FROM conversation WHERE untimed AND id IN (SELECT value FROM json_each(?))", store.List(ids))
	for i := range turns {
		turns[i].Untimed = slices.Contains(untimed, turns[i].ConversationID)
	}
	return errors.Join(err, store.Fill(ctx, e.Store, turns))
}

// Show is the function Show, but leaves only a mark of a turn that may not be sent.
func (e Env) Show(t trace.Turn, room int) Turn {
	if e.MayLeave(t) {
		return Show(t, room)
	}
	mark := trace.Turn{ConversationID: t.ConversationID, Agent: t.Agent, StartedAt: t.StartedAt, Ord: t.Ord}
	return Turn{Withheld: true, Source: mark}
}

// Window fills and renders the leading turns that fit in room bytes, which is at least one, and returns the rest.
func (e Env) Window(ctx context.Context, turns []trace.Turn, room, most int) (
	window []Turn, rest []trace.Turn, err error) {
	page := slices.Clone(turns[:min(len(turns), most)])
	if err := e.Fill(ctx, page); err != nil {
		return nil, nil, err
	}
	for _, t := range page {
		window = append(window, Show(t, room*3/4))
	}
	window = FitOne(window, room)
	return window, turns[len(window):], nil
}

// Teammates returns the other members of an agent's teams.
func (e Env) Teammates(agent string) []string {
	var all []string
	for _, members := range e.Config.Teams {
		if slices.Contains(members, agent) {
			all = append(all, members...)
		}
	}
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(all))),
		func(name string) bool { return name == agent })
}

// backgroundTurns is how far back WithBackground looks.
const backgroundTurns = 50

// WithBackground adds, in room bytes, what came before the window in its first conversation, and what teammates
// said in its channels.
func (e Env) WithBackground(ctx context.Context, window []Turn, room int) ([]Turn, error) {
	first, last := window[0].Source, window[0].Source.StartedAt
	var channels []string
	for _, t := range window {
		channels = append(channels, t.Channel)
		if t.Source.StartedAt.After(last) {
			last = t.Source.StartedAt
		}
	}
	before, err := store.Turns(ctx, e.Store, store.TurnFilter{ConversationID: first.ConversationID,
		Before: &store.Position{At: first.StartedAt, Ord: first.Ord}, Order: store.Latest, Limit: backgroundTurns})
	if err != nil {
		return nil, err
	}
	others, err := store.Pick(ctx, e.Store, store.Turns, `SELECT id FROM turn
		WHERE conversation_id IN (SELECT id FROM conversation WHERE agent IN (SELECT value FROM json_each(?1))
			AND ended_at >= ?2)
			AND started_at BETWEEN ?2 AND ?3
			AND nullif(meta, '') ->> 'channel' IN (SELECT value FROM json_each(?4) WHERE value <> '')
		ORDER BY started_at DESC LIMIT 60`,
		store.List(e.Teammates(first.Agent)), first.StartedAt.Add(-time.Hour).UnixMilli(), last.UnixMilli(), store.List(channels))
	if err != nil {
		return nil, err
	}
	extra := slices.Concat(before, e.Sendable(others))
	if err := e.Fill(ctx, extra); err != nil {
		return nil, err
	}
	var background []Turn
	for _, t := range extra {
		shown := e.Show(t, max(room/4, 400))
		shown.Background = true
		background = append(background, shown)
	}
	const numbers = 100 // what Number adds to a turn, about
	background = Fit(background, room-numbers*min(len(background), room/400))
	slices.Reverse(background)
	all := slices.Concat(background, window)
	if len(others) > 0 {
		slices.SortStableFunc(all, func(a, b Turn) int { return a.Source.StartedAt.Compare(b.Source.StartedAt) })
	}
	return Number(all), nil
}
