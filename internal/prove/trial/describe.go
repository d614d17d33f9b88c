package trial

import (
	"fmt"
	"math"
	"strings"

	"whet/internal/trace"
)

// MeasureNames says in plain words what each measure counts.
var MeasureNames = [measures]string{"the failure", "other failures", "poor outcomes", "very high token use"}

// describe puts the evidence into figures and plain words.
func (t *Trial) describe(c trace.Change) {
	f, target := &t.Finding, t.Tally.Target
	f.Effect, f.Low, f.High, f.Needed = nil, nil, nil, nil
	var sentences []string
	switch {
	case c.ReachedAt.IsZero() && t.Open:
		sentences = []string{"Not started: the change has not reached " + c.Agent + " yet.", t.Plan()}
	case t.Method == Observational:
		sentences = t.describeObservational()
	default:
		if target.Treated > 0 && target.HeldBack > 0 {
			treated, heldBack := target.Rates()
			low, high := Interval(t.Holdback, target)
			f.Effect, f.Low, f.High = new(round(treated-heldBack)), new(round(low)), new(round(high))
		}
		if t.Open && f.Verdict == Undecided {
			f.Needed = new(NewTest(t.Holdback).Needed(target, t.Design.BaseRate))
		}
		sentences = t.describeRandomised()
	}
	if !t.Open && !f.Verdict.final() {
		sentences = append(sentences, "The trial ended when the change was "+string(c.Status)+".")
	}
	t.Summary = strings.Join(strings.Fields(strings.Join(sentences, " ")), " ")
}

func round(x float64) float64 { return math.Round(x*1000) / 1000 }

// Plan says how the change is to be tested.
func (t *Trial) Plan() string {
	if t.Holdback == 0 {
		return "Every conversation gets it, so the evidence will be observational."
	}
	return fmt.Sprintf("It is withheld from %.3g%% of new conversations, chosen at random, to see whether it works.", 100*t.Holdback)
}

func (t *Trial) describeRandomised() []string {
	f := t.Finding
	if t.Tally.Target.Total() == 0 {
		return []string{"Undecided: no conversation has passed the trial horizon yet.", t.Plan()}
	}
	switch f.Verdict {
	case Harmful:
		return []string{"Harmful, so it was reverted.", t.compareArms(f.Harm)}
	case Effective:
		guards := fmt.Sprintf("A rise of %.0f points in other failures, poor outcomes or very high token use is", 100*StatedHarm)
		if f.Safe() {
			return []string{"Effective.", t.compareArms(Target), guards + " ruled out, so every conversation gets it now."}
		}
		return []string{"Effective.", t.compareArms(Target), guards + " not ruled out yet."}
	case Ineffective:
		return []string{"Ineffective: a drop by a third is ruled out, so its removal was proposed.", t.compareArms(Target)}
	case Unexercised:
		return []string{fmt.Sprintf("Unexercised: the trigger has not come up in %s.", trace.Count(t.Tally.Target.Total(), "conversation"))}
	}
	sentences := []string{"Undecided.", t.compareArms(Target)}
	switch {
	case f.Needed == nil:
	case *f.Needed < maxNeeded:
		sentences = append(sentences, "About "+trace.Number(*f.Needed)+" more conversations should decide it.")
	default:
		sentences = append(sentences, "At these rates it needs over a million more conversations.")
	}
	return sentences
}

func (t *Trial) compareArms(m Measure) string {
	c := *t.Tally.Of(m)
	treated, heldBack := c.Rates()
	text := fmt.Sprintf("With the change, %s of %s (%.0f%%) showed %s; without it, %s of %s (%.0f%%).",
		trace.Number(c.TreatedFailures), trace.Count(c.Treated, "conversation"), 100*treated, MeasureNames[m],
		trace.Number(c.HeldBackFailures), trace.Number(c.HeldBack), 100*heldBack)
	if c.Treated == 0 || c.HeldBack == 0 {
		return text
	}
	low, high := Interval(t.Holdback, c)
	return fmt.Sprintf("%s That is %s (90%% interval: %s to %s).", text, points(treated-heldBack, " points"), points(low, ""), points(high, ""))
}

func points(difference float64, unit string) string {
	if difference <= 0 {
		return fmt.Sprintf("%.0f%s fewer", math.Abs(100*difference), unit)
	}
	return fmt.Sprintf("%.0f%s more", 100*difference, unit)
}

func (t *Trial) describeObservational() []string {
	since, before := t.Tally.Target, t.Design.Before
	if since.Treated == 0 {
		return []string{"Unexercised (observational): the trigger has not come up since the change reached the agent."}
	}
	verdict := string(t.Finding.Verdict)
	sentences := []string{fmt.Sprintf("%s (observational): triggered %s since, recurred %s; before, it failed %s of %s.",
		strings.ToUpper(verdict[:1])+verdict[1:], trace.Count(since.Treated, "time"), trace.Number(since.TreatedFailures),
		trace.Number(before.Failures), trace.Count(before.Triggered, "time"))}
	switch t.Finding.Verdict {
	case Effective:
		return append(sentences, "Nothing was withheld, so a change in the work itself would look the same.")
	case Ineffective:
		return append(sentences, "Its removal was proposed.")
	}
	for more := 1; t.Open && since.Treated+more <= maxOccurrences; more += 1 + more/10 {
		failures := since.TreatedFailures + more*since.TreatedFailures/since.Treated
		if Compare(before, Occurrences{since.Treated + more, failures}).final() {
			return append(sentences, "At this rate, about "+trace.Number(more)+" more should decide it.")
		}
	}
	return sentences
}
