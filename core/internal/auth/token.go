package auth

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/sluice/sluice/internal/meta"
)

const (
	// keyPeriod is how long one derived key signs. Every node can work out the next, so the keys
	// rotate while no master answers.
	keyPeriod = time.Hour
	// clockSkewMax is how far ahead of this node's clock the issuer's may be.
	clockSkewMax  = time.Minute
	tokenBytesMax = 2048
	tokenIssuer   = "sluice"
)

// Token is a visit token, with which any node of the cluster lets its holder in.
type Token struct {
	Text     string
	Lifetime time.Duration
}

// claims has the cluster as its audience. Stamps are text, since a client may read numbers as floats.
type claims struct {
	jwt.RegisteredClaims
	User     meta.Stamp `json:"usr,string,omitempty"`
	Password meta.Stamp `json:"pwd,string,omitempty"`
	Key      meta.Stamp `json:"key,string"`
}

func (g *Guard) signingKey(c *claims) []byte {
	return g.keys.key(fmt.Sprintf("tokens %d %d", c.Key, c.IssuedAt.Unix()/int64(keyPeriod.Seconds())))
}

// IssueToken is for a principal that has shown a password or a certificate. One token does not
// buy the next, or a stolen one would never end.
func (g *Guard) IssueToken(who Principal) (Token, error) {
	switch {
	case !g.IsOn():
		return Token{}, ErrOff
	case who.Name == Anonymous || who.Proof.Key != 0:
		return Token{}, fmt.Errorf("%w: one is issued only for a password or a certificate", ErrToken)
	case !g.hasSecret():
		return Token{}, fmt.Errorf("%w: %w", ErrToken, meta.ErrOtherSecret)
	}
	now, keys := g.env.Clock.Wall(), g.access().TokenKeys
	c := &claims{User: who.Proof.User, Password: who.Proof.Password, Key: keys[len(keys)-1].ID, RegisteredClaims: jwt.RegisteredClaims{
		Issuer: tokenIssuer, Subject: strings.TrimPrefix(who.Name, userPrefix), Audience: []string{g.master.State().Cluster.String()},
		IssuedAt: jwt.NewNumericDate(now), ExpiresAt: jwt.NewNumericDate(now.Add(g.config.TokenLifetime))}}
	text, err := jwt.NewWithClaims(jwt.SigningMethodHS256, c).SignedString(g.signingKey(c))
	if err == nil && len(text) > tokenBytesMax {
		err = errors.New("the principal's name is too long for one")
	}
	if err = cmp.Or(err, g.Lapse(c.principal(who.Host))); err != nil {
		return Token{}, fmt.Errorf("%w: %w", ErrToken, err)
	}
	return Token{text, c.ExpiresAt.Sub(now)}, nil
}

func (c *claims) principal(host string) Principal {
	return Principal{userPrefix + c.Subject, host, Proof{c.User, c.Password, c.Key, meta.TimestampOf(c.ExpiresAt.Time)}}
}

// VerifyToken logs in the holder of a token. A token cannot be guessed, so failures are not limited.
func (g *Guard) VerifyToken(text, host string) (Principal, error) {
	if !g.IsOn() {
		return Principal{}, ErrOff
	}
	c, err := g.readToken(text)
	if err != nil {
		return Principal{}, g.refuseLogin("", host, fmt.Errorf("%w: %w", ErrToken, err))
	}
	who := c.principal(host)
	if err := cmp.Or(g.Lapse(who), g.checkIssue(c)); err != nil {
		return Principal{}, g.refuseLogin(c.Subject, host, fmt.Errorf("%w: %w", ErrToken, err))
	}
	return who, nil
}

// readToken checks the signature. It passes on none of the library's errors, which may quote the token.
func (g *Guard) readToken(text string) (*claims, error) {
	c, foreign := new(claims), errors.New("this cluster did not issue it")
	if len(text) > tokenBytesMax || !g.hasSecret() {
		return nil, foreign
	}
	_, err := jwt.ParseWithClaims(text, c, func(*jwt.Token) (any, error) {
		if c.IssuedAt == nil || c.ExpiresAt == nil || c.Key == 0 {
			return nil, foreign
		}
		return g.signingKey(c), nil
	}, jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Name}), jwt.WithStrictDecoding(), jwt.WithoutClaimsValidation())
	if err != nil || !slices.Contains(c.Audience, g.master.State().Cluster.String()) {
		return nil, foreign
	}
	return c, nil
}

// checkIssue bounds what a key that has leaked is good for: only tokens of its own time.
func (g *Guard) checkIssue(c *claims) error {
	keys, issued := g.access().TokenKeys, c.IssuedAt.Time
	next := 1 + slices.IndexFunc(keys, func(key meta.TokenKey) bool { return key.ID == c.Key })
	switch {
	case issued.Sub(g.env.Clock.Wall()) > clockSkewMax:
		return errors.New("it was issued in the future: set the nodes' clocks")
	case c.ExpiresAt.Sub(issued) > tokenLifetimeMax:
		return errors.New("it lasts too long")
	case next < len(keys) && issued.Sub(keys[next].Since.Time()) > clockSkewMax:
		return errors.New("its key had been replaced")
	}
	return nil
}
