package secure

import (
	"cmp"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/login"
)

// Files names what a server shows, and the authorities of its clients' certificates.
type Files struct{ Cert, Key, ClientCA string }

// Certificate follows the files. Connections that are open keep what they began with.
type Certificate struct {
	files   Files
	log     *slog.Logger
	current atomic.Pointer[loaded]
	// seen is the digest of the files at the last look, and tried that at the last attempt to load them.
	seen, tried digest
}

type digest [sha256.Size]byte

type loaded struct {
	pair    tls.Certificate
	clients *x509.CertPool
}

// LoadCertificate reads the files for the first time.
func LoadCertificate(files Files, log *slog.Logger) (*Certificate, error) {
	c := &Certificate{files: files, log: log}
	c.seen = c.digest()
	c.tried = c.seen
	return c, c.load()
}

// Refresh loads the files if they have changed and then stood still since the last call, as a
// certificate and its key are not replaced in one step. It has one caller at a time.
func (c *Certificate) Refresh() {
	before := c.seen
	if c.seen = c.digest(); c.seen != before || c.seen == c.tried {
		return
	}
	c.tried = c.seen
	if err := c.load(); err != nil {
		c.log.Error("kept the old TLS certificate, as the new files are unusable", "cause", err, "expires", c.Leaf().NotAfter)
	} else {
		c.log.Info("reloaded the TLS certificate", "file", c.files.Cert, "expires", c.Leaf().NotAfter)
	}
}

func (c *Certificate) digest() digest {
	hash := sha256.New()
	for _, path := range []string{c.files.Cert, c.files.Key, c.files.ClientCA} {
		content, err := os.ReadFile(path)
		fmt.Fprintln(hash, err, len(content))
		hash.Write(content)
	}
	return digest(hash.Sum(nil))
}

func (c *Certificate) load() (err error) {
	var next loaded
	if next.pair, err = login.ReadPair(c.files.Cert, c.files.Key); err != nil {
		return err
	}
	if c.files.ClientCA != "" {
		if next.clients, err = login.ReadAuthorities(c.files.ClientCA); err != nil {
			return err
		}
	}
	if leaf, now := next.pair.Leaf, time.Now(); now.After(leaf.NotAfter) {
		return fmt.Errorf("the certificate in %s expired at %s: renew it", c.files.Cert, leaf.NotAfter.Format(time.RFC3339))
	}
	c.current.Store(&next)
	return nil
}

// Leaf is the certificate that is shown now.
func (c *Certificate) Leaf() *x509.Certificate { return c.current.Load().pair.Leaf }

// Server configures a listener. If the files name authorities, it asks each client for a
// certificate, and verifies one that is shown.
func (c *Certificate) Server(requireClientCert bool) *tls.Config {
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		now := c.current.Load()
		config := &tls.Config{MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{now.pair}, DynamicRecordSizingDisabled: true,
			// Without authorities of its own, crypto/tls would trust the system's.
			ClientCAs: cmp.Or(now.clients, x509.NewCertPool())}
		if requireClientCert {
			config.ClientAuth = tls.RequireAndVerifyClientCert
		} else if now.clients != nil {
			config.ClientAuth = tls.VerifyClientCertIfGiven
		}
		// A resumed session must not outlive the removal of an authority.
		config.SessionTicketsDisabled = now.clients != nil
		return config, nil
	}}
}
