package upstream

import (
	"crypto/tls"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/sluice/sluice/internal/testcert"
)

func TestACorrectedPasswordNeedsNoRestart(t *testing.T) {
	authority, folder := testcert.NewAuthority(t), t.TempDir()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(2, "orders"), kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-512", "archiver", "right"),
		kfake.TLS(&tls.Config{Certificates: []tls.Certificate{authority.Issue("kafka").Certificate}}))
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	address, logins, password := cluster.ListenAddrs()[0], filepath.Join(folder, "sources.toml"), filepath.Join(folder, "password")
	require.NoError(t, os.WriteFile(logins, fmt.Appendf(nil,
		"[[source]]\nbrokers = [%q]\ntls-ca = %q\nuser = 'archiver'\nsasl = 'scram-sha-512'\npassword-file = 'password'", address, authority.CertFile), 0o600))
	driver := newDriverWith(t, logins)

	require.NoError(t, os.WriteFile(password, []byte("wrong"), 0o600))
	_, err = describe(driver, address, "orders")
	require.Error(t, err)

	require.NoError(t, os.WriteFile(password, []byte("right"), 0o600))
	topic, err := describe(driver, address, "orders")
	require.NoError(t, err)
	require.Len(t, topic.Partitions, 2)
}
