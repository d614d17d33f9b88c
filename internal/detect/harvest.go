package detect

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"whet/internal/config"
	"whet/internal/trace"
)

// Harvest is what was gathered about a looping agent outside its conversations.
type Harvest struct {
	Agent    string
	Settings config.Agent
	Now      time.Time
	// Heartbeats and each metric's Readings are the latest, in order.
	Heartbeats []trace.Event
	Readings   map[string][]trace.Event
	// Latest is the conversation in which the agent was last active.
	Latest trace.Conversation
	// Commit is the latest in the agent's repository, or "".
	Commit      string
	CommittedAt time.Time
	// Output is what each of the operator's harvesters that was due has printed.
	Output map[string]string

	limits Thresholds
}

// RunHarvest returns what detectors find in a harvest.
func RunHarvest(h Harvest) []trace.Signal {
	return collect(h.Agent, h.Settings, trace.SourceHarvester, func(d *Detector, limits Thresholds) []trace.Signal {
		if d.harvest == nil {
			return nil
		}
		h.limits = limits
		return d.harvest(h)
	})
}

func (h Harvest) signal(kind, conversationID string, at time.Time, place ...string) trace.Signal {
	return trace.Signal{ID: trace.SignalID(trace.SourceHarvester, kind, append(place, h.Agent)...),
		ConversationID: conversationID, At: at, Kind: kind, Severity: trace.Warning}
}

var missedHeartbeat = Detector{
	Name:       trace.KindMissedHeartbeat,
	Doc:        "No heartbeat came within `grace` times its interval. A silence fires once, and not at all if it is found `stale_hours` late.",
	Thresholds: Thresholds{"grace": 1.5, "stale_hours": 24},
	harvest: func(h Harvest) (signals []trace.Signal) {
		every := time.Duration(h.Settings.Heartbeat)
		for i, beat := range h.Heartbeats {
			due, next := beat.At.Add(time.Duration(h.limits["grace"]*float64(every))), h.Now
			if i+1 < len(h.Heartbeats) {
				next = h.Heartbeats[i+1].At
			}
			if every > 0 && next.After(due) && h.Now.Sub(due).Hours() < h.limits["stale_hours"] {
				signals = append(signals, named(h.signal(trace.KindMissedHeartbeat, beat.ConversationID, due, beat.ID), "silence", "Heartbeats are missed",
					fmt.Sprintf("No heartbeat followed the one at %s in time; one is due every %s", beat.At.Format(time.RFC3339), every)))
			}
		}
		return signals
	},
}

// SilenceID is the id of the signal that no heartbeat followed beat in time.
func SilenceID(agent string, beat trace.Event) string {
	return Harvest{Agent: agent}.signal(trace.KindMissedHeartbeat, "", beat.At, beat.ID).ID
}

var noCommit = Detector{
	Name:       trace.KindNoCommit,
	Doc:        "The agent is still at work `minutes` after the last commit in its repository.",
	Thresholds: Thresholds{"minutes": 30},
	harvest: func(h Harvest) []trace.Signal {
		if h.Commit == "" || h.Latest.EndedAt.Sub(h.CommittedAt).Minutes() <= h.limits["minutes"] {
			return nil
		}
		return []trace.Signal{named(h.signal(trace.KindNoCommit, h.Latest.ID, h.Latest.EndedAt, h.Commit, h.Latest.ID), "silence", "The agent works and commits nothing",
			fmt.Sprintf("The last commit is %.10s, of %s", h.Commit, h.CommittedAt.UTC().Format(time.RFC3339)))}
	},
}

var stagnantMetric = Detector{
	Name:       trace.KindStagnantMetric,
	Doc:        "A declared metric has not moved towards its goal over `readings` readings.",
	Thresholds: Thresholds{"readings": 5},
	harvest:    findStagnation,
}

func findStagnation(h Harvest) (signals []trace.Signal) {
	need := max(h.limits.count("readings"), 2)
	for _, name := range slices.Sorted(maps.Keys(h.Settings.Metrics)) {
		var values []float64
		var last trace.Event
		for _, e := range h.Readings[name] {
			if value, err := strconv.ParseFloat(e.Meta.Get("value"), 64); err == nil {
				values, last = append(values, value), e
			}
		}
		if len(values) < need {
			continue
		}
		values = values[len(values)-need:]
		best := slices.Max(values)
		if h.Settings.Metrics[name] == config.GoalDown {
			best = slices.Min(values)
		}
		if reached := h.Settings.Metrics[name] == config.GoalDown && slices.Max(values) == 0; best == values[0] && !reached {
			s := h.signal(trace.KindStagnantMetric, last.ConversationID, last.At, last.ID)
			s.Detail.Subject = name
			signals = append(signals, named(s, "metric:"+name, "The metric "+name+" does not improve", fmt.Sprintf("The latest readings of %s are %v", name, values)))
		}
	}
	return signals
}

var harvested = Detector{
	Name:       trace.KindHarvested,
	Doc:        "One of the operator's harvester commands printed a finding. At most `lines` are read from one run of it.",
	Thresholds: Thresholds{"lines": 100},
	harvest:    findHarvested,
}

func findHarvested(h Harvest) (signals []trace.Signal) {
	for _, name := range slices.Sorted(maps.Keys(h.Output)) {
		lines := strings.FieldsFunc(h.Output[name], func(r rune) bool { return r == '\n' || r == '\r' })
		for _, line := range lines[:min(len(lines), h.limits.count("lines"))] {
			// A finding that stands is one signal for each conversation and day.
			s := h.signal(trace.KindHarvested, h.Latest.ID, h.Now, name, line, h.Latest.ID, h.Now.Format(time.DateOnly))
			s.Evidence, s.Detail.Subject = strings.TrimSpace(line), name
			if fields := gjson.Parse(line); fields.IsObject() && fields.Get("evidence").Str != "" {
				s.Evidence, s.Kind = fields.Get("evidence").Str, cmp.Or(trace.Clip(fields.Get("kind").Str, 60), s.Kind)
				if severity := trace.Severity(fields.Get("severity").Str); severity == trace.Info || severity == trace.Critical {
					s.Severity = severity
				}
			}
			if s.Evidence != "" {
				signals = append(signals, s)
			}
		}
	}
	return signals
}
