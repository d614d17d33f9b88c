package scan

import (
	"context"
	"slices"
	"strings"

	"whet/internal/agent"
	"whet/internal/detect"
	"whet/internal/trace"
)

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
	sv.Profile, err = Profile(ctx, s.Store, name, s.Redactor.String(identity), sv.Turns)
	found := detect.RunSurvey(*sv)
	for _, signal := range found {
		if phrase := strings.TrimPrefix(signal.Detail.Cause, detect.PhraseCause); signal.Kind == trace.KindFormulaic && !slices.Contains(sv.Profile.Phrases, phrase) {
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
			if s.samples[name], err = Samples(ctx, s.Store, name); err != nil {
				return nil, err
			}
		}
		all = append(all, s.samples[name]...)
	}
	slices.SortStableFunc(all, func(a, b detect.Sample) int { return a.At.Compare(b.At) })
	return all[max(0, len(all)-Window):], nil
}
