package api

import "github.com/prometheus/client_golang/prometheus/promhttp"

func init() {
	register(func(rt *Router) {
		rt.Agent("GET /metrics", promhttp.HandlerFor(rt.server.Metrics, promhttp.HandlerOpts{}).ServeHTTP)
	})
}
