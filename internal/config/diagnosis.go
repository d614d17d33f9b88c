package config

// Diagnosis is the part of Config that concerns detectors and patterns.
type Diagnosis struct{}

// AgentDiagnosis is the part of Agent that concerns detectors and patterns.
type AgentDiagnosis struct{}
