package knowledge

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"whet/internal/change"
	"whet/internal/model/consult"
	"whet/internal/store"
	"whet/internal/trace"
)

// sampleQueries is how many of the latest questions stems are tried on.
const sampleQueries = 2000

// Survey is how well an agent's stems meet its users' questions.
type Survey struct {
	Agent   string `json:"agent"`
	Queries int    `json:"queries"`
	Stems   []Stem `json:"stems"`
	Tasks   []Gap  `json:"research_tasks"`
}

// Stem is an applied stem, with how many of the questions it matches.
type Stem struct {
	ChangeID    string         `json:"change_id"`
	Name        string         `json:"name"`
	Description string         `json:"description"`
	Audience    trace.Audience `json:"audience"`
	Matches     int            `json:"matches"`
	// Better is a description that would match Gains of the questions that its facts speak to, for a stem that matches none.
	Better string `json:"better_description,omitempty"`
	Gains  int    `json:"better_matches,omitempty"`

	change trace.Change
}

// Gap is a class of questions that the agent fumbles, and that wants research.
type Gap struct {
	Topic     string   `json:"topic"`
	Questions []string `json:"questions"`
	Turns     []string `json:"turns"`
}

type query struct {
	turnID, text, reply string
	flagged             bool
	keywords            []string
}

var givesUp = regexp.MustCompile(`(?i)\b(I (don['’]t|do not) (know|have (any |that |the )?(information|data|details))` +
	`|I['’]m not sure|(couldn['’]t|could not|unable to) find (any )?(information|data))`)

// Look tries an agent's stems on its latest questions. It calls no model.
func Look(ctx context.Context, q store.Querier, agent string) (Survey, error) {
	queries, err := store.All(ctx, q, func(q *query) []any { return []any{&q.turnID, store.Text(&q.text), store.Text(&q.reply), &q.flagged} }, `
		WITH fumbled AS MATERIALIZED (SELECT ifnull((SELECT turn_id FROM call WHERE id = call_id), turn_id) AS id FROM signal
				WHERE agent = ?1 AND kind IN ('user_correction', 'repeated_request', 'feedback', 'follow_up', 'unsupported_claim', 'contradiction')
			UNION SELECT turn_id FROM replay WHERE agent = ?1 AND verdict = 'gap' AND place IN ('data documentation', 'new data source'))
		SELECT t.id, data, (SELECT data FROM call JOIN blobs ON hash = reply WHERE turn_id = t.id ORDER BY started_at DESC, ord DESC LIMIT 1), t.id IN fumbled
		FROM (SELECT turn.id, query FROM (SELECT id FROM conversation WHERE agent = ?1 ORDER BY ended_at DESC LIMIT ?2) c JOIN turn ON conversation_id = c.id
			WHERE subagent = '' ORDER BY started_at DESC LIMIT ?2) t JOIN blobs ON hash = query`, agent, sampleQueries)
	stems, stemsErr := store.Pick(ctx, q, change.List, `SELECT id FROM change
		WHERE agent = ? AND kind = 'knowledge' AND status = 'applied' AND trigger <> '' AND text <> '' ORDER BY name`,
		agent)
	for i := range queries {
		queries[i].text = trace.Clip(trace.OneLine(queries[i].text), 500)
		queries[i].keywords = trace.Keywords(queries[i].text)
	}
	s := Survey{Agent: agent, Queries: len(queries), Stems: []Stem{}, Tasks: tasks(queries)}
	for _, c := range stems {
		description, facts, _ := strings.Cut(c.Text, "\n")
		stem := Stem{ChangeID: c.ID, Name: c.Name, Description: description, Audience: c.Audience, Matches: matches(c.Trigger, queries), change: c}
		if stem.Matches == 0 {
			stem.improve(trace.Keywords(facts), queries)
		}
		s.Stems = append(s.Stems, stem)
	}
	return s, errors.Join(err, stemsErr)
}

func matches(t trace.Trigger, queries []query) (n int) {
	for _, q := range queries {
		if t.Matches(q.text) {
			n++
		}
	}
	return n
}

// improve adds to the description the words that people use and that the stem's facts have too.
func (s *Stem) improve(facts []string, queries []query) {
	var shared [][]string
	for _, q := range queries {
		if words := slices.DeleteFunc(slices.Clone(q.keywords), func(word string) bool { return !slices.Contains(facts, word) }); len(words) >= 2 {
			shared = append(shared, words)
		}
	}
	words, _ := commonest(shared)
	better := trace.Clip(s.Description, 200) + "; " + strings.Join(words[:min(len(words), 5)], ", ")
	s.Gains = matches(trace.StemTrigger(s.Name, better), queries)
	if s.Gains > 0 {
		s.Better = better
	}
}

// commonest orders words by how many of the lists have them.
func commonest(lists [][]string) ([]string, map[string]int) {
	counts := map[string]int{}
	for _, word := range slices.Concat(lists...) {
		counts[word]++
	}
	return slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) }), counts
}

// tasks groups fumbled questions by their commonest word, among the words whose questions go wrong at least half of the time.
func tasks(queries []query) []Gap {
	keywordsOf := func(queries []query) (lists [][]string) {
		for _, q := range queries {
			lists = append(lists, q.keywords)
		}
		return lists
	}
	_, asked := commonest(keywordsOf(queries))
	fumbled := slices.DeleteFunc(slices.Clone(queries), func(q query) bool { return !q.flagged && !givesUp.MatchString(q.reply) })
	words, counts := commonest(keywordsOf(fumbled))
	found := []Gap{}
	for _, word := range words {
		lacks := func(q query) bool { return !slices.Contains(q.keywords, word) }
		class := slices.DeleteFunc(slices.Clone(fumbled), lacks)
		if len(class) < 2 || 2*counts[word] < asked[word] {
			continue
		}
		topic, within := commonest(keywordsOf(class))
		topic = slices.DeleteFunc(topic, func(word string) bool { return within[word] < 2 })
		t := Gap{Topic: strings.Join(topic[:min(len(topic), 3)], " ")}
		for _, q := range class {
			t.Turns = append(t.Turns, q.turnID)
			if len(t.Questions) < 5 && !slices.Contains(t.Questions, q.text) {
				t.Questions = append(t.Questions, q.text)
			}
		}
		found = append(found, t)
		fumbled = slices.DeleteFunc(fumbled, func(q query) bool { return !lacks(q) })
	}
	return found
}

// Describe proposes the better descriptions that Look finds.
func Describe(ctx context.Context, env consult.Env, agent string) (proposed []string, err error) {
	survey, err := Look(ctx, env.Store, agent)
	if err != nil {
		return nil, err
	}
	err = env.Update(ctx, func(tx *store.Tx) error {
		for _, s := range survey.Stems {
			if s.Better == "" {
				continue
			}
			c := stemOf(agent, s.Name, s.Better+strings.TrimPrefix(s.change.Text, s.Description), s.Audience)
			c.Author = change.ByTemplate
			c.Rationale = "The stem matches none of the latest questions, and with this description it would match " + trace.Number(s.Gains) + "."
			id, err := change.Revise(ctx, tx, c)
			if err != nil {
				return err
			} else if id != "" {
				proposed = append(proposed, id)
			}
		}
		return nil
	})
	return proposed, err
}
