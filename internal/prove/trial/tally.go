package trial

import (
	"encoding/json"
	"errors"

	"whet/internal/prove/measure"
)

// target is the position of measure.Target in measure.All. The guards follow it.
const target = 0

// Observation is what one conversation showed.
type Observation struct {
	Treated bool
	// Triggered says that the target had a chance to show.
	Triggered bool
	// Lacking says that it was treated, and that its logged prompt lacks the change.
	Lacking bool
	Results measure.Results
}

// Tally is all the conversations counted.
type Tally struct {
	// Counts has each measure's. A conversation is in those that have passed or failed it.
	Counts    [len(measure.All)]Counts
	Triggered int
	// Pending is how many had their arm, and wait for something to read them.
	Pending int
	// Lacking is how many were given the change, and logged a prompt without it. A randomised trial keeps them among
	// the treated, since the other arm has no like test. An observational one leaves them out.
	Lacking int
}

// Target returns the target's counts.
func (t Tally) Target() Counts { return t.Counts[target] }

// undelivered reports whether most of the treated went without the change, so that the arms say nothing of it.
func (t Tally) undelivered() bool { return 2*t.Lacking > t.Target().Treated }

// diluted reports whether enough of them did to make a good change look useless.
func (t Tally) diluted() bool { return 10*t.Lacking > t.Target().Treated }

// Add counts a conversation for each measure that is not pending.
func (t *Tally) Add(o Observation) {
	for m, result := range o.Results {
		if result != measure.Pending {
			t.Counts[m].add(o.Treated, result == measure.Fail)
		}
	}
	if o.Triggered && o.Results[target] != measure.Pending {
		t.Triggered++
	}
	if o.Lacking && o.Results[target] != measure.Pending {
		t.Lacking++
	}
}

// MarshalJSON writes the counts under their measures' names.
func (t Tally) MarshalJSON() ([]byte, error) { return json.Marshal(t.members()) }

// UnmarshalJSON reads what MarshalJSON wrote.
func (t *Tally) UnmarshalJSON(data []byte) error {
	var raw map[string]json.RawMessage
	err := json.Unmarshal(data, &raw)
	for name, member := range t.members() {
		if raw[name] != nil {
			err = errors.Join(err, json.Unmarshal(raw[name], member))
		}
	}
	return err
}

func (t *Tally) members() map[string]any {
	members := map[string]any{"triggered": &t.Triggered, "pending": &t.Pending, "lacking": &t.Lacking}
	for i, m := range measure.All {
		members[m.Name] = &t.Counts[i]
	}
	return members
}
