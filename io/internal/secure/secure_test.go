package secure

import (
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/testcert"
)

// meet shakes hands, and gives the name that the server showed and each end's verdict.
func meet(t *testing.T, server, client *tls.Config) (name string, serverErr, clientErr error) {
	listener, err := tls.Listen("tcp", "127.0.0.1:0", server)
	require.NoError(t, err)
	defer func() { _ = listener.Close() }()
	verdict := make(chan error, 1)
	go func() {
		conn, err := listener.Accept()
		if err == nil {
			err = conn.(*tls.Conn).Handshake()
			_ = conn.Close()
		}
		verdict <- err
	}()
	socket, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	defer func() { _ = socket.Close() }()
	session := tls.Client(socket, client)
	if clientErr = session.Handshake(); clientErr == nil {
		name = session.ConnectionState().PeerCertificates[0].Subject.CommonName
		_, _ = io.Copy(io.Discard, session)
	}
	return name, <-verdict, clientErr
}

func TestANewCertificateIsTakenAndABadOneIsNot(t *testing.T) {
	authority, log := testcert.NewAuthority(t), new(strings.Builder)
	first, second := authority.Issue("first"), authority.Issue("second")
	c, err := LoadCertificate(Files{Cert: first.CertFile, Key: first.KeyFile}, slog.New(slog.NewTextHandler(log, nil)))
	require.NoError(t, err)
	server := c.Server(false)
	shown := func() string {
		for range 3 {
			c.Refresh()
		}
		name, serverErr, clientErr := meet(t, server, authority.Client())
		require.NoError(t, errors.Join(serverErr, clientErr))
		return name
	}
	require.Equal(t, "first", shown())
	require.Empty(t, log.String())

	require.NoError(t, os.Rename(second.CertFile, first.CertFile))
	require.Equal(t, "first", shown(), "the key is still the old one")
	require.Equal(t, 1, strings.Count(log.String(), "kept the old TLS certificate"))

	require.NoError(t, os.Rename(second.KeyFile, first.KeyFile))
	require.Equal(t, "second", shown())

	require.NoError(t, os.Remove(first.CertFile))
	require.Equal(t, "second", shown())
	require.Contains(t, log.String(), "no such file")
}

func TestAClientCertificateCanBeRequired(t *testing.T) {
	authority := testcert.NewAuthority(t)
	own := authority.Issue("broker")
	c, err := LoadCertificate(Files{own.CertFile, own.KeyFile, authority.CertFile}, slog.Default())
	require.NoError(t, err)
	_, err, _ = meet(t, c.Server(true), authority.Client())
	require.Error(t, err)
	_, err, _ = meet(t, c.Server(true), authority.Client(authority.Issue("alice")))
	require.NoError(t, err)
}

func TestOnlyHoldersOfTheSecretPassForNodes(t *testing.T) {
	ours, theirs := []byte("ours"), []byte("theirs")
	node := Nodes(ours)
	_, serverErr, clientErr := meet(t, node, Nodes(ours))
	require.NoError(t, errors.Join(serverErr, clientErr))

	other := testcert.NewAuthority(t).Issue("sluice node").Certificate
	for name, shown := range map[string][]tls.Certificate{
		"another cluster's":        Nodes(theirs).Certificates,
		"a client's":               {other},
		"a node's without its key": {{Certificate: node.Certificates[0].Certificate, PrivateKey: nodeKey(theirs)}},
	} {
		impostor := &tls.Config{Certificates: shown, InsecureSkipVerify: true}
		_, err, _ := meet(t, node, impostor)
		require.Error(t, err, name)
		_, _, err = meet(t, impostor, node)
		require.Error(t, err, name)
	}
	_, err, _ := meet(t, node, &tls.Config{InsecureSkipVerify: true})
	require.Error(t, err, "no certificate")
}
