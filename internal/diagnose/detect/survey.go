package detect

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"whet/internal/config"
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

// Learn returns the profile of an agent with these latest turns.
func Learn(identity string, turns []Sample) Profile {
	p := Profile{Identity: identity, Banned: bannedBy(identity), endingIn: map[string][]Sample{}}
	var lengths, used []float64
	all, working := map[string]bool{}, map[string]bool{}
	for _, t := range turns {
		if all[t.ConversationID] = true; t.ToolCalls > 0 || t.Calls > 1 {
			working[t.ConversationID] = true
		}
		if t.Tokens > 0 {
			used = append(used, float64(t.Tokens))
		}
		if t.Reply != "" {
			key := ending(plain(trace.ClipStart(t.Reply, 200)))
			lengths, p.endingIn[key] = append(lengths, float64(utf8.RuneCountInString(t.Reply))), append(p.endingIn[key], t)
		}
	}
	p.Length, p.Tokens, p.UsesTools = spread(lengths), spread(used).High, len(working)*2 > len(all)
	return p
}

// Survey is what the detectors that look across conversations see of one agent.
type Survey struct {
	Agent    string
	Settings config.Agent
	Profile  Profile
	// Turns are the agent's latest, in order of time. Teams holds the same of all the members of each of its teams.
	Turns []Sample
	Teams map[string][]Sample

	limits Thresholds
}

// RunSurvey returns what detectors find across conversations.
func RunSurvey(sv Survey) []trace.Signal {
	return collect(sv.Agent, sv.Settings, trace.SourceDetector, func(d *Detector, limits Thresholds) []trace.Signal {
		if sv.limits = limits; d.survey == nil || len(sv.Turns) == 0 {
			return nil
		}
		return d.survey(sv)
	})
}

// daily returns a signal about a lasting condition, which is raised once for each day of traffic.
func (sv Survey) daily(kind string, severity trace.Severity, cause, title, evidence string) trace.Signal {
	at := sv.Turns[len(sv.Turns)-1].At
	id := trace.SignalID(trace.SourceDetector, kind, sv.Agent, cause, at.Format(time.DateOnly))
	return named(trace.Signal{ID: id, At: at, Kind: kind, Severity: severity}, cause, title, evidence)
}

var drift = Detector{
	Name:       trace.KindDrift,
	Doc:        "Tool calls per turn, or the share of a route, differ in the latest `turns` turns from those before, by more than chance.",
	Thresholds: Thresholds{"turns": 50, "ratio": 2, "route_shift": 0.3},
	survey:     findDrift,
}

// beyondChance is how many standard errors apart two means must be. It is high because the test is repeated at every cycle.
const beyondChance = 4

// compare returns the means of a measure in two runs of turns, and whether they differ by more than chance.
func compare(before, after []Sample, measure func(Sample) float64) (was, is float64, differ bool) {
	moments := func(turns []Sample) (mean, errorSquared float64) {
		n, squares := float64(len(turns)), 0.0
		for _, t := range turns {
			mean, squares = mean+measure(t)/n, squares+measure(t)*measure(t)/n
		}
		return mean, max(squares-mean*mean, 0) / n
	}
	was, a := moments(before)
	is, b := moments(after)
	return was, is, math.Abs(is-was) > beyondChance*math.Sqrt(a+b)
}

func findDrift(sv Survey) (signals []trace.Signal) {
	turns := slices.DeleteFunc(slices.Clone(sv.Turns), func(t Sample) bool { return t.Untimed || t.CallID == "" })
	recent := min(sv.limits.count("turns"), len(turns)/2)
	if recent < minSamples {
		return nil
	}
	before, after := turns[:len(turns)-recent], turns[len(turns)-recent:]
	was, is, differ := compare(before, after, func(t Sample) float64 { return float64(t.ToolCalls) })
	if differ && max(was, is) >= sv.limits["ratio"]*min(was, is) && math.Abs(is-was) >= 0.5 {
		signals = append(signals, sv.daily(trace.KindDrift, trace.Warning, "tool_calls", "Tool calls per turn have drifted",
			fmt.Sprintf("%.1f tool calls a turn in the latest %d turns, against %.1f in the %d before", is, recent, was, len(before))))
	}
	routes := map[string]bool{}
	for _, t := range turns {
		routes[t.Meta.Get("route")] = true
	}
	delete(routes, "")
	for _, route := range slices.Sorted(maps.Keys(routes)) {
		was, is, differ := compare(before, after, func(t Sample) float64 { return count(t.Meta.Get("route") == route) })
		if differ && math.Abs(is-was) >= sv.limits["route_shift"] {
			return append(signals, sv.daily(trace.KindDrift, trace.Warning, "routing", "Routing has drifted",
				fmt.Sprintf("The route %s took %.0f%% of the latest %d turns, against %.0f%% before", route, 100*is, recent, 100*was)))
		}
	}
	return signals
}

func count(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

func share(turns []Sample, holds func(Sample) bool) float64 {
	var n float64
	for _, t := range turns {
		n += count(holds(t))
	}
	return n / float64(len(turns))
}

var imbalance = Detector{
	Name:       trace.KindImbalance,
	Doc:        "One agent takes `share` or more of its team's turns, once the team has had `turns`.",
	Thresholds: Thresholds{"share": 0.7, "turns": 20},
	survey: func(sv Survey) (signals []trace.Signal) {
		for _, team := range slices.Sorted(maps.Keys(sv.Teams)) {
			turns := sv.Teams[team]
			if taken := share(turns, func(t Sample) bool { return t.Agent == sv.Agent }); len(turns) >= sv.limits.count("turns") && taken >= sv.limits["share"] {
				signals = append(signals, sv.daily(trace.KindImbalance, trace.Warning, "team:"+team, "One agent takes most of the traffic of the team "+team,
					fmt.Sprintf("%s took %.0f%% of the latest %d turns of %s", sv.Agent, 100*taken, len(turns), team)))
			}
		}
		return signals
	},
}

var missingMetadata = Detector{
	Name:       trace.KindMissingMetadata,
	Doc:        "Under `share` of turns have a field of required_meta, or have a model or token counts where others do.",
	Thresholds: Thresholds{"share": 0.8},
	survey:     findMissingMetadata,
}

func findMissingMetadata(sv Survey) []trace.Signal {
	turns := slices.DeleteFunc(slices.Clone(sv.Turns), func(t Sample) bool { return t.CallID == "" })
	if len(turns) < minSamples {
		return nil
	}
	var lacking []string
	severity := trace.Info
	for _, field := range slices.Compact(slices.Sorted(slices.Values(append([]string{"model", "tokens"}, sv.Settings.RequiredMeta...)))) {
		have := share(turns, func(t Sample) bool {
			return field == "model" && t.Model != "" || field == "tokens" && t.Tokens > 0 || t.Meta.Get(field) != ""
		})
		if required := slices.Contains(sv.Settings.RequiredMeta, field); have < sv.limits["share"] && (required || have > 0) {
			if lacking = append(lacking, fmt.Sprintf("%.0f%% have %s", 100*have, field)); required {
				severity = trace.Warning
			}
		}
	}
	if len(lacking) == 0 {
		return nil
	}
	return []trace.Signal{sv.daily(trace.KindMissingMetadata, severity, "incomplete", "Many turns are logged without their metadata",
		fmt.Sprintf("Of the latest %d turns, %s", len(turns), strings.Join(lacking, ", ")))}
}
