package trace

// Batch is redacted rows on their way to the store. Every source of traffic
// produces batches, and writing one twice changes nothing.
type Batch struct {
	Blobs         []Blob         `json:"-"`
	Nodes         []Node         `json:"nodes,omitempty"`
	Conversations []Conversation `json:"conversations,omitempty"`
	Pins          []Pin          `json:"pins,omitempty"`
	Turns         []Turn         `json:"turns,omitempty"`
	Calls         []Call         `json:"calls,omitempty"`
	ToolCalls     []ToolCall     `json:"tool_calls,omitempty"`
	Events        []Event        `json:"events,omitempty"`
	Signals       []Signal       `json:"signals,omitempty"`
	Readings      []Reading      `json:"readings,omitempty"`
	Aliases       []Alias        `json:"aliases,omitempty"`
}

// Alias is another name for something stored.
type Alias struct {
	Name   string `json:"name"`
	Target string `json:"target"`
}

// Add appends a blob and returns its hash.
func (b *Batch) Add(blob Blob) Hash {
	b.Blobs = append(b.Blobs, blob)
	return blob.Hash
}

// AddText appends text, which must already be redacted. Empty text has the zero Hash.
func (b *Batch) AddText(text string) Hash {
	if text == "" {
		return Hash{}
	}
	return b.Add(TextBlob(text))
}

// Append adds the rows of other.
func (b *Batch) Append(other *Batch) {
	b.Blobs = append(b.Blobs, other.Blobs...)
	b.Nodes = append(b.Nodes, other.Nodes...)
	b.Conversations = append(b.Conversations, other.Conversations...)
	b.Pins = append(b.Pins, other.Pins...)
	b.Turns = append(b.Turns, other.Turns...)
	b.Calls = append(b.Calls, other.Calls...)
	b.ToolCalls = append(b.ToolCalls, other.ToolCalls...)
	b.Events = append(b.Events, other.Events...)
	b.Signals = append(b.Signals, other.Signals...)
	b.Readings = append(b.Readings, other.Readings...)
	b.Aliases = append(b.Aliases, other.Aliases...)
}

// Reset empties the batch, and keeps its room.
func (b *Batch) Reset() {
	*b = Batch{emptied(b.Blobs), emptied(b.Nodes), emptied(b.Conversations), emptied(b.Pins), emptied(b.Turns),
		emptied(b.Calls), emptied(b.ToolCalls), emptied(b.Events), emptied(b.Signals), emptied(b.Readings),
		emptied(b.Aliases)}
}

func emptied[T any](rows []T) []T {
	clear(rows)
	return rows[:0]
}

// Rows counts the rows in the batch.
func (b *Batch) Rows() int {
	return len(b.Blobs) + len(b.Nodes) + len(b.Conversations) + len(b.Pins) + len(b.Turns) +
		len(b.Calls) + len(b.ToolCalls) + len(b.Events) + len(b.Signals) + len(b.Readings) + len(b.Aliases)
}
