package core_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/kafkawire"
)

// withAnn has a user who may read orders, which holds one record.
func withAnn(t testing.TB, prepare ...func(*story)) *story {
	s := newGuardedStory(t, prepare...)
	s.create(orders.topic, 1)
	s.produce(orders, acksAll, "first")
	s.addUser("ann")
	s.grant(allowing("ann", mayRead, onOrders))
	return s
}

// isAnn checks that the client has ann's right, and not root's.
func (c *client) isAnn() {
	c.story.t.Helper()
	require.Equal(c.story.t, "first", c.story.values(c.fetch(orders, 0))[0])
	c.story.expect(kerr.TopicAuthorizationFailed, c.offer(orders, 1, c.story.batch("no")).receipt().ErrorCode)
}

func TestEachMechanismLogsIn(t *testing.T) {
	s := withAnn(t)
	byScram := scram.Auth{User: "ann", Pass: passwordOf("ann")}
	withExtension := scram.Auth{User: "ann", Zid: "ann", Pass: passwordOf("ann"), IsToken: true}
	for _, mechanism := range []sasl.Mechanism{byScram.AsSha256Mechanism(), byScram.AsSha512Mechanism(), withExtension.AsSha256Mechanism(),
		byPassword("ann"), byToken(s.tokenOf("ann")), oauth.Auth{Token: s.tokenOf("ann"), Extensions: map[string]string{"trace": "1"}}.AsMechanism()} {
		s.loggedIn(mechanism).isAnn()
	}
	s.addUser("a,b")
	s.loggedIn(scram.Auth{User: "a,b", Pass: passwordOf("a,b")}.AsSha256Mechanism())
}

func TestNobodyActsAsAnother(t *testing.T) {
	s := withAnn(t)
	for _, mechanism := range []sasl.Mechanism{scram.Auth{Zid: "root", User: "ann", Pass: passwordOf("ann")}.AsSha256Mechanism(),
		plain.Auth{Zid: "root", User: "ann", Pass: passwordOf("ann")}.AsMechanism(), oauth.Auth{Zid: "root", Token: s.tokenOf("ann")}.AsMechanism()} {
		require.ErrorContains(t, s.refusedLogin(mechanism), "act as another")
	}
	ann := s.as("ann")
	_, err := ann.logIn(byPassword("root"))
	require.ErrorContains(t, err, "the same principal")
	s.until(func() bool { return ann.closed })
}

func TestPlainNeedsTLS(t *testing.T) {
	s := newGuardedStory(t)
	s.world.Network().SetSecurity("client", env.Security{})
	answer := ask[*kmsg.SASLHandshakeResponse](s.connect(), &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"})
	s.expect(kerr.UnsupportedSaslMechanism, answer.ErrorCode)
	require.Equal(t, []string{"SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"}, answer.SupportedMechanisms)
}

// bare sends a message as kafka-python does after a handshake of version 0. Nil is a hang-up.
func (c *client) bare(message []byte) []byte {
	c.peer.Write(framed(message))
	c.awaited++
	if c.story.until(func() bool { return len(c.frames) == c.awaited || c.closed }); c.closed {
		return nil
	}
	return c.frames[c.awaited-1]
}

func TestTheOldestHandshakeIsFollowedByBareMessages(t *testing.T) {
	s := withAnn(t)
	for _, password := range []string{passwordOf("ann"), "wrong"} {
		for _, mechanism := range []sasl.Mechanism{scram.Auth{User: "ann", Pass: password}.AsSha256Mechanism(), plain.Auth{User: "ann", Pass: password}.AsMechanism()} {
			c := s.connect()
			s.expect(nil, ask[*kmsg.SASLHandshakeResponse](c, &kmsg.SASLHandshakeRequest{Mechanism: mechanism.Name()}).ErrorCode)
			session, message, err := mechanism.Authenticate(t.Context(), "broker")
			for done := false; !done && err == nil; {
				done, message, err = session.Challenge(c.bare(message))
			}
			if require.Equal(t, password == "wrong", c.closed); !c.closed {
				require.NoError(t, err)
				c.isAnn()
			}
		}
	}
}

func (s *story) scramChallenge(user string) (salt []byte, iterations string) {
	c := s.connect()
	c.send(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "SCRAM-SHA-512"})
	fields := strings.Split(string(ask[*kmsg.SASLAuthenticateResponse](c, &kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("n,,n=" + user + ",r=x")}).SASLAuthBytes), ",")
	salt, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(fields[1], "s="))
	require.NoError(s.t, err)
	return salt, fields[2]
}

func TestAnUnknownUserLooksLikeAWrongPassword(t *testing.T) {
	s := withAnn(t)
	for _, by := range []func(user string) sasl.Mechanism{
		func(user string) sasl.Mechanism { return scram.Auth{User: user, Pass: "wrong"}.AsSha256Mechanism() },
		func(user string) sasl.Mechanism { return plain.Auth{User: user, Pass: "wrong"}.AsMechanism() },
	} {
		require.Equal(t, s.refusedLogin(by("ann")), s.refusedLogin(by("nobody")))
	}
	salt, iterations := s.scramChallenge("ann")
	decoy, decoyIterations := s.scramChallenge("nobody")
	require.Len(t, decoy, len(salt))
	require.Equal(t, iterations, decoyIterations)
	s.restart()
	again, _ := s.scramChallenge("nobody")
	other, _ := s.scramChallenge("nobody else")
	require.Equal(t, decoy, again)
	require.NotEqual(t, decoy, other)
}

func TestFailedLoginsSlowOnlyTheirOwnAddress(t *testing.T) {
	s := withAnn(t)
	try := func(user, password, host string) error { _, err := s.checkPassword(user, password, host); return err }
	for range 10 {
		require.ErrorIs(t, try("ann", "wrong", "10.0.0.1"), core.ErrLogin)
	}
	require.ErrorIs(t, try("ann", passwordOf("ann"), "10.0.0.1"), core.ErrThrottled, "or the limit would not slow guessing")
	require.NoError(t, try("ann", passwordOf("ann"), "10.0.0.2"))
	require.NoError(t, try("root", passwordOf("root"), "10.0.0.1"))
	s.pass(2 * time.Second)
	require.NoError(t, try("ann", passwordOf("ann"), "10.0.0.1"))
}

func TestPasswordsWaitInABoundedLine(t *testing.T) {
	s := withAnn(t)
	var ended, busy int
	for i := range 40 {
		s.node.CheckPassword("ann", fmt.Sprint("guess ", i), "10.0.0.1", func(_ core.Principal, err error) {
			if ended++; errors.Is(err, core.ErrBusy) {
				busy++
			}
		})
	}
	_, err := s.checkPassword("ann", passwordOf("ann"), "10.0.0.2")
	require.NoError(t, err)
	require.Equal(t, []int{40, 8}, []int{ended, busy})
}

func TestGuessesGainNothingByComingTogether(t *testing.T) {
	s := withAnn(t)
	s.as("ann") // Her password can now be told without a wait.
	for i := range 100 {
		s.node.CheckPassword("ann", fmt.Sprint("guess ", i), "10.0.0.1", func(core.Principal, error) {})
	}
	_, err := s.checkPassword("ann", passwordOf("ann"), "10.0.0.1")
	require.ErrorIs(t, err, core.ErrThrottled)
}

func TestACertificateIsALogin(t *testing.T) {
	s := withAnn(t)
	s.world.Network().SetSecurity("client", env.Security{Encrypted: true, Subject: "CN=ann,O=Acme"})
	c := s.connect()
	s.expect(kerr.TopicAuthorizationFailed, c.fetch(orders, 0).ErrorCode)
	s.grant(allowing("CN=ann,O=Acme", mayRead, onOrders))
	c.isAnn()
	s.as("root").produce(orders, 1, "SASL comes before the certificate")
}

func TestAnonymousCallersMayBeLetInUnderTheirOwnACLs(t *testing.T) {
	s := withAnn(t, func(s *story) { s.config.Access.Anonymous = true })
	c := s.connect()
	s.expect(kerr.TopicAuthorizationFailed, c.fetch(orders, 0).ErrorCode)
	s.grant(allowing("ANONYMOUS", mayRead, onOrders))
	c.isAnn()
	who, _ := s.node.Identify("", "10.0.0.1")
	_, err := s.node.IssueToken(who)
	require.ErrorIs(t, err, core.ErrToken)
}

func TestStrangersCannotCrowdOutOrOutstay(t *testing.T) {
	s := withAnn(t)
	var strangers []*client
	for range 200 {
		strangers = append(strangers, s.connect())
	}
	s.pass(moment)
	s.as("ann").isAnn()
	require.True(t, strangers[0].closed)
	last, large := s.connect(), s.connect()
	large.peer.Write(claim(5000, kmsg.SASLAuthenticate, 1))
	s.until(func() bool { return large.closed })
	require.NotEmpty(t, last.advertised())
	s.pass(10 * time.Second)
	require.True(t, last.closed)
	s.produce(orders, 1, "one who has logged in stays")
}

func TestAStrangerHasOnlyAFewRequests(t *testing.T) {
	s := newGuardedStory(t)
	c := s.connect()
	for range 100 {
		c.post(&kmsg.ApiVersionsRequest{})
	}
	s.until(func() bool { return c.closed })
	require.Len(t, c.frames, 16)
}

func TestWithAuthenticationOffThereAreNoLoginsUsersOrACLs(t *testing.T) {
	s := newStory(t)
	_, err := s.logIn(byPassword("root"))
	require.ErrorIs(t, err, kerr.IllegalSaslState)
	s.expect(kerr.SecurityDisabled, ask[*kmsg.DescribeACLsResponse](s.client, describeACLsRequest(aclsOf("root"))).ErrorCode)
	s.expect(kerr.SecurityDisabled, ask[*kmsg.AlterUserSCRAMCredentialsResponse](s.client, &kmsg.AlterUserSCRAMCredentialsRequest{
		Upsertions: []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{upsertion("ann")}}).Results[0].ErrorCode)
}

// FuzzLogin sends two frames after a handshake. Without a password none may lead to a record.
func FuzzLogin(f *testing.F) {
	f.Add(uint8(0), true, []byte("n,,n=ann,r=abc"), []byte("c=biws,r=abc,p=AAAA"))
	f.Add(uint8(1), false, []byte("n,a=ann,n=ann,r=abc,x=y"), []byte(",p="))
	f.Add(uint8(2), false, []byte("n,,\x01auth=Bearer eyJhbGciOiJub25lIn0.e30.\x01\x01"), []byte{1})
	f.Add(uint8(3), true, []byte("\x00ann\x00"), []byte{})
	f.Fuzz(func(t *testing.T, mechanism uint8, bare bool, first, second []byte) {
		s := withAnn(t)
		c, handshake := s.connect(), &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: []string{"SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "PLAIN"}[mechanism%4]}
		if bare {
			handshake.Version = 0
		}
		c.post(handshake)
		for _, message := range [][]byte{first, second} {
			if bare {
				c.peer.Write(framed(message))
			} else {
				c.post(&kmsg.SASLAuthenticateRequest{Version: 1, SASLAuthBytes: message})
			}
		}
		c.peer.Write(kafkawire.Frame(fetchRequest(0, orders), 9))
		s.until(func() bool { return c.closed })
		require.LessOrEqual(t, len(c.frames), 3)
	})
}
