package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"whet/internal/agent"
	"whet/internal/store"
	"whet/internal/trace"
)

// Gateway publishes all that the workspace records, and takes versions and pins from the fleet, until ctx ends.
// It calls ready once it has the versions, or has waited long enough for a broker that is away.
func (n Node) Gateway(ctx context.Context, ready func()) error {
	client, err := n.Kafka.client()
	if err != nil {
		return err
	}
	defer client.Close()
	n.profiles = profiles{}
	var (
		following sync.WaitGroup
		followErr error
	)
	following.Go(func() { followErr = n.followState(ctx, ready, topicVersions, topicPins) })
	announced := map[string]announcement{}
	n.keepTrying(ctx, "publish", 100*time.Millisecond, func() error { return n.publishAll(ctx, client, announced) })
	following.Wait()
	return followErr
}

// Flush publishes what is left, if the brokers take it before ctx ends.
func (n Node) Flush(ctx context.Context) error {
	client, err := n.Kafka.client()
	if err != nil {
		return err
	}
	defer client.Close()
	n.profiles = profiles{}
	return n.publishAll(ctx, client, map[string]announcement{})
}

func (n Node) publishAll(ctx context.Context, client *kgo.Client, announced map[string]announcement) error {
	send := func(records []Record) error {
		if err := n.announcePins(ctx, client, records, announced); err != nil {
			return err
		}
		return publish(ctx, client, n.Kafka.name(topicRaw), records)
	}
	for _, source := range []struct {
		table string
		fill  func(*outbox, int64, int64) error
	}{
		{"conversation", conversations(ctx, func(string, bool) bool { return true })},
		{"event", func(o *outbox, from, to int64) error { return o.addLooseEvents(ctx, from, to) }},
		{"signal", func(o *outbox, from, to int64) error {
			return o.addSignals(ctx, from, to, func(trace.Signal) bool { return true })
		}},
		{"pin", func(o *outbox, from, to int64) error { // those that `context` gave, whose conversations come later
			loose, err := pins(ctx, o.q, "seq > ? AND seq <= ? AND conversation_id NOT IN (SELECT id FROM conversation)", from, to)
			for _, p := range loose {
				o.records = append(o.records, Record{Agent: p.Agent, ConversationID: p.ConversationID, Rows: &trace.Batch{Pins: []trace.Pin{p}}})
			}
			return err
		}},
	} {
		if err := n.drain(ctx, source.table, source.fill, send); err != nil {
			return err
		}
	}
	return nil
}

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
