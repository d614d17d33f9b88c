// Package distill folds an agent's settled rules into one prompt, and accounts for each.
package distill

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"slices"
	"strings"

	"whet/internal/agent"
	"whet/internal/change"
	"whet/internal/model/consult"
	"whet/internal/store"
	"whet/internal/trace"
)

// Stage is distillation's name in the ledger, under `stage_models` and as an author.
const Stage = "distill"

// keptShare is how many of the old prompt's keywords must survive. A rewrite below it has collapsed.
const keptShare = 0.85

//go:embed prompts
var prompts embed.FS

// Result says what became of an agent's rules.
type Result struct {
	Agent    string `json:"agent"`
	ChangeID string `json:"change_id,omitempty"`
	// Note says why nothing was proposed.
	Note   string    `json:"note,omitempty"`
	Rules  []Account `json:"rules"`
	Replay string    `json:"replay,omitempty"`
}

// Account is one rule's fate: kept, merged, dropped, or left out, in which case it stays a rule.
type Account struct {
	ID    string `json:"id"`
	Fate  string `json:"fate"`
	Quote string `json:"quote"`
	Why   string `json:"why"`
}

const (
	dropped = "dropped"
	leftOut = "left out"
)

type rule struct {
	ID   string `json:"id"`
	Text string `json:"text"`
	// earlier marks a rule that a former distillation holds, and that is no change of its own any more.
	earlier bool
}

type answer struct {
	Prompt string    `json:"prompt"`
	Rules  []Account `json:"rules"`
}

// draft is a distillation in the making. Its exported fields are what the model is sent.
type draft struct {
	Prompt string `json:"prompt"`
	Rules  []rule `json:"rules"`

	change  trace.Change
	sources []string
}

// Run proposes a prompt if the agent has at least so many rules to fold, and none is waiting.
func Run(ctx context.Context, env consult.Env, name string, least int) (Result, error) {
	r := Result{Agent: name, Rules: []Account{}}
	waiting, err := change.List(ctx, env.Store,
		change.Filter{Agent: name, Kind: trace.ChangePrompt, Status: trace.ChangeProposed})
	if err != nil {
		return r, err
	}
	if len(waiting) > 0 {
		r.Note = "The prompt " + waiting[0].ID + " still waits. Approve or reject it first."
		return r, nil
	}
	d, err := r.gather(ctx, env)
	if err != nil {
		return r, err
	}
	model, _ := env.Config.ModelFor(Stage)
	// In tokens, at 2.5 bytes each. The answer repeats the whole prompt, and accounts for each rule.
	const perAccount, slack, instructions = 60, 256, 800
	sent := len(consult.JSON(d)) * 2 / 5
	answered := sent + perAccount*len(d.Rules) + slack
	needed := instructions + sent + answered
	switch {
	case d.Prompt == "":
		r.Note = "It has no identity or system prompt to fold rules into."
	case len(d.Rules) < max(least, 1):
		r.Note = "It has " + trace.Count(len(d.Rules), "rule") + " to fold."
	case needed > model.Window():
		return r, fmt.Errorf("the prompt and its rewrite need about %s; raise context_tokens if the model can hold that", trace.Count(needed, "token"))
	}
	if r.Note != "" {
		return r, nil
	}
	env.Progress("distilling the rules of " + name)
	a, err := consult.Ask[answer](ctx, env, consult.Question{Agent: name, Stage: Stage, Prompts: prompts, Prompt: "distill", Data: d, MaxTokens: answered,
		Enums: map[string][]string{"fate": {"kept", "merged", dropped}}})
	if err != nil {
		return r, err
	}
	d.change.Text = trace.Printable(env.Redactor.String(a.Prompt))
	r.settle(env, &d, a)
	if r.Note != "" {
		return r, nil
	}
	return r, env.Update(ctx, func(tx *store.Tx) error {
		c, _, err := change.Propose(ctx, tx, d.change, d.sources...)
		r.ChangeID = c.ID
		return err
	})
}

// gather finds the prompt to start from and the rules that may be folded, and accounts for those that may not.
func (r *Result) gather(ctx context.Context, env consult.Env) (d draft, err error) {
	// The proxy can only replace what the app really sends, so that comes before identity.md.
	base, err := agent.LastSystem(ctx, env.Store, r.Agent, env.Config.Agent(r.Agent).SendSensitive)
	if base == "" && err == nil {
		base, err = agent.WrittenIdentity(env.Dir, r.Agent)
		base = env.Redactor.String(base)
	}
	version, versionErr := change.Current(ctx, env.Store, r.Agent)
	onTrial, trialErr := store.Column[string](ctx, env.Store, "SELECT change_id FROM trial WHERE open AND (holdback > 0 OR verdict IN ('undecided', 'unexercised'))")
	if err := errors.Join(err, versionErr, trialErr); err != nil {
		return d, err
	}
	d = draft{Prompt: base, change: trace.Change{Agent: r.Agent, Kind: trace.ChangePrompt, Author: Stage, Fold: trace.Fold{Base: base}}}
	slices.SortStableFunc(version.Entries, func(a, b trace.Entry) int { return a.CreatedAt.Compare(b.CreatedAt) })
	for _, e := range version.Entries {
		switch {
		case e.Text == "":
		case e.Kind == trace.ChangePrompt && (e.Fold.Base == base || e.Text == strings.TrimSpace(base)):
			d.Prompt = e.Text
			d.change.Replaces = e.ID
			d.change.Fold.Rules = slices.Clone(e.Fold.Rules)
		case e.Kind == trace.ChangePrompt: // the app's prompt has changed since, so its rules are folded afresh
			d.change.Replaces = e.ID
			for i, text := range e.Fold.Rules {
				d.Rules = append(d.Rules, rule{fmt.Sprintf("%s.%d", e.ID, i+1), text, true})
			}
		case e.Kind != trace.ChangeRule:
		case e.Holdback > 0 || slices.Contains(onTrial, e.ID):
			r.Rules = append(r.Rules, Account{ID: e.ID, Fate: leftOut, Why: "It is still on trial."})
		case e.Audience != trace.Everyone || !e.Trigger.IsZero():
			r.Rules = append(r.Rules, Account{ID: e.ID, Fate: leftOut, Why: "It is not for every conversation."})
		default:
			d.Rules = append(d.Rules, rule{ID: e.ID, Text: e.Text})
		}
	}
	ids := []string{d.change.Replaces}
	for _, rule := range d.Rules {
		ids = append(ids, rule.ID)
	}
	d.sources, err = store.Column[string](ctx, env.Store,
		"SELECT DISTINCT conversation_id FROM change_source WHERE change_id IN (SELECT value FROM json_each(?))", store.List(ids))
	return d, err
}

// settle checks the model's account against the prompt that it wrote, and completes the change or says what is wrong.
func (r *Result) settle(env consult.Env, d *draft, a answer) {
	fold, folded := &d.change.Fold, 0
	for _, rule := range d.Rules {
		account := a.accountFor(env, rule.ID)
		r.Rules = append(r.Rules, account)
		if account.Fate == leftOut {
			if rule.earlier {
				r.Note = "The rewrite lost a rule of the earlier prompt: " + rule.Text
			}
			continue
		}
		if !rule.earlier {
			fold.Changes = append(fold.Changes, rule.ID)
		}
		if account.Fate != dropped {
			fold.Rules = append(fold.Rules, rule.Text)
			folded++
		}
	}
	before, after := trace.Keywords(d.Prompt), trace.Keywords(a.Prompt)
	lost := slices.DeleteFunc(slices.Clone(before), func(word string) bool { return slices.Contains(after, word) })
	switch {
	case float64(len(lost)) > (1-keptShare)*float64(len(before)):
		r.Note = fmt.Sprintf("The rewrite was discarded: it lost %d of the prompt's %d keywords.", len(lost), len(before))
	case folded == 0:
		r.Note = "The rewrite was discarded: it holds none of the rules."
	}
	lines := []string{"What became of each rule:"}
	for _, account := range r.Rules {
		lines = append(lines, fmt.Sprintf("%s %s: %s", account.ID, account.Fate, cmp.Or(account.Why, account.Quote)))
	}
	if len(lost) > 0 {
		lines = append(lines, "Words of the old prompt that are gone: "+trace.Clip(strings.Join(lost, ", "), 600))
	}
	d.change.Rationale = strings.Join(lines, "\n")
}

// accountFor returns the model's account of a rule if that holds up: a reason for dropping it, or a quote from the new prompt.
func (a answer) accountFor(env consult.Env, id string) Account {
	if i := slices.IndexFunc(a.Rules, func(account Account) bool { return account.ID == id }); i >= 0 {
		account := a.Rules[i]
		carried := consult.Quotes(a.Prompt, account.Quote)
		account.Quote, account.Why = env.Clean(account.Quote, 300), env.Clean(account.Why, 300)
		if account.Fate == dropped && account.Why != "" || account.Fate != dropped && carried {
			return account
		}
	}
	return Account{ID: id, Fate: leftOut, Why: "The model did not show it in the new prompt."}
}
