package scan

import (
	"context"
	"slices"
	"strings"

	"whet/internal/agent"
	"whet/internal/diagnose/detect"
	"whet/internal/store"
	"whet/internal/trace"
)

// window is how many of an agent's latest turns show what is usual for it.
const window = 400

// surveys looks at each agent once in a scan.
type surveys struct {
	Scanner
	byAgent map[string]*detect.Survey
	samples map[string][]detect.Sample
}

// of returns an agent's survey and, the first time, what detectors find in it.
func (s *surveys) of(ctx context.Context, name string) (*detect.Survey, []trace.Signal, error) {
	if sv := s.byAgent[name]; sv != nil {
		return sv, nil, nil
	}
	sv := &detect.Survey{Agent: name, Settings: s.Config.Agent(name), Teams: map[string][]detect.Sample{}}
	identity, err := agent.Identity(ctx, s.Dir, s.Store, name)
	if err != nil {
		return nil, nil, err
	}
	if sv.Turns, err = s.latest(ctx, name); err != nil {
		return nil, nil, err
	}
	for team, members := range s.Config.Teams {
		if len(members) > 1 && slices.Contains(members, name) {
			if sv.Teams[team], err = s.latest(ctx, members...); err != nil {
				return nil, nil, err
			}
		}
	}
	sv.Profile = detect.Learn(s.Redactor.String(identity), sv.Turns)
	// A phrase stays known after it has become rare, or no trial could count it.
	sv.Profile.Phrases, err = store.Column[string](ctx, s.Store, "SELECT substr(cause, ?) FROM pattern WHERE agent = ? AND kind = ? AND cause LIKE ? ORDER BY 1",
		len(detect.PhraseCause)+1, name, trace.KindFormulaic, detect.PhraseCause+"%")
	found := detect.RunSurvey(*sv)
	for _, signal := range found {
		if phrase := signal.Detail.Subject; signal.Kind == trace.KindFormulaic && !slices.Contains(sv.Profile.Phrases, phrase) {
			sv.Profile.Phrases = append(sv.Profile.Phrases, phrase)
		}
	}
	s.byAgent[name] = sv
	return sv, found, err
}

// latest returns the latest turns of some agents, in order of time.
func (s *surveys) latest(ctx context.Context, agents ...string) (all []detect.Sample, err error) {
	for _, name := range agents {
		if _, ok := s.samples[name]; !ok {
			if s.samples[name], err = samples(ctx, s.Store, name); err != nil {
				return nil, err
			}
		}
		all = append(all, s.samples[name]...)
	}
	slices.SortStableFunc(all, func(a, b detect.Sample) int { return a.At.Compare(b.At) })
	return all[max(0, len(all)-window):], nil
}

func samples(ctx context.Context, q store.Querier, name string) ([]detect.Sample, error) {
	conversations, err := store.Conversations(ctx, q, "WHERE agent = ? ORDER BY ended_at DESC LIMIT ?", name, window)
	var all []detect.Sample
	for i := 0; i < len(conversations) && len(all) < window && err == nil; i++ {
		var turns []detect.Sample
		turns, err = store.All(ctx, q, func(t *detect.Sample) []any {
			t.Agent, t.ConversationID, t.Untimed = name, conversations[i].ID, conversations[i].Untimed
			return []any{&t.TurnID, store.Time(&t.At), &t.Meta, &t.CallID, &t.Model, &t.Tokens, &t.Calls, &t.ToolCalls, store.Text(&t.Query), store.Text(&t.Reply)}
		}, `SELECT t.id, t.started_at, t.meta, ifnull(c.id, ''), ifnull(c.model, ''),
				CAST(coalesce(c.input_tokens + ifnull(c.output_tokens, 0), c.output_tokens, nullif(t.meta, '') ->> 'tokens', 0) AS INTEGER),
				(SELECT count(*) FROM call WHERE turn_id = t.id), (SELECT count(*) FROM tool_call WHERE turn_id = t.id),
				(SELECT data FROM blobs WHERE hash = t.query), (SELECT data FROM blobs WHERE hash = c.reply)
			FROM turn t LEFT JOIN call c ON c.id = (SELECT id FROM call WHERE turn_id = t.id AND status = 'ok' ORDER BY started_at DESC, ord DESC LIMIT 1)
			WHERE t.conversation_id = ? AND subagent = '' ORDER BY t.started_at DESC, t.ord DESC LIMIT ?`, conversations[i].ID, window-len(all))
		all = append(all, turns...)
	}
	for i := range all {
		all[i].Reply = strings.TrimSpace(all[i].Reply)
	}
	slices.Reverse(all)
	return all, err
}
