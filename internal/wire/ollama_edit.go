package wire

import "github.com/tidwall/gjson"

type ollamaEditor struct {
	prose
	path string // of the text
	last Event
}

func (o *ollamaEditor) text(doc string) (was, text string) {
	line := gjson.Parse(doc)
	noteChat(&o.prose, line.Get("message"))
	if line.Get("thinking").Str != "" {
		o.reasoned()
	}
	was = line.Get(o.path).Str
	return was, o.next(was)
}

func (o *ollamaEditor) Body(body string) string {
	o.whole = true
	was, text := o.text(body)
	return setText(body, o.path, was, text+o.end())
}

func (o *ollamaEditor) Event(e Event) (out []Event) {
	was, text := o.text(e.Data)
	if gjson.Get(e.Data, o.path).Exists() {
		o.last = e
	}
	if gjson.Get(e.Data, "done").Bool() || gjson.Get(e.Data, "error").Exists() {
		if held := o.end(); held != "" {
			out, text = o.say(text+held), ""
		}
	}
	return append(out, e.with(setText(e.Data, o.path, was, text)))
}

func (o *ollamaEditor) End() []Event { return o.say(o.end()) }

func (o *ollamaEditor) say(text string) []Event {
	if text == "" {
		return nil
	}
	return []Event{o.last.with(ollamaLine(o.last.Data, o.path, text))}
}
