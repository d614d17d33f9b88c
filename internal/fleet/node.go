package fleet

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"whet/internal/config"
	"whet/internal/diagnose/scan"
	"whet/internal/prove/trial"
	"whet/internal/store"
)

// Node is one process of a fleet.
type Node struct {
	Kafka Kafka
	Store *store.Store
	// These return their part with the present settings.
	Config  func() *config.Config
	Scanner func() scan.Scanner
	Judge   func() trial.Judge
	Log     *slog.Logger

	profiles profiles
}

// keepTrying runs fn every so often until ctx ends. A failure is logged once, and so is the recovery.
func (n Node) keepTrying(ctx context.Context, what string, every time.Duration, fn func() error) {
	for failing := false; ctx.Err() == nil; {
		err, wait := fn(), every
		switch {
		case ctx.Err() != nil:
		case err != nil && !failing:
			if errors.Is(err, kerr.UnknownTopicOrPartition) {
				err = fmt.Errorf("a topic %s is missing; `whet fleet topics` creates it", n.Kafka.name("*"))
			}
			n.Log.Error("cannot "+what+"; nothing is lost, and it is tried again", "reason", err)
		case err == nil && failing:
			n.Log.Info("can " + what + " again")
		}
		failing = err != nil
		if failing {
			wait = time.Second
		}
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
	}
}

// These cursors say up to where a store's conversations have been passed on.
const (
	PublishedCursor = "fleet:conversation"
	ArchivedCursor  = "fleet:archive"
)

// pageSize is about how many rows are published together.
const pageSize = 500

// drain publishes what fill finds in each new stretch of a table, and only then moves the cursor.
func (n Node) drain(ctx context.Context, table string, fill func(o *outbox, from, to int64) error, send func([]Record) error) error {
	return n.Store.Follow(ctx, "fleet:"+table, table, pageSize, func(from, to int64) (func(*store.Tx) error, error) {
		o := &outbox{q: n.Store, cfg: n.Config(), marks: map[string]int64{}, profiles: n.profiles}
		err := fill(o, from, to)
		if err == nil {
			err = send(o.records)
		}
		return func(tx *store.Tx) error { return o.commit(ctx, tx) }, err
	})
}

// conversations returns a fill for the changed conversations that are wanted.
func conversations(ctx context.Context, wanted func(id string, sentBefore bool) bool) func(*outbox, int64, int64) error {
	return func(o *outbox, from, to int64) error {
		type row struct {
			id   string
			sent bool
		}
		rows, err := store.All(ctx, o.q, func(r *row) []any { return []any{&r.id, &r.sent} },
			"SELECT id, id IN (SELECT conversation_id FROM fleet_sent) FROM conversation WHERE seq > ? AND seq <= ? ORDER BY seq", from, to)
		for i := 0; i < len(rows) && err == nil; i++ {
			if wanted(rows[i].id, rows[i].sent) {
				err = o.addConversation(ctx, rows[i].id)
			}
		}
		return err
	}
}

// Backlog counts the conversations in a gateway's store that Kafka does not have whole.
func Backlog(ctx context.Context, q store.Querier) (int64, error) {
	published, err := store.Cursor(ctx, q, PublishedCursor)
	if err != nil {
		return 0, err
	}
	return store.Value[int64](ctx, q, "SELECT count(*) FROM conversation WHERE seq > ?", published)
}

// Follows reports whether a store is a gateway's or a detect worker's, which take their versions from the control node.
func Follows(ctx context.Context, q store.Querier) (bool, error) {
	published, err := store.Cursor(ctx, q, PublishedCursor)
	topics, topicsErr := store.KafkaTopics(ctx, q)
	isVersions := func(topic string) bool { return strings.HasSuffix(topic, "."+topicVersions) }
	return published > 0 || slices.ContainsFunc(topics, isVersions), errors.Join(err, topicsErr)
}
