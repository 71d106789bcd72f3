package auth

import (
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/meta"
)

func TestAKeyThatHasLeakedSignsOnlyTokensOfItsOwnTime(t *testing.T) {
	g, _ := guardOf(t)
	now := g.env.Clock.Wall()
	of := func(issued, expires time.Duration) *claims {
		return &claims{Key: g.access().TokenKeys[0].ID, RegisteredClaims: jwt.RegisteredClaims{Subject: "CN=ann", Audience: []string{g.master.State().Cluster.String()},
			IssuedAt: jwt.NewNumericDate(now.Add(issued)), ExpiresAt: jwt.NewNumericDate(now.Add(expires))}}
	}
	verify := func(c, keyOf *claims) error {
		text, err := jwt.NewWithClaims(jwt.SigningMethodHS256, c).SignedString(g.signingKey(keyOf))
		require.NoError(t, err)
		_, err = g.VerifyToken(text, "host")
		return err
	}
	fresh, older, endless, early := of(0, time.Minute), of(-keyPeriod, time.Minute), of(-keyPeriod, tokenLifetimeMax), of(time.Hour, 2*time.Hour)
	require.NoError(t, verify(fresh, fresh))
	require.NoError(t, verify(older, older))
	require.ErrorContains(t, verify(fresh, older), "did not issue it")
	require.ErrorContains(t, verify(endless, older), "too long")
	require.ErrorContains(t, verify(early, early), "in the future")

	g.access().TokenKeys = append(g.access().TokenKeys, meta.TokenKey{ID: 2, Since: meta.TimestampOf(now.Add(-10 * time.Minute))})
	require.NoError(t, verify(older, older))
	require.ErrorContains(t, verify(fresh, fresh), "had been replaced")
}
