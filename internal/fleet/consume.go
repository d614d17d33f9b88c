package fleet

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"whet/internal/store"
)

// consumer is a member of a consumer group.
type consumer struct {
	group, topic string
	// lookBack is how far a member goes back in a partition that it has not been reading, to learn its running conversations.
	lookBack time.Duration
	// take writes a record to the store. It may get the same one again.
	take func(context.Context, *store.Tx, Record) error
	// output runs after each batch, and now and then without one. Offsets are committed once it has succeeded.
	output func(context.Context, *kgo.Client) error
	// gather is how long batches are gathered for one output.
	gather time.Duration
}

func (n Node) consume(ctx context.Context, c consumer) error {
	admin, err := n.Kafka.client()
	if err != nil {
		return err
	}
	defer admin.Close()
	n.await(ctx, admin, n.Kafka.name(c.topic))
	client, err := n.Kafka.client(kgo.ConsumerGroup(n.Kafka.name(c.group)), kgo.ConsumeTopics(n.Kafka.name(c.topic)), kgo.DisableAutoCommit(),
		kgo.SessionTimeout(10*time.Second), kgo.HeartbeatInterval(time.Second),
		kgo.AdjustFetchOffsetsFn(func(ctx context.Context, offsets map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
			return offsets, n.rewind(ctx, kadm.NewClient(admin), offsets, c.lookBack)
		}))
	if err != nil {
		return err
	}
	defer client.Close()
	var (
		pending  []*kgo.Record
		outputAt time.Time
	)
	n.keepTrying(ctx, "consume "+n.Kafka.name(c.topic), 0, func() error {
		var fetchErr error // one partition's failure does not hold up the records of the others
		if len(pending) == 0 {
			polling, cancel := context.WithTimeout(ctx, time.Second)
			fetches := client.PollRecords(polling, 2000)
			cancel()
			pending = fetches.Records()
			if !errors.Is(fetches.Err(), context.DeadlineExceeded) {
				fetchErr = fetches.Err()
			}
		}
		if err := n.store(ctx, client, c, pending); err != nil {
			return err
		}
		pending = nil
		if time.Since(outputAt) < c.gather {
			return fetchErr
		}
		if err := c.output(ctx, client); err != nil {
			return err
		}
		outputAt = time.Now()
		return errors.Join(fetchErr, client.CommitUncommittedOffsets(ctx))
	})
	return nil
}

// await returns once the brokers have the topic, or ctx ends. A group's member would wait for it without a word.
func (n Node) await(ctx context.Context, client *kgo.Client, topic string) {
	ctx, found := context.WithCancel(ctx)
	defer found()
	n.keepTrying(ctx, "consume "+topic, 0, func() error {
		ends, err := kadm.NewClient(client).ListEndOffsets(ctx, topic)
		if err = errors.Join(err, ends.Error()); err == nil {
			n.Log.Info("consuming " + topic)
			found()
		}
		return err
	})
}

// rewind starts each partition where this store's knowledge of it ends, but no further back than lookBack.
func (n Node) rewind(ctx context.Context, admin *kadm.Client, offsets map[string]map[int32]kgo.Offset, lookBack time.Duration) error {
	for topic, partitions := range offsets {
		recent, err := admin.ListOffsetsAfterMilli(ctx, time.Now().Add(-lookBack).UnixMilli(), topic)
		for partition, committed := range partitions {
			known, knownErr := store.KafkaOffset(ctx, n.Store, store.Partition{Topic: topic, Number: partition})
			if err := errors.Join(err, knownErr); err != nil {
				return err
			}
			if from := max(known, recent[topic][partition].Offset); from < committed.EpochOffset().Offset {
				partitions[partition] = kgo.NewOffset().At(from)
			}
		}
	}
	return nil
}

// store takes a batch in one transaction. What can never be taken goes to the dead-letter topic.
func (n Node) store(ctx context.Context, client *kgo.Client, c consumer, messages []*kgo.Record) error {
	if len(messages) == 0 {
		return nil
	}
	records, faults := make([]Record, len(messages)), make([]error, len(messages))
	for i, m := range messages {
		records[i], faults[i] = decode(m.Value)
	}
	err := n.Store.Update(ctx, func(tx *store.Tx) (err error) {
		next := map[store.Partition]int64{}
		for i, r := range records {
			next[store.Partition{Topic: messages[i].Topic, Number: messages[i].Partition}] = messages[i].Offset + 1
			whole := faults[i] == nil
			if whole && r.Piece != nil {
				if r, whole, err = r.Piece.join(ctx, tx); errors.Is(err, errBadRecord) {
					faults[i], err = err, nil
				}
			}
			if whole {
				err = c.take(ctx, tx, r)
			}
			if err != nil {
				return err
			}
		}
		for partition, offset := range next {
			err = errors.Join(err, tx.SetKafkaOffset(ctx, partition, offset))
		}
		return err
	})
	for i, m := range messages {
		if err == nil && faults[i] != nil {
			source := fmt.Sprintf("%s/%d/%d", m.Topic, m.Partition, m.Offset)
			n.Log.Warn("a record goes to the dead-letter topic", "source", source, "reason", faults[i])
			err = produce(ctx, client, &kgo.Record{Topic: n.Kafka.name(topicDead), Key: m.Key, Value: m.Value[:min(len(m.Value), maxValue)],
				Headers: []kgo.RecordHeader{{Key: "source", Value: []byte(source)}, {Key: "group", Value: []byte(c.group)}, {Key: "reason", Value: []byte(faults[i].Error())}}})
		}
	}
	return err
}

func takeRows(ctx context.Context, tx *store.Tx, r Record) error {
	_, err := tx.Put(ctx, r.batch())
	return err
}
