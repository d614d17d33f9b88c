package fleet

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/twmb/franz-go/pkg/kgo"

	"whet/internal/agent"
	"whet/internal/store"
	"whet/internal/trace"
)

// announcement is a pin as the other gateways last heard of it.
type announcement struct {
	ord, insertions, period int64
}

// pinRecord is the value of a message on the pins topic.
type pinRecord struct {
	Schema int       `json:"schema"`
	Pin    trace.Pin `json:"pin"`
}

// announcePins shares the pins of named conversations. An inferred one has no name by which another gateway could find it.
// A pin in use is repeated a few times an hour, so that it lapses nowhere.
func (n Node) announcePins(ctx context.Context, client *kgo.Client, records []Record, announced map[string]announcement) error {
	var messages []*kgo.Record
	now := map[string]announcement{}
	for _, r := range records {
		if len(r.Rows.Pins) == 0 || len(r.Rows.Conversations) > 0 && r.Rows.Conversations[0].Key == "" {
			continue
		}
		pin := r.Rows.Pins[len(r.Rows.Pins)-1]
		a := announcement{pin.Ord, int64(len(pin.Insertions)), pin.UsedAt.UnixMilli() / (agent.PinLapse / 6).Milliseconds()}
		if announced[pin.ConversationID] == a {
			continue
		}
		value, err := json.Marshal(pinRecord{Schema, pin})
		if err != nil {
			return err
		}
		now[pin.ConversationID], messages = a, append(messages, &kgo.Record{Topic: n.Kafka.name(topicPins), Key: []byte(pin.ConversationID), Value: value})
	}
	if err := produce(ctx, client, messages...); err != nil {
		return err
	}
	if len(announced) > 100_000 { // forgetting only repeats an announcement
		clear(announced)
	}
	for id, a := range now {
		announced[id] = a
	}
	return nil
}

func installPin(ctx context.Context, tx *store.Tx, value []byte) error {
	var r pinRecord
	if err := json.Unmarshal(value, &r); err != nil || r.Schema != Schema {
		return errors.Join(errBadRecord, err)
	}
	own, err := store.Value[bool](ctx, tx, "SELECT count(*) > 0 FROM pin WHERE conversation_id = ? AND ord = ?", r.Pin.ConversationID, r.Pin.Ord)
	if err == nil {
		_, err = tx.Put(ctx, &trace.Batch{Pins: []trace.Pin{r.Pin}})
	}
	if err != nil || own {
		return err
	}
	// Out of the sequence, it is not published again from here.
	return tx.Run(ctx, "UPDATE pin SET seq = 0 WHERE conversation_id = ? AND ord = ?", r.Pin.ConversationID, r.Pin.Ord)
}
