package trace

// Detect runs an agent's detectors on a conversation. prompts holds the text behind its calls' System and Tools.
type Detect func(c *Conversation, prompts map[Hash]string) []Signal
