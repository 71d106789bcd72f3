package secure

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/assert"
	"github.com/sluice/sluice/internal/textfile"
)

// secretBytesMin rules out a password. Anyone who reaches the cluster port can test guesses at leisure.
const secretBytesMin = 32

var errOtherSecret = errors.New("the peer does not hold this cluster's secret")

// Secrets are the lines of a cluster's secret file. A node uses the first and accepts them all,
// so that a cluster can change its secret one node at a time.
type Secrets [][]byte

// ReadSecrets reads the file.
func ReadSecrets(path string) (secrets Secrets, err error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the cluster's secret: %w", err)
	}
	for line := range strings.FieldsSeq(text) {
		secrets = append(secrets, []byte(line))
	}
	if len(secrets) == 0 || slices.ContainsFunc(secrets, func(secret []byte) bool { return len(secret) < secretBytesMin }) {
		return nil, fmt.Errorf("%s is not a cluster's secret, which has at least %d characters on a line: make one with 'sluice secret FILE'", path, secretBytesMin)
	}
	return secrets, nil
}

// Nodes configures both ends of the connections between nodes. Each end proves that it holds a
// key derived from the secret. No authority takes part, so no other certificate can pass for a node's.
func (s Secrets) Nodes() *tls.Config {
	var accepted []ed25519.PublicKey
	for _, secret := range s {
		accepted = append(accepted, nodeKey(secret).Public().(ed25519.PublicKey))
	}
	template := &x509.Certificate{SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: "sluice node"},
		NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)}
	key := nodeKey(s[0])
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	assert.NoError(err, "a fixed template can be signed")
	return &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}},
		// These two turn off the checks of chain and name. The handshake still proves that the peer
		// holds its certificate's key, and VerifyConnection that it is ours.
		InsecureSkipVerify: true,
		ClientAuth:         tls.RequireAnyClientCert,
		VerifyConnection: func(state tls.ConnectionState) error {
			if !slices.ContainsFunc(accepted, func(ours ed25519.PublicKey) bool { return ours.Equal(state.PeerCertificates[0].PublicKey) }) {
				return errOtherSecret
			}
			return nil
		},
		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true,
	}
}

func nodeKey(secret []byte) ed25519.PrivateKey {
	seed, err := hkdf.Key(sha256.New, secret, nil, "sluice node key, version 1", ed25519.SeedSize)
	assert.NoError(err, "a seed is shorter than what HKDF can give")
	return ed25519.NewKeyFromSeed(seed)
}
