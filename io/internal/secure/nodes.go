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
	"math/big"
	"time"

	"github.com/sluice/sluice/internal/assert"
)

var errOtherSecret = errors.New("the peer does not hold this cluster's secret")

// Nodes configures both ends of the connections between nodes. Each end proves that it holds a
// key derived from the secret. No authority takes part, so no other certificate can pass for a node's.
func Nodes(secret []byte) *tls.Config {
	template := &x509.Certificate{SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: "sluice node"},
		NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)}
	key := nodeKey(secret)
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
			if !key.Public().(ed25519.PublicKey).Equal(state.PeerCertificates[0].PublicKey) {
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
