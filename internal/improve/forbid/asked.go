package forbid

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"whet/internal/change"
	"whet/internal/detect/backtest"
	"whet/internal/model/consult"
	"whet/internal/store"
	"whet/internal/trace"
	"whet/internal/workspace"
)

// Result is what was written for an agent.
type Result struct {
	Agent    string  `json:"agent"`
	Proposed []Draft `json:"proposed"`
	// Written counts the checks of the model's first answers, and SentBack those of them that it was asked to mend.
	Written  int       `json:"written"`
	SentBack int       `json:"sent_back"`
	Dropped  []Dropped `json:"dropped"`
	Unheld   []Unheld  `json:"unheld"`
	// NoModel says why no policy was read, if none was.
	NoModel string `json:"no_model,omitempty"`
}

// Dropped is a check that the model could not mend.
type Dropped struct {
	Quote   string `json:"quote"`
	Forbid  string `json:"forbid"`
	Problem string `json:"problem"`
}

// Asked proposes every check that can be written for an agent: without a model, and with one if the agent allows it.
// files, if any, are read in place of its own policy. What was written is proposed even with an error.
func Asked(ctx context.Context, env consult.Env, agent string, files []string) (Result, error) {
	r := Result{Agent: agent, Proposed: []Draft{}, Dropped: []Dropped{}, Unheld: []Unheld{}}
	scope := backtest.Scope{Agent: agent, Latest: Searched}
	policy, err := policyOf(ctx, env, agent, files)
	if err != nil {
		return r, err
	}
	var drafts []Draft
	switch refusal := env.Client.Allowed(agent, Stage); {
	case refusal != nil && len(files) > 0:
		return r, refusal
	case refusal != nil:
		r.NoModel = refusal.Error()
	case policy == "":
		r.NoModel = agent + " has no system prompt, identity.md or rule; name a file with --policy"
	default:
		drafts, err = translate(ctx, env, scope, policy, &r)
	}
	if env.Client.Dry() {
		return r, err
	}
	env.Progress("searching the conversations")
	escalated, escalateErr := Escalations(ctx, env.Store, agent, false)
	found, findErr := Find(ctx, env.Store, scope)
	drafts = slices.Concat(escalated, drafts, found)
	proposed, proposeErr := Propose(ctx, env.Store, env.Redactor.String, agent, drafts, len(drafts))
	r.Proposed = append(r.Proposed, proposed...)
	return r, errors.Join(err, escalateErr, findErr, proposeErr)
}

// instructionFiles are where a coding client finds its project's policy, by the source of its logs.
var instructionFiles = map[string]string{"claude-code": "CLAUDE.md", "codex": "AGENTS.md"}

// policyOf returns the files' text, or else the agent's identity, its project's instructions and its rules.
func policyOf(ctx context.Context, env consult.Env, agent string, files []string) (string, error) {
	var texts []string
	for _, path := range files {
		text, err := workspace.ReadText(path)
		if err != nil {
			return "", err
		}
		texts = append(texts, text)
	}
	if len(files) == 0 {
		identity, err := env.Identity(ctx, agent)
		sources, sourcesErr := store.Column[string](ctx, env.Store, "SELECT source FROM sources WHERE agent = ?", agent)
		rules, rulesErr := change.List(ctx, env.Store,
			change.Filter{Agent: agent, Kind: trace.ChangeRule, Status: trace.ChangeApplied})
		if err := errors.Join(err, sourcesErr, rulesErr); err != nil {
			return "", err
		}
		texts = append(texts, identity)
		for _, source := range sources {
			if name := instructionFiles[source]; name != "" {
				text, err := workspace.ReadText(filepath.Join(filepath.Dir(string(env.Dir)), name))
				if err != nil && !errors.Is(err, fs.ErrNotExist) {
					return "", err
				}
				texts = append(texts, text)
			}
		}
		for _, rule := range rules {
			if rule.Audience == trace.Everyone {
				texts = append(texts, rule.Text)
			}
		}
	}
	return env.Redactor.String(strings.TrimSpace(strings.Join(texts, "\n\n"))), nil
}
