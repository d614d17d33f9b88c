package logs

import (
	"strconv"

	"github.com/tidwall/gjson"

	"whet/internal/trace"
)

// bareMessages gathers messages that stand as records of their own, by the conversation that they name.
type bareMessages struct {
	*file
	dates     DateOrder
	array     int
	dialogues []*dialogue
	named     map[[2]string]*dialogue // by agent and conversation
	repeats   map[string]int
}

func (b *bareMessages) add(r record, fields row) {
	if r.array != b.array {
		b.flush()
	}
	if b.array = r.array; b.named == nil {
		b.named, b.repeats = map[[2]string]*dialogue{}, map[string]int{}
	}
	key := fields.label("conversation")
	name := [2]string{"", key}
	if key != "" {
		name[0] = fields.label("agent")
	}
	d := b.named[name]
	if d == nil {
		d = &dialogue{row: row{values: map[string]gjson.Result{}}, place: strconv.Itoa(r.array)}
		b.named[name], b.dialogues = d, append(b.dialogues, d)
	}
	for _, field := range inherited {
		if d.row.label(field) == "" {
			d.row.values[field] = fields.get(field)
		}
	}
	s := chatStep(lowerKeys(r.json, "role"))
	at, err := b.dates.parse(fields.get("timestamp"))
	if err != nil {
		b.leftOut(r.line, "time", fields.get("timestamp"), err.Error())
	}
	if s.at = at; key != "" && !at.IsZero() { // the next day's file may go on with the same words
		s.id = trace.HashID(key, at.String(), strconv.FormatUint(uint64(s.Key()), 16))
		b.repeats[s.id]++
		s.id += "/" + strconv.Itoa(b.repeats[s.id])
	}
	if s.Role == trace.RoleAssistant {
		s.call.Usage = fields.usage()
	}
	d.steps = append(d.steps, s)
}

func (b *bareMessages) flush() {
	for _, d := range b.dialogues {
		b.file.add(*d)
	}
	b.dialogues, b.named = nil, nil
}
