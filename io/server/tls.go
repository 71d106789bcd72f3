package server

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/io/internal/network"
	"github.com/sluice/sluice/io/internal/secure"
)

// The names of the ports that TLS.Plaintext can list, beside those of Config.Listeners.
const (
	KafkaPort = "kafka"
	AdminPort = "admin"
)

// refreshPeriod is how often the certificate's files are looked at.
const refreshPeriod = time.Second

// TLS names the PEM files of the ports that clients use. They are read again when they change.
// The port for other nodes needs none: it has TLS whenever there is an Access.Secret.
type TLS struct {
	// Cert turns TLS on. Without Key, it holds the key too.
	Cert, Key string
	// ClientCA has the authorities whose certificates name a client.
	ClientCA          string
	RequireClientCert bool
	// Plaintext lists the ports that go without TLS.
	Plaintext []string
}

// Covers reports whether a port has TLS.
func (t TLS) Covers(port string) bool { return t.Cert != "" && !slices.Contains(t.Plaintext, port) }

func (c Config) checkTLS() error {
	t := c.TLS
	switch {
	case t.Cert == "" && (t.Key != "" || t.ClientCA != ""):
		return errors.New("--tls-key and --tls-client-ca need --tls-cert")
	case t.RequireClientCert && t.ClientCA == "":
		return errors.New("--tls-require-client-cert needs --tls-client-ca, to say whose certificates count")
	}
	for _, port := range t.Plaintext {
		if port != KafkaPort && port != AdminPort && !slices.ContainsFunc(c.Listeners, func(l core.Listener) bool { return l.Name == port }) {
			return fmt.Errorf("--plaintext %q is not a port: write %s, %s or the name of a --listener", port, KafkaPort, AdminPort)
		}
	}
	return nil
}

// secure puts TLS on the network, and keeps the certificate up to date until the server closes.
func (s *Server) secure(sockets *network.Network) (err error) {
	c := s.config
	// Apart, so that noise on the clients' port cannot hide a node that is refused.
	clients, nodes := &secure.Complaints{Log: c.Log}, &secure.Complaints{Log: c.Log}
	sockets.OnHandshakeError(func(failure network.HandshakeError) {
		peer, cause := slog.String("peer", failure.Peer), slog.String("cause", failure.Cause.Error())
		if failure.Profile == env.NodeProfile {
			nodes.Warn("a TLS handshake between nodes failed: each needs the same --cluster-secret-file", peer, cause)
		} else {
			clients.Warn("a Kafka client's TLS handshake failed", peer, cause)
		}
	})
	crowds := &secure.Complaints{Log: c.Log}
	sockets.OnFull(func(peer string, connectionsMax int) {
		crowds.Warn("refused a connection, as too many are open: close idle clients, or raise --memory", slog.String("peer", peer), slog.Int("limit", connectionsMax))
	})
	if len(c.Access.Secret) > 0 {
		sockets.Encrypt(env.NodeProfile, secure.Nodes(c.Access.Secret))
	}
	if c.TLS.Cert == "" {
		return nil
	}
	if s.certificate, err = secure.LoadCertificate(secure.Files{Cert: c.TLS.Cert, Key: c.TLS.Key, ClientCA: c.TLS.ClientCA}, c.Log); err != nil {
		return fmt.Errorf("cannot set up TLS: %w", err)
	}
	if c.TLS.Covers(KafkaPort) {
		sockets.Encrypt("", s.certificate.Server(c.TLS.RequireClientCert))
	}
	for _, l := range c.Listeners {
		if c.TLS.Covers(l.Name) {
			sockets.Encrypt(env.Profile(l.Name), s.certificate.Server(c.TLS.RequireClientCert))
		}
	}
	closed := make(chan struct{})
	s.closers = append(s.closers, func() { close(closed) })
	go func() {
		for {
			select {
			case <-closed:
				return
			case <-time.After(refreshPeriod):
				s.certificate.Refresh()
			}
		}
	}()
	return nil
}
