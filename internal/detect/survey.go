package detect

import (
	"time"

	"whet/internal/config"
	"whet/internal/trace"
)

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
		if d.survey == nil || len(sv.Turns) == 0 {
			return nil
		}
		sv.limits = limits
		return d.survey(sv)
	})
}

// daily returns a signal about a lasting condition, which is raised once for each day of traffic.
func (sv Survey) daily(kind string, severity trace.Severity, cause, title, evidence string) trace.Signal {
	at := sv.Turns[len(sv.Turns)-1].At
	id := trace.SignalID(trace.SourceDetector, kind, sv.Agent, cause, at.Format(time.DateOnly))
	return named(trace.Signal{ID: id, At: at, Kind: kind, Severity: severity}, cause, title, evidence)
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
