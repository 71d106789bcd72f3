package server

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"time"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/login"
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

// checkExposure refuses to open a port to other machines by oversight.
func (c Config) checkExposure() error {
	type port struct{ name, flag, address string }
	ports := []port{{AdminPort, "--admin", c.Admin}}
	if c.Roles.Has(cluster.BrokerRole) {
		ports = slices.Insert(ports, 0, port{KafkaPort, "--listen", c.Listen})
		for _, l := range c.Listeners {
			ports = append(ports, port{l.Name, "--listener", l.Listen})
		}
	}
	for _, p := range ports {
		switch certified := c.TLS.Covers(p.name) && c.TLS.RequireClientCert; {
		case isLocal(p.address):
		case !c.Access.Authenticate && !certified && !c.Access.Anonymous:
			return fmt.Errorf("%s %s lets anyone who can reach it read, write and delete everything: add --auth, or --allow-anonymous if that is meant", p.flag, p.address)
		case c.Access.Authenticate && c.TLS.Cert == "" && !slices.Contains(c.TLS.Plaintext, p.name):
			return fmt.Errorf("%s %s would carry logins and records in the clear: add --tls-cert, or --plaintext %s if that is meant", p.flag, p.address, p.name)
		}
	}
	if address := c.clusterListen(); address != "" && !isLocal(address) && len(c.Access.Secret) == 0 && !c.Access.Anonymous {
		return fmt.Errorf("the cluster port %s lets anyone who can reach it join as a node: add --cluster-secret-file, or --allow-anonymous if that is meant", address)
	}
	return nil
}

func (c Config) clusterListen() string {
	if at := slices.IndexFunc(c.Masters, func(m cluster.Master) bool { return m.Node == c.Node }); at >= 0 {
		return cmp.Or(c.ClusterListen, c.Masters[at].Address)
	}
	return c.ClusterListen
}

func isLocal(address string) bool { return login.IsLoopback(hostOf(address)) }

func hostOf(address string) string {
	host, _, _ := net.SplitHostPort(address)
	return host
}

// hostNames are those by which the operator has called this machine.
func (c Config) hostNames() []string {
	machine, _ := os.Hostname() // Without one, the others remain.
	names := append([]string{machine}, c.AdminHosts...)
	for _, address := range []string{c.Admin, c.Listen, c.Advertise, c.clusterListen(), c.ClusterAdvertise} {
		names = append(names, hostOf(address))
	}
	for _, l := range c.Listeners {
		names = append(names, hostOf(l.Listen), hostOf(l.Advertise))
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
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
