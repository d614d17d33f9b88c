package proxy

import (
	"cmp"
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"

	"whet/internal/trace"
	"whet/internal/wire"
)

// transport keeps connections to upstreams for reuse, where that is safe.
//
// llama-server announces keep-alive and then closes the connection after every stream. A call sent in
// that instant is lost, and sending it again is the client's decision. So each of its calls gets a new connection,
// unless the upstream's settings say otherwise.
type transport struct {
	pooled, single *http.Transport
	chunked        *http.Transport // pooled, for a request that is passed on before its size is known
	closes         sync.Map        // the hosts that do so
}

func newTransport() *transport {
	pooled := http.DefaultTransport.(*http.Transport).Clone()
	pooled.DisableCompression = true  // the client negotiates the encoding, not we
	pooled.WriteBufferSize = 16 << 10 // most requests then leave in one write
	pooled.MaxIdleConns, pooled.MaxIdleConnsPerHost = 1024, 256
	dial := pooled.DialContext
	pooled.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if tcp, ok := conn.(*net.TCPConn); ok {
			conn = bulkConn{tcp}
		}
		return conn, err
	}
	single := pooled.Clone()
	single.DisableKeepAlives = true
	chunked := pooled.Clone()
	chunked.WriteBufferSize = 64 << 10 // a chunk then leaves in one write, and not three
	return &transport{pooled: pooled, single: single, chunked: chunked}
}

// bulkConn sends a long request in a few large writes, where net/http would take a new buffer and write 32 KB at a time.
type bulkConn struct{ *net.TCPConn }

var bulkBuffers = sync.Pool{New: func() any { return new([128 << 10]byte) }}

func (c bulkConn) ReadFrom(r io.Reader) (int64, error) {
	buf := bulkBuffers.Get().(*[128 << 10]byte)
	defer bulkBuffers.Put(buf)
	return io.CopyBuffer(struct{ io.Writer }{c}, r, buf[:]) // the wrapping hides this method
}

// to returns the way to a route's upstream.
func (t *transport) to(r route) link { return link{t, r.peer.ReuseConnections} }

type link struct {
	*transport
	reuse *bool // nil leaves it to what the server has shown
}

func (l link) RoundTrip(r *http.Request) (*http.Response, error) {
	way := l.pooled
	if _, closes := l.closes.Load(r.URL.Host); l.reuse == nil && closes || l.reuse != nil && !*l.reuse {
		way = l.single
	} else if r.ContentLength < 0 {
		way = l.chunked
	}
	resp, err := way.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	if way != l.single && resp.Header.Get("Server") == "llama.cpp" {
		l.closes.Store(r.URL.Host, true)
	}
	denied := resp.StatusCode == http.StatusForbidden || resp.StatusCode == http.StatusUnauthorized
	if denied && strings.HasPrefix(r.Header.Get("Authorization"), "AWS4-") {
		explainSignature(resp)
	}
	return resp, nil
}

const brokenSignature = "the request is signed with AWS credentials (SigV4), and the signature covers its host, path " +
	"and body, which a proxy changes. Give the client a Bedrock API key in AWS_BEARER_TOKEN_BEDROCK, " +
	"or make the upstream a gateway that signs requests itself. The upstream answered: "

// explainSignature rewrites the refusal of a signed request. It is sent on, since a gateway may sign it anew.
func explainSignature(resp *http.Response) {
	var said string
	if a, err := open(resp); err == nil {
		said, _ = a.text() // the status says enough
		_ = a.Close()
	} else {
		_ = resp.Body.Close()
	}
	said, _, _ = strings.Cut(wire.ReadFailure(resp.StatusCode, said).Message, "\n") // the rest quotes the request
	body := errorBody(brokenSignature + cmp.Or(trace.Clip(said, 200), resp.Status))
	resp.Body, resp.ContentLength = io.NopCloser(strings.NewReader(body)), int64(len(body))
	resp.Header.Del("Content-Encoding")
	resp.Header.Del("Content-Length")
	resp.Header.Set("Content-Type", "application/json")
}
