package web

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"whet/internal/config"
	"whet/internal/trace"
)

// control is the kind of a field's input.
type control string

const (
	toggle   control = "checkbox"
	quantity control = "number"
	line     control = "text"
	choice   control = "select"
)

// field is one key of whet.yaml on the agent's page.
type field struct {
	Control     control
	Key         string // dotted, below its fieldset's path
	Label, Hint string
	Value       string
	Options     []string
}

type fieldset struct {
	Legend string
	path   []string
	Fields []field
}

func optional[T any](value *T) string {
	if value == nil {
		return ""
	}
	return fmt.Sprint(*value)
}

// settings lists what the page can change. A command to run is not among it: that takes write access to the workspace.
func settings(cfg *config.Config, name string) []fieldset {
	a := cfg.Agent(name)
	model := cmp.Or(cfg.Model, &config.Model{})
	own := []string{"agents", name}
	providers := []string{string(model.Provider), string(config.ProviderOpenAI), string(config.ProviderAnthropic), string(config.ProviderGemini)}
	return []fieldset{
		{"This agent", own, []field{
			{toggle, "model_calls", "Model calls", "Let Whet send excerpts of this agent's conversations to the model.",
				strconv.FormatBool(a.ModelCalls), nil},
			{quantity, "auto_apply", "Auto-apply", "Apply rules of at least this confidence, from 0 to 1, unasked. Empty is off.",
				optional(a.AutoApply), nil},
			{choice, "filter", "Output filter", "Watch only records leaks. Strip and strict remove them from replies.", string(a.Filter),
				[]string{string(config.FilterWatch), string(config.FilterStrip), string(config.FilterStrict)}},
		}},
		{"Triggers, once model calls are on", own, []field{
			{toggle, "triggers.filter_hit", "Filter hit", "Call the critic when the filter catches a leak.",
				strconv.FormatBool(config.On(a.Triggers.FilterHit)), nil},
			{quantity, "triggers.new_turns", "New turns", "Call the critic after this many turns of a conversation. 0 is never.",
				fmt.Sprint(a.Triggers.NewTurns), nil},
			{toggle, "triggers.finished", "Finished conversation", "", strconv.FormatBool(a.Triggers.Finished), nil},
			{toggle, "triggers.daily", "Daily", "", strconv.FormatBool(config.On(a.Triggers.Daily)), nil},
			{toggle, "triggers.weekly", "Weekly", "", strconv.FormatBool(config.On(a.Triggers.Weekly)), nil},
		}},
		{"Model, for all agents", nil, []field{
			{choice, "model.provider", "Provider", "", string(model.Provider), slices.Compact(slices.Sorted(slices.Values(providers)))},
			{line, "model.name", "Name", "", model.Name, nil},
			{line, "model.base_url", "Base URL", "Empty for the provider's own.", string(model.BaseURL), nil},
			{line, "model.key_env", "Key variable", "The name of the variable, never the key.", model.KeyEnv, nil},
		}},
		{"Budget, for all agents", nil, []field{
			{quantity, "budget.monthly_usd", "Dollars a month", "", optional(cfg.Budget.MonthlyUSD), nil},
			{quantity, "budget.daily_calls", "Calls a day", "A default holds while all three are empty.", optional(cfg.Budget.DailyCalls), nil},
			{quantity, "budget.daily_tokens", "Tokens a day", "", optional(cfg.Budget.DailyTokens), nil},
		}},
	}
}

// saveSettings writes only what the operator changed on the page, so that it undoes no edit made to the file meanwhile.
func (s site) saveSettings(r *http.Request) (string, error) {
	var changed []config.Setting
	for _, set := range settings(s.Config(), r.PathValue("id")) {
		for _, f := range set.Fields {
			value := strings.TrimSpace(r.PostFormValue(f.Key))
			if f.Control == toggle {
				value = strconv.FormatBool(value != "")
			}
			if was, shown := r.PostForm["was."+f.Key]; !shown || was[0] == value {
				continue
			}
			if err := f.check(value); err != nil {
				return "", fmt.Errorf("%w: nothing was saved: %s %w", trace.ErrInvalid, f.Label, err)
			}
			path := slices.Concat(set.path, strings.Split(f.Key, "."))
			changed = append(changed, config.Setting{Path: path, Value: value, Text: f.Control == line})
		}
	}
	return back(r, "settings"), s.Configure(r.Context(), changed)
}

func (f field) check(value string) error {
	n, err := strconv.ParseFloat(value, 64)
	switch {
	case f.Control == choice && !slices.Contains(f.Options, value):
		return fmt.Errorf("must be one of %s", strings.Join(f.Options, ", "))
	case f.Control == quantity && value != "" && (err != nil || !(n >= 0) || math.IsInf(n, 0)):
		return fmt.Errorf("must be a number that is not negative, not %q", value)
	}
	return nil
}
