package config

// Eval says how to test an agent on the operator's own tasks. With it, each proposal is evaluated unasked.
type Eval struct {
	Command string `yaml:"command"` // for the shell
	// Tasks is a file. Like Command, it is taken from the folder that holds the workspace.
	Tasks   string   `yaml:"tasks"`
	Times   uint     `yaml:"times"`
	Jobs    uint     `yaml:"jobs"`
	Timeout Duration `yaml:"timeout"`
}
