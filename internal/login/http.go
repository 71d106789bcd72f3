package login

import (
	"errors"
	"net/http"
	"net/netip"
	"strings"
)

// ErrExposed is the refusal to send a secret where others could read it.
var ErrExposed = errors.New("a password or token would cross the network in the clear: add --tls")

// Do sends a request on a connection of its own, and follows no redirect.
func (c Credentials) Do(request *http.Request) (*http.Response, error) {
	if err := c.sign(request); err != nil {
		return nil, err
	}
	transport := http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: c.TLS, DisableKeepAlives: true}
	return transport.RoundTrip(request)
}

func (c Credentials) sign(request *http.Request) error {
	switch {
	case c.mechanism == nil:
	case request.URL.Scheme != "https" && !IsLoopback(request.URL.Hostname()):
		return ErrExposed
	case c.token != "":
		request.Header.Set("Authorization", "Bearer "+c.token)
	default:
		request.SetBasicAuth(c.user, c.password)
	}
	return nil
}

// IsLoopback reports whether a host, without a port, is this machine whatever DNS says.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return err == nil && address.IsLoopback() || strings.EqualFold(host, "localhost")
}
