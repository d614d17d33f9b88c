package assemble

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"whet/internal/model/price"
	"whet/internal/trace"
)

// Transcript is one line of messages in a conversation: the main one, or a subagent's.
type Transcript struct {
	a            *Assembler
	conversation trace.Conversation
	subagent     string
	dirty        bool

	system, tools trace.Hash
	position      Position
	at            time.Time
	ord           int64
	unanswered    Unanswered

	// loose is the blobs that no row refers to yet, and looseIn the batch that has the first of them.
	loose   []trace.Blob
	looseIn int

	turn trace.Turn // the turn that calls go to
	next trace.Turn // the turn that the messages since the last reply open, once it has an ID
}

// Position is a point in a transcript's history.
type Position struct {
	node    trace.Hash   // the last stored node
	pending trace.Hashes // the messages after it
	key     trace.Key    // of all messages that had no id of their own
}

// Open starts a transcript. Of c, the ID, Agent, Source and StartedAt are
// required; later messages extend its times. subagent is "" for the main transcript.
func (a *Assembler) Open(c trace.Conversation, subagent string) *Transcript {
	c.Key = a.redactor.Name(c.Key)
	c.User = a.redactor.Name(c.User)
	c.Task = trace.TaskName(a.redactor.Name(c.Task))
	c.EndedAt = c.StartedAt
	c.Meta, _ = a.redactor.Meta(c.Meta)
	t := &Transcript{a: a, conversation: c, subagent: subagent, at: c.StartedAt}
	t.advance(time.Time{})
	return t
}

// advance moves the clock to at, if that is known.
func (t *Transcript) advance(at time.Time) {
	if c := &t.conversation; !at.IsZero() {
		t.at = at
		if at.After(c.EndedAt) {
			c.EndedAt = at
		}
		if at.Before(c.StartedAt) {
			c.StartedAt = at
		}
	}
	t.ord++
	if !t.dirty {
		t.dirty = true
		t.a.dirty = append(t.a.dirty, t)
	}
}

// message stores m for a row that is yet to come.
func (t *Transcript) message(m trace.Message) (trace.Hash, bool) {
	if len(t.loose) == 0 {
		t.looseIn = t.a.taken
	}
	blob, sensitive := t.a.message(m)
	t.loose = append(t.loose, blob)
	return blob.Hash, sensitive
}

// tie puts the loose blobs in the batch that refers to them. Between two batches, a prune would take them for litter.
func (t *Transcript) tie() {
	if t.looseIn != t.a.taken {
		for _, blob := range t.loose {
			t.a.batch.Add(blob)
		}
	}
	t.loose = nil
}

// TurnID is the id of the turn that has the latest call.
func (t *Transcript) TurnID() string { return t.turn.ID }

// Now is the time of the latest message.
func (t *Transcript) Now() time.Time { return t.at }

// ordsPerTurn is more than the messages of a turn that comes as one record.
const ordsPerTurn = 8

// OrderAfter puts this transcript's one turn after n others of its kind, should they have the same time.
func (t *Transcript) OrderAfter(n int) { t.ord = int64(n) * ordsPerTurn }

// System sets the system prompt of the calls that follow.
func (t *Transcript) System(m trace.Message) {
	if len(m.Parts) > 0 {
		t.system, _ = t.message(m)
	}
}

// Tools sets the tool list, as JSON, of the calls that follow.
func (t *Transcript) Tools(list string) { t.tools = t.a.text(list) }

// Position returns the end of the history.
func (t *Transcript) Position() Position { return t.position }

// Rewind continues the history from an earlier position, or from nothing with the zero Position.
func (t *Transcript) Rewind(p Position) {
	p.pending = slices.Clip(p.pending)
	t.position = p
}

// id names a turn or a call: by the log's own identity if it has one, else by all that led up to it.
func (t *Transcript) id(noun, own string, m trace.Message) string {
	if own != "" {
		return trace.HashID(noun, t.conversation.Agent, own)
	}
	t.position.key = t.position.key.Then(m.Key())
	return trace.HashID(noun, t.conversation.ID, t.subagent, strconv.FormatInt(int64(t.position.key), 16))
}

// Entry describes a message that the model did not write. Every field is optional.
type Entry struct {
	// ID identifies the message among all of the agent's, in whatever file it appears.
	ID   string
	At   time.Time
	User string
	Meta trace.Meta
	// Aside marks a message in the user's role that the agent's harness wrote. It opens no turn.
	Aside bool
	// Personal says that personal data was seen in it before it came here.
	Personal bool
}

// Input adds a message that the model did not write.
func (t *Transcript) Input(m trace.Message, e Entry) {
	t.advance(e.At)
	id := t.id("turn", e.ID, m)
	if m.Has(trace.PartToolResult) {
		t.History(m)
		return
	}
	hash, sensitive := t.message(m)
	t.position.pending = append(t.position.pending, hash)
	meta, inMeta := t.a.redactor.Meta(e.Meta)
	t.next.Opening = append(t.next.Opening, hash)
	t.next.Note(sensitive || inMeta || e.Personal, e.Meta.Sensitive())
	if m.OpensTurn() && !e.Aside {
		t.next.ID = cmp.Or(t.next.ID, id)
		t.next.Query, t.next.Meta = hash, meta
		t.next.StartedAt, t.next.Ord = t.at, t.ord
		t.next.User = cmp.Or(t.a.redactor.Name(cmp.Or(e.User, m.Name)), t.conversation.User)
	}
}

// History adds a message that the model saw and that is no news: it opens no turn and is no call.
func (t *Transcript) History(m trace.Message) {
	t.position.pending = append(t.position.pending, t.Answer(m))
}

// Answer completes the tool calls that m has results for, and leaves the history as it is.
func (t *Transcript) Answer(m trace.Message) trace.Hash {
	hash, sensitive := t.message(m)
	for _, row := range t.unanswered.Answer(hash, m.Parts) {
		t.addResult(row)
	}
	if sensitive && m.Has(trace.PartToolResult) {
		t.markSensitive(false)
	}
	return hash
}

// addResult completes the tool call's row if it has not been taken yet, which spares the store an update.
func (t *Transcript) addResult(row trace.ToolCall) {
	const lookBack = 64
	rows := t.a.batch.ToolCalls
	for i := len(rows) - 1; i >= max(0, len(rows)-lookBack); i-- {
		if rows[i].ID == row.ID {
			rows[i] = row
			return
		}
	}
	t.a.batch.ToolCalls = append(t.a.batch.ToolCalls, row)
}

// markSensitive adds the open turn again, if it was not yet known to be sensitive.
func (t *Transcript) markSensitive(marked bool) {
	if t.turn.ID != "" && t.turn.Note(true, marked) {
		t.a.batch.Turns = append(t.a.batch.Turns, t.turn)
	}
}

// Reply adds a call that answered m. c holds what the log knows of it, which
// may be nothing. Its ID, if set, is like an Entry's, and ErrorText is stored as its Error.
func (t *Transcript) Reply(m trace.Message, c trace.Call) {
	t.advance(c.StartedAt)
	c.ID = t.id("call", c.ID, m)
	c.StartedAt = t.at
	c.Ord = t.ord
	if c.LatencyMS != nil {
		t.advance(t.at.Add(time.Duration(*c.LatencyMS) * time.Millisecond))
	}
	var sensitive bool
	c.Reply, sensitive = t.message(m)
	if t.next.ID == "" && t.turn.ID == "" { // the agent spoke first
		t.next.ID = trace.HashID("turn", c.ID)
		t.next.StartedAt = c.StartedAt
		t.next.Ord = c.Ord
	}
	t.next.Note(sensitive, false)
	t.openTurn()

	c.ConversationID, c.TurnID = t.conversation.ID, t.turn.ID
	c.Agent, c.Source = t.conversation.Agent, t.conversation.Source
	c.Status = cmp.Or(c.Status, trace.CallOK)
	c.Error = t.a.text(c.ErrorText)
	c.System = t.system
	c.Tools = t.tools
	c.Input = t.cutNode()
	c.Meta, _ = t.a.redactor.Meta(c.Meta)
	if c.CostUSD == nil {
		c.CostUSD = price.Cost(t.a.cfg, c.Model, c.Usage)
	}
	if c.ResponseID != "" {
		c.Match.Reply = m.Key()
	}
	t.a.batch.Calls = append(t.a.batch.Calls, c)
	t.a.batch.ToolCalls = append(t.a.batch.ToolCalls, t.unanswered.Request(&c, c.Reply, m.Parts)...)
	t.position.pending = append(t.position.pending, c.Reply)
}

// openTurn starts the next turn if a user has opened one.
func (t *Transcript) openTurn() {
	t.tie()
	if t.next.ID != "" {
		t.turn = t.next
		t.turn.ConversationID, t.turn.Agent, t.turn.Subagent = t.conversation.ID, t.conversation.Agent, t.subagent
		t.a.batch.Turns = append(t.a.batch.Turns, t.turn)
	} else if t.next.Sensitive {
		t.markSensitive(t.next.Withheld())
	}
	t.next = trace.Turn{}
}

// cutNode stores the pending messages as a node, and returns the id of the whole history.
func (t *Transcript) cutNode() trace.Hash {
	p := &t.position
	if len(p.pending) > 0 {
		node := trace.Node{ID: p.node, Parent: p.node, Blobs: p.pending}
		for _, h := range p.pending {
			node.ID = node.ID.Extend(h)
		}
		t.a.batch.Nodes = append(t.a.batch.Nodes, node)
		p.node, p.pending = node.ID, nil
	}
	return p.node
}

// Close keeps a last user message that had no reply, as a turn without calls.
func (t *Transcript) Close() { t.openTurn() }
