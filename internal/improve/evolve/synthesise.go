package evolve

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"whet/internal/change"
	"whet/internal/model/consult"
	"whet/internal/store"
	"whet/internal/trace"
)

// category is one kind of state, and the items that feed it.
type category struct {
	kind trace.ChangeKind
	from []string
	// shared state is a team's. The rest is each agent's own, from what it witnessed.
	shared bool
}

var categories = []category{
	{trace.ChangeDocument, []string{"fact", "system"}, true},
	{trace.ChangeKnowledge, []string{"fact", "entity"}, false},
	{trace.ChangeRelationship, []string{"relationship"}, false},
	{trace.ChangeThread, []string{"thread"}, true},
}

// step is a category for some agents and one audience.
type step struct {
	category
	holders  []string
	audience trace.Audience
}

func (s step) name() string {
	if s.shared {
		return string(s.kind)
	}
	return string(s.kind) + ":" + s.holders[0]
}

// pending is an item as synthesis is shown it.
type pending struct {
	N           int    `json:"item"`
	Day         string `json:"day"`
	Text        string `json:"text"`
	Quote       string `json:"quote"`
	Manipulated bool   `json:"manipulated,omitempty"`

	extraction string
	index      int
	audience   trace.Audience
	nameless   bool
	turn       trace.Turn
}

// pendingFor lists the items that a step has yet to deal with. Reviews are consulted now, since one may have come after the extraction.
func (r *run) pendingFor(ctx context.Context, s step) ([]pending, error) {
	all, err := store.All(ctx, r.Store, func(p *pending) []any {
		return []any{&p.extraction, &p.index, &p.Day, &p.audience, &p.nameless, &p.Text, &p.Quote,
			&p.turn.ID, &p.turn.ConversationID, &p.turn.Agent, &p.turn.Sensitive, &p.Manipulated}
	}, `SELECT x.id, i.key, day, audience, nameless, i.value ->> 'text', i.value ->> 'quote', t.id, t.conversation_id,
		t.agent, t.withheld,
			EXISTS (SELECT 1 FROM signal WHERE conversation_id = t.conversation_id AND turn_id = t.id AND kind IN ('steered', 'steering'))
		FROM extraction x, json_each(x.items) i JOIN turn t ON t.id = i.value ->> 'turn_id'
		WHERE i.value ->> 'category' IN (SELECT value FROM json_each(?1))
			AND EXISTS (SELECT 1 FROM json_each(x.witnesses) WHERE value IN (SELECT value FROM json_each(?2)))
			AND NOT EXISTS (SELECT 1 FROM synthesised WHERE extraction_id = x.id AND step = ?3 AND item = i.key)
		ORDER BY day, x.rowid, i.key`, store.List(s.from), store.List(s.holders), s.name())
	return slices.DeleteFunc(all, func(p pending) bool { return !r.MayLeave(p.turn) }), err
}

func (r *run) synthesise(ctx context.Context) error {
	if consult.Halts(r.failure) {
		return nil
	}
	var steps []step
	for _, c := range categories {
		if c.shared {
			steps = append(steps, step{category: c, holders: r.Agents})
			continue
		}
		for _, agent := range r.Agents {
			steps = append(steps, step{category: c, holders: []string{agent}})
		}
	}
	for _, s := range steps {
		items, err := r.pendingFor(ctx, s)
		if err != nil {
			return err
		}
		for len(items) > 0 {
			narrowed, batch := s.nextBatch(items, r.Room(SynthesiseStage)/3)
			items = slices.DeleteFunc(items, func(p pending) bool { return slices.ContainsFunc(batch, p.is) })
			r.Progress("synthesising " + s.name())
			err := r.synthesiseBatch(ctx, narrowed, batch)
			if err != nil {
				err = fmt.Errorf("synthesis of %s: %w; run `whet evolve` again to retry it alone", s.name(), err)
			}
			if !r.goesOn(err) {
				return nil
			}
		}
	}
	return nil
}

// nextBatch returns the items that may share a call with the first, as far as they fit in room bytes, and the step for their audience.
func (s step) nextBatch(items []pending, room int) (step, []pending) {
	first := items[0]
	s.audience = first.audience
	// What a user told one agent in private stays with the two of them.
	private := first.audience != trace.Everyone
	if private {
		s.holders = []string{first.turn.Agent}
	}
	batch := slices.DeleteFunc(slices.Clone(items), func(p pending) bool {
		return p.audience != first.audience || private && p.turn.Agent != first.turn.Agent
	})
	return s, consult.FitOne(batch, room)
}

func (p pending) is(other pending) bool {
	return p.extraction == other.extraction && p.index == other.index
}

type update struct {
	Items     []int  `json:"items"`
	Name      string `json:"name"`
	Text      string `json:"text"`
	Reason    string `json:"reason"`
	Shift     int    `json:"shift"`
	Milestone string `json:"milestone"`
	Status    string `json:"status"`
}

type updates struct {
	Updates []update `json:"updates"`
}

type entry struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

func (r *run) synthesiseBatch(ctx context.Context, s step, batch []pending) error {
	latest, err := change.Latest(ctx, r.Store, s.holders[0], s.kind, author)
	if err != nil {
		return err
	}
	latest = slices.DeleteFunc(latest, func(c trace.Change) bool { return c.Audience != s.audience || c.IsStem() })
	data := struct {
		Category trace.ChangeKind `json:"category"`
		Agents   []string         `json:"agents"`
		State    []entry          `json:"state"`
		Items    []pending        `json:"items"`
	}{s.kind, s.holders, relevant(latest, batch, r.Room(SynthesiseStage)/2), batch}
	q := consult.Question{Agent: batch[0].turn.Agent, Stage: SynthesiseStage, Prompts: prompts, Prompt: "synthesise", Data: data,
		Enums: map[string][]string{"status": {"open", "advanced", "resolved"}}}
	for i := range batch {
		batch[i].N = i + 1
		q.Turns = append(q.Turns, consult.Turn{Source: batch[i].turn})
	}
	answer, err := consult.Ask[updates](ctx, r.Env, q)
	if err != nil {
		return err
	}
	return r.Update(ctx, func(tx *store.Tx) error {
		for _, u := range answer.Updates {
			support := slices.DeleteFunc(slices.Clone(batch), func(p pending) bool { return !slices.Contains(u.Items, p.N) })
			u.Name = strings.ReplaceAll(r.Clean(u.Name, 60), "/", " ")
			u.Text = trace.Printable(r.Redactor.String(strings.TrimSpace(u.Text)))
			if len(support) == 0 || u.Name == "" || u.Text == "" {
				r.Voided++
				continue
			}
			var old string
			if i := slices.IndexFunc(latest, func(c trace.Change) bool { return strings.EqualFold(c.Name, u.Name) }); i >= 0 {
				u.Name, old = latest[i].Name, latest[i].Text
				if !slices.Contains(data.State, entry{u.Name, old}) && (s.kind == trace.ChangeDocument || s.kind == trace.ChangeKnowledge) {
					u.Text = old + "\n" + u.Text // the model did not see it, so cannot have kept it
				}
			}
			if err := r.propose(ctx, tx, s, u, old, support); err != nil {
				return err
			}
		}
		for _, p := range batch {
			if err := tx.Run(ctx, `INSERT OR IGNORE INTO synthesised (extraction_id, item, step) VALUES (?, ?, ?)`,
				p.extraction, p.index, s.name()); err != nil {
				return err
			}
		}
		return nil
	})
}

// relevant returns the state that fits in room bytes, what shares most words with the items first.
func relevant(state []trace.Change, items []pending, room int) []entry {
	words, shared := trace.Keywords(consult.JSON(items)), map[string]int{}
	entries := make([]entry, len(state))
	for i, c := range state {
		entries[i] = entry{c.Name, c.Text}
		for _, word := range trace.Keywords(c.Name + " " + c.Text) {
			if slices.Contains(words, word) {
				shared[c.Name]++
			}
		}
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return shared[b.Name] - shared[a.Name] })
	return consult.Fit(entries, room)
}

// An update has baseConfidence, and loses up to manipulatedLoss of its weight with the share of its items that were manipulated.
const (
	baseConfidence  = 0.8
	manipulatedLoss = 0.6
)

// propose turns an update into a change for each holder.
func (r *run) propose(ctx context.Context, tx *store.Tx, s step, u update, old string, support []pending) error {
	c := trace.Change{Kind: s.kind, Name: u.Name, Text: u.Text, Audience: s.audience, Author: author, Rationale: r.Clean(u.Reason, 400)}
	var sources, cautions []string
	weight := 1.0
	for _, p := range support {
		sources = append(sources, p.turn.ConversationID)
		c.Rationale += fmt.Sprintf("\n%s, turn %s: %q", p.Day, p.turn.ID, p.Quote)
		if p.Manipulated {
			weight -= manipulatedLoss / float64(len(support))
			cautions = append(cautions, "Turn "+p.turn.ID+" was flagged as manipulated: a user was steering the agent.")
		}
		if p.nameless {
			cautions = append(cautions, consult.NamelessCaution)
		}
	}
	c.Confidence = new(baseConfidence * weight)
	switch s.kind {
	case trace.ChangeRelationship:
		shift := int(float64(max(-3, min(u.Shift, 3))) * weight)
		c.Text = relationship(old, u.Text, shift, r.Clean(u.Milestone, 120))
		c.Rationale = fmt.Sprintf("Standing moves by %+d. %s", shift, c.Rationale)
	case trace.ChangeThread:
		last := support[len(support)-1]
		c.Text = fmt.Sprintf("Status: %s. %s\nEvidence, %s: %q", u.Status, prose(u.Text), last.Day, last.Quote)
	}
	if len(s.holders) > 1 {
		c.Shared = trace.NewID()
	}
	for _, holder := range s.holders {
		c.Agent = holder
		id, err := change.Revise(ctx, tx, c, sources...)
		if err != nil {
			return err
		}
		if id == "" {
			continue
		}
		r.Proposed = append(r.Proposed, id)
		if err := change.Note(ctx, tx, id, nil, cautions); err != nil {
			return err
		}
	}
	return nil
}
