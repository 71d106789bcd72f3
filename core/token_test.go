package core_test

import (
	"encoding/base64"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core"
	"github.com/sluice/sluice/sim/world"
)

func briefTokens(s *story) { s.config.Access.TokenLifetime = 20 * time.Second }

func (s *story) rotate(endTokens bool) {
	s.t.Helper()
	require.NoError(s.t, s.begin(func(done func(error)) { s.node.RotateTokenKey(root, endTokens, done) })())
}

func TestAConnectionEndsWithItsTokenUnlessItLogsInAgain(t *testing.T) {
	s := withAnn(t, briefTokens)
	token := s.tokenOf("ann")
	lapsing, renewing, lasting := s.loggedIn(byToken(token)), s.connect(), s.as("ann")
	lifetime, err := renewing.logIn(byToken(token))
	require.NoError(t, err)
	require.InDelta(t, 19_500, lifetime, 500)

	s.pass(17 * time.Second)
	_, err = renewing.logIn(byToken(s.tokenOf("ann")))
	require.NoError(t, err)
	parked := lapsing.send(longPoll(fetchRequest(1, orders)))
	require.True(t, parked.waits())
	s.pass(3 * time.Second)
	require.True(t, lapsing.closed)
	renewing.isAnn()
	lasting.isAnn()
	require.ErrorContains(t, s.refusedLogin(byToken(token)), "expired")
}

func TestAlteredAndForeignTokensAreRefused(t *testing.T) {
	s := withAnn(t)
	token, encode := s.tokenOf("ann"), base64.RawURLEncoding.EncodeToString
	parts := strings.Split(token, ".")
	claims, err := base64.RawURLEncoding.DecodeString(parts[1])
	require.NoError(t, err)
	// The other cluster has the same secret and the same users.
	other := withAnn(t, func(s *story) {
		s.world, s.disks = world.New(2), nil
		t.Cleanup(s.world.Close)
		s.machine = s.world.AddMachine("broker")
		s.disk = s.addDisk("a")
		authenticating(s)
	})
	for _, forged := range []string{
		other.tokenOf("ann"),
		parts[0] + "." + encode([]byte(strings.Replace(string(claims), `"ann"`, `"root"`, 1))) + "." + parts[2],
		parts[0] + "." + encode([]byte(strings.Replace(string(claims), `"exp":`, `"exp":1`, 1))) + "." + parts[2],
		encode([]byte(`{"alg":"none"}`)) + "." + parts[1] + ".",
		parts[0] + "." + parts[1] + "." + encode(make([]byte, 32)),
		token[:len(token)-1],
	} {
		require.ErrorContains(t, s.refusedLogin(byToken(forged)), "this cluster did not issue it")
	}
	s.loggedIn(byToken(token)).isAnn()
}

func TestOneTokenDoesNotBuyTheNext(t *testing.T) {
	s := withAnn(t)
	who, err := s.node.VerifyToken(s.tokenOf("ann"), "10.0.0.1")
	require.NoError(t, err)
	_, err = s.node.IssueToken(who)
	require.ErrorIs(t, err, core.ErrToken)
}

func TestTokensOutlastRotationsAndRestartsUnlessTheyAreEnded(t *testing.T) {
	s := withAnn(t, func(s *story) { s.config.Access.TokenLifetime = 2 * time.Hour })
	token := s.tokenOf("ann")
	s.rotate(false)
	s.stop()
	s.pass(61 * time.Minute)
	s.start()
	ann := s.loggedIn(byToken(token))
	ann.isAnn()

	s.rotate(true)
	s.until(func() bool { return ann.closed })
	require.ErrorContains(t, s.refusedLogin(byToken(token)), "withdrawn")
	s.loggedIn(byToken(s.tokenOf("ann"))).isAnn()
}

func TestANewPasswordEndsTokensAndTheOldOne(t *testing.T) {
	s := withAnn(t)
	token := s.tokenOf("ann")
	visiting, lasting := s.loggedIn(byToken(token)), s.as("ann")
	require.NoError(t, s.begin(func(done func(error)) { s.node.SetPassword(root, "ann", "a better one", done) })())
	s.until(func() bool { return visiting.closed })
	require.ErrorContains(t, s.refusedLogin(byToken(token)), "password has changed")
	require.ErrorContains(t, s.refusedLogin(byPassword("ann")), "password is wrong")
	lasting.isAnn()
}
