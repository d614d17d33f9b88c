package app

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"whet/internal/capture/journal"
)

func (s *Server) registerMetrics() {
	s.Metrics.MustRegister(s.Proxy.Collectors()...)
	s.Metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		prometheus.NewCounterFunc(prometheus.CounterOpts{Name: "whet_lost_total", Help: "What passed without being recorded; `whet status` has the reasons."},
			func() float64 { return float64(s.losses.sum()) }),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "whet_journal_bytes", Help: "Size of the journal on disk. It grows while the store is behind."},
			func() float64 { return float64(journal.Size(s.Dir)) }))
}
