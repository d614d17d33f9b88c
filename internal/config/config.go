// Package config reads whet.yaml.
package config

import (
	"maps"
	"time"
)

// Config is whet.yaml with its defaults filled in. It is never changed after loading.
type Config struct {
	Model     *Model              `yaml:"model"`
	Budget    Budget              `yaml:"budget"`
	Upstreams map[string]string   `yaml:"upstreams"`
	Agents    map[string]Agent    `yaml:"agents"`
	Teams     map[string][]string `yaml:"teams"`
	Redact    Redact              `yaml:"redact"`
}

// Model names the model that Whet itself may call.
type Model struct {
	Provider string `yaml:"provider"`
	BaseURL  string `yaml:"base_url"`
	Name     string `yaml:"name"`
	KeyEnv   string `yaml:"key_env"`
}

// Budget limits Whet's own model calls. A nil limit is not set.
type Budget struct {
	MonthlyUSD  *float64 `yaml:"monthly_usd"`
	DailyCalls  *int64   `yaml:"daily_calls"`
	DailyTokens *int64   `yaml:"daily_tokens"`
}

// Redact adds to what is removed before anything is stored.
type Redact struct {
	Patterns []Regexp   `yaml:"patterns"`
	Mask     []Personal `yaml:"mask"`
}

// Agent is one agent's settings.
type Agent struct {
	Filter       FilterMode `yaml:"filter"`
	ModelCalls   bool       `yaml:"model_calls"`
	AutoApply    *Share     `yaml:"auto_apply"`
	Holdback     Holdback   `yaml:"holdback"`
	Pin          PinMode    `yaml:"pin"`
	TrialHorizon Duration   `yaml:"trial_horizon"`
	// IdleGap is the silence that ends a conversation in a flat log.
	IdleGap Duration `yaml:"idle_gap"`
}

// Agent returns the settings of the named agent, which need not be in the file.
func (c *Config) Agent(name string) Agent {
	a := c.Agents[name]
	if a.Filter == "" {
		a.Filter = FilterWatch
	}
	if a.Pin == "" {
		a.Pin = PinConversation
	}
	if a.TrialHorizon == 0 {
		a.TrialHorizon = Duration(time.Hour)
	}
	if a.IdleGap == 0 {
		a.IdleGap = Duration(30 * time.Minute)
	}
	return a
}

var builtinUpstreams = map[string]string{
	"openai":    "https://api.openai.com",
	"anthropic": "https://api.anthropic.com",
	"gemini":    "https://generativelanguage.googleapis.com",
	"ollama":    "http://127.0.0.1:11434",
}

// AllUpstreams returns the built-in upstreams, overridden by the file's and then by extra.
func (c *Config) AllUpstreams(extra map[string]string) map[string]string {
	all := maps.Clone(builtinUpstreams)
	maps.Copy(all, c.Upstreams)
	maps.Copy(all, extra)
	return all
}
