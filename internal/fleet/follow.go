package fleet

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"whet/internal/store"
)

// patience is how long a node that starts waits for the compacted topics before it goes on with what it has.
const patience = 10 * time.Second

// followState keeps the store up to date with compacted topics, which have one partition each.
func (n Node) followState(ctx context.Context, ready func(), suffixes ...string) error {
	ready = sync.OnceFunc(ready)
	defer ready()
	defer time.AfterFunc(patience, ready).Stop()
	from, next := map[string]map[int32]kgo.Offset{}, map[string]int64{}
	var topics []string
	for _, suffix := range suffixes {
		topic := n.Kafka.name(suffix)
		offset, err := store.KafkaOffset(ctx, n.Store, store.Partition{Topic: topic})
		if err != nil {
			return err
		}
		topics = append(topics, topic)
		next[topic] = offset
		from[topic] = map[int32]kgo.Offset{0: kgo.NewOffset().At(offset)}
	}
	client, err := n.Kafka.client(kgo.ConsumePartitions(from))
	if err != nil {
		return err
	}
	defer client.Close()
	var (
		ends    kadm.ListedOffsets
		pending []*kgo.Record
		failed  bool
	)
	n.keepTrying(ctx, "follow the control node", 0, func() (err error) {
		if ends == nil {
			listed, err := kadm.NewClient(client).ListEndOffsets(ctx, topics...)
			if err := errors.Join(err, listed.Error()); err != nil {
				if failed { // twice is no hiccup, and callers are waiting
					ready()
				}
				failed = true
				return err
			}
			ends = listed
		}
		behind := false
		ends.Each(func(end kadm.ListedOffset) { behind = behind || next[end.Topic] < end.Offset })
		if !behind {
			ready()
		}
		if len(pending) == 0 {
			fetches := client.PollRecords(ctx, 2000)
			pending, err = fetches.Records(), fetches.Err()
		}
		if len(pending) > 0 {
			if err = n.Store.Update(ctx, func(tx *store.Tx) error { return n.installState(ctx, tx, pending) }); err == nil {
				for _, m := range pending {
					next[m.Topic] = m.Offset + 1
				}
				pending = nil
			}
		}
		return err
	})
	return nil
}

func (n Node) installState(ctx context.Context, tx *store.Tx, messages []*kgo.Record) error {
	for _, m := range messages {
		install := installPin
		if m.Topic == n.Kafka.name(topicVersions) {
			install = installVersion
		}
		if err := install(ctx, tx, m.Value); errors.Is(err, errBadRecord) {
			n.Log.Warn("skipping a record that this release cannot read", "topic", m.Topic, "offset", m.Offset)
		} else if err != nil {
			return fmt.Errorf("%s at %d: %w", m.Topic, m.Offset, err)
		}
		if err := tx.SetKafkaOffset(ctx, store.Partition{Topic: m.Topic}, m.Offset+1); err != nil {
			return err
		}
	}
	return nil
}
