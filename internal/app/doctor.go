package app

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"time"

	"whet/internal/config"
	"whet/internal/diagnose/review"
	"whet/internal/llm"
	"whet/internal/store"
	"whet/internal/trace"
)

// Finding is one of the doctor's checks. Status is ok, note or problem.
type Finding struct {
	Check  string   `json:"check"`
	Status string   `json:"status"`
	Detail string   `json:"detail"`
	Models []string `json:"models,omitempty"`
}

// Problem is the status of a check that failed.
const Problem = "problem"

func finding(check, fine string, err error) Finding {
	if err != nil {
		return Finding{Check: check, Status: Problem, Detail: err.Error()}
	}
	return Finding{Check: check, Status: "ok", Detail: fine}
}

// Doctor checks the workspace and the models that it names. It sends no logged text.
func (a *App) Doctor(ctx context.Context) []Finding {
	cfg := a.Config()
	state, err := store.Value[string](ctx, a.Store, "PRAGMA quick_check(1)")
	if err == nil && state != "ok" {
		err = errors.New(state + "; restore a backup")
	}
	all := []Finding{finding("database", "sound", err)}
	losses, err := store.Losses(ctx, a.Store)
	if len(losses) > 0 {
		all = append(all, Finding{Check: "capture", Status: "note", Detail: "some calls were not captured; `whet status` says why"})
	} else {
		all = append(all, finding("capture", "nothing was lost", err))
	}
	var consenting []string
	for _, name := range slices.Sorted(maps.Keys(cfg.Agents)) {
		if _, err := review.LoadTaxonomy(a.Dir, name); err != nil {
			all = append(all, finding("taxonomy of "+name, "", err))
		}
		if settings := cfg.Agent(name); settings.ModelCalls {
			consenting = append(consenting, name)
		} else if settings.AutoApply != nil {
			all = append(all, Finding{Check: "agent " + name, Status: "note", Detail: "auto_apply does nothing without `model_calls: true`"})
		}
	}
	if cfg.Model == nil && len(cfg.StageModels) == 0 {
		return append(all, Finding{Check: "model", Status: "note", Detail: "none is set, so detectors and templates do the work"})
	}
	if cfg.Model != nil {
		all = append(all, a.checkModel(ctx, "model", *cfg.Model))
	}
	for _, stage := range slices.Sorted(maps.Keys(cfg.StageModels)) {
		model, _ := cfg.ModelFor(stage)
		all = append(all, a.checkModel(ctx, "model for "+stage, model))
	}
	consent := finding("consent", "model calls are on for "+strings.Join(consenting, ", "), nil)
	if len(consenting) == 0 {
		consent.Status, consent.Detail = "note", "no agent has `model_calls: true`, so the model is never called"
	}
	budget, err := a.budget(ctx)
	return append(all, consent, finding("budget", budget, err))
}

func (a *App) checkModel(ctx context.Context, check string, model config.Model) Finding {
	if model.Provider == config.ProviderCommand || model.Provider == config.ProviderClaudeCode {
		if len(model.Command) == 0 && model.Provider == config.ProviderCommand {
			return finding(check, "", errors.New("the provider `command` needs `command: [PROGRAM, ARGUMENT…]`"))
		}
		path, err := exec.LookPath(append(slices.Clone(model.Command), "claude")[0])
		return finding(check, "runs "+path, err)
	}
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	names, err := llm.New(a.Store, a.Config()).Models(ctx, model)
	f := finding(check, fmt.Sprintf("%s answers; Whet assumes a window of %s", model.Name, trace.Count(model.Window(), "token")), err)
	// Aliases and tags mean that a server may accept a name that it does not list.
	listed := func(name string) bool { return strings.HasPrefix(name, model.Name) }
	if f.Models = names; err == nil && model.Name == "" {
		f.Status, f.Detail = Problem, "it has no `name`; choose one of the server's models"
	} else if err == nil && !slices.ContainsFunc(names, listed) {
		f.Status, f.Detail = "note", "the server answers, but does not list "+model.Name
	}
	return f
}
