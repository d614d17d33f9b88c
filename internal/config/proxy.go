package config

import (
	"cmp"

	"go.yaml.in/yaml/v3"
)

// Proxy is the part of Config that concerns proxied calls.
type Proxy struct{}

// AgentProxy is the part of Agent that concerns proxied calls.
type AgentProxy struct {
	Filter FilterMode `yaml:"filter"`
	Pin    PinMode    `yaml:"pin"`
}

func (a AgentProxy) withDefaults() AgentProxy {
	a.Filter, a.Pin = cmp.Or(a.Filter, FilterWatch), cmp.Or(a.Pin, PinConversation)
	return a
}

// FilterMode says what the output filter does.
type FilterMode string

// The filter's modes.
const (
	FilterWatch  FilterMode = "watch"
	FilterStrip  FilterMode = "strip"
	FilterStrict FilterMode = "strict"
)

// UnmarshalYAML accepts the modes only.
func (m *FilterMode) UnmarshalYAML(n *yaml.Node) error {
	return oneOf(n, m, FilterWatch, FilterStrip, FilterStrict)
}

// PinMode says how long added text stays fixed.
type PinMode string

// The pin modes.
const (
	PinConversation PinMode = "conversation"
	PinTurn         PinMode = "turn"
)

// UnmarshalYAML accepts the modes only.
func (m *PinMode) UnmarshalYAML(n *yaml.Node) error { return oneOf(n, m, PinConversation, PinTurn) }
