package auth

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/assert"
	"github.com/sluice/sluice/internal/meta"
)

const sealVersion = 1

// keyring derives a key for each purpose from one cluster's secret.
type keyring struct {
	root        []byte
	fingerprint []byte
	sealer      cipher.AEAD
}

func newKeyring(secret Secret, cluster meta.ClusterID) (k keyring) {
	var err error
	k.root, err = hkdf.Extract(sha256.New, secret, cluster[:])
	assert.NoError(err, "the secret is long enough")
	k.fingerprint = k.key("fingerprint")
	block, err := aes.NewCipher(k.key("verifiers"))
	assert.NoError(err, "a key has 256 bits")
	k.sealer, err = cipher.NewGCM(block)
	assert.NoError(err, "AES has GCM's block size")
	return k
}

func (k keyring) key(purpose string) []byte {
	key, err := hkdf.Expand(sha256.New, k.root, "sluice "+purpose, sha256.Size)
	assert.NoError(err, "a key is one block")
	return key
}

func (k keyring) seal(random env.Rand, user string, v verifier) meta.Verifier {
	stored := meta.Verifier{Mechanism: v.scheme.mechanism, Iterations: v.iterations}
	nonce := randomBytes(random, k.sealer.NonceSize())
	stored.Sealed = k.sealer.Seal(append([]byte{sealVersion}, nonce...), nonce, slices.Concat(v.storedKey, v.serverKey, v.salt), binding(user, stored))
	return stored
}

// open fails for what another secret has sealed, or was sealed for another user.
func (k keyring) open(user string, stored meta.Verifier) (verifier, bool) {
	scheme, body := schemeOf(stored.Mechanism), 1+k.sealer.NonceSize()
	if scheme == nil || len(stored.Sealed) < body || stored.Sealed[0] != sealVersion {
		return verifier{}, false
	}
	plain, err := k.sealer.Open(nil, stored.Sealed[1:body], stored.Sealed[body:], binding(user, stored))
	size := scheme.keyBytes
	if err != nil || len(plain) < 2*size {
		return verifier{}, false
	}
	return verifier{scheme: scheme, iterations: stored.Iterations, storedKey: plain[:size], serverKey: plain[size : 2*size], salt: plain[2*size:]}, true
}

// checkSeals keeps the verifier of a later release from passing for a wrong password.
func checkSeals(users []meta.User) error {
	for _, user := range users {
		for _, stored := range user.Verifiers {
			if len(stored.Sealed) > 0 && stored.Sealed[0] > sealVersion {
				return fmt.Errorf("the password of user %q is kept in a newer format: run a newer Sluice", user.Name)
			}
		}
	}
	return nil
}

func binding(user string, stored meta.Verifier) []byte {
	return fmt.Appendf(nil, "%d %d %s", stored.Mechanism, stored.Iterations, user)
}

// randomBytes is as strong as its source, which in production is ChaCha8 under a seed from the system.
func randomBytes(random env.Rand, count int) (drawn []byte) {
	for len(drawn) < count {
		drawn = binary.LittleEndian.AppendUint64(drawn, random.Uint64())
	}
	return drawn[:count]
}
