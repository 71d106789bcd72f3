package web_test

import (
	"crypto/tls"
	"encoding/base64"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/internal/login"
	"github.com/sluice/sluice/internal/testcert"
	"github.com/sluice/sluice/io/server"
)

const rootPassword = "a+b c:d&e=f/g"

// locked is a node with TLS and authentication, whose administrator is root.
type locked struct {
	*node
	authority testcert.Authority
	log       *transcript
	holders   map[string]visitor
}

type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (t *transcript) Write(line []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(line)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

func startLocked(t testing.TB, adjust ...func(*server.Config)) locked {
	l := locked{authority: testcert.NewAuthority(t), log: new(transcript), holders: map[string]visitor{}}
	own := l.authority.Issue("node")
	l.node = startNode(t, append([]func(*server.Config){func(c *server.Config) {
		c.TLS, c.Log = server.TLS{Cert: own.CertFile, Key: own.KeyFile, ClientCA: l.authority.CertFile}, slog.New(slog.NewTextHandler(l.log, nil))
		c.Access.Authenticate, c.Access.Secret = true, core.Secret(strings.Repeat("s", 32))
		c.Access.Administrator, c.Access.AdministratorPassword = "root", core.Secret(rootPassword)
	}}, adjust...)...)
	return l
}

// kafka is root's client of the Kafka port.
func (l locked) kafka() (*kgo.Client, *kadm.Client) {
	credentials, err := login.Settings{CA: l.authority.CertFile, User: "root"}.Load(rootPassword)
	require.NoError(l.t, err)
	client, err := kgo.NewClient(append(credentials.Options(), kgo.SeedBrokers(l.Address()))...)
	require.NoError(l.t, err)
	l.t.Cleanup(client.Close)
	return client, kadm.NewClient(client)
}

// visitor calls the admin port, and sends its headers each time.
type visitor struct {
	t         testing.TB
	url       string
	transport *http.Transport
	headers   []string
}

func visit(t testing.TB, url string, config *tls.Config, headers ...string) visitor {
	v := visitor{t, url, &http.Transport{TLSClientConfig: config}, headers}
	t.Cleanup(v.transport.CloseIdleConnections)
	return v
}

func (l locked) sending(headers ...string) visitor {
	return visit(l.t, "https://"+l.AdminAddress(), l.authority.Client(), headers...)
}

// certified is the principal User:CN=name.
func (l locked) certified(name string) visitor {
	return visit(l.t, "https://"+l.AdminAddress(), l.authority.Client(l.authority.Issue(name)))
}

func basic(user, password string) []string {
	return []string{"Authorization", "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))}
}

func (v visitor) call(request, body string, headers ...string) answer {
	v.t.Helper()
	return v.stream(request, strings.NewReader(body), headers...)
}

func (v visitor) stream(request string, body io.Reader, headers ...string) answer {
	v.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	r, err := http.NewRequestWithContext(v.t.Context(), method, v.url+path, body)
	require.NoError(v.t, err)
	for headers = append(headers, v.headers...); len(headers) > 0; headers = headers[2:] {
		r.Header.Set(headers[0], headers[1])
	}
	if host := r.Header.Get("Host"); host != "" {
		r.Host = host
	}
	response, err := v.transport.RoundTrip(r)
	require.NoError(v.t, err)
	defer func() { _ = response.Body.Close() }()
	data, err := io.ReadAll(response.Body)
	require.NoError(v.t, err)
	return answer{v.t, response.StatusCode, response.Header, strings.TrimSpace(string(data))}
}
