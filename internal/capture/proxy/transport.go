package proxy

import (
	"net/http"
	"sync"
)

// transport keeps connections to upstreams for reuse, where that is safe.
//
// llama-server announces keep-alive and then closes the connection after every stream. A call sent in
// that instant is lost, and sending it again is the client's decision. So each of its calls gets a new connection.
type transport struct {
	pooled, single *http.Transport
	closes         sync.Map // the hosts that do so
}

func newTransport() *transport {
	pooled := http.DefaultTransport.(*http.Transport).Clone()
	pooled.DisableCompression = true  // the client negotiates the encoding, not we
	pooled.WriteBufferSize = 16 << 10 // most requests then leave in one write
	pooled.MaxIdleConns, pooled.MaxIdleConnsPerHost = 1024, 256
	single := pooled.Clone()
	single.DisableKeepAlives = true
	return &transport{pooled: pooled, single: single}
}

func (t *transport) RoundTrip(r *http.Request) (*http.Response, error) {
	if _, closes := t.closes.Load(r.URL.Host); closes {
		return t.single.RoundTrip(r)
	}
	resp, err := t.pooled.RoundTrip(r)
	if err == nil && resp.Header.Get("Server") == "llama.cpp" {
		t.closes.Store(r.URL.Host, true)
	}
	return resp, err
}
