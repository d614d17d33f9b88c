package app

import (
	"cmp"
	"fmt"

	"whet/internal/config"
	"whet/internal/filter"
)

// FilterChoice says how to filter replies that do not pass the proxy.
type FilterChoice struct {
	Agent string            `json:"agent,omitempty"` // whose settings apply
	User  string            `json:"user,omitempty"`
	Mode  config.FilterMode `json:"mode,omitempty"` // by default the agent's, or strip without one
}

// NewFilter returns the filter for a choice.
func NewFilter(cfg *config.Config, c FilterChoice) (filter.Filter, error) {
	f := filter.New(config.FilterStrip)
	if c.Agent != "" {
		if _, ok := cfg.Agents[c.Agent]; !ok && c.Mode == "" { // it would only watch, and a misspelt name would go unnoticed
			return f, fmt.Errorf("%w: whet.yaml has no agent %q; add it there, or choose a mode", ErrInvalid, c.Agent)
		}
		f.AgentProxy = cfg.Agent(c.Agent).AgentProxy
	}
	f.Filter = cmp.Or(c.Mode, f.Filter)
	f.Agent = c.Agent
	f.User = c.User
	if !f.Edits() && f.Filter != config.FilterWatch {
		return f, fmt.Errorf("%w: there is no mode %q; use watch, strip or strict", ErrInvalid, c.Mode)
	}
	return f, nil
}
