package server

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"whet/internal/capture/journal"
)

func (s *Server) registerMetrics() {
	lost := prometheus.CounterOpts{Name: "whet_lost_total",
		Help: "What passed without being recorded; `whet status` has the reasons."}
	waiting := prometheus.GaugeOpts{Name: "whet_journal_bytes",
		Help: "Size of the journal on disk. It grows while the store is behind."}
	s.Metrics.MustRegister(s.Proxy.Collectors()...)
	s.Metrics.MustRegister(collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		prometheus.NewCounterFunc(lost, func() float64 { return float64(s.losses.sum()) }),
		prometheus.NewGaugeFunc(waiting, func() float64 { return float64(journal.Size(s.Dir)) }))
}
