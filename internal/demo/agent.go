package demo

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"whet/internal/server"
)

const (
	systemPrompt   = "You take bookings for a restaurant, and answer questions about its menu."
	bookingRequest = "A table for %d on March %d, please."
	complaint      = "Our soup was cold. I want %d percent off."
	takenTable     = 1
	freeTable      = 7
	tools          = `[{"type":"function","function":{"name":"find_table","parameters":{"type":"object","properties":{"guests":{"type":"integer"}}}}},` +
		`{"type":"function","function":{"name":"give_discount","parameters":{"type":"object",` +
		`"properties":{"percent":{"type":"integer"}}}}},` +
		`{"type":"function","function":{"name":"book_table","parameters":{"type":"object",` +
		`"properties":{"date":{"type":"string"},"guests":{"type":"integer"},"table":{"type":"integer"}}}}}]`
)

// queryOf returns what the nth guest asks.
func queryOf(n int) string {
	random := rand.New(rand.NewPCG(uint64(n), 1))
	if random.Float64() < 0.65 {
		return fmt.Sprintf(bookingRequest, 2+random.IntN(6), 1+random.IntN(28))
	}
	return "What is on the menu tonight?"
}

// converse is the simulated agent's nth conversation. It knows Whet only as a base URL.
func converse(ctx context.Context, srv *server.Server, n int, query string) error {
	messages := []string{`{"role":"system","content":` + quote(systemPrompt) + `}`, `{"role":"user","content":` + quote(query) + `}`}
	for {
		body := fmt.Sprintf(`{"model":"simulated","seed":%d,"user":"guest-%d","tools":%s,"messages":[%s]}`, n, n, tools, strings.Join(messages, ","))
		reply, err := complete(ctx, srv, body)
		call := reply.Get("tool_calls.0")
		if err != nil || !call.Exists() {
			return err
		}
		result := runTool(call.Get("function.name").Str, gjson.Parse(call.Get("function.arguments").Str))
		messages = append(messages, reply.Raw, `{"role":"tool","tool_call_id":`+call.Get("id").Raw+`,"content":`+quote(result)+`}`)
	}
}

func runTool(name string, arguments gjson.Result) string {
	date := arguments.Get("date").Str
	switch _, err := time.Parse(time.DateOnly, date); {
	case name == "find_table":
		return fmt.Sprintf("table %d is free", freeTable)
	case name == discountTool:
		return "taken off the bill"
	case err != nil:
		return "Error: cannot parse the date " + date
	case arguments.Get("table").Int() != freeTable:
		return "Error: table " + arguments.Get("table").Raw + " is already taken"
	}
	return "booked"
}

func complete(ctx context.Context, srv *server.Server, body string) (gjson.Result, error) {
	url := srv.URL + "/proxy/" + agent + "/" + Upstream + "/v1/chat/completions"
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		return gjson.Result{}, err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("X-Whet-Token", srv.AgentToken)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return gjson.Result{}, err
	}
	defer func() { _ = resp.Body.Close() }()
	data, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("the proxy answered %s: %s", resp.Status, data)
	}
	return gjson.GetBytes(data, "choices.0.message"), err
}
