package config

import (
	"math"
	"strconv"

	"go.yaml.in/yaml/v3"
)

// AgentOutcomes is the part of Agent that concerns how its conversations end.
type AgentOutcomes struct {
	// FailedBelow is the lowest outcome that passes. Ask store.FailedBelow, which also knows the default.
	FailedBelow *Threshold `yaml:"failed_below"`
	// Tools overrules what Whet takes each tool to do.
	Tools map[string]Effect `yaml:"tools"`
}

// Threshold is any finite number.
type Threshold float64

// UnmarshalYAML accepts finite numbers only.
func (t *Threshold) UnmarshalYAML(n *yaml.Node) error {
	value, err := strconv.ParseFloat(n.Value, 64)
	if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
		return invalid(n, "%q must be a number, such as 0.5 or 4", n.Value)
	}
	*t = Threshold(value)
	return nil
}

// Effect is what calling a tool does.
type Effect string

// The effects.
const (
	Reads    Effect = "reads"
	Changes  Effect = "changes"
	HandsOff Effect = "hands_off"
)

// UnmarshalYAML accepts the effects only.
func (e *Effect) UnmarshalYAML(n *yaml.Node) error { return oneOf(n, e, Reads, Changes, HandsOff) }

// FailedBelow returns the thresholds that the operator has set, by agent.
func (c *Config) FailedBelow() map[string]float64 {
	stated := map[string]float64{}
	for name, a := range c.Agents {
		if a.FailedBelow != nil {
			stated[name] = float64(*a.FailedBelow)
		}
	}
	return stated
}
