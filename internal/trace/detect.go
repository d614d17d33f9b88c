package trace

// Detect runs an agent's detectors on a conversation. prompts holds the text behind its calls' System hashes.
type Detect func(c *Conversation, prompts map[Hash]string) []Signal
