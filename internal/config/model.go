package config

// Models is the part of Config that concerns Whet's own model calls.
type Models struct {
	Model  *Model `yaml:"model"`
	Budget Budget `yaml:"budget"`
}

// AgentModels is the part of Agent that concerns Whet's own model calls.
type AgentModels struct {
	ModelCalls bool   `yaml:"model_calls"`
	AutoApply  *Share `yaml:"auto_apply"`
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
