// Package strict has a scripted provider that refuses what the real ones refuse, in their words, and a client that
// refuses a reply which is not well formed. Neither shares code with the dialects, which they test.
package strict

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"whet/internal/trace"
	"whet/internal/whettest"
)

// Call is a tool call. Args is a JSON object.
type Call struct{ Name, Args string }

// Shell returns a call to the tool bash.
func Shell(command string) Call { return Call{"bash", `{"command":` + quote(command) + `}`} }

// Answer is what the model says to one request. Where the API has thinking, some comes first, signed.
type Answer struct {
	Text  string
	Calls []Call
	// Other is a second alternative, in the APIs that have them.
	Other *Answer
	// Status, if set, fails the request.
	Status int
}

// Each answer uses this many tokens.
const (
	InputTokens  = 100
	OutputTokens = 10
)

// API is one provider's, from both sides.
type API struct {
	Name string
	// Path is where a request goes.
	Path func(stream bool) string

	parameters string // all that a request may have
	errorBody  string // with %s for the message, as JSON
	refuse     func(p *Provider, request gjson.Result) string
	body       func(p *Provider, r reply) string
	events     func(p *Provider, r reply) []string

	request func(c *Client, said string, results []Called) string
	read    func(c *Client, documents []gjson.Result) Got
}

// APIs lists them all.
var APIs = []*API{&Chat, &Responses, &Anthropic, &Gemini, &Ollama}

// reply is an answer to a request. n counts the answers, from 1.
type reply struct {
	Answer
	n       int
	request gjson.Result
}

func (r reply) alternatives() []Answer {
	if r.Other != nil {
		return []Answer{r.Answer, *r.Other}
	}
	return []Answer{r.Answer}
}

func (r reply) callID(i int) string { return fmt.Sprintf("call_%d_%d", r.n, i) }

// Provider serves every API on loopback. A request that it refuses fails the test.
type Provider struct {
	*whettest.Upstream
	// Piece is how many bytes of a stream are sent at a time. 0 sends each event by itself.
	Piece int
	// Sent, if set, is called after each event of a stream.
	Sent func(event string)
	// Refused hears of each refusal.
	Refused func(message string)

	mu      sync.Mutex
	answers int
	kept    map[string][]gjson.Result // the items of each response and conversation
}

// InTurn is the script that gives the answers in order, and then the last again.
func InTurn(answers ...Answer) func(int, whettest.Request) Answer {
	return func(n int, _ whettest.Request) Answer { return answers[min(n, len(answers))-1] }
}

// NewProvider starts a provider. script gives its nth answer, from 1.
func NewProvider(t testing.TB, script func(n int, r whettest.Request) Answer) *Provider {
	p := &Provider{kept: map[string][]gjson.Result{}}
	p.Refused = func(message string) { t.Errorf("the provider refused: %s\n%s", message, p.Last().Body) }
	p.Upstream = whettest.NewUpstream(t, func(w http.ResponseWriter, r whettest.Request) { p.serve(w, r, script) })
	return p
}

func (p *Provider) serve(w http.ResponseWriter, r whettest.Request, script func(int, whettest.Request) Answer) {
	i := slices.IndexFunc(APIs, func(a *API) bool { return r.Path == a.Path(true) || r.Path == a.Path(false) })
	if i < 0 {
		w.WriteHeader(http.StatusNotFound)
		return
	}
	api, request := APIs[i], gjson.Parse(r.Body)
	fail := func(status int, message string) {
		w.WriteHeader(status)
		_, _ = fmt.Fprintf(w, api.errorBody, quote(message))
	}
	p.mu.Lock()
	refusal := p.check(api, request)
	p.answers++
	n := p.answers
	p.mu.Unlock()
	if refusal != "" {
		p.Refused(refusal)
		fail(http.StatusBadRequest, refusal)
		return
	}
	answer := reply{script(n, r), n, request}
	switch {
	case answer.Status != 0:
		fail(answer.Status, http.StatusText(answer.Status))
	case request.Get("stream").Bool() || strings.Contains(r.Path, "alt=sse"):
		p.stream(w, api, answer)
	default:
		_, _ = fmt.Fprint(w, api.body(p, answer))
	}
}

func (p *Provider) check(api *API, request gjson.Result) string {
	if !trace.ValidJSON(request.Raw) {
		return "We could not parse the JSON body of your request."
	}
	for key := range request.ForEach {
		if !slices.Contains(strings.Fields(api.parameters), key.Str) {
			return "Unknown parameter: '" + key.Str + "'."
		}
	}
	return api.refuse(p, request)
}

func (p *Provider) stream(w http.ResponseWriter, api *API, r reply) {
	w.Header().Set("Content-Type", "text/event-stream")
	if api.Name == "ollama" {
		w.Header().Set("Content-Type", "application/x-ndjson")
	}
	for _, event := range api.events(p, r) {
		whettest.Trickle(w, event, func() int {
			if p.Piece > 0 {
				return p.Piece
			}
			return len(event)
		})
		if p.Sent != nil {
			p.Sent(event)
		}
	}
}

func quote(s string) string { return whettest.Quote(s) }

func list(items []string) string { return "[" + strings.Join(items, ",") + "]" }

// halves cuts text in two, as a stream would.
func halves(text string) []string {
	if text == "" {
		return nil
	}
	return []string{text[:len(text)/2], text[len(text)/2:]}
}

// named returns an event that is named after its type.
func named(format string, args ...any) string {
	data := fmt.Sprintf(format, args...)
	return "event: " + gjson.Get(data, "type").Str + "\ndata: " + data + "\n\n"
}

// canonical spells JSON in one way.
func canonical(r gjson.Result) string {
	data, _ := json.Marshal(r.Value()) // it was JSON
	return string(data)
}

func fixed(path string) func(bool) string { return func(bool) string { return path } }

const openAIError = `{"error":{"message":%s,"type":"invalid_request_error","param":null,"code":null}}`
