package main

import (
	"crypto/tls"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/cmd/internal/brokerprocess"
	"github.com/sluice/sluice/cmd/internal/program"
	"github.com/sluice/sluice/internal/login"
	"github.com/sluice/sluice/internal/testcert"
)

// rootPassword changes when it is escaped or unescaped, as OAuth's clients differ on that.
const rootPassword = "a+b%41 c/d=e,f"

// lock is the files of a cluster with TLS and authentication, whose administrator is root.
type lock struct {
	t                testing.TB
	authority        testcert.Authority
	own              testcert.Pair
	secret, password string
}

func newLock(t testing.TB) lock {
	l := lock{t: t, authority: testcert.NewAuthority(t), secret: filepath.Join(t.TempDir(), "secret"), password: saved(t, rootPassword+"\n")}
	l.own = l.authority.Issue("broker")
	execute(t, "", binary(t), "secret", l.secret).succeeded(t)
	return l
}

func saved(t testing.TB, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (l lock) serving(more ...string) []string {
	return append([]string{"--auth", "--cluster-secret-file", l.secret, "--administrator=root", "--administrator-password-file", l.password,
		"--tls-cert", l.own.CertFile, "--tls-key", l.own.KeyFile, "--tls-client-ca", l.authority.CertFile}, more...)
}

func (l lock) trusting(arguments ...string) []string {
	return slices.Concat(arguments, []string{"--tls-ca", l.authority.CertFile})
}

func (l lock) asRoot(arguments ...string) []string {
	return append(l.trusting(arguments...), "--user=root", "--password-file", l.password)
}

func (l lock) root() login.Credentials {
	credentials, err := login.Settings{CA: l.authority.CertFile, User: "root"}.Load(rootPassword)
	require.NoError(l.t, err)
	return credentials
}

func TestLockedBrokerServesOnlyThoseWhoLogIn(t *testing.T) {
	t.Parallel()
	l, text := newLock(t), logLines(5000)
	b := startBroker(t, l.serving("--log-level=debug")...)
	// The new certificate has the rest of the story in which to be noticed.
	renewed := l.authority.Issue("renewed")
	require.NoError(t, os.Rename(renewed.CertFile, l.own.CertFile))
	require.NoError(t, os.Rename(renewed.KeyFile, l.own.KeyFile))

	b.try(text, l.asRoot("produce", "logs", "--compression=none")...).succeeded(t)
	for _, mechanism := range []string{"scram-sha-256", "scram-sha-512", "plain"} {
		requireSameText(t, text, b.run(l.asRoot("consume", "logs", "--sasl", mechanism)...))
	}
	b.admin(l.asRoot("broker", "list")...)

	wrong, alice := saved(t, "a wrong password"), l.authority.Issue("alice")
	for _, c := range []struct {
		flags        []string
		kafka, admin string
	}{
		{nil, "whether it wants --tls or --user", "speaks TLS"},
		{[]string{"--tls-ca", testcert.NewAuthority(t).CertFile}, "--tls-ca FILE", "--tls-ca FILE"},
		{l.trusting(), "whether it wants --tls or --user", "needs a login: give --user"},
		{l.trusting("--user=root", "--password-file", wrong), "refused the login", "password is wrong"},
		{l.trusting("--token-file", wrong), "refused the login", "token is refused"},
		{l.trusting("--client-cert", alice.CertFile, "--client-key", alice.KeyFile), "TOPIC_AUTHORIZATION_FAILED", "User:CN=alice lacks the right"},
	} {
		require.Contains(t, b.try("", append(c.flags, "consume", "logs")...).failed(t, program.Failed), c.kafka)
		require.Contains(t, b.tryAdmin(append(c.flags, "broker", "list")...).failed(t, program.Failed), c.admin)
	}

	for _, address := range []string{b.Brokers, b.Admin} {
		await(t, func() bool {
			conn, err := tls.Dial("tcp", address, l.authority.Client())
			require.NoError(t, err)
			defer func() { _ = conn.Close() }()
			return conn.ConnectionState().PeerCertificates[0].Subject.CommonName == "renewed"
		})
	}
	secret, err := login.ReadSecret(l.secret)
	require.NoError(t, err)
	for _, hidden := range []string{secret, rootPassword, "a wrong password"} {
		require.NotContains(t, b.Output(), hidden)
	}
	require.Contains(t, execute(t, "", binary(t), "secret", l.secret).failed(t, program.Failed), "exists")
}

func TestLockedClusterKeepsOutOtherNodesAndArchivesALockedSource(t *testing.T) {
	t.Parallel()
	theirs, ours, text := newLock(t), newLock(t), logLines(100)
	source := startBroker(t, theirs.serving()...)
	source.try(text, theirs.asRoot("produce", "orders")...).succeeded(t)
	logins := saved(t, fmt.Sprintf("[[source]]\nbrokers = [%q]\ntls-ca = %q\nuser = 'root'\npassword-file = %q", source.Brokers, theirs.authority.CertFile, theirs.password))

	c := startClusterOn(t, startRemote(t), ours.serving("--source-logins", logins, "--tier-interval=100ms"), both, "archiver")
	b := c.nodes[1].broker
	b.run(ours.asRoot("topic", "archive", "orders", "--source", source.Brokers, "--source-logins", logins, "--admin", b.Admin)...)
	requireSameText(t, text, b.run(ours.asRoot("consume", "orders", "--follow", "-n", "100")...))

	intruder := c.plan(3, "broker", "--cluster-secret-file", theirs.secret)
	running, err := brokerprocess.Start(binary(t), append([]string{"serve", "--data-dir", intruder.directory,
		"--listen", brokerprocess.AnyPort, "--admin", brokerprocess.AnyPort}, intruder.flags...)...)
	require.NoError(t, err)
	defer running.Kill()
	await(t, func() bool { return strings.Contains(running.Output(), "does not hold this cluster's secret") })
	require.Len(t, decode[cluster.Overview](t, b.admin(ours.asRoot("broker", "list", "--json")...)).Nodes, 2)
}
