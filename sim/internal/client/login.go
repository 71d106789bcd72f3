package client

import (
	"context"
	"encoding/binary"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/sluice/sluice/sim/internal/check"
	"github.com/sluice/sluice/sim/internal/mix"
)

// verdict is what a broker has said to a login, or to a request that needs a right.
type verdict string

const (
	unanswered verdict = "unanswered"
	admitted   verdict = "admitted"
	refused    verdict = "refused"
)

func (c *Crowd) guarded() bool { return c.mix.Node.Access.Authenticate }

// byPassword seldom picks SCRAM, for which the client must stretch the password each time.
func (a *actor) byPassword(user, password string, scramChance float64) sasl.Mechanism {
	if a.r.Chance(scramChance) {
		return scram.Auth{User: user, Pass: password, Nonce: binary.BigEndian.AppendUint64(nil, a.r.Uint64())}.AsSha256Mechanism()
	}
	return plain.Auth{User: user, Pass: password}.AsMechanism()
}

// logInAsUsual leaves the connection closed if it fails.
func (a *actor) logInAsUsual() {
	if a.logIn(a.byPassword(mix.Administrator, mix.AdministratorPassword, 0.02)) == refused {
		a.history.Violate(check.Entitled, "%s cannot log in as the administrator", a.name)
	}
}

// logIn hangs up unless it is admitted.
func (a *actor) logIn(mechanism sasl.Mechanism) (outcome verdict) {
	defer func() {
		if outcome != admitted {
			a.hangUp()
		}
	}()
	offer, ok := receive[*kmsg.SASLHandshakeResponse](a, a.send(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: mechanism.Name()}))
	if !ok || !a.expect(check.Entitled, "a handshake", offer.ErrorCode) {
		return unanswered
	}
	session, message, err := mechanism.Authenticate(context.Background(), a.broker())
	for done := false; !done && err == nil; {
		answer, ok := receive[*kmsg.SASLAuthenticateResponse](a, a.send(&kmsg.SASLAuthenticateRequest{Version: a.version(0, 2), SASLAuthBytes: message}))
		switch {
		case !ok:
			return unanswered
		case !a.expect(check.Entitled, "a login", answer.ErrorCode, kerr.SaslAuthenticationFailed):
			return refused
		}
		done, message, err = session.Challenge(answer.SASLAuthBytes)
	}
	if err != nil {
		a.history.Violate(check.Intact, "%s: the broker's side of %s is wrong: %v", a.name, mechanism.Name(), err)
		return unanswered
	}
	return admitted
}
