// Package wire speaks the providers' dialects: it reads their requests and
// replies, and adds text to a request. Requests are edited in place and never
// encoded again, so everything that Whet does not know passes unchanged.
package wire

import (
	"bufio"
	"errors"
	"slices"
	"strings"

	"whet/internal/filter"
	"whet/internal/trace"
)

// Dialect is one provider's API. To add one, write it in a file of its own and list it in Dialects.
type Dialect struct {
	Name string
	// Match reports whether a POST to path is a model call in this dialect.
	Match func(path string) bool
	// Split takes a request apart without reading its messages, most of which were seen before.
	Split func(body string) (Request, error)
	// Message reads one of Request.Messages, or Request.System.
	Message func(raw string) trace.Message
	// AddText returns body with text after the caller's system prompt.
	AddText func(body, text string) (Spliced, error)
	// Attach returns body with text at the end of Request.Messages[index].
	Attach func(body string, index int, text string) (Spliced, error)
	// NewReader returns a reader for one reply.
	NewReader func() Reader
	// NextEvent reads one event of a streamed reply.
	NextEvent func(*bufio.Reader) (Event, error)
	// NewEditor returns an editor for one reply.
	NewEditor func(filter.Filter) Editor
	// JoinBodies makes one reply of the unstreamed answers to several asks: the last, with the usage of all.
	// If that was blocked too, notice takes the place of all that it says.
	JoinBodies func(asks []string, notice string) string
	// ReadPath, if set, adds to a request what its path says, such as the model.
	ReadPath func(path string, req *Request)
	// Chains means that a request can name the Reply.ID that it follows, in place of repeating the history.
	Chains bool
	// Binds means that signed thinking binds the text before it.
	Binds bool

	// extend returns body followed by messages. It, newJoiner and JoinBodies are nil in a dialect without tools.
	extend    func(body string, messages []trace.Message) string
	newJoiner func(*joining) joiner
	// build is set in the dialects in which Whet makes calls of its own. carried lists the parameters that it repeats.
	build   func(Draft) (path, body string)
	carried string
	// frame, if set, writes an event of a stream that is not text.
	frame func(Event) string
}

// Dialects lists every dialect.
var Dialects = []*Dialect{&Chat, &Responses, &Anthropic, &Gemini, &OllamaChat, &OllamaGenerate,
	&Vertex, &Bedrock, &Converse}

// For returns the dialect of a POST to path, or nil.
func For(path string) *Dialect {
	path = strings.TrimSuffix(path, "/")
	for _, d := range Dialects {
		if d.Match(path) {
			return d
		}
	}
	return nil
}

// Request is a request in pieces. The JSON in it is the client's own text.
type Request struct {
	Model    string
	User     string
	System   []string // messages
	Messages []string
	Tools    string
	Params   string // an object of all other fields
	// Follows is the ID of the reply that ends the history which the provider keeps.
	Follows string
	// Thread is the provider's name for a conversation that it keeps.
	Thread string
	// Structured means that the reply is for a program to parse.
	Structured bool
	// Thinks means that signed thinking may follow any text of the reply.
	Thinks bool
	// Several means that it asks for more than one alternative.
	Several bool
	// Deferred means that the reply is fetched later, by a request that is no call.
	Deferred bool
	// Closed means that the request can take no added text.
	Closed bool
}

// Reply is what the model answered.
type Reply struct {
	ID           string
	Model        string
	Message      trace.Message
	FinishReason string
	Usage        trace.Usage
	// Error is the provider's report of a failure, which can follow status 200.
	Error string
	// Complete means that the reply reached its proper end.
	Complete bool
	// Others are the alternatives after the first, by their index.
	Others []trace.Message

	// In Chat, whose servers differ on these. Gemini's signs the first call.
	reasoningField, callSignature string
}

// Echo returns the message as Continue must send it back. Some of Chat's servers refuse a tool call without its
// reasoning, and others any field for that but their own, which then names the part.
func (r Reply) Echo() trace.Message {
	m := r.Message
	m.Parts = slices.Clone(m.Parts)
	for i, p := range m.Parts {
		if p.Type == trace.PartReasoning && r.reasoningField != "" {
			m.Parts[i].Name = r.reasoningField
		} else if p.Type == trace.PartToolCall && r.callSignature != "" {
			m.Parts[i].Signature, r.callSignature = r.callSignature, ""
		}
	}
	return m
}

// Messages returns every alternative.
func (r Reply) Messages() []trace.Message { return append([]trace.Message{r.Message}, r.Others...) }

// maxAlternatives is the most that any provider gives.
const maxAlternatives = 128

// nth returns the reader of an alternative after the first, or nil if there can be none of that index.
func nth[T any](others *[]*T, index int64) *T {
	if index < 1 || index > maxAlternatives {
		return nil
	}
	for int64(len(*others)) < index {
		*others = append(*others, new(T))
	}
	return (*others)[index-1]
}

// Reader assembles one reply, from a whole body or from a stream's events.
type Reader interface {
	Body(body string)
	// Event reports whether the event ends the stream.
	Event(Event) (last bool)
	// Reply returns what has been read so far.
	Reply() Reply
}

var errNotRequest = errors.New("the body is not a JSON object with a list of messages")
