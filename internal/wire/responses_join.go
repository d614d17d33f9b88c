package wire

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/tidwall/gjson"

	"whet/internal/trace"
)

// responsesJoiner keeps reasoning with the item that follows it, since the provider refuses either one alone.
type responsesJoiner struct {
	*joining
	first    string   // the response as it began, whose id the whole reply keeps
	sequence int64    // the next event's number
	output   []string // the items that the client has
	thinking bool     // the latest item is reasoning
	thought  []Event  // a later ask's reasoning, until the client gets an item after it
}

func newResponsesJoiner(j *joining) joiner { return &responsesJoiner{joining: j} }

func endsResponse(kind string) bool {
	return kind == "response.completed" || kind == "response.incomplete" || kind == "response.failed"
}

func (r *responsesJoiner) waits(e Event) wait {
	data := gjson.Parse(e.Data)
	switch kind := cmp.Or(data.Get("type").Str, e.Name); {
	case kind == "response.output_item.added", kind == "response.output_item.done":
		item := data.Get("item")
		r.thinking = item.Get("type").Str == "reasoning"
		if slices.ContainsFunc(itemParts(item), r.holds) {
			return hold
		}
	case endsResponse(kind):
		if slices.ContainsFunc(responsesMessage(data.Get("response.output")).Parts, r.holds) {
			return hold
		}
		return goOn
	case kind == "error":
		return goOn
	}
	if r.thinking {
		return linger
	}
	return goOn
}

func (r *responsesJoiner) pass(e Event) (out []Event) {
	data := gjson.Parse(e.Data)
	switch response := data.Get("response"); {
	case data.Get("output_index").Exists():
		return r.item(e, data)
	case endsResponse(cmp.Or(data.Get("type").Str, e.Name)):
		if r.usage = response.Get("usage").Raw; r.later {
			if len(r.get(0).places) == 0 { // its items had no events
				items, _ := raws(response.Get("output"))
				r.output = append(r.output, items...)
			}
			e = e.with(setRaw(e.Data, "response", r.response(response.Raw)))
		}
	case response.IsObject():
		if r.later {
			return nil
		}
		r.first = cmp.Or(r.first, response.Raw)
	}
	if r.withdrawing {
		r.thinking, r.thought = false, nil
		return nil
	}
	return []Event{r.number(e)}
}

// item passes an event of an output item.
func (r *responsesJoiner) item(e Event, data gjson.Result) (out []Event) {
	only, index, item := r.get(0), data.Get("output_index").Int(), data.Get("item")
	if _, known := only.places[index]; !known {
		isCall := responsesMessage(item).Has(trace.PartToolCall)
		switch {
		case r.later && !r.withdrawing && (item.Get("type").Str == "reasoning" || r.thought != nil && !item.Exists()):
			r.thought = append(r.thought, e)
			return nil
		case isCall && !r.admit(only) || r.withdrawing:
			only.place(index, dropped)
		default:
			for _, t := range r.thought {
				out = append(out, r.deliver(t, gjson.Parse(t.Data)))
			}
			r.thought = nil
		}
	}
	if only.places[index] == dropped {
		return nil
	}
	return append(out, r.deliver(e, data))
}

func (r *responsesJoiner) deliver(e Event, data gjson.Result) Event {
	only, index := r.get(0), data.Get("output_index").Int()
	if _, known := only.places[index]; !known {
		only.place(index, len(r.output))
		r.output = append(r.output, "{}")
	}
	at := only.places[index]
	if item := data.Get("item"); item.Exists() {
		r.output[at] = item.Raw
	}
	if r.later {
		edited := setRaw(e.Data, "output_index", strconv.Itoa(at))
		if data.Get("response_id").Exists() {
			edited = setPresent(edited, "response_id", gjson.Get(r.first, "id").Raw)
		}
		e = e.with(edited)
	}
	return r.number(e)
}

func (r *responsesJoiner) number(e Event) Event {
	n := gjson.Get(e.Data, "sequence_number")
	if !r.edits() {
		r.sequence = n.Int()
	} else if n.Exists() {
		e = e.with(setRaw(e.Data, "sequence_number", strconv.FormatInt(r.sequence, 10)))
	}
	r.sequence++
	return e
}

// response returns the end of the whole reply, from that of its last ask.
func (r *responsesJoiner) response(last string) string {
	for _, key := range []string{"id", "created_at"} {
		last = setPresent(last, key, gjson.Get(r.first, key).Raw)
	}
	return setPresent(setRaw(last, "output", list(r.output)), "usage", r.total())
}

func (r *responsesJoiner) close(text string) (out []Event) {
	id := noticeID(r.first)
	add := func(name, fields string, args ...any) {
		data := fmt.Sprintf(`{"type":"response.%s","sequence_number":0,%s}`, name, fmt.Sprintf(fields, args...))
		out = append(out, r.number(Event{Name: "response." + name}.with(data)))
	}
	at, item := len(r.output), outputMessage(id, "completed", outputText(text))
	place := fmt.Sprintf(`"item_id":%q,"output_index":%d,"content_index":0`, id, at)
	add("output_item.added", `"output_index":%d,"item":%s`, at, outputMessage(id, "in_progress", ""))
	add("content_part.added", `%s,"part":%s`, place, outputText(""))
	add("output_text.delta", `%s,"delta":%s,"logprobs":[]`, place, quote(text))
	add("output_text.done", `%s,"text":%s,"logprobs":[]`, place, quote(text))
	add("content_part.done", `%s,"part":%s`, place, outputText(text))
	add("output_item.done", `"output_index":%d,"item":%s`, at, item)
	r.output = append(r.output, item)
	add("completed", `"response":%s`, r.response(setRaw(cmp.Or(r.first, "{}"), "status", `"completed"`)))
	return out
}

func noticeID(response string) string { return "msg_" + trace.HashID(gjson.Get(response, "id").Str) }

func outputText(text string) string {
	return `{"type":"output_text","text":` + quote(text) + `,"annotations":[]}`
}

func outputMessage(id, status, content string) string {
	return fmt.Sprintf(`{"id":%q,"type":"message","status":%q,"role":"assistant","content":[%s]}`, id, status, content)
}

func joinResponses(asks []string, notice string) string {
	body := withUsage(asks[len(asks)-1], "usage", asks)
	if notice == "" {
		return body
	}
	body = setRaw(without(body, "output_text"), "status", `"completed"`)
	return setRaw(body, "output", "["+outputMessage(noticeID(body), "completed", outputText(notice))+"]")
}
