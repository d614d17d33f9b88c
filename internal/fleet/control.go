package fleet

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"whet/internal/prove/trial"
	"whet/internal/store"
)

// Control takes the alerts topic into the workspace, and publishes its versions, until ctx ends.
func (n Node) Control(ctx context.Context) error {
	client, err := n.Kafka.client()
	if err != nil {
		return err
	}
	defer client.Close()
	if err := n.Store.Update(ctx, func(tx *store.Tx) error { return trial.MarkSample(ctx, tx) }); err != nil {
		return err
	}
	var publishing sync.WaitGroup
	defer publishing.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	publishing.Go(func() {
		published := map[string]int64{}
		n.keepTrying(ctx, "publish versions", 250*time.Millisecond, func() error { return n.publishVersions(ctx, client, published) })
	})
	return n.consume(ctx, consumer{group: "control", topic: topicAlerts, take: takeAlert, output: func(context.Context, *kgo.Client) error { return nil }})
}

func takeAlert(ctx context.Context, tx *store.Tx, r Record) error {
	b := r.batch()
	for i := range b.Pins { // these conversations were picked for failing, so trials count the workers' reports instead
		b.Pins[i].Inherited = true
	}
	if r.Alert != nil { // a worker's signal says more, so it stays
		s := r.Alert.signal(r)
		known, err := store.Value[bool](ctx, tx, "SELECT count(*) > 0 FROM signal WHERE id = ?", s.ID)
		if err != nil || known {
			return err
		}
		b.Signals = append(b.Signals, s)
	}
	if b.Rows() > 0 {
		if _, err := tx.Put(ctx, b); err != nil {
			return err
		}
	}
	// Workers have judged these turns against all traffic, which detectors here would do against a skewed sample.
	return errors.Join(trial.Accept(ctx, tx, r.Reports),
		tx.Run(ctx, `INSERT OR REPLACE INTO scanned (conversation_id, seq)
			SELECT id, seq FROM conversation WHERE id = ?`, r.ConversationID))
}
