package replay

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"whet/internal/detect"
	"whet/internal/trace"
)

// Verdict says how a replay compares with the record.
type Verdict string

// The verdicts.
const (
	Matches    Verdict = "matches"
	MinorDrift Verdict = "minor drift"
	Regression Verdict = "regression"
	Error      Verdict = "error"
	// Gap means that the replay does what production did, and that this is not good enough.
	Gap Verdict = "gap"
	// Fixed means that a known-bad turn now passes.
	Fixed Verdict = "fixed"
)

// Diagnosis says what a known failure tells of the prompt.
type Diagnosis string

// The diagnoses.
const (
	TooLoose     Diagnosis = "too loose"     // the failure comes and goes under one prompt
	WrongContent Diagnosis = "wrong content" // it comes every time
)

// The overlaps of words from which two replies say the same, and two errors have one cause.
const (
	sameReply = 0.85
	sameCause = 0.7
)

// judge gives an attempt its verdict: by detectors and diffs where they can tell, and else by a model if one is set.
func (r Replayer) judge(ctx context.Context, rec *recorded, a *Attempt) error {
	original := Attempt{Route: rec.turn.Meta.Get("route")}
	for _, c := range rec.turn.Calls[rec.start:] {
		original.add(c)
	}
	before, now := rec.detect(original), rec.detect(*a)
	// What a person or a critic found, detectors cannot find again.
	var target []trace.Signal
	for _, f := range rec.failures {
		target = append(target, matching(before, f)...)
	}
	recurs := slices.IndexFunc(now, func(s trace.Signal) bool { return len(matching(target, s)) > 0 })
	fresh := slices.IndexFunc(now, func(s trace.Signal) bool { return len(matching(before, s)) == 0 })
	sameTools := slices.EqualFunc(a.Tools, original.Tools, func(x, y ToolCall) bool {
		return x.Name == y.Name && trace.CanonicalJSON(string(x.Arguments)) == trace.CanonicalJSON(string(y.Arguments))
	})
	sameRoute := a.Route == "" || original.Route == "" || a.Route == original.Route
	same := sameTools && sameRoute && a.Divergence == nil && overlap(a.Response, original.Response) >= sameReply
	switch {
	case recurs >= 0:
		a.Verdict, a.Note = Gap, "fails as before: "+summary(now[recurs])
	case fresh >= 0:
		a.Verdict, a.Note = Regression, "a new failure: "+summary(now[fresh])
	case a.Divergence != nil:
		a.Verdict, a.Note = MinorDrift, fmt.Sprintf("left the record at %s(%s), which was not run, so the rest is unknown",
			a.Divergence.Name, trace.Clip(string(a.Divergence.Arguments), 80))
	case strings.TrimSpace(a.Response) == "" && len(a.Tools) == 0 && strings.TrimSpace(original.Response) != "":
		a.Verdict, a.Note = Regression, "the reply is empty"
	case len(target) > 0:
		a.Verdict, a.Note = Fixed, "no longer shows: "+summary(target[0])
	case same && len(rec.failures) > 0:
		a.Verdict, a.Note = Gap, "gives the same answer as before: "+summary(rec.failures[0])
	case same:
		a.Verdict = Matches
	default:
		a.Verdict, a.Note = MinorDrift, "the reply is worded differently"
		if !sameRoute {
			a.Note, a.place = fmt.Sprintf("took the route %s, not %s", a.Route, original.Route), Routing
		} else if !sameTools {
			a.Note = "made other tool calls"
		}
		return r.askJudge(ctx, rec, original, a)
	}
	return nil
}

// detect returns the failures in an attempt, which follows the turn's unchanged beginning.
func (rec *recorded) detect(a Attempt) []trace.Signal {
	c, turn := rec.conversation, rec.turn
	turn.Calls = slices.Clone(turn.Calls[:rec.start])
	own, system := map[string]bool{}, rec.turn.Calls[rec.start].System
	for i, call := range a.calls {
		call.ID, call.TurnID, call.StartedAt = "replay"+strconv.Itoa(i), turn.ID, rec.turn.Calls[rec.start].StartedAt
		call.System = system
		call.Usage = trace.Usage{} // another model counts tokens differently
		call.ToolCalls = slices.Clone(call.ToolCalls)
		for j := range call.ToolCalls {
			t := &call.ToolCalls[j]
			t.ID, t.CallID, t.TurnID = call.ID+"."+strconv.Itoa(j), call.ID, turn.ID
		}
		turn.Calls = append(turn.Calls, call)
		own[call.ID] = true
	}
	at := slices.IndexFunc(c.Turns, func(t trace.Turn) bool { return t.ID == turn.ID })
	c.Turns = append(slices.Clone(c.Turns[:at]), turn)
	in := detect.Input{Conversation: &c, Settings: rec.settings, Profile: rec.profile, Prompts: map[trace.Hash]string{system: rec.input.System}}
	return slices.DeleteFunc(detect.Run(in), func(s trace.Signal) bool { return !own[s.CallID] || s.Severity == trace.Info })
}

// matching returns the signals that have the cause of like.
func matching(signals []trace.Signal, like trace.Signal) []trace.Signal {
	wording := func(s trace.Signal) string {
		return strings.Join(slices.DeleteFunc(strings.Fields(s.Detail.Summary), func(w string) bool { return strings.ContainsAny(w, "0123456789/") }), " ")
	}
	return slices.DeleteFunc(slices.Clone(signals), func(s trace.Signal) bool {
		return s.Kind != like.Kind || s.Detail.Cause != like.Detail.Cause || s.Detail.Cause == "" && overlap(wording(s), wording(like)) < sameCause
	})
}

func summary(s trace.Signal) string {
	return trace.Clip(trace.OneLine(cmp.Or(s.Detail.Summary, s.Evidence, s.Kind)), 120)
}

// overlap is the share of words that two texts have in common. Texts with different numbers never say the same.
func overlap(a, b string) float64 {
	x, y := trace.Words(a), trace.Words(b)
	unmatched := map[string]int{}
	for _, word := range x {
		unmatched[word]++
	}
	for _, word := range y {
		unmatched[word]--
	}
	differ := 0
	for word, n := range unmatched {
		if n != 0 && (strings.ContainsAny(word, "0123456789") || word == "not" || word == "no") {
			return 0
		}
		differ += max(n, -n)
	}
	return 1 - float64(differ)/float64(max(len(x)+len(y), 1))
}

// conclude sums up the attempts.
func (r *Result) conclude(rec *recorded, ownAgent bool) {
	count := map[Verdict]int{}
	for _, a := range r.Attempts {
		count[a.Verdict]++
		if a.Divergence != nil {
			r.Divergences++
		}
	}
	ran := len(r.Attempts) - count[Error]
	switch {
	case ran == 0:
		r.Verdict = Error
	case 2*count[Regression] >= ran || count[Regression] > 0 && count[Gap] == 0:
		r.Verdict = Regression
	case count[Gap] > 0:
		r.Verdict = Gap
	case count[Fixed] == ran:
		r.Verdict = Fixed
	case count[Matches] == ran:
		r.Verdict = Matches
	default:
		r.Verdict = MinorDrift
	}
	telling := r.Attempts[max(0, slices.IndexFunc(r.Attempts, func(a Attempt) bool { return a.Verdict == r.Verdict }))]
	r.Note = telling.Note
	if n := count[r.Verdict]; n < len(r.Attempts) {
		r.Note = fmt.Sprintf("%s (%d of %d attempts)", cmp.Or(telling.Note, string(r.Verdict)), n, len(r.Attempts))
	}
	unchanged := !ownAgent && rec.added == rec.input.Added && len(rec.triggered) == 0
	switch {
	case !r.KnownBad || ran == 0:
	case count[Gap] == ran:
		r.Diagnosis = WrongContent
		r.Note += ". It reproduces every time, so the prompt's content is wrong"
	case count[Gap] > 0 && count[Fixed] > 0:
		r.Diagnosis = TooLoose
		r.Note += ". It comes and goes, so the prompt is too loose"
	case count[Fixed] > 0 && unchanged:
		r.Diagnosis = TooLoose
		r.Note += ". It does not reproduce although nothing was changed, so the prompt is too loose"
	}
	if r.Verdict == Gap || r.Verdict == Regression || r.Diagnosis != "" || r.KnownBad && r.Verdict == MinorDrift {
		r.Place = cmp.Or(telling.place, placeOf(rec, telling))
	}
}
