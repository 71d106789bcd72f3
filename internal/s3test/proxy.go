package s3test

import (
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Outage is a way for a store to be down.
type Outage int

const (
	// Up is no outage.
	Up Outage = iota
	// Disconnecting drops the connection of each request.
	Disconnecting
	// Throttling answers each request with 503 SlowDown.
	Throttling
	// Silent holds each request until the outage changes. A put may then land although its sender
	// has given up.
	Silent
	// LosingReplies lets each request take effect, and then drops its connection.
	LosingReplies
)

const idleConnectionsMax = 256

// Proxy stands between a store and its clients. Any goroutine may call its methods.
type Proxy struct {
	// Endpoint is to be used in place of the store's.
	Endpoint string

	forward *httputil.ReverseProxy

	mu       sync.Mutex
	delay    time.Duration
	outage   Outage
	changed  chan struct{} // closed when the outage changes
	requests map[string]int
}

// StartProxy listens on loopback until the test ends.
func StartProxy(t testing.TB, endpoint string) *Proxy {
	t.Helper()
	target, err := url.Parse(endpoint)
	require.NoError(t, err)
	transport := &http.Transport{MaxIdleConnsPerHost: idleConnectionsMax, DisableCompression: true, ExpectContinueTimeout: time.Second}
	p := &Proxy{changed: make(chan struct{}), requests: map[string]int{}}
	p.forward = &httputil.ReverseProxy{
		// The Host header stays as it came, for it is signed.
		Rewrite:   func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = target.Scheme, target.Host },
		Transport: transport, ModifyResponse: retireAfter412, ErrorLog: log.New(io.Discard, "", 0),
	}
	server := httptest.NewServer(http.HandlerFunc(p.serve))
	t.Cleanup(func() {
		p.SetOutage(Disconnecting)
		server.CloseClientConnections()
		server.Close()
		transport.CloseIdleConnections()
	})
	p.Endpoint = server.URL
	return p
}

// retireAfter412 leaves the reply unread, so that its connection is not used again: MinIO is about
// to hang up.
func retireAfter412(reply *http.Response) error {
	if reply.StatusCode != http.StatusPreconditionFailed {
		return nil
	}
	unread := reply.Body
	reply.Body, reply.ContentLength = http.NoBody, 0
	reply.Header.Del("Content-Length")
	return unread.Close()
}

// SetDelay makes each later request wait before it is passed on.
func (p *Proxy) SetDelay(delay time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.delay = delay
}

// SetOutage applies to the requests that have not been passed on yet.
func (p *Proxy) SetOutage(outage Outage) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.outage = outage
	close(p.changed)
	p.changed = make(chan struct{})
}

// Requests counts by HTTP method all that have arrived, in an outage too. A listing is a GET.
func (p *Proxy) Requests() map[string]int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return maps.Clone(p.requests)
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	p.requests[r.Method]++
	delay := p.delay
	p.mu.Unlock()
	time.Sleep(delay)

	switch p.awaitTurn(r) {
	case Up:
		p.forward.ServeHTTP(w, r)
	case Throttling:
		w.WriteHeader(http.StatusServiceUnavailable)
		_, _ = io.WriteString(w, "<Error><Code>SlowDown</Code><Message>Please reduce your request rate.</Message></Error>")
	case LosingReplies:
		p.forward.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	default:
		panic(http.ErrAbortHandler)
	}
}

// awaitTurn returns Silent only if the sender has gone.
func (p *Proxy) awaitTurn(r *http.Request) Outage {
	for {
		p.mu.Lock()
		outage, changed := p.outage, p.changed
		p.mu.Unlock()
		if outage != Silent {
			return outage
		}
		select {
		case <-changed:
		case <-r.Context().Done():
			return Silent
		}
	}
}
