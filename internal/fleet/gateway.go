package fleet

import (
	"context"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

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
			loose, err := loosePins(ctx, o.q, from, to)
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
