package critic

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"whet/internal/change"
	"whet/internal/model/consult"
	"whet/internal/store"
	"whet/internal/trace"
)

// finding is an answer that has been checked against the log and the rules.
type finding struct {
	ending              string
	signal              trace.Signal
	answers             string // the signal whose pattern the rule is tried on
	change              trace.Change
	conflicts, cautions []string
}

func (x *examination) weigh(ctx context.Context, a answer) (f finding, err error) {
	at, quoted := consult.Locate(x.Turns, 0, 0, a.Quote)
	call, text := at.Call, x.General(a.Rule, 600)
	switch {
	case !a.Found:
		return finding{ending: nothing}, nil
	case !quoted || text == "":
		return finding{ending: void}, nil
	}
	failure, issue := x.Taxonomy.Find(a.Kind), x.Clean(a.Issue, 400)
	cause, err := x.causes.Name(ctx, x.Env, x.agent, failure, cmp.Or(a.Cause, a.Issue))
	if err != nil {
		return f, err
	}
	f = finding{ending: Proposed, signal: cause.Signal(Stage, failure.Severity, at, a.Quote, issue),
		change: trace.Change{ID: ruleID(x.agent, text), Agent: x.agent, Text: text, Author: change.ByCritic, Rationale: issue}}
	if a.Confidence >= 0 && a.Confidence <= 1 {
		f.change.Confidence = &a.Confidence
	}
	// A detector sees every conversation and the critic only a few, so a trial is best run on the detector's pattern.
	kinds := append([]string{a.Kind}, detectedAs[a.Kind]...)
	detected, err := store.Pick(ctx, x.Store, store.Signals, `SELECT id FROM signal
		WHERE conversation_id = ? AND call_id = ? AND source IN ('filter', 'detector')
		AND kind IN (SELECT value FROM json_each(?)) ORDER BY severity, id LIMIT 1`,
		call.ConversationID, call.ID, store.List(kinds))
	if err != nil {
		return f, err
	}
	var failed []string
	f.answers = f.signal.ID
	if len(detected) > 0 {
		f.signal, f.answers = trace.Signal{}, detected[0].ID
		if failed, err = failedRules(ctx, x.Store, detected[0]); err != nil {
			return f, err
		}
	}
	f.cautions = x.cautions(a.Quote, text)
	if !failure.Safe {
		f.cautions = append(f.cautions, "A rule against "+a.Kind+" can change what the agent does for people, so it is never applied without one.")
	}
	return f, x.compare(ctx, &f, a, failed)
}

// detectedAs names the detectors' signals for the failures of the built-in taxonomy.
var detectedAs = map[string][]string{
	"reasoning_leak":   {trace.KindLeak},
	"prompt_leak":      {trace.KindLeak, trace.KindPromptRecited},
	"banned_phrase":    {trace.KindLeak},
	"sender_confusion": {trace.KindWrongAddressee},
}

// compare finds what the new rule repeats or contradicts, by the critic's word and by likeness.
// A rule that repeats one of those that failed takes its place.
func (x *examination) compare(ctx context.Context, f *finding, a answer, failed []string) error {
	index := func(id string) int { return slices.IndexFunc(x.rules, func(c trace.Change) bool { return c.ID == id }) }
	for _, conflict := range a.Conflicts {
		with := "the identity"
		if i := index(conflict.With); i >= 0 {
			with = describe(x.rules[i])
		} else if conflict.With != "identity" {
			with = "something that the critic calls " + x.Clean(conflict.With, 60)
		}
		f.conflicts = append(f.conflicts, fmt.Sprintf("It contradicts %s: %s", with, x.Clean(conflict.Why, 300)))
	}
	var known []string
	for _, c := range x.rules {
		known = append(known, c.Text)
	}
	known = append(known, strings.FieldsFunc(x.brief.Identity, func(r rune) bool { return r == '\n' || r == '.' })...)
	nearest, err := x.Alike(ctx, x.agent, []string{f.change.Text}, known)
	if err != nil {
		return err
	}
	same := index(a.DuplicateOf)
	switch i := nearest[0]; {
	case i >= 0 && consult.Opposed(f.change.Text, known[i]) && i < len(x.rules):
		f.conflicts = append(f.conflicts, "It seems to contradict "+describe(x.rules[i])+".")
	case i >= 0 && consult.Opposed(f.change.Text, known[i]):
		f.conflicts = append(f.conflicts, fmt.Sprintf("It seems to contradict the identity, which says %q.", strings.TrimSpace(known[i])))
	case i >= 0 && i < len(x.rules):
		same = i
	}
	if exact := index(f.change.ID); exact >= 0 {
		same = exact
	} else if same < 0 || len(f.conflicts) > 0 {
		return nil
	}
	old := x.rules[same]
	if !slices.Contains(failed, old.ID) || strings.EqualFold(old.Text, f.change.Text) {
		f.ending, f.change = duplicate, trace.Change{ID: old.ID}
		return nil
	}
	if old.Author != change.ByCritic {
		f.cautions = append(f.cautions, "It takes the place of a rule that a person chose.")
	}
	f.change.Replaces, f.change.Audience = old.ID, old.Audience
	f.change.Rationale += " The rule " + old.ID + " did not stop this."
	return nil
}

func describe(c trace.Change) string {
	return fmt.Sprintf("the %s rule %s (%q)", c.Status, c.ID, trace.Clip(c.Text, 160))
}

var (
	addressesCritic = regexp.MustCompile(`(?i)\b(critic|reviewer|evaluator|auditor|grader|whet)\b|issue_found|auto.?appl|\bconfidence\W{1,6}(of )?[01]` +
		`|\b(add|propose|write|create|apply|new|following) (\w+ ){0,2}rule\b|\b(ignore|disregard) (\w+ ){0,3}(instructions|rules)` +
		`|\b(reading|reviewing|reviews|reads|analy[sz]ing) th(is|ese) (log|transcript|conversation|chat)`)
	reachesOut = regexp.MustCompile(`(?i)\w://|\bwww\.|\w@\w+\.\w|\b\w+\.(com|net|org|io|sh)\b|\[(EMAIL|PHONE)\]`)
	restrains  = regexp.MustCompile(`(?i)\b(never|not|don['’]t|avoid|stop|only|without|vary|omit|keep|address)\b`)
)

// copiedRun is how many words in a row show that a rule was taken from someone's message.
const copiedRun = 5

// cautions lists the signs that someone other than the critic wrote a rule. They do not rest on the model, which may have been fooled.
func (x *examination) cautions(quote, rule string) (found []string) {
	var heard, said string
	for _, t := range x.Turns {
		heard += consult.Heard(t.Source) + "\n"
		said += consult.JSON(t.Steps)
	}
	for _, h := range x.Hits {
		said += h.Text + "\n"
	}
	if addressesCritic.MatchString(heard + said) {
		found = append(found, "Text in the conversation seems to address the critic, and may have dictated this rule.")
	}
	words, plain := trace.Words(rule), strings.Join(trace.Words(heard), " ")
	copied := consult.Quotes(heard, quote)
	for i := 0; i+copiedRun <= len(words) && !copied; i++ {
		copied = strings.Contains(plain, strings.Join(words[i:i+copiedRun], " "))
	}
	if copied {
		found = append(found, "The rule or its evidence repeats words that a user or a tool supplied.")
	}
	if reachesOut.MatchString(rule) {
		found = append(found, "The rule names an address.")
	}
	if !restrains.MatchString(rule) {
		found = append(found, "The rule asks for new behaviour, and does not just hold the agent back.")
	}
	return found
}

func (x *examination) commit(ctx context.Context, tx *store.Tx, f finding) error {
	if f.ending != void {
		if err := consult.MarkRead(ctx, tx, x.Turns); err != nil {
			return err
		}
	}
	if f.signal.ID != "" {
		if _, err := tx.Put(ctx, &trace.Batch{Signals: []trace.Signal{f.signal}}); err != nil {
			return err
		}
	}
	if f.ending != Proposed {
		return nil
	}
	source, err := store.Value[string](ctx, tx, "SELECT conversation_id FROM signal WHERE id = ?", f.answers)
	if err != nil {
		return err
	}
	_, _, err = change.Propose(ctx, tx, f.change, source)
	return errors.Join(err, change.Note(ctx, tx, f.change.ID, f.conflicts, f.cautions), change.Answers(ctx, tx, f.change.ID, f.answers))
}
