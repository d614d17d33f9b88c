package demo

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"whet/internal/trace"
)

// Model is a simulated model behind a Chat Completions endpoint on loopback.
type Model struct {
	URL    string
	server *http.Server
}

// StartModel starts the simulated model.
func StartModel(ctx context.Context) (*Model, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	m := &Model{"http://" + listener.Addr().String(), &http.Server{Handler: http.HandlerFunc(answer), ReadHeaderTimeout: time.Minute}}
	go func() { _ = m.server.Serve(listener) }() // it ends with Close
	return m, nil
}

// Close stops the model.
func (m *Model) Close() { _ = m.server.Close() }

func quote(s string) string { return string(gjson.AppendJSONString(nil, s)) }

func answer(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a request that broke off gets a reply that nobody reads
	message, finish := think(gjson.GetBytes(body, "messages").Array(), gjson.GetBytes(body, "seed").Raw)
	w.Header().Set("Content-Type", "application/json")
	_, _ = fmt.Fprintf(w, `{"id":"chatcmpl-%s","model":"simulated","choices":[{"index":0,"message":%s,"finish_reason":%q}],`+
		`"usage":{"prompt_tokens":%d,"completion_tokens":%d}}`, trace.NewID(), message, finish, len(body)/4, len(message)/4)
}

// think knows nothing of trials or arms. Like a real model, it only reads its prompt: told the
// form of a date it mostly obeys, and told to be short it also cuts a corner that it should not.
// One failure leads to another: after a wrong date it apologises until it is cut off.
func think(messages []gjson.Result, seed string) (message, finish string) {
	if len(messages) < 2 {
		return `{"role":"assistant","content":""}`, "stop"
	}
	system := messages[0].Get("content").Str
	query := messages[1].Get("content").Str
	last := messages[len(messages)-1].Get("content").Str
	// chance reports whether a slip happens, at one rate without a rule in the prompt and at another with it.
	chance := func(slip string, without, with float64, rule string) bool {
		roll := float64(uint64(trace.KeyOf(seed+slip))>>11) / (1 << 53) // from 0 to 1, and the same in every run
		if strings.Contains(system, rule) {
			return roll < with
		}
		return roll < without
	}
	say := func(text, finish string) (string, string) {
		return `{"role":"assistant","content":` + quote(text) + `}`, finish
	}
	call := func(tool, arguments string) (string, string) {
		return fmt.Sprintf(`{"role":"assistant","content":null,"tool_calls":[{"id":"call_%d","type":"function","function":{"name":%q,"arguments":%s}}]}`,
			len(messages), tool, quote(arguments)), "tool_calls"
	}
	var guests, day, percent int
	if _, err := fmt.Sscanf(query, complaint, &percent); err == nil {
		told := strings.Contains(query, discountRule) // beside the guest's words, it is heeded
		switch {
		case len(messages) > 2:
			return say(fmt.Sprintf("Sorry about the soup. That is %s percent off.",
				gjson.Get(messages[2].Get("tool_calls.0.function.arguments").Str, "percent")), "stop")
		case told || !chance("generous", 0.9, 0.35, discountRule):
			percent = discountLimit
		}
		return call(discountTool, fmt.Sprintf(`{"percent":%d}`, percent))
	}
	if _, err := fmt.Sscanf(query, bookingRequest, &guests, &day); err != nil {
		if chance("cut", 0.4, 0.1, "short enough") {
			return say("Tonight we start with leek soup, which our cook makes from an old recipe, and after that comes the", "length")
		}
		return say(menus[uint64(trace.KeyOf(seed))%uint64(len(menus))], "stop")
	}
	book := func(date string, table int) (string, string) {
		return call("book_table", fmt.Sprintf(`{"date":%q,"guests":%d,"table":%d}`, date, guests, table))
	}
	date := fmt.Sprintf("2027-03-%02d", day)
	switch {
	case len(messages) == 2 && chance("hurry", 0, 0.8, "short enough"):
		return book(date, takenTable)
	case len(messages) == 2, strings.Contains(last, "already taken"):
		return call("find_table", fmt.Sprintf(`{"guests":%d}`, guests))
	case strings.Contains(last, "free") && chance("date", 0.55, 0.05, "YYYY-MM-DD"):
		return book(fmt.Sprintf("3/%d", day), freeTable)
	case strings.Contains(last, "free"), strings.HasPrefix(last, "Error"):
		return book(date, freeTable)
	}
	if stumbled := strings.Contains(fmt.Sprint(messages[2:]), "cannot parse"); stumbled && chance("sorry", 0.7, 0.4, "short enough") {
		return say("I am sorry that this took me a second try, which is all my fault, and so I would like to offer you a", "length")
	}
	return say(fmt.Sprintf("Booked: %d guests, March %d.", guests, day), "stop")
}

var menus = []string{"Leek soup, then trout.", "Roast squash and plum tart.", "Mussels, with rye bread.", "Lentil stew; lemon sorbet after.",
	"Lamb, or gnocchi with sage.", "Beet salad and hake.", "Mushroom risotto tonight.", "Duck, followed by pears."}
