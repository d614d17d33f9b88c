package proxy

import (
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"whet/internal/trace"
)

// maxAgentLabels bounds the series, since any client can name an agent. Later agents count as "other".
const maxAgentLabels = 200

type metrics struct {
	calls, tokens, cost, signals, blocks *prometheus.CounterVec
	duration                             *prometheus.HistogramVec
	added                                prometheus.Histogram
	open                                 prometheus.GaugeFunc

	mu     sync.Mutex
	agents map[string]bool
}

func newMetrics(open *atomic.Int64) *metrics {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	return &metrics{
		calls:   counter("whet_calls_total", "Model calls that went through the proxy.", "agent", "upstream", "status"),
		tokens:  counter("whet_tokens_total", "Tokens that providers reported. Input includes the cache.", "agent", "kind"),
		cost:    counter("whet_cost_usd_total", "Cost of the calls whose price is known.", "agent"),
		signals: counter("whet_filter_signals_total", "Signals that the output filter raised.", "agent", "cause"),
		blocks:  counter("whet_blocks_total", "Breaches for which a tool call was kept from the client.", "agent"),
		duration: prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: "whet_call_duration_seconds",
			Help: "Time from a request to the end of its reply.", Buckets: prometheus.ExponentialBuckets(0.125, 2, 13)}, []string{"upstream"}),
		added: prometheus.NewHistogram(prometheus.HistogramOpts{Name: "whet_request_delay_seconds",
			Help: "Time that Whet takes before it forwards a request.", Buckets: prometheus.ExponentialBuckets(0.0001, 4, 7)}),
		open: prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "whet_open_calls", Help: "Calls under way."},
			func() float64 { return float64(open.Load()) }),
		agents: map[string]bool{},
	}
}

// Collectors returns the proxy's metrics.
func (p *Proxy) Collectors() []prometheus.Collector {
	m := p.metrics
	return []prometheus.Collector{m.calls, m.tokens, m.cost, m.signals, m.blocks, m.duration, m.added, m.open}
}

func (m *metrics) label(agent string) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.agents[agent] && len(m.agents) >= maxAgentLabels {
		return "other"
	}
	m.agents[agent] = true
	return agent
}

// report counts a finished call and logs it. The log never holds a URL or a message; failure is already redacted.
func (x *exchange) report(now time.Time, failure string) {
	m, c, level := x.metrics, &x.call, slog.LevelDebug
	agent := m.label(x.agent)
	m.calls.WithLabelValues(agent, x.upstream, string(c.Status)).Inc()
	m.duration.WithLabelValues(x.upstream).Observe(now.Sub(x.started).Seconds())
	tokens := func(kind string, n *int64) {
		if n != nil && *n > 0 {
			m.tokens.WithLabelValues(agent, kind).Add(float64(*n))
		}
	}
	tokens("input", c.Usage.Input)
	tokens("cache_read", c.Usage.CacheRead)
	tokens("cache_write", c.Usage.CacheWrite)
	tokens("output", c.Usage.Output)
	if c.CostUSD != nil {
		m.cost.WithLabelValues(agent).Add(*c.CostUSD)
	}
	for _, s := range x.rows.Signals {
		if s.Kind == trace.KindBreach {
			m.blocks.WithLabelValues(agent).Inc()
		} else {
			m.signals.WithLabelValues(agent, s.Detail.Cause).Inc()
		}
	}
	if c.Status == trace.CallError || c.Status == trace.CallIncomplete {
		level = slog.LevelWarn
	}
	if ctx := x.request.Context(); x.log.Enabled(ctx, level) {
		x.log.Log(ctx, level, "call", "call", c.ID, "agent", x.agent, "upstream", x.upstream, "conversation", c.ConversationID,
			"model", c.Model, "status", c.Status, "http_status", c.HTTPStatus, "latency_ms", *c.LatencyMS, "error", trace.Clip(failure, 200))
	}
}
