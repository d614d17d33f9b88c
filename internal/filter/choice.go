package filter

import (
	"cmp"
	"fmt"

	"whet/internal/config"
	"whet/internal/trace"
)

// Choice says how to filter replies that do not pass the proxy.
type Choice struct {
	Agent string            `json:"agent,omitempty"` // whose settings apply
	User  string            `json:"user,omitempty"`
	Mode  config.FilterMode `json:"mode,omitempty"` // by default the agent's, or strip without one
}

// Choose returns the filter for a choice.
func Choose(cfg *config.Config, c Choice) (Filter, error) {
	f := New(config.FilterStrip)
	if c.Agent != "" {
		// it would only watch, and a misspelt name would go unnoticed
		if _, ok := cfg.Agents[c.Agent]; !ok && c.Mode == "" {
			return f, fmt.Errorf("%w: whet.yaml has no agent %q; add it there, or choose a mode", trace.ErrInvalid,
				c.Agent)
		}
		f.AgentProxy = cfg.Agent(c.Agent).AgentProxy
	}
	f.Filter = cmp.Or(c.Mode, f.Filter)
	f.Agent = c.Agent
	f.User = c.User
	if !f.Edits() && f.Filter != config.FilterWatch {
		return f, fmt.Errorf("%w: there is no mode %q; use watch, strip or strict", trace.ErrInvalid, c.Mode)
	}
	return f, nil
}
