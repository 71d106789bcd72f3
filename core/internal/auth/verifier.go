package auth

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/sha512"
	"fmt"
	"hash"

	"github.com/sluice/sluice/internal/assert"
	"github.com/sluice/sluice/internal/meta"
)

// Kafka's bounds on the iterations of a verifier. Those made here have the least, as its tools' do.
const iterationsMin, iterationsMax = 4096, 16384

// saltBytes is the length of the salts made here.
const saltBytes, saltBytesMax = sha256.Size, 128

// scheme is a kind of SCRAM.
type scheme struct {
	mechanism meta.Mechanism
	name      string
	hash      func() hash.Hash
	keyBytes  int
}

var (
	scramSHA256 = &scheme{1, "SCRAM-SHA-256", sha256.New, sha256.Size}
	scramSHA512 = &scheme{2, "SCRAM-SHA-512", sha512.New, sha512.Size}
	schemes     = []*scheme{scramSHA256, scramSHA512}
)

func schemeOf(mechanism meta.Mechanism) *scheme {
	for _, s := range schemes {
		if s.mechanism == mechanism {
			return s
		}
	}
	return nil
}

// MechanismName gives SASL's name for a kind of SCRAM, and is empty if there is no such kind.
func MechanismName(mechanism meta.Mechanism) string {
	if s := schemeOf(mechanism); s != nil {
		return s.name
	}
	return ""
}

func (s *scheme) sign(key []byte, text string) []byte {
	mac := hmac.New(s.hash, key)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

func (s *scheme) digest(data []byte) []byte {
	h := s.hash()
	h.Write(data)
	return h.Sum(nil)
}

// verifier is what RFC 5802 has a server keep of a password.
type verifier struct {
	scheme                     *scheme
	iterations                 int32
	salt, storedKey, serverKey []byte
}

// stretch takes milliseconds, and so belongs on a worker. Like Kafka, it does not normalise the password.
func (s *scheme) stretch(password string, salt []byte, iterations int32) verifier {
	salted, err := pbkdf2.Key(s.hash, password, salt, int(iterations), s.keyBytes)
	assert.NoError(err, "a key is one block")
	return s.verifier(salted, salt, iterations)
}

func (s *scheme) verifier(salted, salt []byte, iterations int32) verifier {
	return verifier{s, iterations, salt, s.digest(s.sign(salted, "Client Key")), s.sign(salted, "Server Key")}
}

// challenge is what a login is checked against.
type challenge struct {
	verifier
	name string
	// proof is zero for a decoy.
	proof Proof
}

// challengeFor gives, for a user who has no such verifier, a decoy that no password fits. It has
// the same salt each time and at every node, so that nothing shows which users there are.
func (g *Guard) challengeFor(name string, s *scheme) challenge {
	salt := g.keys.key(fmt.Sprintf("decoy %d %s", s.mechanism, name))
	user := g.access().User(name)
	if stored := user.Verifier(s.mechanism); stored != nil {
		if v, opened := g.keys.open(name, *stored); opened {
			return challenge{v, name, Proof{User: user.Created, Password: user.Changed}}
		}
	}
	return challenge{verifier: verifier{scheme: s, iterations: iterationsMin, salt: salt, storedKey: make([]byte, s.keyBytes)}, name: name}
}

// judge ends a login by password, given the stored key that the caller's answer leads to. The
// limit is asked here, so that guesses gain nothing by being begun together.
func (g *Guard) judge(c challenge, storedKey []byte, host string) (Principal, error) {
	now, user := g.env.Clock.Now(), g.access().User(c.name)
	switch {
	case g.failures.bars(now, host, c.name):
		return Principal{}, g.refuseLogin(c.name, host, ErrThrottled)
	case !hmac.Equal(storedKey, c.storedKey) || user == nil || user.Changed != c.proof.Password:
		g.failures.add(now, host, c.name)
		return Principal{}, g.refuseLogin(c.name, host, ErrLogin)
	}
	g.failures.succeed(host, c.name)
	return Principal{Name: userPrefix + c.name, Host: host, Proof: c.proof}, nil
}
