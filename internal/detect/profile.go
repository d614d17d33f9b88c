package detect

import (
	"slices"
	"time"
	"unicode/utf8"

	"whet/internal/trace"
)

// Sample is a turn in brief.
type Sample struct {
	Agent, ConversationID, TurnID, CallID string
	At                                    time.Time
	Untimed                               bool
	Query, Reply, Model                   string
	Tokens                                int64 // of the last call
	Calls, ToolCalls                      int
	Meta                                  trace.Meta
}

// Spread is the 10th, 50th and 90th percentile of something.
type Spread struct{ Low, Median, High float64 }

// Profile is what is usual for an agent. The zero Profile knows nothing.
type Profile struct {
	Identity string
	Length   Spread  // of replies, in characters
	Tokens   float64 // that nine calls in ten stay under
	// UsesTools means that most conversations have a tool call, or a turn of several calls.
	UsesTools bool
	// Phrases are known to be formulaic, and the identity forbids those in Banned.
	Phrases, Banned []string

	// Opposed are the causes that a change was applied against. Nothing excuses those, or its trial would be blind.
	Opposed []string

	asked    asked
	endingIn map[string][]Sample
}

// minSamples is how many turns show what is usual.
const minSamples = 10

func spread(values []float64) Spread {
	if len(values) < minSamples {
		return Spread{}
	}
	slices.Sort(values)
	last := len(values) - 1
	return Spread{values[len(values)/10], values[last/2], values[last*9/10]}
}

// Learn returns the profile of an agent with these latest turns, which runs with the text of these changes.
func Learn(identity string, turns []Sample, changes ...string) Profile {
	p := Profile{Identity: identity, Banned: bannedBy(identity), endingIn: map[string][]Sample{}}
	for _, instruction := range append(slices.Clone(changes), identity) {
		p.asked.add(instruction)
	}
	var lengths, used []float64
	all, working := map[string]bool{}, map[string]bool{}
	for _, t := range turns {
		all[t.ConversationID] = true
		if t.ToolCalls > 0 || t.Calls > 1 {
			working[t.ConversationID] = true
		}
		if t.Tokens > 0 {
			used = append(used, float64(t.Tokens))
		}
		if t.Reply != "" {
			key := ending(plain(trace.ClipStart(t.Reply, 200)))
			p.endingIn[key] = append(p.endingIn[key], t)
			lengths = append(lengths, float64(utf8.RuneCountInString(t.Reply)))
		}
	}
	p.Length, p.Tokens, p.UsesTools = spread(lengths), spread(used).High, len(working)*2 > len(all)
	return p
}
