package web

import (
	"crypto/sha256"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core"
)

const visitLifetime = 16 * time.Minute

// plainIssuer's tokens are the times at which they end.
type plainIssuer struct{}

func (plainIssuer) IssueToken(core.Principal) (core.Token, error) {
	return core.Token{Text: time.Now().Add(visitLifetime).Format(time.RFC3339), Lifetime: visitLifetime}, nil
}

func (plainIssuer) VerifyToken(text, _ string) (core.Principal, error) {
	if end, err := time.Parse(time.RFC3339, text); err != nil || !time.Now().Before(end) {
		return core.Principal{}, core.ErrToken
	}
	return core.Principal{}, nil
}

func TestASessionLastsWhileItIsUsedAndAtMostTwelveHours(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sessions logins
		busy, idle := sha256.Sum256([]byte("busy")), sha256.Sum256([]byte("idle"))
		token, _ := plainIssuer{}.IssueToken(core.Principal{})
		began := time.Now()
		for _, digest := range [][sha256.Size]byte{busy, idle} {
			sessions.add(&browserLogin{digest: digest, token: token, began: began, renewed: began})
		}
		works := func(digest [sha256.Size]byte) bool {
			_, err := sessions.use(plainIssuer{}, digest, "10.0.0.1")
			return err == nil
		}
		time.Sleep(10 * time.Minute)
		require.True(t, works(busy))
		time.Sleep(10 * time.Minute)
		require.False(t, works(idle))
		for works(busy) && time.Since(began) < 24*time.Hour {
			time.Sleep(10 * time.Minute)
		}
		require.Equal(t, 12*time.Hour+10*time.Minute, time.Since(began))
		require.Empty(t, sessions)
	})
}
