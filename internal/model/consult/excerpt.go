package consult

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"whet/internal/store"
	"whet/internal/trace"
)

// Turn is a turn as a model is shown it.
type Turn struct {
	// N is what the model calls it. Number sets it.
	N            int    `json:"turn"`
	Conversation string `json:"conversation"`
	// Background marks a turn that is shown only to make others understood.
	Background bool   `json:"background,omitempty"`
	At         string `json:"at"`
	Channel    string `json:"channel,omitempty"`
	Sender     string `json:"sender,omitempty"`
	Message    string `json:"message"`
	Agent      string `json:"agent"`
	Steps      []Step `json:"agent_output"`

	Source trace.Turn `json:"-"`
}

// Step is something that the agent said or did.
type Step struct {
	Said      string `json:"said,omitempty"`
	Tool      string `json:"tool,omitempty"`
	Arguments string `json:"arguments,omitempty"`
	Result    string `json:"result,omitempty"`
	Failed    bool   `json:"failed,omitempty"`
}

// Show renders a filled turn in about room bytes at most. Tool results are cut first, then all text, then the middle steps.
func Show(t trace.Turn, room int) Turn {
	const shortest = 120 // texts that are cut further say nothing
	shown := show(t, room)
	for limit := room; limit > shortest && len(JSON(shown)) > room; {
		limit = limit * 2 / 3
		shown = show(t, limit)
	}
	for len(shown.Steps) > 2 && len(JSON(shown)) > room {
		n := len(shown.Steps)
		shown.Steps = slices.Delete(shown.Steps, n/2, n/2+max(1, n/8))
	}
	return shown
}

func show(t trace.Turn, limit int) Turn {
	shown := Turn{Conversation: trace.HashID(t.ConversationID)[:4], At: t.StartedAt.Format(time.RFC3339), Channel: t.Meta.Get("channel"),
		Sender: cmp.Or(t.Subagent, t.User), Message: Cut(opening(t), limit), Agent: t.Agent, Source: t}
	for _, c := range t.Calls {
		if text := c.Message.Text(); text != "" {
			shown.Steps = append(shown.Steps, Step{Said: Cut(text, limit)})
		}
		for _, tool := range c.ToolCalls {
			step := Step{Tool: tool.Name, Arguments: Cut(tool.Arguments, limit/2), Result: Cut(tool.Result, limit/3), Failed: tool.IsError}
			shown.Steps = append(shown.Steps, step)
		}
	}
	return shown
}

// opening is all that was said to the agent. In a group chat that is several people's messages.
func opening(t trace.Turn) string {
	var lines []string
	for _, m := range t.Messages {
		if m.OpensTurn() && m.Name != "" && m.Name != t.User {
			lines = append(lines, m.Name+": "+m.Text())
		} else if m.OpensTurn() {
			lines = append(lines, m.Text())
		}
	}
	return cmp.Or(strings.Join(lines, "\n"), t.QueryText)
}

// Number gives turns their numbers, from 1.
func Number(turns []Turn) []Turn {
	for i := range turns {
		turns[i].N = i + 1
	}
	return turns
}

// Sources returns the turns that are more than background.
func Sources(turns []Turn) []trace.Turn {
	var sources []trace.Turn
	for _, t := range turns {
		if !t.Background {
			sources = append(sources, t.Source)
		}
	}
	return sources
}

// MayLeave reports whether a turn may be shown to a model.
func (e Env) MayLeave(t trace.Turn) bool {
	settings := e.Config.Agent(t.Agent)
	return (settings.ModelCalls || e.Client.Dry()) && (!t.Sensitive || settings.SendSensitive)
}

// Sendable returns those of the turns that may be shown to a model.
func (e Env) Sendable(turns []trace.Turn) []trace.Turn {
	return slices.DeleteFunc(slices.Clone(turns), func(t trace.Turn) bool { return !e.MayLeave(t) })
}

// Window fills and renders the leading turns that fit in room bytes, which is at least one, and returns the rest.
func (e Env) Window(ctx context.Context, turns []trace.Turn, room, most int) (window []Turn, rest []trace.Turn, err error) {
	page := slices.Clone(turns[:min(len(turns), most)])
	if err := store.Fill(ctx, e.Store, page); err != nil {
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
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(all))), func(name string) bool { return name == agent })
}

// backgroundTurns is how far back WithBackground looks.
const backgroundTurns = 10

// WithBackground adds, in room bytes, what came before the window in its first conversation, and what teammates said in its channels.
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
	extra := e.Sendable(slices.Concat(before, others))
	if err := store.Fill(ctx, e.Store, extra); err != nil {
		return nil, err
	}
	var background []Turn
	for _, t := range extra {
		shown := Show(t, max(room/4, 400))
		shown.Background = true
		background = append(background, shown)
	}
	background = Fit(background, room)
	slices.Reverse(background)
	all := slices.Concat(background, window)
	if len(others) > 0 {
		slices.SortStableFunc(all, func(a, b Turn) int { return a.Source.StartedAt.Compare(b.Source.StartedAt) })
	}
	return Number(all), nil
}
