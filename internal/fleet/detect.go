package fleet

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"whet/internal/prove/trial"
	"whet/internal/trace"
)

// Detect runs the detectors on the raw topic until ctx ends. It passes on every signal, the
// conversations behind them, a share of the healthy ones, and what trials count.
func (n Node) Detect(ctx context.Context, sample float64, lookBack time.Duration) error {
	cfg := n.Config()
	horizon := cfg.Agent("").TrialHorizon
	for name := range cfg.Agents {
		horizon = max(horizon, cfg.Agent(name).TrialHorizon)
	}
	if lookBack <= time.Duration(horizon) {
		n.Log.Warn("conversations may be deleted before trials count them; raise --keep above trial_horizon", "keep", lookBack, "trial_horizon", time.Duration(horizon))
	}
	ctx, stop := context.WithCancel(ctx)
	followed := make(chan error, 1)
	go func() { followed <- n.followState(ctx, func() {}, topicVersions) }()
	err := n.consume(ctx, consumer{group: "detect", topic: topicRaw, lookBack: lookBack, take: takeRows, gather: 200 * time.Millisecond,
		output: func(ctx context.Context, client *kgo.Client) error { return n.report(ctx, client, sample) }})
	stop()
	return errors.Join(err, <-followed)
}

func (n Node) report(ctx context.Context, client *kgo.Client, sample float64) error {
	scanner := n.Scanner()
	if _, err := scanner.Conversations(ctx, func(int) {}); err != nil {
		return err
	}
	if err := errors.Join(scanner.Events(ctx), scanner.Checks(ctx, func(string) {})); err != nil {
		return err
	}
	send := func(records []Record) error { return publish(ctx, client, n.Kafka.name(topicAlerts), records) }
	err := n.drain(ctx, "signal", func(o *outbox, from, to int64) error {
		return o.addSignals(ctx, from, to, func(s trace.Signal) bool { return s.Severity != trace.Info })
	}, send)
	if err != nil {
		return err
	}
	// The sample is a hash, so that every worker picks the same conversations.
	err = n.drain(ctx, "conversation", conversations(ctx, func(id string, sentBefore bool) bool {
		return sentBefore || float64(uint64(trace.KeyOf("sample"+id))>>11)/(1<<53) < sample
	}), send)
	if err != nil {
		return err
	}
	return n.Judge().Gather(ctx, time.Now(), func(agent string, reports []trial.Report) error {
		return send([]Record{{Agent: agent, Reports: reports}})
	})
}
