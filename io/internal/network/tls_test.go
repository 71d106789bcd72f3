package network

import (
	"bytes"
	"crypto/tls"
	"io"
	"log/slog"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/core/env"
	"github.com/sluice/sluice/internal/testcert"
	"github.com/sluice/sluice/io/internal/secure"
)

var nodesTLS = secure.Nodes([]byte("a secret"))

// startEncrypted also gives the handshakes that fail.
func startEncrypted(t *testing.T, config *tls.Config, limits env.Limits) (*echo, chan HandshakeError) {
	n, failures := newNetwork(t), make(chan HandshakeError, 100)
	n.Encrypt("", config)
	n.OnHandshakeError(func(failure HandshakeError) { failures <- failure })
	return startEchoOn(t, n, limits), failures
}

func (e *echo) requireServingTLS(t *testing.T, config *tls.Config) env.Security {
	session, frame := tls.Client(e.dial(t), config), framed(echoIt, 100)
	_, err := session.Write(frame)
	require.NoError(t, err)
	requireReply(t, session, frame)
	return receive(t, e.opened)
}

func TestOnlyAVerifiedCertificateGivesASubject(t *testing.T) {
	authority := testcert.NewAuthority(t)
	own := authority.Issue("broker")
	certificate, err := secure.LoadCertificate(secure.Files{Cert: own.CertFile, Key: own.KeyFile, ClientCA: authority.CertFile}, slog.Default())
	require.NoError(t, err)
	e, failures := startEncrypted(t, certificate.Server(false), roomy)

	require.Equal(t, env.Security{Encrypted: true}, e.requireServingTLS(t, authority.Client()))
	require.Equal(t, env.Security{Encrypted: true, Subject: `CN=alice\,O=x`}, e.requireServingTLS(t, authority.Client(authority.Issue("alice,O=x"))))

	_, err = io.ReadAll(tls.Client(e.dial(t), authority.Client(testcert.NewAuthority(t).Issue("alice"))))
	require.Error(t, err)
	require.ErrorContains(t, receive(t, failures), "unknown authority")
	require.Empty(t, e.opened)
}

func TestAHandshakeIsAStrangerLikeAnyOther(t *testing.T) {
	limits := roomy
	limits.Connections, limits.Strangers = 1, env.Strangers{Count: 2, FrameBytes: 100, Patience: time.Hour}
	e, failures := startEncrypted(t, nodesTLS, limits)
	oldest := e.dial(t, []byte{0x16, 3, 1})
	e.dial(t)

	e.requireServingTLS(t, nodesTLS)
	_, err := io.ReadAll(oldest)
	require.NotErrorIs(t, err, os.ErrDeadlineExceeded)
	require.Empty(t, failures)
}

func TestHandshakesTakeNoPlaceWhereEverybodyIsTrusted(t *testing.T) {
	limits := roomy
	limits.Connections = 1
	e, _ := startEncrypted(t, nodesTLS, limits)
	for range e.lobby.count {
		e.dial(t)
	}
	e.requireServingTLS(t, nodesTLS)
}

func TestAHandshakeIsBoundedInSizeAndTime(t *testing.T) {
	limits := roomy
	limits.Stall = 500 * time.Millisecond
	e, failures := startEncrypted(t, nodesTLS, limits)
	record := slices.Concat([]byte{0x16, 3, 1, 0x40, 0}, []byte{1, 0, 0xff, 0xff}, make([]byte, recordBytes-4))
	e.dial(t, bytes.Repeat(record, 2))
	require.ErrorContains(t, receive(t, failures), "longer than")

	e.dial(t, record[:10])
	require.ErrorContains(t, receive(t, failures), "timeout")
}

func TestTLSOnAPlainPortIsNamed(t *testing.T) {
	limits := roomy
	limits.Strangers = env.Strangers{Count: 1, FrameBytes: 100}
	e := startEcho(t, limits)
	require.Error(t, tls.Client(e.dial(t), nodesTLS).Handshake())
	require.ErrorContains(t, receive(t, e.causes), "seems to speak TLS")
}
